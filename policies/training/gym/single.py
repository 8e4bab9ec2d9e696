"""One Gymnasium environment on any backend, rewarded from its readings."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from firmware_bridge.backend import REST_T1, Backend
from firmware_bridge.errors import InputError, SpincountWarning
from policies.observation import MIN_DWELL_TICKS
from policies.training.environment import MAX_CONCENTRATION_MM, MAX_DWELL_TICKS, TOGGLE_STRIDE_TICKS
from policies.training.gym.runner import Runner
from policies.training.gym.task import Task
from policies.training.rewards import Ledger
from policies.training.spin_sets import varied_samples
from sim.sensitivity import noise_of, scale_of
from sim.virtual.backend import simulated_backends

# Rewards are readings over the concentration, so in a weaker sample they would be mostly noise.
MIN_DRAWN_MM = 10.0
MISSED_SHARE = 0.01  # of an episode's ticks, past which the learner is warned


class SingleEnvironment(gymnasium.Env):
    """Each episode is one run of `backend(seed)`, which holds `concentration_mM`. `task` goes to `Task`.

    Without a backend it is the simulator, with a newly drawn spin set and, unless one is given, concentration.
    """

    def __init__(
        self,
        backend: Callable[[int], Backend] | None = None,
        concentration_mM: float | None = None,
        rest_s: float | None = None,
        **task: Any,
    ) -> None:
        if backend and concentration_mM is None:
            raise InputError("concentration_mM: rewards are shares of the full signal; give that of the tube")
        if concentration_mM is not None and not 0 < concentration_mM < math.inf:
            raise InputError(f"concentration_mM: give a number above 0, not {concentration_mM}")
        if rest_s is not None and not 0 <= rest_s < math.inf:
            raise InputError(f"rest_s: give 0 or more seconds, not {rest_s}")
        self._task = setting = Task(**task)
        if setting.rig.polarise_t:
            raise InputError(f"rig '{setting.rig.name}': an episode here is not pre-polarised; use make_vec")
        self._backend, self._concentration_mM = backend, concentration_mM
        self._rest_s = REST_T1 * max(line.t1_s for line in setting.sample.lines) if rest_s is None else rest_s
        batched = setting.batched([setting.sample], 0)  # defines the spaces, scales and length for both
        self.observation_space, self.action_space = batched.observation_space, batched.action_space
        self.scales, self.episode_steps = batched.scales, batched.episode_steps
        self._learner_ticks = self.episode_steps * (TOGGLE_STRIDE_TICKS if setting.role == "toggle" else 1)
        partners = list(setting.partners.values())
        self._runner = Runner(
            setting.rig,
            noise_of(setting.rig, setting.sample),
            self.scales,
            partners,
            MAX_DWELL_TICKS + self._learner_ticks,
        )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict]:
        self.close()
        super().reset(seed=seed)
        task, rng = self._task, self.np_random
        concentration_mM = self._concentration_mM or rng.uniform(MIN_DRAWN_MM, MAX_CONCENTRATION_MM)
        backend = self._backend or simulated_backends(
            task.rig, varied_samples(task.sample, 1, rng)[0], [f"concentration_mM={concentration_mM}"], realtime=False
        )
        self._full_signal = concentration_mM * task.sample.atoms * abs(scale_of(task.rig, task.sample))
        self._ledger = Ledger(1, self.episode_steps)
        self._lead_in_ticks = int(rng.integers(MIN_DWELL_TICKS, MAX_DWELL_TICKS + 1)) if task.role == "spoil" else 0
        self._ticks = self._lead_in_ticks + self._learner_ticks
        try:
            # Learners update just after a reset, so a clock must not be running then: the first step leads in.
            if not self._runner.begin(backend(int(rng.integers(2**31))), self._ticks, self._rest_s):
                self._lead_in()
            return self._runner.observe(), {}
        except BaseException:
            self.close()
            raise

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        runner = self._runner
        if not runner.running:
            raise ResetNeeded("no episode is running; call reset()")
        try:
            value = self._number(action)
            self._lead_in()
            before = runner.memories.copy()
            if self._task.role == "toggle":
                if value:
                    runner.switch()
                runner.follow(TOGGLE_STRIDE_TICKS)
            else:
                runner.drive(value)
            outcome = self._ledger.outcome(np.array([runner.signal() / self._full_signal]), before, runner.memories)
            info = self._finish() if outcome.last else {}
            # Every task goes on past its episode in a real run, so the end is a time limit.
            return runner.observe(), float(self._task.reward(outcome)[0]), False, outcome.last, info
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._runner.end()

    def _number(self, action: Any) -> float:
        values = np.asarray(action, float)
        if values.size != 1 or (self._task.role == "toggle" and values.item() not in (0, 1)):
            raise InputError(f"action: give one number from {self.action_space}, not {action!r:.100}")
        return values.item()

    def _lead_in(self) -> None:
        if self._lead_in_ticks:
            self._runner.follow(self._lead_in_ticks)
            self._runner.switch()
            self._runner.discard_readings()
            self._lead_in_ticks = 0

    def _finish(self) -> dict[str, int]:
        self.close()
        ticks = self._runner.ring[: self._ticks]
        counts = {f"{fate}_ticks": int(np.count_nonzero(ticks[fate])) for fate in ("missed", "limited", "lost")}
        if counts["missed_ticks"] > MISSED_SHARE * self._ticks:
            warnings.warn(
                f"over {MISSED_SHARE:.0%} of the episode's commands came too late, and the coil got zero for them. "
                "Use a faster learner, such as ClockedPPO, or a rig with a longer tick_s",
                SpincountWarning,
                stacklevel=3,
            )
        return counts
