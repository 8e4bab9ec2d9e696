"""Chooses shots for regions: echo trains, which count atoms wherever they lie, and pulses, which tell where that is."""

import math
from collections import Counter

import numpy as np

from controller.design.menu import Menu, Plan, Shot
from controller.estimators.binning import bin_burst
from controller.estimators.regions import RegionFit
from controller.estimators.weights import Model
from firmware_bridge.rig import Rig
from sim.sample import Sample

_RESTS_T1 = (2.6, 3.3, 4.2)
_LINES = 2000


class RegionShots:
    growth = 2.2

    def __init__(self, rig: Rig, sample: Sample) -> None:
        self._rig, self.menu, self._one = rig, Menu(rig, sample), len(sample.components) == 1
        self._t1_s = max(line.t1_s for line in sample.stand_in.lines)
        self._t2_s = max(region.t2_s[1] for region in sample.all_regions)
        # Each spacing has offsets at which its echoes fail, and the other covers them.
        self._trains = [self.menu.add_train(self.menu.least_gap + more, 1.2 * self._t2_s) for more in (0, 1)]
        self._pulse = self.menu.add_pulse()

    def _plan(self, rest_t1: float, pulses: int, trains: bool = True) -> Plan:
        rest_s = max(rest_t1 * self._t1_s, 0 if self._rig.polarise_t else 6.5 * self._t2_s)
        return [self.menu.shot(burst, rest_s) for burst in self._trains * trains + [self._pulse] * pulses]

    def survey(self, ticks: float) -> Plan:
        """Where only the total is asked for, the pulse is for the picture, and gets a short rest."""
        plan = self._plan(_RESTS_T1[-1], 1)
        return [*plan[:2], *self._plan(0, 1, trains=False)] if self._one and not self._rig.polarise_t else plan

    def choose(self, fit: RegionFit, played: Counter[Shot], ticks: float, stage_ticks: float) -> Plan:
        dictionary, stride = fit.dictionary, math.ceil(len(fit.variances) / _LINES)
        lines = slice(0, len(fit.variances), stride)
        gains = {}
        for number, burst in enumerate(self.menu.bursts):
            levels = np.pad(
                np.trim_zeros(burst.astype(float), "b"),
                (0, dictionary.band.decay_ticks + (self._rig.recovery_ticks or 0)),
            )
            gains[number] = (
                dictionary.respond(levels, bin_burst(self._rig, levels, dictionary.band)).gain[:, lines] / fit.noise
            )
        t1_s, in_region = dictionary.t1_s[lines], np.eye(dictionary.patch.max() + 1)[dictionary.patch[lines]]
        variances = np.add.reduceat(fit.variances, range(0, len(fit.variances), stride))
        asked = [(np.full(len(t1_s), fit.amount**2 / len(t1_s)), np.ones((len(t1_s), 1)))] + [
            (variances, in_region)
        ] * (not self._one)

        def cost(plan: Plan) -> float:
            """The total counts as much as all the regions."""
            counts = Counter[Shot](played)
            for shot in plan:
                counts[shot] += ticks / self.menu.ticks(plan)  # type: ignore[assignment]
            rows = []
            for burst, gain in gains.items():
                own = [
                    (count, -np.expm1(-shot.before * self._rig.tick_s / t1_s))
                    for shot, count in counts.items()
                    if shot.burst == burst
                ]
                rows.append(
                    gain * sum(count * mz for count, mz in own) / math.sqrt(sum(count for count, _ in own) or 1)
                )
            model, total = (
                Model(np.vstack(rows, dtype=np.float32), np.zeros((sum(map(len, rows)), 0)), np.zeros(0)),
                0.0,
            )
            for where, sums in asked:
                given = where, sums, np.zeros((0, sums.shape[1]))
                total += np.log(model.covariance(model.weights(*given), *given).diagonal()).mean()
            return total

        rest_t1 = min(_RESTS_T1, key=lambda rest_t1: cost(self._plan(rest_t1, not self._one)))
        mixes = [self._plan(rest_t1, pulses) for pulses in ((0,) if self._one else (0, 1, 3))]
        return min([*mixes, self._plan(rest_t1, 1, trains=False)], key=cost)
