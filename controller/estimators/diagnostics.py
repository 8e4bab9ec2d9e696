"""Tests of the model against a run's sums. A departure counts if chance cannot explain it and it could matter."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

CHANCE = 5e-5  # that one test marks a healthy run
HARM = 0.015  # of the reading
# Past these the linear model no longer bounds the harm: in the derivatives' steps, and as a share of the energy.
_LINEAR_REACH, _LINEAR_ENERGY = 0.75, 0.01


@cache
def chi_squared_limit(dof: int) -> float:
    """What χ² exceeds by CHANCE. scipy.special has it too, but is slow to import."""

    def tail(half: float) -> float:  # the upper incomplete gamma function, by its recurrence in the order
        orders = np.arange(dof % 2 / 2, dof / 2)
        terms = (math.exp(order * math.log(half) - half - math.lgamma(order + 1)) for order in orders)
        return sum(terms) + dof % 2 * math.erfc(math.sqrt(half))

    low, high = 0.0, 2.0 * dof + 50
    while low < (middle := (low + high) / 2) < high:
        low, high = (middle, high) if tail(middle / 2) > CHANCE else (low, middle)
    return middle


class FreedFit(NamedTuple):
    coefficients: np.ndarray  # of the model's columns
    mismatch: bool


def free_the_model(products: np.ndarray, variance: float) -> FreedFit:
    """Compares the fit of the concentration alone with one in which all that was assumed may move (Hausman's test).

    The columns are the template, its derivatives, the drive, and last the readings. A derivative is for a step of what
    is usual. The drive stands for a sample so far off resonance that it merely follows the coil.
    """
    model, overlaps = products[:-1, :-1], products[:-1, -1]
    unit = np.eye(len(model))
    free = np.c_[unit, 1j * unit[:, [0, -1]]]
    information, slope = (free.conj().T @ model @ free).real / variance, (free.conj().T @ overlaps).real / variance
    # A column that is nothing but rounding, such as the balance of a single line, must not be scaled up.
    size = np.sqrt(np.diag(information).clip(1e-10 * information[0, 0]))
    covariance = np.linalg.pinv(information / size / size[:, None], 1e-9, hermitian=True) / size / size[:, None]
    freed, held = covariance @ slope, slope[0] / information[0, 0]
    explained = freed @ slope - held * slope[0]
    bias, spread = held - freed[0], math.sqrt(max(covariance[0, 0] - 1 / information[0, 0], 0))
    significant = explained > chi_squared_limit(len(slope) - 1) or bias**2 > chi_squared_limit(1) * spread**2 > 0
    harmful = (
        abs(bias) + 2 * spread > HARM * abs(held)
        or np.abs(freed[1 : len(model) - 1]).max() > _LINEAR_REACH * abs(held)
        or explained > _LINEAR_ENERGY * held * slope[0]
    )
    return FreedFit(free @ freed, bool(significant and harmful))


def out_of_phase(template: float, overlap: complex, variance: float) -> bool:
    """Whether the signal is turned so far from the template that it reads low."""
    significant = abs(overlap - max(overlap.real, 0)) ** 2 > chi_squared_limit(1) * template * variance
    return bool(significant and overlap.real < (1 - HARM) * abs(overlap))


def drifts(stretches: Sequence[np.ndarray], coefficients: np.ndarray, variance: float) -> bool:
    """Whether the fitted signal's size or phase differs between the stretches of a run."""
    energies = np.array([(coefficients.conj() @ products[:-1, :-1] @ coefficients).real for products in stretches])
    overlaps = np.array([coefficients.conj() @ products[:-1, -1] for products in stretches])
    heard = energies > 1e-6 * energies.max(initial=0)
    energies, overlaps = energies[heard], overlaps[heard]
    if len(energies) < 2:
        return False
    mean, dof = overlaps.sum() / energies.sum(), 2 * len(energies) - 2
    scatter = energies @ np.abs(overlaps / energies - mean) ** 2
    harmful = scatter - dof * variance > HARM**2 * abs(mean) ** 2 * energies.sum()
    return bool(scatter > chi_squared_limit(dof) * variance and harmful)
