"""What an unknown matrix can change, its priors, and the models whose differences give the signal's derivatives."""

import math

import numpy as np

from firmware_bridge.rig import Rig
from sim.model import Conditions, spins_of
from sim.sample import Sample
from sim.spins import Spins

# A usual change of each: of the logarithm for the scales, and in Hz for the offset.
# A compound's point in the matrix is an array in this order, in such steps from nominal.
STEPS = {"t1_scale": 0.2, "t2_scale": 0.2, "b1_scale": 0.02, "offset_hz": 3.0}
NUDGE = 1e-5
# Iron shortens relaxation by decades, so T1 and T2 may each be from 1/30 to 3 times the listed value.
RELAXATION_RANGE = (math.log(1 / 30) / STEPS["t1_scale"], math.log(3) / STEPS["t1_scale"])
# Of each prior, in steps. Those of relaxation stand for that range where a Gaussian is needed. The phase is free.
PRIORS = np.array([7.5, 7.5, 1, 1])
_REACH = np.array([3.5, 3.5, 1.5, 1.5])  # over which a linear model is trusted
_BOUNDS = np.array([[RELAXATION_RANGE[0] - 4] * 2 + [-12] * 2, [RELAXATION_RANGE[1] + 4] * 2 + [12] * 2])


def conditions_at(point: np.ndarray) -> Conditions:
    moved = dict(zip(STEPS, (point * list(STEPS.values())).tolist(), strict=True))
    return Conditions(**{name: value if name == "offset_hz" else math.exp(value) for name, value in moved.items()})


def models_around(rig: Rig, sample: Sample, point: np.ndarray) -> list[Spins]:
    """The model at `point`, then one for each parameter, moved by NUDGE. All have the first one's grid."""
    steps, grid = NUDGE * np.eye(len(STEPS) + 1, len(STEPS), -1), conditions_at(point)
    return [spins_of(rig, sample, conditions_at(point + step), grid=grid) for step in steps]


class Layout:
    """A mixture's point has each compound's T1 and T2, and then the drive and the offset, which they share.

    Its columns are each compound's template and that template's derivatives.
    """

    def __init__(self, compounds: int) -> None:
        self.compounds, self.size = compounds, 2 * compounds + 2
        self._kinds = [0, 1] * compounds + [2, 3]
        self.precisions = PRIORS[self._kinds] ** -2.0
        self._places = np.zeros((compounds, 1 + len(STEPS), self.size))  # which parameter each column follows
        for number in range(compounds):
            self._places[number, range(1, 1 + len(STEPS)), self.of(number)] = 1

    def of(self, compound: int) -> list[int]:
        return [2 * compound, 2 * compound + 1, self.size - 2, self.size - 1]

    def shapes(self, change: np.ndarray) -> np.ndarray:
        """[column, compound]: each one's template after that change of the point."""
        own = self._places @ change + np.eye(1, 1 + len(STEPS))
        return (own[:, :, None] * np.eye(self.compounds)[:, None]).reshape(-1, self.compounds)

    def slopes(self, amounts: np.ndarray) -> np.ndarray:
        """[column, parameter]: the derivatives of the signal of those amounts."""
        return (self._places * amounts[:, None, None]).reshape(-1, self.size)

    def within_reach(self, start: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        away = wanted.clip(*_BOUNDS[:, self._kinds]) - start
        return start + away / max(1, np.abs(away / _REACH[self._kinds]).max())

    def information(self, products: np.ndarray, amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The posterior's Hessian in the amounts, the phase and the point, and how the columns follow those.

        `products` are the columns' own, in units of the noise. If they are of templates alone, so is the Hessian.
        """
        if len(products) == self.compounds:
            jacobian, precisions = np.eye(self.compounds), np.zeros(self.compounds)
        else:
            shapes = self.shapes(np.zeros(self.size))
            jacobian = np.c_[shapes, 1j * shapes @ amounts, self.slopes(amounts)]
            precisions = np.r_[np.zeros(self.compounds + 1), self.precisions]
        return (jacobian.conj().T @ products @ jacobian).real + np.diag(precisions), jacobian
