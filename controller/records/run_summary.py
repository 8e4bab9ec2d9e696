"""What a listing says of one run."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, ConfigDict

from controller.files.text import printable
from controller.results.outcome import Outcome
from controller.results.result import Component
from controller.runfile.reader import open_run
from firmware_bridge.errors import InputError

State = Literal["valid", "invalid", "unfinished", "unreadable"]


class RunSummary(Outcome):
    """An unfinished run is going on, or was killed. An unreadable file has only a `problem`, and its own date."""

    model_config = ConfigDict(allow_inf_nan=False)

    name: str
    started: AwareDatetime
    sample: str | None = None
    concentration_mM: float | None = None
    std_error_mM: float | None = None
    valid: bool = False
    state: State
    flags: list[str] = []
    atoms_mM: float | None = None
    element: str | None = None
    element_mg_per_l: float | None = None
    lod_mM: float | None = None
    calibrated: AwareDatetime | None = None  # when the oldest standard was measured
    method: str | None = None
    matrix: str | None = None
    rig: str | None = None
    backend: str | None = None
    instrument_seconds: float | None = None
    problem: str | None = None
    run_file: str
    simulated: bool | None = None
    analyte: str | None = None  # whose concentration leads
    atoms_std_error_mM: float | None = None
    components: list[Component] = []


def summarise_run(path: Path) -> RunSummary:
    """Never raises for what the file holds."""
    name, run_file = (os.fsencode(part).decode(errors="replace") for part in (path.stem, path))
    try:
        with open_run(path, quick=True) as run:
            header, result, ticks = run.header, run.result, run.ticks
    except InputError as error:
        changed = datetime.now(UTC)
        with suppress(OSError, ValueError, OverflowError):
            changed = datetime.fromtimestamp(path.lstat().st_mtime, UTC)
        problem = printable(str(error))
        return RunSummary(name=name, run_file=run_file, state="unreadable", started=changed, problem=problem)
    return RunSummary(
        name=name,
        run_file=run_file,
        state="unfinished" if result is None else "valid" if result.valid else "invalid",
        started=header.started,
        sample=header.sample.name,
        calibrated=header.calibration.measured if header.calibration else None,
        method=header.method,
        rig=header.rig.name,
        backend=header.backend,
        simulated=header.capabilities.simulated,
        matrix=header.matrix,
        instrument_seconds=round(ticks * header.rig.tick_s, 9),
        problem=result.fault if result else None,
        **(result.model_dump(include=_FROM_RESULT) if result else {}),
    )


_FROM_RESULT = {
    *("concentration_mM", "std_error_mM", "valid", "flags"),
    *("atoms_mM", "element", "element_mg_per_l", "lod_mM"),
    *("analyte", "atoms_std_error_mM", "components"),
}
