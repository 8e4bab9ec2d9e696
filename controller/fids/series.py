"""Fits a recorded nutation, recovery or decay series, or a table of its amplitudes."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from controller.fids.amplitudes import row_amplitudes
from controller.fids.curves import MIN_POINTS, Curve, draw_curve, fit_decay, fit_nutation, fit_recovery
from controller.fids.fid import MAX_ROWS
from controller.fids.formats import read_recording
from controller.fids.windows import Window
from controller.files.figures import save_figure
from controller.files.numbers import parse_number
from controller.files.tables import Column, Table
from controller.results.outcome import Outcome
from firmware_bridge.errors import InputError

MAX_RELATIVE_ERROR = 0.2
MAX_UNEXPLAINED = 0.1
MAX_TABLE_ROWS = 4 * MAX_ROWS
_MAX_TIME_S = 1e6
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_COLUMNS = (Column("time_s", ("t", "delay", "echo time")), Column("amplitude", ("intensity", "signal", "integral")))
_FITS = {"nutation": (fit_nutation, "nutation_hz"), "recovery": (fit_recovery, "t1_s"), "decay": (fit_decay, "t2_s")}
_ADVICE = {
    "poor_fit": "the points do not follow this kind of curve; check the plot, the times and --window",
    "undetermined": "the points do not pin the value down; record more scans, or times on both sides of it",
}


class SeriesFit(Outcome):
    """It has the value and the error of its own kind of curve, and the others are None."""

    nutation_hz: float | None = None
    t1_s: float | None = None
    t2_s: float | None = None
    std_error_hz: float | None = None
    std_error_s: float | None = None
    pulse90_s: float | None = None
    valid: bool
    flags: list[str]
    unexplained: float
    window: tuple[float, float] | None
    window_unit: str | None
    times_s: list[float]
    amplitudes: list[float]
    plot_file: str | None

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


def fit_series(
    kind: str, path: Path, window: Window | None = None, times_s: str | None = None, plot: Path | None = None
) -> SeriesFit:
    """Fits the curve of that kind. `times_s` lists the rows' times, in place of those that the recording gives."""
    unit = None
    if path.suffix.lower() in _TABLE_SUFFIXES:
        if window or times_s:
            raise InputError(f"{path}: a table has its own times and no spectrum; leave out --window and --times-s")
        times, amplitudes = _read_table(path)
    else:
        recording = read_recording(path)
        rows = len(recording.fids)
        if rows < MIN_POINTS:
            raise InputError(f"{path}: holds {rows} FID{'s' * (rows > 1)}; give a series of at least {MIN_POINTS}")
        recorded = recording.pulses_s if kind == "nutation" else recording.delays_s
        listed = _parse_times(times_s, rows) if times_s else recorded
        if listed is None:
            varied = "pulse lengths" if kind == "nutation" else "delays"
            raise InputError(f"{path}: does not list its {varied}; if it is a {kind} series, give them with --times-s")
        times, (amplitudes, window) = listed, row_amplitudes(recording, window)
        unit = window and recording.fids[0].shown_unit
    if len(np.unique(times)) < MIN_POINTS or not ((times == 0) | ((times > 1e-12) & (times < _MAX_TIME_S))).all():
        raise InputError(f"{path}: the fit needs {MIN_POINTS} or more different times, from 0 to {_MAX_TIME_S:g} s")
    curve = _FITS[kind][0](times, amplitudes / (np.abs(amplitudes).max() or 1.0))
    if plot:
        figure = Figure(figsize=(7, 4.5), layout="constrained")
        draw_curve(figure.subplots(), curve)
        save_figure(figure, plot)
    return _summary(kind, curve, window, unit, plot)


def _summary(kind: str, curve: Curve, window: Window | None, unit: str | None, plot: Path | None) -> SeriesFit:
    raised = {
        "poor_fit": curve.unexplained > MAX_UNEXPLAINED,
        "undetermined": not curve.std_error <= MAX_RELATIVE_ERROR * curve.value,
    }
    flags = [flag for flag in raised if raised[flag]]
    values: dict[str, Any] = {
        _FITS[kind][1]: curve.value,
        f"std_error_{curve.unit.lower()}": curve.std_error if math.isfinite(curve.std_error) else None,
    }
    text = [f"{curve}, from {len(curve.times_s)} points{f' in {window} {unit}' if window else ''}"]
    if kind == "nutation":
        values["pulse90_s"] = 0.25 / curve.value
        text.append(f"90° pulse = {0.25e6 / curve.value:.4g} µs")
    return SeriesFit(
        **values,
        valid=not flags,
        flags=flags,
        unexplained=curve.unexplained,
        window=window,
        window_unit=unit,
        times_s=curve.times_s.tolist(),
        amplitudes=curve.amplitudes.tolist(),
        plot_file=str(plot) if plot else None,
    ).shown_as("\n".join([*text, *(f"NOT VALID: {_ADVICE[flag]}" for flag in flags)]), plot)


def _read_table(path: Path) -> tuple[np.ndarray, np.ndarray]:
    _, table = Table(path, _COLUMNS, MAX_TABLE_ROWS).numbers()
    return table[:, 0], table[:, 1]


def _parse_times(text: str, rows: int) -> np.ndarray:
    """A list, or FIRST:LAST for even steps."""
    times = [parse_number(word, "--times-s") for word in re.findall(r"[^\s,;:]+", text)]
    if ":" in text and len(times) == 2:
        return np.linspace(times[0], times[1], rows)
    if len(times) != rows:
        raise InputError(f"--times-s: {len(times)} times for {rows} rows; list one a row, with decimal points")
    return np.array(times)
