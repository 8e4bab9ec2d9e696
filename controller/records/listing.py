"""Lists the runs in a folder, and opens only those that changed since it last did."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from controller.files.kinds import CACHE
from controller.files.outputs import home, saving
from controller.files.text import printable
from controller.records.run_summary import RunSummary, State, summarise_run
from controller.results.flags import FLAGS
from controller.results.wording import with_error
from firmware_bridge.errors import InputError

__all__ = ["RunSummary", "State", "list_runs", "summarise_run", "tabulate"]

_SUFFIXES = (".h5", ".hdf5")


class _Index(BaseModel):
    """The finished runs of a folder, by their files' name, size and times. It can always be made again."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format_version: Literal[3] = 3
    runs: dict[str, RunSummary] = {}


def list_runs(
    folder: Path | None = None,
    *,
    files: Sequence[Path] = (),
    sample: str | None = None,
    method: str | None = None,
    rig: str | None = None,
    state: State | None = None,
    flag: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
    limit: int | None = None,
) -> list[RunSummary]:
    """The runs in `folder` and `files`, or else in the user's folder, newest first.

    `sample`, `method` and `rig` match any part of the name, in any letter case. A time with no zone is local.
    """
    if flag is not None and flag not in FLAGS:
        raise InputError(f"no flag '{flag}': give one of {', '.join(FLAGS)}")
    runs = []
    for place in ([folder] if folder else []) + list(files) or [home() / "runs"]:
        if place in files and not os.path.lexists(place):
            raise InputError(f"{place}: no such run file or folder")
        runs += [summarise_run(place.absolute())] if place.is_file() else _summarise_folder(place.absolute())
    earliest, latest = (_instant(time) for time in (since, until))
    chosen = [
        run
        for run in runs
        if _holds(run.sample, sample)
        and _holds(run.method, method)
        and _holds(run.rig, rig)
        and state in (None, run.state)
        and (flag is None or flag in run.flags)
        and (earliest is None or run.started >= earliest)
        and (latest is None or run.started < latest)
    ]
    return sorted(chosen, key=lambda run: (run.started, run.name), reverse=True)[:limit]


def _instant(time: datetime | None) -> datetime | None:
    try:
        return time.astimezone() if time else None
    except (ValueError, OverflowError):
        raise InputError(f"{time}: too far from today; give a date such as 2026-03-31") from None


def _holds(name: str | None, part: str | None) -> bool:
    return part is None or part.casefold() in (name or "").casefold()


def _summarise_folder(folder: Path) -> list[RunSummary]:
    try:
        paths = [path for path in folder.iterdir() if path.suffix.lower() in _SUFFIXES]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InputError(f"{folder}: cannot be listed ({error.strerror})") from None
    index_file = home() / "cache" / f"runs-{hashlib.sha256(bytes(folder)).hexdigest()[:16]}.json"
    known: dict[str, RunSummary] = {}
    with suppress(OSError, ValidationError):
        known = _Index.model_validate_json(index_file.read_bytes()).runs
    runs = {(key := _stamp(path)): known.get(key) or summarise_run(path) for path in paths}
    finished = {key: run for key, run in runs.items() if run.state in ("valid", "invalid")}
    if finished.keys() != known.keys():
        with suppress(InputError), saving(index_file, CACHE) as scratch:  # a full disk can still be listed
            scratch.write_text(_Index(runs=finished).model_dump_json(), encoding="utf-8")
    return list(runs.values())


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return ascii(path.name)
    return f"{path.name!a} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def tabulate(runs: Sequence[RunSummary]) -> str:
    """A line a run, never cut short, so that a name can be copied."""
    rows: list[tuple[str, ...]] = [("Run", "Started", "Sample", "Method", "Rig", "Time (s)", "Result (mM)", "State")]
    for run in runs:
        value, error = run.concentration_mM, run.std_error_mM
        of = "" if run.analyte in (None, run.sample) else f" of {run.analyte}"
        cells = (
            run.name,
            f"{run.started.astimezone():%Y-%m-%d %H:%M:%S}",
            run.sample or "",
            run.method or "",
            f"{run.rig or ''}{' (simulated)' * bool(run.simulated)}",
            "" if run.instrument_seconds is None else f"{run.instrument_seconds:g}",
            "" if value is None or error is None else with_error(value, error) + of,
            f"unreadable: {run.problem}" if run.state == "unreadable" else ", ".join([run.state, *run.flags]),
        )
        rows.append(tuple(map(printable, cells)))
    widths = [min(max(map(len, column)), 40) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
