"""Follows one line through the rows of a series."""

import numpy as np
from scipy import fft

from controller.fids.fid import MIN_POINTS
from controller.fids.recording import Recording
from controller.fids.windows import Window
from firmware_bridge.errors import InputError

_REACH_WIDTHS = 2


def row_amplitudes(recording: Recording, window: Window | None = None) -> tuple[np.ndarray, Window | None]:
    """The complex area of each row in the window, by default one around the strongest line; and that window.

    An area, unlike a height, holds when the line drifts or changes shape between rows.
    """
    fid = recording.fids[0]
    rows = np.array([row.points for row in recording.fids])
    rows /= np.abs(rows).max() or 1.0
    count = rows.shape[1]
    if count < MIN_POINTS and window is None:
        # Echoes this short have no spectrum to speak of, so each is weighed by the shape that they share.
        return rows @ np.linalg.svd(rows, full_matrices=False)[2][0].conj(), None
    offset_hz = fft.fftfreq(count, 1 / fid.spectral_width_hz)
    if window is None:
        at, rate = _strongest_line(rows)
        reach_hz = _REACH_WIDTHS * (rate / np.pi + 1) / fid.duration_s
        window = Window(*map(float, fid.shown(offset_hz[at] + np.array([-reach_hz, reach_hz]))))
    inside = window.holds(fid.shown(offset_hz))
    if not inside.any():
        whole = Window(*fid.shown(np.array([offset_hz.min(), offset_hz.max()])))
        raise InputError(f"--window {window}: holds no point of {fid.path}, which spans {whole} {fid.shown_unit}")
    # The first point stands for the time from 0 on; at another weight it shifts the baseline by every line's signal.
    rows[:, 0] *= 0.5 + fid.start_dwells
    return fft.fft(rows)[:, inside].sum(axis=1), window


def _strongest_line(rows: np.ndarray) -> tuple[int, float]:
    """Its bin and its decay rate in units of the record, from the matched filter that passes the most power."""
    count = rows.shape[1]
    best = (-1.0, 0, 1.0)
    for rate in 2.0 ** np.arange(max(np.log2(count / 8), 1)):
        decay = np.exp(-rate * np.arange(count) / count)
        power = np.sum(np.abs(fft.fft(rows * decay)) ** 2, axis=0) / (decay @ decay)
        best = max(best, (float(power.max()), int(power.argmax()), float(rate)))
    return best[1:]
