"""Reads a series that is already a table of times and amplitudes: a user's own, a minispec's or an NMR-MOUSE's."""

from pathlib import Path

import numpy as np

from controller.fids.fid import MAX_ROWS
from controller.fids.formats import prospa
from controller.fids.formats.columns import read_columns
from controller.files.tables import Column, Table
from firmware_bridge.errors import InputError

MAX_TABLE_ROWS = 4 * MAX_ROWS
_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".dps")
_COLUMNS = (
    Column("time_s", ("t", "delay", "echo time")),
    Column("amplitude", ("intensity", "signal", "integral", "real")),
)


def find_table(path: Path) -> Path | None:
    """The table that `path` is, or that a Prospa folder holds in place of FIDs."""
    if not (path / "acqu.par").is_file():
        return path if path.suffix.lower() in _SUFFIXES and not path.is_dir() else None
    if any((path / name).exists() for name in prospa.DATA_FILES):
        return None
    found = sorted(file for file in path.glob("data*") if file.suffix.lower() in _SUFFIXES)
    if len(found) > 1:
        raise InputError(f"{path}: holds {len(found)} decays; name one, such as {found[0]} or {found[1]}")
    return found[0] if found else None


def read_table(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Times in seconds, and real or complex amplitudes. Without a header, only the instrument can give the unit."""
    parameters = path.with_name("acqu.par")
    if path.suffix.lower() == ".dps" and (values := _bare_columns(path)) is not None:
        return 1e-3 * values[:, -2], values[:, -1]  # after the point's number
    if parameters.is_file() and (values := _bare_columns(path)) is not None:
        echo_s = 1e-6 * prospa.read_parameters(parameters).number("echoTime")
        step = np.median(np.diff(values[:, 0]))
        for unit_s in (1, 1e-3, 1e-6):
            if abs(step * unit_s - echo_s) < 0.05 * echo_s:
                return unit_s * values[:, 0], values[:, 1:] @ [1, 1j] if values.shape[1] == 3 else values[:, 1]
        raise InputError(
            f"{path}: its times do not step by the echoTime of acqu.par; head its columns time_s, amplitude"
        )
    _, table = Table(path, _COLUMNS, MAX_TABLE_ROWS).numbers()
    return table[:, 0], table[:, 1]


def _bare_columns(path: Path) -> np.ndarray | None:
    """None if the file has a header, which then says what they are."""
    table = read_columns(path)
    if table.heading:
        return None
    rows, width = table.values.shape
    if width not in (2, 3) or rows > MAX_TABLE_ROWS:
        raise InputError(f"{path}: {rows} rows of {width} columns; give one series, of up to {MAX_TABLE_ROWS} rows")
    return table.values
