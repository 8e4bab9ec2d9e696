"""Draws the measured and the simulated spectrum together."""

import io
import warnings

import numpy as np
from matplotlib.figure import Figure
from scipy import fft

from controller.fids.fid import Fid
from controller.fids.fitting import Fit


def spectra_png(fid: Fid, fit: Fit, title: str) -> bytes:
    """Magnitude spectra, which need no phasing, over the range that holds the lines."""
    size = fft.next_fast_len(max(2 * len(fid.points), 1 << 16))
    offset_hz = fft.fftshift(fft.fftfreq(size, 1 / fid.spectral_width_hz))
    margin_hz = max(0.05 * np.ptp(fit.offset_hz), 3 / fit.t2_s.min(), 20 / fid.duration_s)
    shown = (offset_hz > fit.offset_hz.min() - margin_hz) & (offset_hz < fit.offset_hz.max() + margin_hz)
    measured, simulated = (fft.fftshift(fft.fft(points, size))[shown] for points in (fid.points, fit.simulated))
    position, tallest = fid.shown(offset_hz[shown]), np.abs(measured).max()

    figure = Figure(figsize=(12, 8), layout="constrained")
    linear, logarithmic, difference = figure.subplots(3, sharex=True, height_ratios=(3, 2, 1))
    for axes in (linear, logarithmic):
        axes.plot(position, np.abs(measured) / tallest, color="0.55", linewidth=1.6, label="measured")
        axes.plot(position, np.abs(simulated) / tallest, color="tab:red", linewidth=0.7, label="simulated")
    linear.plot(fid.shown(fit.offset_hz), np.full(len(fit.offset_hz), -0.03), "|", color="tab:blue", label="lines")
    linear.set_title(title, parse_math=False)
    linear.set(ylabel="magnitude", xlim=(position[-1], position[0]))
    figure.legend(handles=linear.lines, loc="outside lower center", ncols=3, frameon=False)
    floor = max(np.median(np.abs(measured)) / tallest / 10, 1e-6)
    logarithmic.set(ylabel="magnitude (log)", yscale="log", ylim=(floor, 2))
    difference.plot(position, np.abs(measured - simulated) / tallest, color="black", linewidth=0.7)
    origin = " from the carrier" if fid.carrier_ppm is None else ""
    difference.set(ylabel="difference", xlabel=f"{fid.nucleus} shift ({fid.shown_unit}{origin})")
    png = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a title in a script that the font lacks
        figure.savefig(png, format="png", dpi=130)
    return png.getvalue()
