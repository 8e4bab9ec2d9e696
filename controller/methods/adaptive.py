"""Plays the shots of a plan in a loop, and takes up a new plan between one shot and the next."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from controller.design.menu import MAX_SHOTS, Plan
from firmware_bridge.compiled import bind_span, tick_function

if TYPE_CHECKING:
    from controller.design.adaptive import Planner

# A plan as the loop reads it: a serial number, the number of shots, and each shot's three numbers.
PLAN_WORDS = 2 + 3 * MAX_SHOTS
_SERIAL, _SHOT, _BURST, _BEFORE, _AFTER, _TICK = range(6)


def post_plan(words: np.ndarray, plan: Plan) -> None:
    """Every place always holds a shot from the menu, so the loop may read it half written, from another process."""
    words[2:] = np.resize(plan, PLAN_WORDS - 2)
    words[1] = len(plan)
    words[0] += 1


@dataclass(frozen=True, eq=False)
class Adaptive:
    """Unless someone posts other plans in `words`, it plays the survey throughout."""

    planner: "Planner"
    first_ticks: int  # the most that the first shot waits
    words: np.ndarray = field(default_factory=lambda: np.zeros(PLAN_WORDS, np.int64))
    name = "adaptive"
    phases = ("pulse", "listen", "polarise")
    feedback = False

    @property
    def period_ticks(self) -> int:
        return self.planner.menu.ticks(self.planner.plan)

    @property
    def hashes(self) -> Mapping[str, str]:
        return {"menu": hashlib.sha256(np.concatenate(self.planner.menu.bursts).tobytes()).hexdigest()}

    def bind(self, ring: np.ndarray) -> Callable[[int, int], None]:
        menu, first = self.planner.menu, self.planner.plan[0]
        post_plan(self.words, self.planner.plan)
        state = np.array([self.words[0], 0, *first, max(first.before - self.first_ticks, 0)])
        edges = np.cumsum([0, *map(len, menu.bursts)])
        return bind_span(_play, np.concatenate(menu.bursts), edges, bool(menu.rig.polarise_t), self.words, state, ring)


@tick_function
def _play(
    bursts: np.ndarray,
    edges: np.ndarray,
    polarises: bool,
    words: np.ndarray,
    state: np.ndarray,
    ring: np.ndarray,
    start: int,
    stop: int,
) -> None:
    for tick in range(start, stop):
        row, first = ring[tick & (len(ring) - 1)], edges[state[_BURST]]
        at, length = state[_TICK] - state[_BEFORE], edges[state[_BURST] + 1] - first
        row["command"], row["polarise"] = bursts[first + at] if 0 <= at < length else 0.0, polarises and at < 0
        row["phase"] = 2 if row["polarise"] else int(row["command"] == 0)
        state[_TICK] += 1
        if at + 1 == length + state[_AFTER]:
            state[_SHOT] = (state[_SHOT] + 1) % words[1] if state[_SERIAL] == words[0] else 0
            state[_SERIAL], state[_TICK] = words[0], 0
            for part in range(3):
                state[_BURST + part] = words[2 + 3 * state[_SHOT] + part]
