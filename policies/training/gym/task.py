"""Turns the arguments that the single and the vectorised environments share into a task."""

from collections.abc import Sequence
from pathlib import Path

from firmware_bridge.rig import Rig, load_rig
from policies.card import Role
from policies.decision import Frozen
from policies.loading import load_policies, shipped_folder
from policies.training.environment import ENVIRONMENTS, Environment
from policies.training.recipes import PARTNERS, frozen
from policies.training.rewards import PAPER_REWARDS, Reward
from sim.sample import Sample, load_sample


class Task:
    """A role on a rig and a sample. `partners` is the policy folder whose networks drive when the learner does not."""

    def __init__(
        self,
        role: Role,
        rig: Rig | str | Path = "paper",
        sample: Sample | str | Path = "caffeine-13c",
        reward: Reward | None = None,
        partners: str | Path | None = None,
    ) -> None:
        self.role = role
        self.rig = rig if isinstance(rig, Rig) else load_rig(rig)
        self.sample = sample if isinstance(sample, Sample) else load_sample(sample, self.rig)
        self.reward = reward or PAPER_REWARDS[role]
        self.partners = self._load_partners(Path(partners or shipped_folder(self.rig))) if PARTNERS[role] else {}

    def batched(self, samples: Sequence[Sample], seed: int) -> Environment:
        return ENVIRONMENTS[self.role](self.rig, samples, self.reward, self.partners, seed)

    def _load_partners(self, folder: Path) -> dict[Role, Frozen]:
        policies = load_policies(folder, self.rig, self.sample)
        return {role: frozen(getattr(policies, role), f"{folder / role}.onnx") for role in PARTNERS[self.role]}
