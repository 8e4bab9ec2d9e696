"""Draws a calibration's line and a control chart."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from controller.acquisition.setup import Setup
from controller.calibration.chart import Check, control_limits
from controller.files.figures import save_figure
from controller.runfile.calibration import Calibration

SHOWN_CHECKS = 200


def plot_calibration(calibration: Calibration, target: Path) -> None:
    slope, intercept = calibration.slope, calibration.intercept
    known_mM, readings, errors = np.array(
        [(one.concentration_mM, one.reading, one.std_error) for one in calibration.standards]
    ).T
    grid_mM, order = np.linspace(0, 1.1 * known_mM.max(), 100), np.argsort(known_mM)
    noises = np.interp(grid_mM, known_mM[order], errors[order])
    line = intercept + slope * grid_mM
    half_mM = np.array([calibration.predict(*pair).half_interval_mM for pair in zip(line, noises, strict=True)])

    figure = Figure(figsize=(8, 7), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    top.fill_between(grid_mM, line - slope * half_mM, line + slope * half_mM, alpha=0.2, label="95% prediction")
    top.plot(grid_mM, line, label="fit")
    top.errorbar(known_mM, readings, errors, fmt="o", color="black", label="standards")
    top.axvline(calibration.lod_mM, color="tab:red", linestyle=":", label=f"LOD {calibration.lod_mM:.2g} mM")
    top.set(ylabel="reading (rig's mM)" if calibration.scope.kind == "runs" else "area per scan and gain")
    top.legend(frameon=False)
    bottom.fill_between(grid_mM, -half_mM, half_mM, alpha=0.2)
    bottom.axhline(0)
    bottom.errorbar(known_mM, (readings - intercept) / slope - known_mM, errors / slope, fmt="o", color="black")
    bottom.set(xlabel="concentration (mM)", ylabel="residual (mM)")
    _save(figure, f"{calibration.scope.title}, {calibration.measured:%Y-%m-%d}", target)


def plot_chart(checks: Sequence[Check], tolerance: float, setup: Setup, target: Path) -> None:
    expected_mM = checks[-1].expected_mM
    shown = list(enumerate(checks, 1))[-SHOWN_CHECKS:]
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    for axes, aim in ((top, expected_mM), (bottom, 1)):
        axes.axhspan(aim * (1 - tolerance), aim * (1 + tolerance), color="tab:green", alpha=0.1, label="tolerance")
        axes.axhline(aim, color="tab:green", linewidth=0.8)
    if limits := control_limits(checks[:-1]):
        top.axhline(limits.centre_mM, color="0.4", linewidth=0.8, label="centre")
        top.axhline(limits.centre_mM - 3 * limits.sigma_mM, color="0.4", linestyle="--", label="control limits")
        top.axhline(limits.centre_mM + 3 * limits.sigma_mM, color="0.4", linestyle="--")
    for valid, style, label in ((True, "ko", "passed"), (False, "rX", "failed")):
        rows = [
            (number, one.concentration_mM, one.std_error_mM, one.method_over_one_pulse, one.ratio_std_error)
            for number, one in shown
            if one.valid == valid
        ]
        numbers, values_mM, errors_mM, ratios, ratio_errors = np.array(rows, float).reshape(-1, 5).T
        for axes, values, errors in ((top, values_mM, errors_mM), (bottom, ratios, ratio_errors)):
            if (given := np.isfinite(values)).any():
                axes.errorbar(numbers[given], values[given], errors[given], fmt=style, label=label)
    top.set(ylabel="concentration (mM)")
    days = f"{shown[0][1].time:%Y-%m-%d} to {checks[-1].time:%Y-%m-%d}"
    bottom.set(xlabel=f"check, from {days}", ylabel="method / one-pulse", xlim=(shown[0][0] - 1, len(checks) + 1))
    bottom.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(*top.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    _save(figure, f"{expected_mM:g} mM of {setup.scope.title}", target)


def _save(figure: Figure, title: str, target: Path) -> None:
    figure.suptitle(title, parse_math=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        save_figure(figure, target)
