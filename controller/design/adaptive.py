"""`--method adaptive`: chooses the next shots from all that has been read."""

import math
from collections import Counter
from typing import Any, Protocol

from controller.design.menu import Menu, Plan, Shot
from firmware_bridge.rig import Rig
from sim.model import with_carrier
from sim.sample import Sample

# A run with no fixed end is planned as if it would last this long, or three times as long as it has.
_HORIZON_S = 120.0


class Chooser(Protocol):
    menu: Menu
    growth: float  # of the run from one choice to the next

    def survey(self, ticks: float) -> Plan:
        """The best plan for that many ticks, before anything has been read."""

    def choose(self, fit: Any, played: Counter[Shot], ticks: float, stage_ticks: float) -> Plan:
        """The same for the `ticks` that are left, after the shots `played` gave `fit`. It is kept for about a stage."""


def chooser_for(rig: Rig, sample: Sample, matrix: str) -> Chooser:
    if sample.all_regions:
        from controller.design.for_regions import RegionShots

        return RegionShots(with_carrier(rig, sample), sample)
    from controller.design.for_compounds import CompoundShots

    return CompoundShots(with_carrier(rig, sample), sample, matrix)


class Planner:
    """For one run of `seconds`, which is infinite if the run stops at a precision."""

    def __init__(self, rig: Rig, sample: Sample, matrix: str, seconds: float) -> None:
        self._chooser, self._tick_s, self._seconds = chooser_for(rig, sample, matrix), rig.tick_s, seconds
        self.menu, self.growth = self._chooser.menu, self._chooser.growth
        self.plan = self._chooser.survey(self._end(0))
        self._played = Counter[Shot]()
        self._since = 0

    def _end(self, ticks: int) -> float:
        return max(_HORIZON_S / self._tick_s, 3 * ticks) if math.isinf(self._seconds) else self._seconds / self._tick_s

    def replan(self, ticks: int, fit: Any) -> Plan | None:
        """None if the present plan stays: until its last burst has been heard, and close to the end."""
        period, left = self.menu.ticks(self.plan), self._end(ticks) - ticks
        skipped = self.plan[0].before if not (self._since or self.menu.rig.polarise_t) else 0
        if ticks - self._since + skipped < period or left < 0.1 * ticks:
            return None
        for shot in self.plan:
            self._played[shot] += (ticks - self._since + skipped) / period  # type: ignore[assignment]
        self._since = ticks
        self.plan = self._chooser.choose(fit, self._played, left, min(left, (self.growth - 1) * ticks))
        return self.plan
