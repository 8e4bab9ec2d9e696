"""The area of an FID's spectrum in a window, phased there and taken over a straight local baseline."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage, optimize, signal

from controller.fids.fid import Fid
from firmware_bridge.errors import InputError

MIN_WINDOW_BINS = 8
# An area rests on the start of the FID. Tapering the rest, to this many resolved bins in the window, takes away
# noise and the ripple of a solvent line that has not decayed, and leaves the area alone.
_KEPT_BINS = 32
_WINDOW_POINTS = 256
_NOISE_BINS = 256
# A strip of a tenth of the window about one edge holds this share of the area only if a line is there.
_EDGE_SHARE = 0.15


class Area(NamedTuple):
    """In the unit of the FID's points: a narrow line's area is its amplitude at time zero."""

    value: float
    std_error: float
    cuts_line: bool


def window_area(fid: Fid, window_ppm: tuple[float, float]) -> Area:
    low_hz, high_hz = _window_hz(fid, window_ppm)
    width_hz, dwell_s = high_hz - low_hz, 1 / fid.spectral_width_hz
    # Places are in window widths from its middle. The baseline's flanks are a width each, if there is room.
    place = (np.arange(3 * _WINDOW_POINTS) + 0.5) / _WINDOW_POINTS - 1.5
    offset_hz = (low_hz + high_hz) / 2 + place * width_hz
    recorded = np.abs(offset_hz) < fid.spectral_width_hz / 2
    place, offset_hz = place[recorded], offset_hz[recorded]
    inside, left, right = np.abs(place) < 0.5, place < -0.5, place > 0.5

    spectrum = _spectrum(fid, offset_hz, _KEPT_BINS / width_hz)
    density = _noise(fid, (low_hz + high_hz) / 2, width_hz) ** 2 * dwell_s
    noise = math.sqrt(density * min(_KEPT_BINS / width_hz, fid.duration_s) * 3 / 8)  # 3/8 is the taper's mean square
    real = _phased(spectrum, place, left, right, noise)
    left, right = (_without_lines(real, flank, noise) for flank in (left, right))
    real = _phased(spectrum, place, left, right, noise)
    scale = 2 * width_hz / _WINDOW_POINTS

    def area(*flanks: np.ndarray) -> float:
        return scale * float(_levelled(real, place, *flanks)[inside].sum())

    value = area(left, right)
    # The window's own noise, and that of the two medians, each π/2 times as variable as a mean.
    summed_variance = 2 * density * width_hz
    medians = math.pi / 2 * _WINDOW_POINTS * (1 / left.sum() + 1 / right.sum()) / 4
    # A baseline that is not straight gives other areas from the near and the far halves of the flanks.
    near = (place > np.median(place[left])) & (place < np.median(place[right]))
    bend = (area(left & near, right & near) - area(left & ~near, right & ~near)) / 2
    variance = summed_variance * (1 + medians) + max(bend**2 - summed_variance * medians, 0)

    levelled = _levelled(real, place, left, right)
    on_edge = max(scale * abs(levelled[np.abs(place - edge) < 0.05].sum()) for edge in (-0.5, 0.5))
    cuts_line = on_edge > _EDGE_SHARE * abs(value) + 5 * math.sqrt(variance / 10)
    return Area(value, math.sqrt(variance), bool(cuts_line))


def _window_hz(fid: Fid, window_ppm: tuple[float, float]) -> tuple[float, float]:
    edges_hz = np.array([-0.5, 0.5]) * fid.spectral_width_hz
    edges_ppm = fid.ppm(edges_hz)
    low_hz, high_hz = np.interp(window_ppm, edges_ppm, edges_hz).tolist()
    where = f"{fid.path}: the window {window_ppm[0]:g}:{window_ppm[1]:g}"
    if min(low_hz - edges_hz[0], edges_hz[1] - high_hz) <= (high_hz - low_hz) / 16:
        raise InputError(
            f"{where} and a baseline on each side of it do not fit in the spectrum, which runs from "
            f"{edges_ppm[0]:.4g} to {edges_ppm[1]:.4g} ppm; choose a --window inside that"
        )
    if (high_hz - low_hz) * fid.duration_s < MIN_WINDOW_BINS:
        least_ppm = MIN_WINDOW_BINS / fid.duration_s / fid.spectrometer_mhz
        raise InputError(f"{where} is too narrow for this FID's resolution; give a --window over {least_ppm:.2g} ppm")
    return low_hz, high_hz


def _spectrum(fid: Fid, offset_hz: np.ndarray, kept_s: float) -> np.ndarray:
    rate_hz = fid.spectral_width_hz
    points = fid.points[: math.ceil(kept_s * rate_hz)]
    tapered = points * np.cos(np.pi / 2 * np.arange(len(points)) / len(points)) ** 2
    tapered[0] /= 2
    spectrum = signal.zoom_fft(tapered, offset_hz[[0, -1]], len(offset_hz), fs=rate_hz, endpoint=True)
    return spectrum * np.exp(-2j * np.pi * offset_hz * fid.start_dwells / rate_hz) / rate_hz


def _noise(fid: Fid, centre_hz: float, width_hz: float) -> float:
    """The standard deviation per axis and point of white noise as strong as that around the window."""
    points = np.trim_zeros(fid.points, "b")
    if len(points) < MIN_WINDOW_BINS:
        raise InputError(f"{fid.path}: the FID is all zeros; record or export it again")
    # Without the FID's start, lines have no wings, and the median bin is noise.
    taper = signal.windows.hann(len(points))
    power = np.abs(fft.fft(points * taper)) ** 2
    distance_hz = np.abs(fft.fftfreq(len(points), 1 / fid.spectral_width_hz) - centre_hz)
    around = distance_hz <= max(width_hz, _NOISE_BINS * fid.spectral_width_hz / len(points))
    noise = math.sqrt(np.median(power[around]) / (2 * math.log(2) * np.sum(taper**2)))
    return max(noise, 1e-12 * np.abs(points).max())


def _levelled(real: np.ndarray, place: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Less the line through the flanks' medians, which a narrow neighbour does not lift."""
    (x0, y0), (x1, y1) = ((place[flank].mean(), np.median(real[flank])) for flank in (left, right))
    return real - y0 - (y1 - y0) * (place - x0) / (x1 - x0)


def _without_lines(real: np.ndarray, flank: np.ndarray, noise: float) -> np.ndarray:
    """Satellites and neighbours all point upward, so even a median is lifted by them. At most half a flank goes."""
    peaks = ndimage.maximum_filter1d(real, 4 * _WINDOW_POINTS // _KEPT_BINS)
    return flank & (peaks <= max(3 * noise, np.median(peaks[flank])))


def _phased(spectrum: np.ndarray, place: np.ndarray, left: np.ndarray, right: np.ndarray, noise: float) -> np.ndarray:
    """The absorption spectrum: of all phases, the one that leaves most points on the baseline.

    Dispersion falls off as 1/Δf and absorption as 1/Δf², whatever the line's shape, so poor shimming does not matter.
    """

    def levelled(phase: float) -> np.ndarray:
        return _levelled((spectrum * np.exp(-1j * phase)).real, place, left, right)

    def roughness(phase: float) -> float:
        return float(np.sqrt(np.hypot(levelled(phase) / noise, 1)).sum())

    phases, step = np.linspace(0, np.pi, 36, endpoint=False, retstep=True)
    start = min(phases, key=roughness)
    absorption = levelled(optimize.minimize_scalar(roughness, bounds=(start - step, start + step)).x)
    return absorption if np.sum(absorption**3) >= 0 else -absorption
