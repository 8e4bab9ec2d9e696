"""Fits a recorded nutation, recovery or decay series, or a table of its amplitudes."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from controller.fids.amplitudes import row_amplitudes
from controller.fids.curves import MIN_POINTS, Curve, draw_curve, fit_decay, fit_nutation, fit_recovery
from controller.fids.formats import read_recording
from controller.fids.pools import Pools, draw_pools, fit_pools, most_pools
from controller.fids.series_tables import find_table, read_table
from controller.fids.windows import Window
from controller.files.figures import save_figure
from controller.files.numbers import parse_number
from controller.results.outcome import Outcome
from firmware_bridge.errors import InputError

MAX_RELATIVE_ERROR = 0.2
MAX_UNEXPLAINED = 0.1
_MAX_TIME_S = 1e6
_FITS = {"nutation": (fit_nutation, "nutation_hz"), "recovery": (fit_recovery, "t1_s"), "decay": (fit_decay, "t2_s")}
_ADVICE = {
    "poor_fit": "the points do not follow this kind of curve; check the plot, the times, --window and --components",
    "undetermined": "the points do not pin the value down; record more scans or wider times, or fit fewer --components",
}


class Component(Outcome):
    """One pool. Its share is of the signal at time 0."""

    t1_s: float | None = None
    t2_s: float | None = None
    std_error_s: float | None
    share: float
    share_std_error: float | None


class SeriesFit(Outcome):
    """It has the value and the error of its own kind of curve, and the others are None."""

    nutation_hz: float | None = None
    t1_s: float | None = None
    t2_s: float | None = None
    std_error_hz: float | None = None
    std_error_s: float | None = None
    pulse90_s: float | None = None
    components: list[Component] | None = None
    offset: float | None = None  # this and the next two are in the unit of `amplitudes`
    noise: float | None = None
    residual: float | None = None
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
    kind: str,
    path: Path,
    window: Window | None = None,
    times_s: str | None = None,
    plot: Path | None = None,
    components: int | None = None,
) -> SeriesFit:
    """Fits the curve of that kind. `times_s` lists the rows' times, in place of those that the recording gives."""
    if components and kind == "nutation":
        raise InputError("--components: a nutation has one frequency; leave it out")
    unit, noise = None, None
    if table := find_table(path):
        if window or times_s:
            raise InputError(f"{path}: a table has its own times and no spectrum; leave out --window and --times-s")
        times, amplitudes = read_table(table)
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
        times, (amplitudes, window, noise) = listed, row_amplitudes(recording, window)
        unit = window and recording.fids[0].shown_unit
    if len(np.unique(times)) < MIN_POINTS or not ((times == 0) | ((times > 1e-12) & (times < _MAX_TIME_S))).all():
        raise InputError(f"{path}: the fit needs {MIN_POINTS} or more different times, from 0 to {_MAX_TIME_S:g} s")
    scale = np.abs(amplitudes).max() or 1.0
    curve, pools = _FITS[kind][0](times, amplitudes / scale), None
    if kind != "nutation":
        if components and components > (most := most_pools(times, kind == "recovery")):
            raise InputError(f"--components {components}: these times can tell at most {most}; record more of them")
        pools = fit_pools(curve, kind == "recovery", components, noise and noise / scale)
        if len(pools.times_s) == 1 and pools.offset is not None:
            curve = replace(curve, value=pools.times_s[0], std_error=pools.errors_s[0], model=pools.model)
    if plot:
        figure = Figure(figsize=(7, 6 if pools else 4.5), layout="constrained")
        if pools:
            draw_pools(figure, curve, pools)
        else:
            draw_curve(figure.subplots(), curve)
        save_figure(figure, plot)
    return _summary(kind, curve, pools, window, unit, plot)


def _summary(
    kind: str, curve: Curve, pools: Pools | None, window: Window | None, unit: str | None, plot: Path | None
) -> SeriesFit:
    whole = replace(curve, model=pools.model) if pools else curve
    several = pools is not None and len(pools.times_s) > 1
    poor = pools.poor if pools else None
    error = pools.worst_error if pools and several else curve.std_error / curve.value
    raised = {
        "poor_fit": whole.unexplained > MAX_UNEXPLAINED if poor is None else poor,
        "undetermined": not error <= MAX_RELATIVE_ERROR,
        "several_pools": several,
    }
    flags = [flag for flag in raised if raised[flag]]
    values: dict[str, Any] = {
        _FITS[kind][1]: curve.value,
        f"std_error_{curve.unit.lower()}": _finite(curve.std_error),
    }
    text = [f"{curve}, from {len(curve.times_s)} points{f' in {window} {unit}' if window else ''}"]
    if kind == "nutation":
        values["pulse90_s"] = 0.25 / curve.value
        text.append(f"90° pulse = {0.25e6 / curve.value:.4g} µs")
    if pools:
        values |= {"components": _components(_FITS[kind][1], pools), "offset": pools.offset}
        values |= {"noise": pools.noise, "residual": pools.residual}
        if several:
            text = [f"{len(pools.times_s)} pools{text[0].removeprefix(str(curve))}", *pools.lines(curve.name)]
            text.append(f"As one exponential, which is no pool's own, {curve}")
        if pools.offset is not None:
            text.append(f"It ends on {pools.offset:.2%} of the largest point: an offset, or a slow pool")
        if pools.noise:
            text.append(f"The residuals are {pools.residual:.2g} of the largest point, and the noise {pools.noise:.2g}")
    faults = [flag for flag in flags if flag in _ADVICE]
    return SeriesFit(
        **values,
        valid=not faults,
        flags=flags,
        unexplained=whole.unexplained,
        window=window,
        window_unit=unit,
        times_s=curve.times_s.tolist(),
        amplitudes=curve.amplitudes.tolist(),
        plot_file=str(plot) if plot else None,
    ).shown_as("\n".join([*text, *(f"NOT VALID: {_ADVICE[flag]}" for flag in faults)]), plot)


def _components(key: str, pools: Pools) -> list[Component]:
    columns = zip(pools.times_s, pools.errors_s, pools.shares, pools.share_errors, strict=True)
    return [
        Component(**{key: time_s}, std_error_s=_finite(error_s), share=share, share_std_error=_finite(share_error))
        for time_s, error_s, share, share_error in columns
    ]


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _parse_times(text: str, rows: int) -> np.ndarray:
    """A list, or FIRST:LAST for even steps."""
    times = [parse_number(word, "--times-s") for word in re.findall(r"[^\s,;:]+", text)]
    if ":" in text and len(times) == 2:
        return np.linspace(times[0], times[1], rows)
    if len(times) != rows:
        raise InputError(f"--times-s: {len(times)} times for {rows} rows; list one a row, with decimal points")
    return np.array(times)
