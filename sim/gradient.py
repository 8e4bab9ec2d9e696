"""The signal of a drive together with its gradient, from the spins' present state or in the periodic steady state."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from firmware_bridge.compiled import tick_function
from sim.kernel import LANES, MX, MY, MZ, WEIGHT, advance, equilibrium, lanes_in
from sim.spins import Spins, magnetisation

Pullback = Callable[[np.ndarray], np.ndarray]


class Response:
    """For drives that are zero outside the mask `driven`, which includes the first tick.

    A driven step is an affine map, fitted to the kernel as a Chebyshev series in the drive. The undriven gap after
    it is crossed in one move, and its signal is taken to have died after `horizon_ticks`.
    """

    def __init__(self, spins: Spins, driven: np.ndarray, horizon_ticks: int | None = None) -> None:
        self._parts, self._start = spins.table.shape[1], magnetisation(spins)
        degree = 6 + 2 * spins.substeps
        nodes = chebyshev.chebpts1(degree + 1)
        maps = np.array([[_probe(spins, part, drive) for part in range(self._parts)] for drive in nodes])
        self._series = chebyshev.chebfit(nodes, maps.reshape(len(nodes), -1), degree).reshape(maps.shape)
        self._slopes = chebyshev.chebder(self._series)

        # With a coil lag a tick has two steps, the first halfway from the drive before.
        self._slots = np.flatnonzero(driven | np.roll(driven, self._parts - 1))
        gaps = np.diff(self._slots, append=len(driven)) - 1
        turn, decay, rise = np.ones(spins.size, complex), np.ones(spins.size), np.zeros(spins.size)
        for idle in (_probe(spins, part, 0.0) for part in range(self._parts)):
            turn, decay, rise = (
                turn * (idle[0, 0] + 1j * idle[1, 0]),
                decay * idle[2, 2],
                rise * idle[2, 2] + idle[2, 3],
            )
        lengths, self._crossing_of = np.unique(
            np.outer(gaps, np.eye(self._parts, dtype=int)[-1]).ravel(), return_inverse=True
        )
        turns, decays = turn ** lengths[:, None], decay ** lengths[:, None]
        self._crossings = np.stack([turns.real, turns.imag, decays, rise * (1 - decays) / (1 - decay)], axis=1)

        weights = spins.table[:, 0, WEIGHT : WEIGHT + LANES].ravel()[: spins.size]
        lasting = np.minimum(gaps, horizon_ticks or len(driven)) + 1
        self._decays = weights * turn ** np.arange(lasting.max())[:, None]
        self._groups = [(np.flatnonzero(lasting == ticks), ticks) for ticks in np.unique(lasting)]

    def __call__(self, drive: np.ndarray, periodic: bool) -> tuple[np.ndarray, Pullback]:
        """The signal of each tick, and a call that turns d/dMx + i d/dMy of any score into its slope in `drive`."""
        slots, parts, size = self._slots, self._parts, self._start.shape[1]
        before = np.r_[drive[-1] * periodic, drive[:-1]]
        levels = [(before + drive)[slots] / 2, drive[slots]][-parts:]
        maps, crossings = self._evaluate(self._series, levels), (self._crossings, self._crossing_of)
        states, ends = np.empty((len(maps) + 1, 3, size)), np.empty((len(maps), size), complex)
        states[0] = self._start
        if periodic:
            images = []
            for states[0] in np.eye(4, 3)[:, :, None]:
                _forward(maps, *crossings, states, ends)
                images.append(states[-1].T.copy())
            leak = np.eye(3) - np.stack([image - images[3] for image in images[:3]], axis=2)
            states[0] = np.linalg.solve(leak, images[3][..., None])[..., 0].T
        _forward(maps, *crossings, states, ends)
        signal = np.zeros(len(drive), complex)
        for members, ticks in self._groups:
            signal[slots[members, None] + np.arange(ticks)] = ends[parts - 1 :: parts][members] @ self._decays[:ticks].T

        def pullback(by_signal: np.ndarray) -> np.ndarray:
            sources = np.zeros_like(ends)
            for members, ticks in self._groups:
                sources[parts - 1 :: parts][members] = (
                    by_signal[slots[members, None] + np.arange(ticks)] @ self._decays[:ticks].conj()
                )
            costate, by_level, slopes = np.zeros((3, size)), np.zeros(len(maps)), self._evaluate(self._slopes, levels)
            _backward(maps, slopes, *crossings, states, sources, costate, by_level)
            if periodic:
                costate = np.linalg.solve(leak.swapaxes(1, 2), costate.T[..., None])[..., 0].T.copy()
                _backward(maps, slopes, *crossings, states, sources, costate, by_level)
            slope, halfway = np.zeros((2, len(drive)))
            slope[slots] = by_level[parts - 1 :: parts]
            halfway[slots] = by_level[::2] / 2 if parts > 1 else 0
            return slope + halfway + np.r_[halfway[1:], halfway[0] * periodic]

        return signal, pullback

    @staticmethod
    def _evaluate(series: np.ndarray, levels: list[np.ndarray]) -> np.ndarray:
        """[step, row, column, isochromat]"""
        parts = [
            np.tensordot(chebyshev.chebvander(level, len(series) - 1), series[:, part], 1)
            for part, level in enumerate(levels)
        ]
        return np.stack(parts, axis=1).reshape(-1, *series.shape[2:]) if len(parts) > 1 else parts[0]


def _probe(spins: Spins, part: int, drive: float) -> np.ndarray:
    """One step's map [row, column, isochromat], read off from where it takes each axis and the origin."""
    columns = []
    for start in np.eye(4, 3):
        state = equilibrium(len(spins.state))
        for row, value in zip((MX, MY, MZ), start, strict=True):
            state[:, row : row + LANES] = value
        for block in range(len(state)):
            advance(spins.table[block, part], state[block], lanes_in(block, spins.size), spins.substeps, drive)
        columns.append(magnetisation(spins._replace(state=state)))
    return np.stack([column - columns[3] for column in columns[:3]] + columns[3:], axis=1)


