"""What each role is rewarded for a step, in all environments at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from policies.card import Role
from policies.evaluation import JUDGED_TICKS
from policies.observation import RUNTIME_SCALE_TICKS, SPOIL

# The toggle is fined for ending a phase sooner. The excess covers the ticks between two of its training decisions.
FULL_PHASE_TICKS = JUDGED_TICKS + 30


class Outcome(NamedTuple):
    """One step. Signals are noise-free shares of M0, so a weak sample counts as much as a strong one."""

    amplitude: np.ndarray  # |Mxy|, as the root mean square over the step's ticks
    peak_before: np.ndarray  # the largest amplitude of the episode's earlier steps
    ended_ticks: np.ndarray  # the length of the phase that this step ended, or 0
    step: int  # of the episode, from 0
    last: bool = False  # the episode ends with this step
    # Equation 3's terms. The times are in units of RUNTIME_SCALE_TICKS, and one of the two is 0.
    since_chirp: np.ndarray | float = 0.0
    since_spoil: np.ndarray | float = 0.0
    peak_before_chirp: np.ndarray | float = 0.0  # the episode's largest amplitude when the latest chirp began


Reward = Callable[[Outcome], np.ndarray]


def paper_chirp(outcome: Outcome) -> np.ndarray:
    """Equation 1: the running maximum of |Mxy|²."""
    return np.maximum(outcome.amplitude, outcome.peak_before) ** 2


def paper_spoil(outcome: Outcome) -> np.ndarray:
    """Equation 2: minus |Mxy|², twice over in the last step."""
    return -(1 + outcome.last) * outcome.amplitude**2


def paper_toggle(outcome: Outcome) -> np.ndarray:
    """Equation 3: what this chirp has added to the running maximum of |Mxy|², less the |Mxy|² left in a spoil."""
    gained = paper_chirp(outcome) - outcome.peak_before_chirp**2
    return outcome.since_spoil * gained - outcome.since_chirp * outcome.amplitude**2


# From here on, the factors keep each discounted return within a few units, where the value network learns fastest.


def rising_peak(outcome: Outcome) -> np.ndarray:
    """Rewards an early peak once, where the paper's equation 1 does so in every later tick, and signal a little."""
    rise = np.maximum(outcome.amplitude - outcome.peak_before, 0)
    return 10 * rise * (outcome.step < JUDGED_TICKS) + 0.08 * outcome.amplitude**2


def silence(outcome: Outcome) -> np.ndarray:
    """The paper's equation 2 with the amplitude for its square, so that a small remainder still counts."""
    return -0.2 * outcome.amplitude


def information(outcome: Outcome) -> np.ndarray:
    """Rewards |Mxy|², which is what shrinks the error bar. The paper's equation 3 favours never toggling."""
    cut_short = (outcome.ended_ticks > 0) & (outcome.ended_ticks < FULL_PHASE_TICKS)
    return outcome.amplitude**2 - 0.5 * cut_short


SHAPED_REWARDS: dict[Role, Reward] = {"chirp": rising_peak, "spoil": silence, "toggle": information}
PAPER_REWARDS: dict[Role, Reward] = {"chirp": paper_chirp, "spoil": paper_spoil, "toggle": paper_toggle}


class Ledger:
    """What the rewards of `count` episodes remember from step to step."""

    def __init__(self, count: int, episode_steps: int) -> None:
        self.steps = 0
        self._episode_steps = episode_steps
        self._peak, self._peak_before_chirp = np.zeros(count), np.zeros(count)

    def outcome(self, amplitude: np.ndarray, before: np.ndarray, after: np.ndarray) -> Outcome:
        """Enters one step. `before` and `after` are the runs' memories around it."""
        toggled, spoiling = after["phase"] != before["phase"], after["phase"] == SPOIL
        self._peak_before_chirp = np.where(toggled & ~spoiling, self._peak, self._peak_before_chirp)
        runtime = after["runtime_ticks"] / RUNTIME_SCALE_TICKS
        outcome = Outcome(
            amplitude,
            self._peak,
            before["runtime_ticks"] * toggled,
            self.steps,
            self.steps + 1 == self._episode_steps,
            runtime * spoiling,
            runtime * ~spoiling,
            self._peak_before_chirp,
        )
        self._peak = np.maximum(self._peak, amplitude)
        self.steps += 1
        return outcome
