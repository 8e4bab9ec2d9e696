"""The fit of concentration, phase and matrix to a model that is linear in the matrix around a chosen point."""

import math
from typing import NamedTuple

import numpy as np

from controller.estimators.diagnostics import drifts
from controller.estimators.known import LEAST_ENERGY
from controller.estimators.replay import Replay
from controller.estimators.sums import Sums
from firmware_bridge.rig import Rig
from sim.matrix import NUDGE, PRIORS, conditions_at, curvature, models_around
from sim.sample import Sample

# In standard deviations of the priors: how far one fit may move, and how far all of them.
REACH, BOUND = 1.5, 12.0


class Solution(NamedTuple):
    amplitude: complex  # the concentration, turned by the phase
    point: np.ndarray
    covariance: np.ndarray  # of the amplitude's two parts and the point
    variance: float  # of a reading
    reduced_chi2: float
    dof: int
    clarity: float  # the amplitude, in the standard errors that it would have with the matrix known
    moved: float  # from where the model was made, in the fit's own standard errors


class Linearised:
    """Sums over a run of the model's signal, its derivatives and the readings."""

    def __init__(self, rig: Rig, sample: Sample, point: np.ndarray) -> None:
        self._rig, self._sample, self.point = rig, sample, point
        self._replay, self._sums = Replay(rig, sample), Sums(rig, len(PRIORS) + 2)
        self._models, self._grid = models_around(rig, sample, point), conditions_at(point)

    def update(self, ticks: np.ndarray) -> None:
        columns, weights = self._replay.columns(self._models, ticks)
        columns[1:-1] = (columns[1:-1] - columns[0]) / NUDGE
        # Referred to the nominal point, so that stretches made around different points add up.
        columns[0] -= np.einsum("k,kn->n", self.point, columns[1:-1])
        self._sums.add(columns, weights)

    def move_to(self, point: np.ndarray) -> None:
        """Goes on around another point, with the magnetisation carried there along its derivatives."""
        states = np.array([model.state for model in self._models])
        carried = np.tensordot(point - self.point, states[1:] - states[0], 1) / NUDGE
        self._models, self.point = models_around(self._rig, self._sample, point, self._grid), point
        for model, state in zip(self._models, states, strict=True):
            model.state[:] = state + carried

    def solve(self) -> Solution | None:
        """Gauss and Newton's method on the sums. None until something excited was heard."""
        products, dof = self._sums.read()
        model, overlaps, energy = products[:-1, :-1], products[:-1, -1], products[-1, -1].real
        point, step = self.point, np.ones(1)
        for remaining in range(30, -1, -1):
            shape = np.r_[1, point]
            template = (shape @ model @ shape).real
            if template < LEAST_ENERGY or dof < 4:
                return None
            amplitude = complex(shape @ overlaps / template)
            variance, reduced_chi2 = self._replay.variance(energy - abs(amplitude) ** 2 * template, energy, dof - 2)
            hessian, jacobian = curvature(model, amplitude, point, variance)
            covariance = _inverse(hessian)
            if not remaining or np.abs(step).max() < 1e-7:
                break
            slope = (jacobian.conj().T @ (overlaps - amplitude * model @ shape)).real / variance - np.r_[0, 0, point]
            away = point + (covariance @ slope)[2:] - self.point
            reached = (self.point + away * min(1, REACH / max(np.abs(away).max(), 1e-300))).clip(-BOUND, BOUND)
            point, step = reached, reached - point
        away = point - self.point
        moved = math.sqrt(abs(away @ _inverse(covariance[2:, 2:]) @ away))
        clarity = abs(amplitude) * math.sqrt(template / variance)
        return Solution(amplitude, point, covariance, variance, reduced_chi2, dof, clarity, moved)

    def drifts(self, solution: Solution) -> bool:
        return drifts(self._sums.stretches(), np.r_[1, solution.point], solution.variance)


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """Of a positive definite matrix whose rows differ in scale by many orders of magnitude."""
    scale = np.outer(*2 * [np.abs(np.diag(matrix)) ** -0.5])
    return np.linalg.inv(matrix * scale + 1e-13 * np.eye(len(matrix))) * scale
