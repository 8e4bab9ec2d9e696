"""The trim coil as a regulator meets it: a linear filter with a resolution."""

from typing import NamedTuple

import numpy as np

from firmware_bridge.rig import Rig
from sim.sample import Sample
from sim.sensitivity import trim_range_hz
from sim.trim import left_after


class Response(NamedTuple):
    """From the setting that the coil holds to its mean effect over that step, in powers of one step's delay."""

    numerator: np.ndarray
    denominator: np.ndarray


def response_of(lag_s: float, step_s: float) -> Response:
    left, mean_left = left_after(step_s, lag_s)
    return Response(np.array([1 - mean_left, mean_left - left]), np.array([1, -left]))


def resolution_hz(rig: Rig, sample: Sample) -> float:
    return trim_range_hz(rig, sample) / (2 ** (rig.trim.bits - 1) - 1)


def gentle_gain(rig: Rig) -> float:
    """The share of the error that an integrator can take off in each step, and hardly overshoot."""
    return 0.3 / (2 + rig.trim.lag_s / rig.step_s)
