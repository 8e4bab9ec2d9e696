"""How one role is trained, from an empty network to the bytes of its ONNX file."""

import importlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np

from firmware_bridge.errors import InputError
from firmware_bridge.rig import Rig
from policies.card import Role
from policies.decision import Frozen
from policies.loading import Policy, check_policy
from policies.training import rewards
from policies.training.export import export_policy
from policies.training.spin_sets import varied_samples
from sim.sample import Sample

ALGORITHMS = ("ppo", "ddpg", "ddqn")
CHIRP_RECIPES = ("scratch", "noise", "cloning")
PRESETS = ("fast", "paper")
REWARDS = ("shaped", "paper")
# The frozen policies that drive while each role learns.
PARTNERS: dict[Role, tuple[Role, ...]] = {"chirp": (), "spoil": ("chirp",), "toggle": ("chirp", "spoil")}
NOISE_STAGES = 10  # of 500,000 steps each in the paper's 5,000,000
# No constant factor moves the optimum. This one keeps the returns within a few units, where a critic learns fastest.
PAPER_REWARD_FACTOR = 0.05


class Trained(NamedTuple):
    model: bytes
    curve: list[tuple[int, float]]  # steps so far, and the mean return of the latest episodes


@dataclass(frozen=True)
class Job:
    """One independent training."""

    role: Role
    rig: Rig
    sample: Sample
    seed: int
    steps: int | None = None
    algorithm: str = "ppo"
    recipe: str = "scratch"
    preset: str = "fast"
    reward: str = "shaped"
    partners: Mapping[Role, bytes] = field(default_factory=dict)
    demonstration: np.ndarray | None = None  # the drive that the cloning recipe starts from

    def check(self) -> None:
        check_choice("--algorithm", self.algorithm, ALGORITHMS)
        check_choice("--recipe", self.recipe, CHIRP_RECIPES)
        check_choice("--preset", self.preset, PRESETS)
        check_choice("--reward", self.reward, REWARDS)
        if self.algorithm == ("ddpg" if self.role == "toggle" else "ddqn"):
            raise InputError(
                f"--algorithm {self.algorithm} cannot train the {self.role}: ddpg sets a drive, and ddqn makes the "
                "toggle's choice"
            )
        if self.algorithm != "ppo" and (self.recipe == "cloning" or self.preset != "fast"):
            raise InputError("--recipe cloning and --preset paper are for --algorithm ppo")

    @property
    def total_steps(self) -> int:
        return self.steps or agent_module(self.algorithm).STEPS[self.role]

    def __call__(self, report: Callable[[int, float | None], None], checkpoint: Path) -> Trained:
        # Imported late, so that a mistake in the arguments is reported without waiting for torch.
        from policies.training.cloning import clone
        from policies.training.environment import ENVIRONMENTS
        from policies.training.learning import learn

        module, rng, total = agent_module(self.algorithm), np.random.default_rng([self.seed, 1]), self.total_steps
        samples = varied_samples(self.sample, module.ENVIRONMENT_COUNT, rng)
        partners = {role: frozen(check_policy(model, role, role), role) for role, model in self.partners.items()}
        environment = ENVIRONMENTS[self.role](self.rig, samples, self._pay, partners, self.seed)
        preset = [self.preset] if self.algorithm == "ppo" else []
        agent = module.new_agent(environment, self.seed % 2**32, *preset)  # numpy's legacy generator takes 32 bits
        if self.recipe == "cloning" and not checkpoint.exists():
            assert self.demonstration is not None
            clone(agent, environment, self.demonstration, rng)
        if self.recipe == "noise":
            environment.noise_share = lambda: noise_share(agent.num_timesteps, total)
        curve = learn(agent, total, report, checkpoint)
        model = export_policy(
            module.actor_layers(agent),
            role=self.role,
            inputs=environment.inputs,
            scales=environment.scales,
            tick_s=self.rig.tick_s,
            delay_ticks=self.rig.delay_ticks,
            rig=self.rig.name,
            sample=self.sample.name,
            seed=self.seed,
            recipe=f"{self.algorithm}: {self.recipe}, {self.reward} reward, {self.preset} preset, {total} steps",
            max_dwell_ticks=environment.max_dwell_ticks,
        )
        return Trained(model, curve)

    def _pay(self, outcome: rewards.Outcome) -> np.ndarray:
        if self.reward == "paper":
            return PAPER_REWARD_FACTOR * rewards.PAPER_REWARDS[self.role](outcome)
        return rewards.SHAPED_REWARDS[self.role](outcome)


def noise_share(steps: int, total_steps: int) -> float:
    """The paper's section 3.1.1: tenfold at each stage, and the rig's own noise in the last."""
    return 10.0 ** min(NOISE_STAGES * steps // total_steps + 1 - NOISE_STAGES, 0)


def check_choice(option: str, choice: str, choices: Collection[str]) -> None:
    if choice not in choices:
        raise InputError(f"{option} {choice}: choose from {', '.join(choices)}")


def require_extra() -> None:
    try:
        import stable_baselines3  # noqa: F401
    except ModuleNotFoundError as error:
        raise missing_extra(error) from None


def missing_extra(error: ModuleNotFoundError) -> InputError:
    return InputError(
        f"training needs the [train] extra, and {error.name} is not installed; "
        'run `pip install ".[train]"` in a clone of spincount'
    )


def agent_module(algorithm: str) -> ModuleType:
    return importlib.import_module(f"policies.training.{algorithm}")


def frozen(policy: Policy, source: str) -> Frozen:
    if policy.dense is None:
        raise InputError(f"{source}: only a chain of dense layers can drive while another role trains; replace it")
    return Frozen(policy.dense, np.array(policy.card.scales))
