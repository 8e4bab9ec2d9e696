"""Replay: plays the applied drive through the sample's model, and fits that template to the readings."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

import numpy as np

# Gives the run's ticks from the start, a block at a time, as often as it is called.
Rereader = Callable[[], Iterable[np.ndarray]]


class Estimate(NamedTuple):
    concentration_mM: float
    std_error_mM: float
    reduced_chi2: float  # the residual's variance over that of the rig's noise
    readings: int


class Fitted(NamedTuple):
    value: float
    std_error: float


class Estimator(Protocol):
    """Keeps only sums, so that a run of any length fits in memory."""

    def update(self, ticks: np.ndarray) -> None:
        """Takes the next rows of the ring."""

    def conclude(self, reread: Rereader) -> None:
        """The run is over: a last chance to improve the estimate."""

    def estimate(self) -> Estimate | None:
        """None until the drive has excited something that was heard."""

    def doubts(self) -> set[str]:
        """The flags that the readings raise against the model: `model_mismatch` and `drift`."""

    def sensitivity(self) -> dict[str, float]:
        """The relative change of the reading for a stated mistake in each thing that was assumed."""

    def fitted(self) -> dict[str, Fitted]:
        """What was fitted besides the concentration."""
