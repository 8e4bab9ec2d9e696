"""`--matrix known`: weighted least squares for the concentration alone."""

import math

import numpy as np

from controller.estimators import Estimate, Fitted, Rereader
from controller.estimators.diagnostics import drifts, free_the_model, out_of_phase
from controller.estimators.replay import Replay
from controller.estimators.sums import Sums
from firmware_bridge.rig import Rig
from sim.matrix import NUDGE, PRIORS, models_around
from sim.model import Conditions, line_groups, spins_of
from sim.sample import Sample

# The departures whose effect on the reading is reported.
WHAT_IF = {
    "t1_up_20_percent": Conditions(t1_scale=1.2),
    "t2_up_20_percent": Conditions(t2_scale=1.2),
    "drive_up_2_percent": Conditions(b1_scale=1.02),
    "offset_3_hz": Conditions(offset_hz=3),
}
# Each of those, and each derivative, costs a replay of its own, and has told what it can within a few T1.
OPENING_SECONDS = 30.0
# Another compound shows in the balance of the lines. They are weighed in up to this many groups, in these steps.
_GROUPS, _WEIGHT_STEP = 8, 0.1
LEAST_ENERGY = 1e-9


class KnownMatrix:
    def __init__(self, rig: Rig, sample: Sample) -> None:
        self._replay = Replay(rig, sample)
        self._models = models_around(rig, sample, np.zeros(len(PRIORS)))
        self._models += [spins_of(rig, sample, departure) for departure in WHAT_IF.values()]
        groups, self._shares = line_groups(rig, sample, _GROUPS)
        self._models += groups
        self._sums, self._freed_sums = Sums(rig, 2), Sums(rig, len(PRIORS) + len(groups) + 3)
        self._what_if_sums = Sums(rig, len(WHAT_IF) + 1)
        self._opening_ticks = round(OPENING_SECONDS / rig.tick_s)

    def update(self, ticks: np.ndarray) -> None:
        columns, weights = self._replay.columns(self._models if self._opening_ticks > 0 else self._models[:1], ticks)
        self._sums.add(columns[[0, -1]], weights)
        if self._opening_ticks > 0:
            template, nudged, departed, groups, readings = np.split(
                columns, [*np.cumsum([1, len(PRIORS), len(WHAT_IF)]), -1]
            )
            derivatives = (nudged - template) / NUDGE, (groups - self._shares[:, None] * template) * _WEIGHT_STEP
            self._freed_sums.add(np.vstack([template, *derivatives, ticks["drive"], readings]), weights)
            self._what_if_sums.add(np.vstack([template, departed]), weights)
        self._opening_ticks -= len(ticks)

    def conclude(self, reread: Rereader) -> None:
        """The running sums are already exact."""

    def estimate(self) -> Estimate | None:
        products, dof = self._sums.read()
        (template, overlap), (_, energy) = products.real.tolist()
        if template < LEAST_ENERGY or dof < 2:
            return None
        concentration_mM = overlap / template
        variance, reduced_chi2 = self._replay.variance(energy - concentration_mM * overlap, energy, dof - 1)
        return Estimate(concentration_mM, math.sqrt(variance / template), reduced_chi2, dof // 2)

    def doubts(self) -> set[str]:
        if (estimate := self.estimate()) is None:
            return set()
        (template, overlap), opening = self._sums.read()[0][0], self._freed_sums.read()[0]
        variance = estimate.std_error_mM**2 * template.real
        mismatch = out_of_phase(template.real, overlap, variance)
        sums, coefficients = self._sums, np.ones(1)
        if opening[0, 0].real > LEAST_ENERGY:
            freed = free_the_model(opening, variance)
            mismatch |= freed.mismatch
            if self._opening_ticks > 0:  # so that other relaxation times do not pass for drift
                sums, coefficients = self._freed_sums, freed.coefficients
        raised = {"model_mismatch": mismatch, "drift": drifts(sums.stretches(), coefficients, variance)}
        return {flag for flag in raised if raised[flag]}

    def sensitivity(self) -> dict[str, float]:
        template, *overlaps = self._what_if_sums.read()[0][0].real.tolist()
        if template < LEAST_ENERGY:
            return {}
        changes = {name: overlap / template - 1 for name, overlap in zip(WHAT_IF, overlaps, strict=True)}
        return changes | {"phase_5_deg": math.cos(math.radians(5)) - 1}

    def fitted(self) -> dict[str, Fitted]:
        return {}
