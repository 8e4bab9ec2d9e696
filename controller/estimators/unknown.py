"""`--matrix unknown`: relaxation, drive strength, offset and phase are fitted too, under their priors."""

import cmath
import math

import numpy as np

from controller.estimators import Estimate, Fitted, Rereader
from controller.estimators.diagnostics import HARM
from controller.estimators.known import LEAST_ENERGY
from controller.estimators.linearised import Linearised, Solution
from controller.estimators.replay import Replay
from controller.estimators.sums import Sums
from firmware_bridge.rig import Rig
from sim.matrix import PRIORS, conditions_at
from sim.model import spins_of
from sim.sample import Sample

# Until this many readings, the run is kept and fitted afresh each time that it has doubled.
OPENING_READINGS, MAX_OPENING_TICKS = 1 << 14, 1 << 18
MAX_PASSES = 10
SETTLED = 0.3  # a pass that moves the fit by fewer standard errors is the last
LOCKED = 8.0  # a signal this clear has been found, and its offset needs no more searching
FAR = 4.5  # standard deviations from the priors' centre


class UnknownMatrix:
    """Follows the fit as the run goes on, and makes it exact at the end by reading the run again."""

    def __init__(self, rig: Rig, sample: Sample) -> None:
        self._rig, self._sample = rig, sample
        self._sums = Linearised(rig, sample, np.zeros(len(PRIORS)))
        self._solution: Solution | None = None
        self._opening: list[np.ndarray] | None = []
        self._readings = self._refit_at = 0

    def update(self, ticks: np.ndarray) -> None:
        self._sums.update(ticks)
        locked, self._solution = self._locked(), self._sums.solve()
        if (opening := self._opening) is not None:
            opening.append(ticks)
            self._readings += int(np.count_nonzero(ticks["valid"]))
            if self._solution and self._readings >= self._refit_at:
                self._refit_at = 2 * self._readings
                self._fit(lambda: [np.concatenate(opening)], search=not locked)
                if self._readings >= OPENING_READINGS:
                    self._opening = None
            if sum(map(len, opening)) > MAX_OPENING_TICKS:
                self._opening = None
        elif self._solution and self._solution.moved > 1:
            self._sums.move_to(self._solution.point)

    def conclude(self, reread: Rereader) -> None:
        self._fit(reread, search=not self._locked())

    def _locked(self) -> bool:
        return self._solution is not None and self._solution.clarity > LOCKED

    def _fit(self, reread: Rereader, search: bool) -> None:
        if self._solution is None:
            return
        point = self._search_offset(reread) if search else self._solution.point
        for _ in range(MAX_PASSES):
            self._sums = Linearised(self._rig, self._sample, point)
            for block in reread():
                self._sums.update(block)
            self._solution = self._sums.solve()
            if self._solution is None or self._solution.moved < SETTLED:
                return
            point = self._solution.point

    def _search_offset(self, reread: Rereader) -> np.ndarray:
        """The likeliest offset on a grid. A line is narrower than its prior, so a descent could miss it."""
        rig, sample, replay = self._rig, self._sample, Replay(self._rig, self._sample)
        width_hz = max(rig.spread_hz, 1 / max(line.t2_s for line in sample.lines))
        count = min(math.ceil(4 * PRIORS["offset_hz"] / (width_hz / 2)), 40)
        points = np.outer(np.linspace(-4, 4, 2 * count + 1), np.eye(len(PRIORS))[-1])
        models, sums = [spins_of(rig, sample, conditions_at(point)) for point in points], [Sums(rig, 2) for _ in points]
        searched = 0
        for block in reread():
            for model, sum_ in zip(models, sums, strict=True):
                sum_.add(*replay.columns([model], block))
            if (searched := searched + len(block)) >= MAX_OPENING_TICKS:
                break

        def cost(point: np.ndarray, products: np.ndarray, dof: int) -> float:
            energy = products[1, 1].real
            explained = abs(products[0, 1]) ** 2 / max(products[0, 0].real, LEAST_ENERGY)
            return point @ point - explained / replay.variance(energy - explained, energy, max(dof, 1))[0]

        return points[np.argmin([cost(point, *sum_.read()) for point, sum_ in zip(points, sums, strict=True)])]

    def estimate(self) -> Estimate | None:
        if (solution := self._solution) is None:
            return None
        along, _ = self._amplitude_errors(solution)
        # With a free phase, noise across the signal adds to its square: by one variance, on average.
        concentration_mM = abs(solution.amplitude) * math.sqrt(max(1 - 1 / max(solution.clarity, 1) ** 2, 0))
        return Estimate(concentration_mM, along, solution.reduced_chi2, solution.dof // 2)

    @staticmethod
    def _amplitude_errors(solution: Solution) -> tuple[float, float]:
        """Along the amplitude, and across it."""
        cos, sin = math.cos(cmath.phase(solution.amplitude)), math.sin(cmath.phase(solution.amplitude))
        axes = np.array([[cos, sin], [-sin, cos]])
        along, across = np.sqrt(np.abs(np.diag(axes @ solution.covariance[:2, :2] @ axes.T))).tolist()
        return along, across

    def doubts(self) -> set[str]:
        if (solution := self._solution) is None:
            return set()
        # Far from their centre the priors drag the amplitude, or keep the fit from getting there at all.
        dragged = np.hypot(*solution.covariance[:2, 2:] @ solution.point) > HARM * abs(solution.amplitude)
        far = np.linalg.norm(solution.point) > FAR
        raised = {"model_mismatch": far and (dragged or solution.moved > FAR), "drift": self._sums.drifts(solution)}
        return {flag for flag in raised if raised[flag]}

    def sensitivity(self) -> dict[str, float]:
        return {}

    def fitted(self) -> dict[str, Fitted]:
        if (solution := self._solution) is None:
            return {}
        values = conditions_at(solution.point).model_dump()
        errors = np.sqrt(np.abs(np.diag(solution.covariance)[2:])) * list(PRIORS.values())
        fitted = {
            name: Fitted(values[name], error * (1 if name == "offset_hz" else values[name]))
            for name, error in zip(PRIORS, errors.tolist(), strict=True)
        }
        for name in ("t1", "t2"):  # averaged over the atoms
            mean_s = sum(line.weight * getattr(line, f"{name}_s") for line in self._sample.lines) / self._sample.atoms
            fitted[f"{name}_s"] = Fitted(*(mean_s * part for part in fitted[f"{name}_scale"]))
        across = math.atan2(self._amplitude_errors(solution)[1], abs(solution.amplitude))
        return fitted | {"phase_deg": Fitted(math.degrees(cmath.phase(solution.amplitude)), math.degrees(across))}
