"""Follows the field's offset in the NMR signal, whatever the drive: a Kalman filter through the Bloch model.

The state is the amplitude, the magnet's offset and its rate, the offsets of the last steps, and the magnetisation of
every isochromat. Its covariance is kept as a few columns of a square root, each of which costs one replay.
"""

import math
from typing import NamedTuple

import numpy as np

from controller.estimators.replay import Replay
from controller.estimators.sums import Sums
from firmware_bridge.rig import Rig
from sim.matrix import STEPS
from sim.model import Conditions, spins_of
from sim.sample import Sample
from sim.spins import levels_of, play

# The unforeseen change within a step comes last, as the matrix's rows are left out when it is known.
_AMPLITUDE, _OFFSET, _RATE, _CHANGE, _QUADRATURE, _MATRIX = range(6)
_MATRIX_KEYS = ("t1_scale", "t2_scale", "b1_scale")
PAST_STEPS = 30
_FIRST_OFFSET_HZ, _FIRST_RATE_HZ_PER_S, _ANY_MM = 20.0, 3.0, 1e6
_RATE_WANDER = 0.1  # in a second, as a share of the offset's own wander
_MEMORY_COLUMNS, _NUDGE, _MAX_PASSES = 2, 1e-4, 6
_LINEAR_RAD = 0.4
_LINEAR = 0.01  # a correction that changes less of the signal's energy is made in one pass


class Step(NamedTuple):
    """How the filter's signal met the readings of one step. The sums are in variances of a reading."""

    energy: float  # of the filter's signal
    overlap: float
    excess: float  # of the residual over the rig's noise


