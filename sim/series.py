"""A quicker way to play a drive of many levels, where the kernel would divide each tick.

A tick is an affine map of each isochromat, read off from the kernel and fitted as polynomials in the drive. A tick then
takes 40 multiply-adds in single precision, against 59 in double for two substeps. Reversing the drive is half a turn
about z, so each entry is even or odd in it; and a tick is the same backward, so the matrix has six distinct entries.
"""

import numpy as np
from numpy.polynomial import chebyshev

from firmware_bridge.compiled import long_function, tick_function
from sim.kernel import (
    FREE_COS,
    FREE_E1,
    FREE_RISE,
    FREE_SIN,
    LANES,
    MX,
    MY,
    MZ,
    STATE_SIZE,
    TURN_X,
    WEIGHT,
    advance,
    aligned,
    lanes_in,
    turned,
)
from sim.spins import Spins
from sim.vectors import WIDTH, Vector, double, filled, load, single, store, total

# Of a full-scale tick. Up to this the matrix is good to 6e-8, as the kernel's own quaternion is.
MAX_NUTATION_RAD = 1.6
_NODES = chebyshev.chebpts1(10)[5:]
# The row, the column and the powers of each entry. The last column is the small pull toward equilibrium.
_EVEN, _ODD, _RISE = (0, 2, 4, 6, 8), (1, 3, 5, 7, 9), 3
_ENTRIES: list[tuple[int, int, tuple[int, ...]]]
_ENTRIES = [(0, 0, _EVEN), (1, 1, _EVEN), (2, 2, _EVEN), (0, 1, _EVEN), (0, 2, _ODD), (1, 2, _ODD)]
_ENTRIES += [(0, _RISE, _ODD[:2]), (1, _RISE, _ODD[:2]), (2, _RISE, _EVEN[:3])]
# For each term: what it takes from each node, and its entry's row and column.
_FIT = np.vstack([np.linalg.pinv(_NODES[:, None] ** powers) for _, _, powers in _ENTRIES])
_PLACES = np.array([(row, column) for row, column, powers in _ENTRIES for _ in powers])
_STARTS = np.cumsum([0, *(len(powers) for _, _, powers in _ENTRIES)]) * LANES
XX, YY, ZZ, XY, XZ, YZ, RISE_X, RISE_Y, RISE_Z, _ = _STARTS.tolist()
_TICKS = 128  # played at a time, so that their sums stay in the first-level cache

# Rounding adds up for as long as the spins remember it, and fastest under one level, where it can reach 1.5e-7 M0 a
# tick. So in each window no band of levels may hold more than a quarter of the ticks.
MAX_MEMORY_TICKS = 4096
_WINDOW_TICKS, _BANDS = 1024, 16


