"""Decaying exponentials and their spectra, in units of the record: time runs from 0 to 1 and frequency is in bins."""

import math

import numpy as np

# A line is amplitude × exp((2πi bin − rate) t), and rate / π bins wide at half height.
LINE = np.dtype([("bin", float), ("rate", float), ("amplitude", complex)])
# The search takes no decay for slower than this. Only a strong line can be told from none below it.
MIN_RATE = 0.1


def widths(lines: np.ndarray) -> np.ndarray:
    """Full widths at half height in bins, with the broadening that the record's end causes."""
    return lines["rate"] / np.pi + 1


def heights(lines: np.ndarray) -> np.ndarray:
    return np.abs(lines["amplitude"]) * -np.expm1(-lines["rate"]) / lines["rate"]


def matched_amplitudes(lines: np.ndarray) -> np.ndarray:
    """What a matched filter makes of each line, to be compared with the noise of one bin."""
    return np.abs(lines["amplitude"]) * np.sqrt(-np.expm1(-2 * lines["rate"]) / (2 * lines["rate"]))


def poles(lines: np.ndarray) -> np.ndarray:
    return 2j * np.pi * lines["bin"] - lines["rate"]


def shapes(pole: np.ndarray, bins: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """DFT / count of exp(pole t) at whole `bins`, a column a pole, and its derivative by the pole.

    This is the geometric sum itself, so a truncated line's sinc wiggles belong to its shape.
    """
    ratio = np.outer(np.exp(-2j * np.pi * bins / count), np.exp(pole / count))
    inverse = 1 / (count * (1 - ratio))
    shape = -np.expm1(pole) * inverse
    return shape, (shape * ratio - np.exp(pole)) * inverse


def synthesise(lines: np.ndarray, count: int) -> np.ndarray:
    """The FID of the lines."""
    # exp(a + b) = exp(a) exp(b) makes this a product of two small matrices, never one of points × lines.
    side = math.isqrt(count) + 1
    exponents = np.outer(poles(lines), np.arange(side) / count)
    return ((np.exp(exponents * side).T * lines["amplitude"]) @ np.exp(exponents)).ravel()[:count]