class Tracker:
    def __init__(self, rig: Rig, sample: Sample, matrix_known: bool, offset_hz: float) -> None:
        self._rig, self._replay, self._spins = rig, Replay(rig, sample), spins_of(rig, sample)
        self._table = self._spins.table.copy()
        # The kernel's table is close to linear in the rates of relaxation and of nutation.
        self._slopes = np.array(
            [
                (spins_of(rig, sample, Conditions(**{key: 1 + _NUDGE})).table - self._table) / _NUDGE
                for key in (() if matrix_known else _MATRIX_KEYS)
            ]
        )
        spreads = [_ANY_MM, _FIRST_OFFSET_HZ, _FIRST_RATE_HZ_PER_S, 0]
        spreads += [] if matrix_known else [_ANY_MM, *(STEPS[key] for key in _MATRIX_KEYS)]
        self._past = slice(len(spreads), len(spreads) + PAST_STEPS)
        self._magnetisation = slice(self._past.stop, None)
        self._mean = np.r_[np.zeros(self._past.stop), self._spins.state.ravel()]
        self._mean[_OFFSET] = offset_hz
        self._root = np.eye(len(self._mean), len(spreads)) * spreads
        self._searched = False
        self._information = 0.0  # on the amplitude, had the offset been known
        self._energy = self._unsure_energy = 0.0  # of the signal, and of its uncertainty

    @property
    def offsets_hz(self) -> np.ndarray:
        """The magnet's own offset at the start of each of the last PAST_STEPS steps, and now."""
        return np.r_[self._mean[self._past], self._mean[_OFFSET]]

    @property
    def std_error_hz(self) -> float:
        return float(np.linalg.norm(self._root[_OFFSET]))

    @property
    def clarity(self) -> float:
        """The amplitude in standard errors."""
        amplitude = self._amplitude(self._mean)
        return (abs(amplitude) if len(self._slopes) else amplitude.real) * math.sqrt(self._information)

    @property
    def inflation(self) -> float:
        """By how much not knowing the offset widens the amplitude's error bar."""
        return max(1.0, float(np.linalg.norm(self._root[_AMPLITUDE])) * math.sqrt(self._information))

    @property
    def blur(self) -> float:
        """The share of the signal that the offset's jitter may hide from a template."""
        return min(self._unsure_energy / self._energy, 1.0) if self._energy else 0.0

    def step(self, ticks: np.ndarray, trim_hz: np.ndarray) -> Step:
        """Takes the ticks of one step, and what the trim coil added to the offset in each."""
        self._levels, self._trim_hz = levels_of(ticks["drive"], ticks["polarised"]), trim_hz
        self._readings, self._weights = self._replay.readings(ticks)
        step_s, trust = len(ticks) * self._rig.tick_s, np.ones(len(self._mean))
        self._forget(step_s)
        if not self._searched:
            self._search()
        moved = np.zeros(self._root.shape[1])
        for _ in range(_MAX_PASSES):
            start = self._mean + trust * (self._root @ moved)
            runs = [self._advance(start), *(self._advance(start + _NUDGE * column) for column in self._root.T)]
            ends, units = (np.array(part) for part in zip(*runs, strict=True))
            signals = np.array([self._amplitude(end) for end in ends])[:, None] * units
            products, dof = self._products(signals[0], *(signals[1:] - signals[0]) / _NUDGE, units[0])
            model, overlaps, energy = products[:-2, :-2], products[:-2, -1], products[-1, -1]
            noise = variance = self._replay.noise_variance(energy, dof)
            for _ in range(2):  # the second time with the residual, so that a poor model is trusted less
                information = np.eye(len(moved)) + model[1:, 1:] / variance
                scale = np.diag(information) ** -0.5
                root = scale[:, None] * np.linalg.inv(np.linalg.cholesky(information * scale * scale[:, None])).T
                correction = root @ (root.T @ ((overlaps[1:] - model[0, 1:]) / variance - moved))
                shape = np.r_[1, correction]
                fitted, overlap = shape @ model @ shape, shape @ overlaps
                residual = energy - 2 * overlap + fitted
                used, variance = variance, max(noise, residual / (dof + 4 * math.sqrt(2 * dof) + 1))
            moved += correction
            # Where a step's phase stays unsure, a linear correction would pump up the spins. They then follow unaided.
            unsure_rad = 2 * math.pi * step_s * np.linalg.norm(self._root[_OFFSET] @ root)
            trust[self._magnetisation] = 1 / (1 + (unsure_rad / _LINEAR_RAD) ** 4)
            if correction @ model[1:, 1:] @ correction <= _LINEAR * fitted + 4 * used:
                break
        slopes = (ends[1:] - ends[0]).T / _NUDGE
        self._mean, self._root = ends[0] + trust * (slopes @ correction), slopes @ root
        self._information += products[-2, -2] / used
        self._energy += fitted
        self._unsure_energy += np.trace(root.T @ model[1:, 1:] @ root)
        return Step(fitted / noise, overlap / noise, residual / noise - dof)

    def _amplitude(self, state: np.ndarray) -> complex:
        return complex(state[_AMPLITUDE], state[_QUADRATURE] if len(self._slopes) else 0)

    def _products(self, *columns: np.ndarray) -> tuple[np.ndarray, int]:
        """Of the columns and, last, the readings."""
        sums = Sums(self._rig, len(columns) + 1)
        sums.add(np.array([*columns, self._readings]), self._weights)
        products, dof = sums.read()
        return products.real, dof

    def _forget(self, step_s: float) -> None:
        """Adds the field's wander to the covariance, and cuts its root back to a few columns."""
        wander = np.zeros((len(self._mean), 2))
        wander[[_CHANGE, _RATE], [0, 1]] = self._rig.trim.wander_hz * math.sqrt(step_s) * np.array([1, _RATE_WANDER])
        root, count = np.c_[self._root, wander], self._past.start
        # The parameters' part is kept exactly. Of what is left, the columns that move the spins most are kept.
        root = root @ np.linalg.qr(root[:count].T, mode="complete")[0]
        rest = root[self._magnetisation, count:]
        self._root = np.c_[root[:, :count], root[:, count:] @ np.linalg.eigh(rest.T @ rest)[1][:, -_MEMORY_COLUMNS:]]

    def _advance(self, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The state at the end of the step, and the signal of 1 mM on the way."""
        spins, count, end = self._spins, len(self._levels), start.copy()
        spins.state.flat[:] = start[self._magnetisation]
        spins.table[:] = self._table
        if len(self._slopes):
            t1, t2, b1 = start[_MATRIX : self._past.start].clip(-2, 2)
            spins.table[:] += np.tensordot([-math.expm1(-t1), -math.expm1(-t2), math.expm1(b1)], self._slopes, 1)
        change_hz = start[_RATE] * count * self._rig.tick_s + start[_CHANGE]
        signal = play(
            spins, self._levels, start[_OFFSET] + change_hz * (np.arange(count) + 0.5) / count + self._trim_hz
        )
        end[self._past] = np.r_[start[self._past][1:], start[_OFFSET]]
        end[_OFFSET], end[_CHANGE], end[self._magnetisation] = start[_OFFSET] + change_hz, 0, spins.state.ravel()
        return end, signal

    def _search(self) -> None:
        """Starts from the likeliest offset on a grid, once something is heard: a descent finds only a near one."""
        if not (self._weights * self._advance(self._mean)[1]).any():
            return
        self._searched, scores = True, []
        shifts = np.outer(np.linspace(-5, 5, 81), self._root @ self._root[_OFFSET] / self.std_error_hz)
        for shift in shifts:
            unit = self._advance(self._mean + shift)[1]
            products, dof = self._products(unit, 1j * unit)
            along, across, energy = products[-1]
            explained = (along**2 + across**2 if len(self._slopes) else max(along, 0) ** 2) / (products[0, 0] + 1e-300)
            prior = (shift[_OFFSET] / self.std_error_hz) ** 2
            scores.append(explained / self._replay.noise_variance(energy, dof) - prior)
        self._mean += shifts[np.argmax(scores)]