def suits(spins: Spins, drive: np.ndarray) -> bool:
    """Whether `play_series` is quicker, and within 3e-4 M0."""
    turn_x, cos, sin, e1 = (spins.table[..., row : row + LANES] for row in (TURN_X, FREE_COS, FREE_SIN, FREE_E1))
    if spins.substeps == 1 or 4 * spins.substeps * np.abs(turn_x).max() > MAX_NUTATION_RAD or len(drive) < _TICKS:
        return False
    kept = min(max(e1.max(), np.hypot(cos, sin).max()), 1 - 1e-9)  # of an error, after a tick
    windows = np.arange(len(drive)) * -(-len(drive) // _WINDOW_TICKS) // len(drive)
    commonest = np.bincount(windows * (_BANDS + 1) + (np.abs(drive) * _BANDS).astype(int)).max()
    return (1 - kept ** len(drive)) / (1 - kept) <= MAX_MEMORY_TICKS and 4 * commonest * (windows[-1] + 1) <= len(drive)


def play_series(spins: Spins, drive: np.ndarray) -> np.ndarray:
    """As `play`, for a drive within -1…1, in a coil with no lag."""
    signal, room = np.zeros(len(drive), complex), (RISE_Z + 5 * LANES, (4, STATE_SIZE), 2 * WIDTH * _TICKS)
    _play(spins, np.ascontiguousarray(drive), signal, *(aligned(np.zeros(shape)) for shape in room))
    return signal


@long_function
def _play(
    spins: Spins,
    drive: np.ndarray,
    signal: np.ndarray,
    series: np.ndarray,
    probes: np.ndarray,
    sums: np.ndarray,
) -> None:
    for block in range(len(spins.state)):
        table, state, lanes = spins.table[block, 0], spins.state[block], lanes_in(block, spins.size)
        _fit(table, lanes, spins.substeps, probes, series)
        for start in range(0, len(drive), _TICKS):
            stop = min(start + _TICKS, len(drive))
            for i in range(0, lanes, WIDTH):
                _play_vector(table[i:], series[i:], state[i:], drive[start:stop], sums)
            for tick in range(start, stop):
                at = 2 * WIDTH * (tick - start)
                signal[tick] += complex(total(load(sums, at)), total(load(sums, at + WIDTH)))
                store(sums, at, filled(0.0))
                store(sums, at + WIDTH, filled(0.0))


@tick_function
def _fit(table: np.ndarray, lanes: int, substeps: int, probes: np.ndarray, series: np.ndarray) -> None:
    """The probes start on each axis, and at the origin."""
    series.fill(0.0)
    for node in range(len(_NODES)):
        for column in range(len(probes)):
            probes[column].fill(0.0)
            if column != _RISE:
                probes[column, column * LANES : (column + 1) * LANES].fill(1.0)
            advance(table, probes[column], lanes, substeps, _NODES[node])
        for term in range(len(_FIT)):
            row, column = _PLACES[term, 0] * LANES, _PLACES[term, 1]
            for i in range(0, lanes, WIDTH):
                rise = load(probes[_RISE], row + i)
                entry = rise if column == _RISE else load(probes[column], row + i) - rise
                store(series, term * LANES + i, load(series, term * LANES + i) + _FIT[term, node] * entry)


@tick_function
def _terms(series: np.ndarray, at: int) -> tuple[Vector, ...]:
    """Five from there on, of which the caller may use fewer."""
    low = single(load(series, at)), single(load(series, at + LANES)), single(load(series, at + 2 * LANES))
    return (*low, single(load(series, at + 3 * LANES)), single(load(series, at + 4 * LANES)))


@tick_function
def _quartic(terms: tuple[Vector, ...], square: Vector) -> Vector:
    return terms[0] + square * (terms[1] + square * (terms[2] + square * (terms[3] + square * terms[4])))


@tick_function
def _play_vector(table: np.ndarray, series: np.ndarray, state: np.ndarray, drive: np.ndarray, sums: np.ndarray) -> None:
    # Loaded once, so that most stay in registers.
    x, y, z, weight = single(load(state, MX)), single(load(state, MY)), single(load(state, MZ)), load(table, WEIGHT)
    of_xx, of_yy, of_zz = _terms(series, XX), _terms(series, YY), _terms(series, ZZ)
    of_xy, of_xz, of_yz = _terms(series, XY), _terms(series, XZ), _terms(series, YZ)
    rise_x, rise_y, rise_z = _terms(series, RISE_X), _terms(series, RISE_Y), _terms(series, RISE_Z)
    for tick in range(len(drive)):
        if drive[tick] == 0:
            x_free, y_free = turned(double(x), double(y), load(table, FREE_COS), load(table, FREE_SIN))
            x, y, z = single(x_free), single(y_free), single(double(z) * load(table, FREE_E1) + load(table, FREE_RISE))
        else:
            level = single(filled(drive[tick]))
            square = level * level
            xx, yy, zz = _quartic(of_xx, square), _quartic(of_yy, square), _quartic(of_zz, square)
            xy, xz, yz = _quartic(of_xy, square), _quartic(of_xz, square), _quartic(of_yz, square)
            odd_x, odd_y = xz * z + (rise_x[0] + square * rise_x[1]), yz * z + (rise_y[0] + square * rise_y[1])
            z = zz * z + (level * (xz * x - yz * y) + (rise_z[0] + square * (rise_z[1] + square * rise_z[2])))
            x, y = level * odd_x + (xx * x + xy * y), level * odd_y + (yy * y - xy * x)
        at = 2 * WIDTH * tick
        store(sums, at, load(sums, at) + weight * double(x))
        store(sums, at + WIDTH, load(sums, at + WIDTH) + weight * double(y))
    store(state, MX, double(x))
    store(state, MY, double(y))
    store(state, MZ, double(z))
