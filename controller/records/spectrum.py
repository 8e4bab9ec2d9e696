"""Draws what a run found: the spectrum with each component's fit and the residual, and the T2 distribution."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import LogLocator, NullFormatter

from controller.files.text import printable
from controller.runfile.header import Header
from controller.runfile.spectra import Curves

_COLOURS = colormaps["tab20"](np.r_[0:20:2, 1:20:2])


def draw_spectrum(figure: Figure | SubFigure, header: Header, curves: Curves) -> None:
    """The T2 distribution is left out for one compound, whose T2 is in its file or its result."""
    sample = header.sample
    mosaic, widths = ("S;R", [1]) if sample.lines else ("ST;RT", [5, 2])
    axes = figure.subplot_mosaic(mosaic, height_ratios=[4, 1], width_ratios=widths)
    spectrum, residual = axes["S"], axes["R"]
    ppm, raw = np.linspace(*curves.ppm, len(curves.readings.steps)), ", raw" * bool(header.calibration)
    handles = spectrum.plot(ppm, curves.readings.heights_mM, color="0.15", linewidth=0.7, zorder=3)
    for number, fit in enumerate(curves.fits):
        colour = _COLOURS[number % len(_COLOURS)]
        spectrum.fill_between(ppm, fit.heights_mM, color=colour, alpha=0.3, linewidth=0)
        handles += spectrum.plot(ppm, fit.heights_mM, color=colour, linewidth=1.2)
    spectrum.set(ylabel=f"{'Absorption' if curves.phased else 'Magnitude'} (mM{raw})")
    spectrum.tick_params(labelbottom=False)
    residual.sharex(spectrum)
    residual.axhline(0, color="0.8", linewidth=0.7)
    residual.plot(ppm, curves.residual.heights_mM, color="0.4", linewidth=0.7)
    residual.set(xlabel=f"{sample.nucleus} shift (ppm)", ylabel="Residual", xlim=(ppm.max(), ppm.min()))
    names = ["Measured", *(f"{printable(component.name):.24}" for component in sample.components)]
    legend = figure.legend(handles, names, loc="outside lower center", ncols=5, frameon=False, fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)
    if "T" in axes:
        _draw_t2(axes["T"], curves)
        axes["T"].set(xlabel="T2 (s)", ylabel=f"Atoms (mM{raw})")


def _draw_t2(axes: Axes, curves: Curves) -> None:
    """Stacked, so that a bar's height is all the atoms at that T2."""
    below: dict[float, float] = {}
    for number, bars in enumerate(curves.t2_s):
        t2_s, atoms_mM = np.reshape(bars, (-1, 2)).T
        bottoms = np.array([below.get(time_s, 0.0) for time_s in t2_s])
        axes.bar(t2_s, atoms_mM, 0.2 * t2_s, bottoms, color=_COLOURS[number % len(_COLOURS)])
        below.update(zip(t2_s, bottoms + atoms_mM.clip(min=0), strict=True))
    shortest_s, longest_s = min(below, default=1), max(below, default=1)
    axes.set(xscale="log", xlim=(shortest_s / 2, longest_s * 2))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if longest_s < 100 * shortest_s else (1,)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
