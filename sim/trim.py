"""The trim coil, which follows its setting with a lag."""

import math

from firmware_bridge.compiled import tick_function
from firmware_bridge.rig import Rig
from sim.sample import Sample
from sim.sensitivity import trim_range_hz


@tick_function
def follow(value: float, target: float, step_s: float, lag_s: float) -> float:
    """A step of a first-order lag."""
    return target + (value - target) * (math.exp(-step_s / lag_s) if lag_s else 0.0)


def left_after(step_s: float, lag_s: float) -> tuple[float, float]:
    """The share of a change that a first-order lag has yet to follow: at the end of a step, and on average over it."""
    lags = step_s / max(lag_s, 1e-12)
    return math.exp(-lags), -math.expm1(-lags) / lags


class TrimResponse:
    """The trim coil, step by step. As in a measurement, a setting takes one step to reach it."""

    def __init__(self, rig: Rig, sample: Sample) -> None:
        self.range_hz, self._trim = trim_range_hz(rig, sample), rig.trim
        self._left, self._mean_left = left_after(rig.step_s, rig.trim.lag_s)
        self.settle(0.0)

    def settle(self, setting_hz: float) -> None:
        self._sent_hz = self._held_hz = setting_hz

    def step(self, setting_hz: float) -> float:
        """Sends a setting, and gives the mean of what the coil adds to the offset over the step that follows."""
        behind_hz = self._held_hz - self._sent_hz
        mean_hz, self._held_hz = self._sent_hz + behind_hz * self._mean_left, self._sent_hz + behind_hz * self._left
        self._sent_hz = self._trim.rounded(setting_hz / self.range_hz) * self.range_hz
        return mean_hz
