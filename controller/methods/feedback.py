"""The chirp, spoil and toggle policies as a method."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from firmware_bridge.rig import Rig
from policies.decision import bind_decision
from policies.loading import PolicySet
from policies.observation import PHASES
from sim.polarising import Schedule


@dataclass(frozen=True)
class Feedback:
    name: str
    policies: PolicySet
    rig: Rig
    schedule: Schedule | None = None
    phases = PHASES
    feedback = True

    @property
    def period_ticks(self) -> int:
        return self.schedule.period_ticks if self.schedule else 1

    @property
    def hashes(self) -> Mapping[str, str]:
        return {policy.card.role: policy.sha256 for policy in self.policies}

    def bind(self, ring: np.ndarray) -> Callable[[int, int], None]:
        return bind_decision(self.policies, self.rig, ring, self.schedule)
