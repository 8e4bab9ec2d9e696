"""Running sums of products of signals, from which a constant offset and mains hum have been taken out."""

import numpy as np

from firmware_bridge.compiled import tick_function
from firmware_bridge.rig import Rig

# Offset and hum are fitted afresh in each window, which follows their drift and the mains frequency's.
WINDOW_S = 1.0
MAX_STRETCHES = 16
_BLAS_COLUMNS, _BLAS_TICKS = 6, 256  # from which a matrix product is quicker than the loop


class Sums:
    """The weighted products of each pair of columns, less the part that repeats with the mains.

    Within a window, every tick of the mains period has a level of its own. That takes out each harmonic and, with
    a period of one tick, a constant.
    """

    def __init__(self, rig: Rig, columns: int) -> None:
        self._rig, period = rig, rig.mains_ticks
        self._window_ticks = period * max(round(WINDOW_S / rig.tick_s / period), 10)
        self._products = np.zeros((columns, columns), complex)
        self._totals, self._weights = np.zeros((period, columns), complex), np.zeros(period)
        self._ticks = self._dof = 0
        self._marks, self._stretch_ticks = [self._products.copy()], self._window_ticks

    def add(self, columns: np.ndarray, weights: np.ndarray) -> None:
        """Takes the next ticks: a row for each column, and a weight of zero for a tick that does not count."""
        done = 0
        while done < len(weights):
            upto = min(len(weights), done + self._window_ticks - self._ticks % self._window_ticks)
            looped = len(columns) < _BLAS_COLUMNS or upto - done < _BLAS_TICKS
            if not looped:
                part = columns[:, done:upto]
                self._products += (part.conj() * weights[done:upto]) @ part.T
            sums = self._products, self._totals, self._weights
            self._dof += 2 * _accumulate(columns, weights, done, upto, self._ticks, looped, *sums)
            self._ticks, done = self._ticks + upto - done, upto
            if self._ticks % self._window_ticks == 0:
                self._close_window()
                if self._ticks % self._stretch_ticks == 0:
                    self._marks.append(self._products.copy())
                if len(self._marks) > MAX_STRETCHES:
                    self._marks, self._stretch_ticks = self._marks[::2], 2 * self._stretch_ticks

    def add_folded(self, columns: np.ndarray, weights: np.ndarray, energy: float, dof: int) -> None:
        """Takes the mean of several repeats, as a stretch of its own. `energy` and `dof` are of all their readings."""
        folded = Sums(self._rig, len(columns))
        folded.add(columns, weights)
        products = folded.read()[0]
        products[-1, -1] = energy
        self._close_window()
        if self._ticks % self._stretch_ticks:
            self._marks.append(self._products.copy())
        self._products, self._dof, self._ticks = self._products + products, self._dof + dof, 0
        self._marks.append(self._products.copy())

    def _close_window(self) -> None:
        self._products, self._dof = self.read()
        self._totals[:], self._weights[:] = 0, 0

    def stretches(self) -> list[np.ndarray]:
        """The products of each of a few stretches of the run, and of what follows them."""
        unfinished = [self.read()[0]] if self._ticks % self._stretch_ticks else []
        return list(np.diff([*self._marks, *unfinished], axis=0))

    def read(self) -> tuple[np.ndarray, int]:
        """Σ weight × conj(column i) × column j, and the real degrees of freedom that are left."""
        products = self._products.copy()
        return products, self._dof - 2 * _take_levels_out(products, self._totals, self._weights)


@tick_function
def _take_levels_out(products: np.ndarray, totals: np.ndarray, total_weights: np.ndarray) -> int:
    """Also completes the matrix from its upper triangle. Returns how many levels there were."""
    levels = 0
    for phase in range(len(totals)):
        if total_weights[phase] > 0:
            levels += 1
            for i in range(len(products)):
                level = totals[phase, i].conjugate() * (1 / total_weights[phase])
                for j in range(i, len(products)):
                    products[i, j] -= level * totals[phase, j]
    for i in range(len(products)):
        for j in range(i):
            products[i, j] = products[j, i].conjugate()
    return levels


@tick_function
def _accumulate(
    columns: np.ndarray,
    all_weights: np.ndarray,
    start: int,
    stop: int,
    first_tick: int,
    multiply: bool,
    products: np.ndarray,
    totals: np.ndarray,
    total_weights: np.ndarray,
) -> int:
    """Returns how many ticks counted. One that does not may hold anything, even a NaN."""
    weights, period, counted = all_weights[start:stop], len(totals), 0
    for first in range(min(period, len(weights))):
        weight = 0.0
        for tick in range(first, len(weights), period):
            weight += weights[tick] if weights[tick] > 0 else 0.0
            counted += weights[tick] != 0
        total_weights[(first_tick + first) % period] += weight
    for i in range(len(columns)):
        column = columns[i, start:stop]
        for first in range(min(period, len(weights))):
            total = 0j
            for tick in range(first, len(weights), period):
                total += _weighted(weights[tick], column[tick])
            totals[(first_tick + first) % period, i] += total
        for j in range(i, len(columns) * multiply):
            other, total = columns[j, start:stop], 0j
            for tick in range(len(weights)):
                total += _weighted(weights[tick], column[tick].conjugate() * other[tick])
            products[i, j] += total
    return counted


@tick_function
def _weighted(weight: float, value: complex) -> complex:
    real, imag = weight * value.real, weight * value.imag
    return complex(real if weight > 0 else 0.0, imag if weight > 0 else 0.0)
