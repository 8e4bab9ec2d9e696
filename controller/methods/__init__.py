"""Methods: the ways of choosing each tick's drive."""

from collections.abc import Callable, Mapping
from typing import Protocol

import numpy as np


class Method(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def phases(self) -> tuple[str, ...]:
        """The words that the ring's `phase` indexes."""

    @property
    def feedback(self) -> bool:
        """Whether a command depends on the samples."""

    @property
    def period_ticks(self) -> int:
        """After how many ticks it repeats, whatever the samples are; 1 if that is not fixed."""

    @property
    def hashes(self) -> Mapping[str, str]:
        """The SHA-256 of each part that defines it."""

    def bind(self, ring: np.ndarray) -> Callable[[int, int], None]:
        """For one run, a call that writes the command and phase of the ticks from `start` up to `stop`."""