@tick_function
def _forward(
    maps: np.ndarray, crossings: np.ndarray, crossing_of: np.ndarray, states: np.ndarray, ends: np.ndarray
) -> None:
    """Fills in the state before each step, and Mx + iMy straight after it."""
    for n in range(len(maps)):
        m, out, gap = states[n], states[n + 1], crossings[crossing_of[n]]
        for row in range(3):
            a = maps[n, row]
            for i in range(m.shape[1]):
                out[row, i] = a[0, i] * m[0, i] + a[1, i] * m[1, i] + a[2, i] * m[2, i] + a[3, i]
        for i in range(m.shape[1]):
            x, y = out[0, i], out[1, i]
            ends[n, i] = complex(x, y)
            out[0, i], out[1, i] = gap[0, i] * x - gap[1, i] * y, gap[0, i] * y + gap[1, i] * x
            out[2, i] = gap[2, i] * out[2, i] + gap[3, i]


@tick_function
def _backward(
    maps: np.ndarray,
    slopes: np.ndarray,
    crossings: np.ndarray,
    crossing_of: np.ndarray,
    states: np.ndarray,
    sources: np.ndarray,
    costate: np.ndarray,
    by_level: np.ndarray,
) -> None:
    """Carries `costate` from the end back to the start."""
    for n in range(len(maps) - 1, -1, -1):
        a, d, m, gap, total = maps[n], slopes[n], states[n], crossings[crossing_of[n]], 0.0
        for i in range(m.shape[1]):
            x, y = costate[0, i], costate[1, i]
            p = (
                gap[0, i] * x + gap[1, i] * y + sources[n, i].real,
                gap[0, i] * y - gap[1, i] * x + sources[n, i].imag,
                gap[2, i] * costate[2, i],
            )
            for row in range(3):
                total += p[row] * (
                    d[row, 0, i] * m[0, i] + d[row, 1, i] * m[1, i] + d[row, 2, i] * m[2, i] + d[row, 3, i]
                )
                costate[row, i] = p[0] * a[0, row, i] + p[1] * a[1, row, i] + p[2] * a[2, row, i]
        by_level[n] = total
