"""What an unknown matrix can change, its priors, and the models whose differences give the signal's derivatives."""

import math

import numpy as np

from firmware_bridge.rig import Rig
from sim.model import Conditions, spins_of
from sim.sample import Sample
from sim.spins import Spins

# One standard deviation of each: of the logarithm for the scales, and in Hz for the offset. The phase is free.
PRIORS = {"t1_scale": 0.2, "t2_scale": 0.2, "b1_scale": 0.02, "offset_hz": 3.0}
# A point in the matrix is an array in this order, in standard deviations from nominal.
NUDGE = 1e-5


def conditions_at(point: np.ndarray) -> Conditions:
    moved = dict(zip(PRIORS, (point * list(PRIORS.values())).tolist(), strict=True))
    return Conditions(**{name: value if name == "offset_hz" else math.exp(value) for name, value in moved.items()})


def models_around(rig: Rig, sample: Sample, point: np.ndarray, grid: Conditions | None = None) -> list[Spins]:
    """The model at `point`, then one for each parameter, moved by NUDGE. All have the first one's grid, or `grid`."""
    steps, grid = NUDGE * np.eye(len(PRIORS) + 1, len(PRIORS), -1), grid or conditions_at(point)
    return [spins_of(rig, sample, conditions_at(point + step), grid=grid) for step in steps]


def curvature(
    products: np.ndarray, amplitude: complex, point: np.ndarray, variance: float
) -> tuple[np.ndarray, np.ndarray]:
    """The posterior's Hessian in the complex amplitude and the point, and how the model's coefficients follow them.

    The model is amplitude × (column 0 + Σ point × derivative columns), and `products` are the columns' own.
    """
    shape = np.r_[1, point]
    jacobian = np.c_[shape, 1j * shape, amplitude * np.eye(len(shape), len(point), -1)]
    return (jacobian.conj().T @ products @ jacobian).real / variance + np.diag(
        np.r_[0, 0, np.ones(len(point))]
    ), jacobian
