"""A quicker way to play a drive that is seldom off, where the kernel would divide each tick.

A tick is an affine map of each isochromat, read off from the kernel and fitted as polynomials in the drive. A tick then
takes 42 multiply-adds however far it precesses, against 59 for two substeps. Reversing the drive is half a turn about
z, so each entry is even or odd in it; and a tick is the same backward, so the matrix has only six distinct entries.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev

from firmware_bridge.compiled import long_function, tick_function
from sim.kernel import FREE_COS, FREE_E1, FREE_RISE, FREE_SIN, LANES, TURN_X, WEIGHT, aligned, turned
from sim.spins import Spins, magnetisation, step_map
from sim.vectors import WIDTH, Vector, filled, load, store, total

# Of a full-scale tick. Up to this the matrix is good to 6e-8, as the kernel's own quaternion is.
MAX_NUTATION_RAD = 1.6
_NODES = chebyshev.chebpts1(10)[5:]
# The row, the column and the powers of each entry. The last three are the small pull toward equilibrium.
_EVEN, _ODD = (0, 2, 4, 6, 8), (1, 3, 5, 7, 9)
_ENTRIES = [(0, 0, _EVEN), (1, 1, _EVEN), (2, 2, _EVEN), (0, 1, _EVEN), (0, 2, _ODD), (1, 2, _ODD)]
_ENTRIES += [(0, 3, _ODD[:2]), (1, 3, _ODD[:2]), (2, 3, _EVEN[:3])]
_FITS = [np.linalg.pinv(_NODES[:, None] ** powers) for _, _, powers in _ENTRIES]
XX, YY, ZZ, XY, XZ, YZ, RISE_X, RISE_Y, RISE_Z, FREE = (WIDTH * np.cumsum([0, *map(len, _FITS)])).tolist()
_TICKS = 128  # played at a time, so that their sums stay in the first-level cache


def suits(spins: Spins, drive: np.ndarray) -> bool:
    """Whether `play_series` is both right and quicker."""
    nutation_rad = 4 * spins.substeps * np.abs(spins.table[..., TURN_X : TURN_X + LANES]).max()
    return spins.substeps > 1 and nutation_rad <= MAX_NUTATION_RAD and 4 * np.count_nonzero(drive) > len(drive)


def play_series(spins: Spins, drive: np.ndarray) -> np.ndarray:
    """The signal of a drive within -1…1, in a coil with no lag. `spins` is left as it is."""
    count = math.ceil(spins.size / WIDTH) * WIDTH
    padded = spins._replace(size=count)
    maps = np.array([step_map(padded, 0, node) for node in _NODES])
    *free, weights = (
        spins.table[:, 0, row : row + LANES].ravel()[:count] for row in (FREE_COS, FREE_SIN, FREE_E1, FREE_RISE, WEIGHT)
    )
    # Each isochromat is scaled by its weight, so that the signal is a plain sum.
    maps[:, :, 3] *= weights
    free[3] = free[3] * weights
    rows = [fit @ maps[:, row, column] for fit, (row, column, _) in zip(_FITS, _ENTRIES, strict=True)]
    series, state = (
        aligned(np.vstack(part).reshape(-1, count // WIDTH, WIDTH).swapaxes(0, 1)).reshape(count // WIDTH, -1)
        for part in (rows + free, [magnetisation(padded) * weights])
    )
    signal = np.empty(len(drive), complex)
    _play(series, state, np.ascontiguousarray(drive), drive * drive, aligned(np.zeros(2 * WIDTH * _TICKS)), signal)
    return signal


@tick_function
def _terms(series: np.ndarray, at: int) -> tuple[Vector, ...]:
    """Five from there on, of which the caller may use fewer."""
    low = load(series, at), load(series, at + WIDTH), load(series, at + 2 * WIDTH)
    return (*low, load(series, at + 3 * WIDTH), load(series, at + 4 * WIDTH))


@tick_function
def _quartic(terms: tuple[Vector, ...], square: float) -> Vector:
    return terms[0] + square * (terms[1] + square * (terms[2] + square * (terms[3] + square * terms[4])))


@long_function
def _play(
    all_series: np.ndarray,
    states: np.ndarray,
    drive: np.ndarray,
    squares: np.ndarray,
    sums: np.ndarray,
    signal: np.ndarray,
) -> None:
    for start in range(0, len(drive), _TICKS):
        levels, squared = drive[start : start + _TICKS], squares[start : start + _TICKS]
        for number in range(len(states)):
            series, state = all_series[number], states[number]
            x, y, z = load(state, 0), load(state, WIDTH), load(state, 2 * WIDTH)
            # Loaded once, so that most stay in registers.
            of_xx, of_yy, of_zz = _terms(series, XX), _terms(series, YY), _terms(series, ZZ)
            of_xy, of_xz, of_yz = _terms(series, XY), _terms(series, XZ), _terms(series, YZ)
            rise_x, rise_y, rise_z = _terms(series, RISE_X), _terms(series, RISE_Y), _terms(series, RISE_Z)
            for tick in range(len(levels)):
                level, square = levels[tick], squared[tick]
                if level == 0:
                    x, y = turned(x, y, load(series, FREE), load(series, FREE + WIDTH))
                    z = z * load(series, FREE + 2 * WIDTH) + load(series, FREE + 3 * WIDTH)
                else:
                    xx, yy, zz = _quartic(of_xx, square), _quartic(of_yy, square), _quartic(of_zz, square)
                    xy, xz, yz = _quartic(of_xy, square), _quartic(of_xz, square), _quartic(of_yz, square)
                    odd_x = xz * z + (rise_x[0] + square * rise_x[1])
                    odd_y = yz * z + (rise_y[0] + square * rise_y[1])
                    z = level * (xz * x - yz * y) + (zz * z + (rise_z[0] + square * (rise_z[1] + square * rise_z[2])))
                    x, y = level * odd_x + (xx * x + xy * y), level * odd_y + (yy * y - xy * x)
                at = 2 * WIDTH * tick
                store(sums, at, load(sums, at) + x)
                store(sums, at + WIDTH, load(sums, at + WIDTH) + y)
            store(state, 0, x)
            store(state, WIDTH, y)
            store(state, 2 * WIDTH, z)
        for tick in range(len(levels)):
            at = 2 * WIDTH * tick
            signal[start + tick] = complex(total(load(sums, at)), total(load(sums, at + WIDTH)))
            store(sums, at, filled(0.0))
            store(sums, at + WIDTH, filled(0.0))
