"""Reads a log for `regulator fit`: a table as people save it, or a regulated run."""

import math
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import h5py
import numpy as np

from controller.files.numbers import NO_VALUE
from controller.files.tables import Column, Table
from controller.files.units import examples, size, split_unit
from controller.regulator_training.log_timing import in_steps
from controller.runfile.reader import open_run
from firmware_bridge.errors import InputError, SpincountWarning
from firmware_bridge.field import STEPS_PER_S
from firmware_bridge.settings import validate
from policies.regulators import VARIABLES
from policies.regulators.log import PRESETS, Log, Roles

MAX_ROWS = 3_000_000
MAX_VALUE = 1e15
TIME = Column("time_s", ("timestamp",), optional=True, assume_unit=True)


def choose_roles(preset: str, setting: str | None, error: str | None, sensors: Sequence[str] | None) -> Roles:
    """The preset's, with those that are given in their place."""
    if preset.lower() not in PRESETS:
        raise InputError(f"--preset {preset}: choose from {', '.join(PRESETS)}")
    given: dict[str, object] = {"setting": setting, "error": error}
    if sensors:
        given["sensors"] = [name for name in sensors if name.lower() != "none"]
    chosen = PRESETS[preset.lower()].model_dump() | {role: name for role, name in given.items() if name is not None}
    roles = validate(Roles, chosen, "the columns' roles")
    names = [name.lower() for name in roles.columns]
    if twice := [name for name in roles.columns if names.count(name.lower()) > 1]:
        raise InputError(f"column '{twice[0]}' has two roles; name it once in --setting, --error and --sensor")
    return roles


def read_log(path: Path, roles: Roles, time: str | None = None) -> Log:
    if not path.is_file():
        raise InputError(f"{path}: no such file; `spincount regulator log` records a log")
    table = _of_run(path, roles) if h5py.is_hdf5(path) else _of_text(path, roles, time)
    for name, column in zip((time, *roles.columns), table.T, strict=True):
        if name and np.isnan(column).all():
            raise InputError(
                f"{path}: column '{name}' is missing or empty; add it, or give the log's own columns with "
                "--preset, --time, --setting, --error and --sensor"
            )
    if np.isnan(table[:, 0]).all():
        message = f"{path}: no column {TIME.name}, so its rows are taken as {STEPS_PER_S} a second with no gaps"
        warnings.warn(f"{message}; --time names another column", SpincountWarning, stacklevel=2)
        table[:, 0] = np.arange(len(table)) / STEPS_PER_S
    return in_steps(table, roles, str(path))


def run_table(path: Path) -> np.ndarray:
    """The time and the VARIABLES of each step of a run in which the field was locked."""
    with open_run(path) as run:
        steps = run.field_steps()
        steps = steps[steps["locked"] > 0]
        return np.column_stack([steps["ticks"] * run.header.rig.tick_s, *(steps[name] for name in VARIABLES)])


def _of_run(path: Path, roles: Roles) -> np.ndarray:
    if not len(table := run_table(path)):
        raise InputError(f"{path}: this run was not regulated, or never locked; use `spincount regulator log`")
    if unknown := [name for name in roles.columns if name not in VARIABLES]:
        raise InputError(f"{path}: a run has no column '{unknown[0]}'; its columns are {', '.join(VARIABLES)}")
    return table[:, [0, *(1 + VARIABLES.index(name) for name in roles.columns)]]


def _of_text(path: Path, roles: Roles, time: str | None) -> np.ndarray:
    """The time, then `roles.columns`. What was not read, or has no column, is NaN."""
    clock = (TIME._replace(name=time, also=()) if time else TIME)._replace(words=_moment)
    columns = [clock, *(Column(name, optional=name != roles.error, words=_unread) for name in roles.columns)]
    table = Table(path, columns, MAX_ROWS)
    lines, values = table.numbers()
    if time:  # its values are in the unit of its own name, or of the header
        unit = split_unit(time)[1] or table.units[0] or "s"
        if not (size_s := size(unit, "s")):
            raise InputError(f"{path}: --time {time}: a time cannot be read in {unit!r}; give it in {examples('s')}")
        values[:, 0] *= size_s
    for row, at in np.argwhere(np.abs(values) > MAX_VALUE)[:1]:
        raise InputError(
            f"{path}, line {lines[row]}: {columns[at].name}: {values[row, at]:g} is beyond the limit of "
            f"{MAX_VALUE:g}; empty the cell"
        )
    return values


def _unread(cell: str) -> float | None:
    return (
        math.nan
        if cell.lower() in ("", "na") or (NO_VALUE.fullmatch(cell.upper()) and "inf" not in cell.lower())
        else None
    )


def _moment(cell: str) -> float | None:
    if ":" not in cell:
        return _unread(cell)
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        raise InputError(f"{cell[:40]!r} is not a time; write seconds, or 2020-03-10 14:05:00.067") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
