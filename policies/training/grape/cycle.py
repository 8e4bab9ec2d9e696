"""Designs one chirp and one spoil, to be played in turn, by gradient ascent through the simulator (GRAPE)."""

import numpy as np

from firmware_bridge.rig import Rig
from policies.evaluation import JUDGED_TICKS
from sim.ascent import ascend
from sim.gradient import Response
from sim.model import information_ceiling, spins_of
from sim.sample import Sample

CHIRP_TICKS, SPOIL_TICKS = 240, 300
# The first chirp and spoil are fined for falling short of these. What dof is left goes to the information rate.
PEAK_AIM, SPOILING_AIM = 0.93, 0.70
PENALTY = 30.0


def merit(peak: float, spoiling: float, ceiling_share: float) -> float:
    return ceiling_share - PENALTY * (max(PEAK_AIM - peak, 0) ** 2 + max(SPOILING_AIM - spoiling, 0) ** 2)


class CycleDesign:
    def __init__(self, rig: Rig, sample: Sample) -> None:
        self._rig, self._atoms, self._ceiling = rig, sample.atoms, information_ceiling(sample, rig) or 1
        self._opening, self._cycle = (
            Response(spins_of(rig, sample), np.ones(CHIRP_TICKS + ticks, bool)) for ticks in (JUDGED_TICKS, SPOIL_TICKS)
        )

    def attempt(self, random: np.random.Generator, iterations: int) -> tuple[float, np.ndarray]:
        """The merit and the drive that one random start leads to."""
        start = random.normal(0, 0.2, CHIRP_TICKS + SPOIL_TICKS).clip(-1, 1) * self._rig.max_amplitude
        drive = ascend(self.score, start, self._rig, iterations)
        return self.score(drive)[0], drive

    def score(self, drive: np.ndarray) -> tuple[float, np.ndarray]:
        """The cycle's merit and its gradient. The chirp peaks in its last tick, which leaves most for the spoil."""
        first = drive[: CHIRP_TICKS + JUDGED_TICKS]
        spoil = np.arange(len(first)) >= CHIRP_TICKS
        (driven, by_driven), (alone, by_alone) = self._opening(first, False), self._opening(first * ~spoil, False)
        steady, by_steady = self._cycle(drive, True)
        # Rounded off near zero, where the magnitude has no gradient.
        size, size_alone = (np.hypot(np.abs(signal), 0.01 * self._atoms) for signal in (driven, alone))
        peak, total_alone = size[CHIRP_TICKS - 1] / self._atoms, size_alone[spoil].sum()
        left = size[spoil].sum() / total_alone
        per_energy = 1 / (len(drive) * self._atoms**2 * self._ceiling)

        by_left = -2 * PENALTY * max(SPOILING_AIM - 1 + left, 0) / total_alone
        by_size = by_left * spoil
        by_size[CHIRP_TICKS - 1] = 2 * PENALTY * max(PEAK_AIM - peak, 0) / self._atoms
        slope = by_steady(2 * per_energy * steady)
        slope[: len(first)] += by_driven(by_size * driven / size)
        slope[:CHIRP_TICKS] += by_alone(-by_left * left * spoil * alone / size_alone)[:CHIRP_TICKS]
        return merit(peak, 1 - left, per_energy * np.vdot(steady, steady).real), slope
