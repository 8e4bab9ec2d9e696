"""An estimator for a field that moves: it replays each tick at the offset that the tracker found for it."""

import math
from array import array
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.recfunctions import require_fields

from controller.estimators import Estimate, Rereader
from controller.estimators.estimator import Estimator
from controller.estimators.tracker import PAST_STEPS, Step, Tracker
from controller.results.result import Lock
from firmware_bridge.compiled import tick_function
from firmware_bridge.rig import Rig
from firmware_bridge.ring import TICK
from sim.sample import Sample
from sim.sensitivity import trim_range_hz
from sim.trim import follow

LOCK_SIGMAS = 5.0
# The lock is lost once the log of the odds for half the signal, against all of it, passes this; in ten steps at least.
_LOSS_ODDS, _LOSS_STEPS = 15.0, 10
_SATURATED_STEPS = 5
_REPLAYED = np.dtype(
    [(name, TICK[name]) for name in ("drive", "mx", "my", "temperature_k", "valid", "polarised", "trim")]
    + [("offset_hz", np.float64)]
)


class Reading(NamedTuple):
    """Means over the step that ended with `ticks`."""

    ticks: int
    magnet_hz: float  # the offset from resonance that there would be without the trim
    trim_hz: float
    std_error_hz: float

    @property
    def error_hz(self) -> float:
        return self.magnet_hz + self.trim_hz


class _TrimCoil:
    """Turns the trim's shares into Hz, through the coil's lag."""

    def __init__(self, rig: Rig, sample: Sample, settled: bool) -> None:
        self._rig, self._range_hz = rig, trim_range_hz(rig, sample)
        self._lag_s, self._last_hz = 0.0 if settled else rig.trim.lag_s, 0.0

    def replayed(self, ticks: np.ndarray) -> np.ndarray:
        ticks = require_fields(ticks, _REPLAYED)
        ticks["offset_hz"] = ticks["trim"].astype(float) * self._range_hz
        self._last_hz = _lag(ticks["offset_hz"], self._last_hz, self._rig.tick_s, self._lag_s)
        return ticks


@tick_function
def _lag(values: np.ndarray, last: float, tick_s: float, lag_s: float) -> float:
    for tick in range(len(values)):
        values[tick] = last = follow(last, values[tick], tick_s, lag_s)
    return last


class DriftCorrection:
    """Later readings improve an offset, so the inner estimator gets each tick a second or two late.

    With `settled`, the trim had its setting long before the first tick, and keeps it.
    """

    def __init__(self, inner: Estimator, rig: Rig, sample: Sample, matrix_known: bool, settled: bool) -> None:
        self._inner, self._rig, self._sample = inner, rig, sample
        self._matrix_known, self._settled = matrix_known, settled
        self._coil, self._tracker = _TrimCoil(rig, sample, settled), Tracker(rig, sample, matrix_known, 0)
        self._waiting = np.zeros(0, _REPLAYED)
        self._tracked = self._passed = 0  # ticks
        self._knot_ticks, self._knots_hz = array("d", [0]), array("d", [0])  # the magnet's offset between steps
        self._odds, self._saturated_steps, self._error_sum_hz = 0.0, 0, 0.0
        self.state: Literal["searching", "locked", "lost"] = "searching"
        self.reading = Reading(0, 0.0, 0.0, self._tracker.std_error_hz)

    def lock(self, regulator: str) -> Lock:
        return Lock(
            regulator=regulator,
            state=self.state,
            error_hz=self.reading.error_hz,
            std_error_hz=self.reading.std_error_hz,
            mean_abs_error_hz=self._error_sum_hz / max(self.reading.ticks / self._rig.step_ticks, 1),
            trim_hz=self.reading.trim_hz,
            trim_range_hz=trim_range_hz(self._rig, self._sample),
        )

    def update(self, ticks: np.ndarray) -> None:
        if not len(ticks):  # loads the compiled code
            Tracker(self._rig, self._sample, self._matrix_known, 0).step(np.zeros(1, _REPLAYED), np.zeros(1))
            self._inner.update(self._coil.replayed(ticks))
            return
        if not self._tracked + len(self._waiting) and ticks["trim"][0]:  # set to cancel what an earlier run found
            offset_hz = -float(ticks["trim"][0]) * trim_range_hz(self._rig, self._sample)
            self._tracker = Tracker(self._rig, self._sample, self._matrix_known, offset_hz)
        self._waiting = np.concatenate([self._waiting, self._coil.replayed(ticks)])
        step_ticks = self._rig.step_ticks
        while self._passed + len(self._waiting) - self._tracked >= step_ticks:
            self._track(step_ticks)
            if self._tracked - self._passed >= PAST_STEPS * step_ticks:
                self._pass_on(PAST_STEPS // 2 * step_ticks)

    def _track(self, count: int) -> None:
        ticks = self._waiting[self._tracked - self._passed :][:count]
        self._tracked += count
        self._knot_ticks.append(self._tracked)
        self._knots_hz.append(self._knots_hz[-1])
        if self.state == "lost":
            return
        self._judge(self._tracker.step(ticks, ticks["offset_hz"]), bool((np.abs(ticks["trim"]) >= 1).all()))
        knots_hz = self._tracker.offsets_hz[-1 - math.ceil((self._tracked - self._passed) / self._rig.step_ticks) :]
        self._knots_hz[-len(knots_hz) :] = array("d", knots_hz)
        magnet_hz, trim_hz = float(knots_hz[-2:].mean()), float(ticks["offset_hz"].mean())
        self.reading = Reading(self._tracked, magnet_hz, trim_hz, self._tracker.std_error_hz)
        self._error_sum_hz += abs(self.reading.error_hz)

    def _judge(self, step: Step, saturated: bool) -> None:
        odds = (0.75 * step.energy - step.overlap) / 2
        if step.excess > 0.5 * step.energy + self._rig.step_ticks:  # a clear signal that is not the model's
            odds = _LOSS_ODDS
        elif self.state == "searching":
            odds = -_LOSS_ODDS
            self.state = "locked" if self._tracker.clarity > LOCK_SIGMAS else self.state
        most = _LOSS_ODDS / _LOSS_STEPS
        self._odds = max(self._odds + min(max(odds, -most), most), 0)
        self._saturated_steps = self._saturated_steps + 1 if saturated else 0
        if self._odds >= _LOSS_ODDS or self._saturated_steps >= _SATURATED_STEPS:
            self.state = "lost"

    def _pass_on(self, count: int) -> None:
        ticks, self._waiting = self._waiting[:count], self._waiting[count:]
        self._inner.update(self._with_magnet(ticks, self._passed))
        self._passed += count

    def _with_magnet(self, ticks: np.ndarray, first: int) -> np.ndarray:
        near = slice(first // self._rig.step_ticks, (first + len(ticks)) // self._rig.step_ticks + 2)
        ticks["offset_hz"] += np.interp(
            first + np.arange(len(ticks)) + 0.5, self._knot_ticks[near], self._knots_hz[near]
        )
        return ticks

    def conclude(self, reread: Rereader) -> None:
        if left := self._passed + len(self._waiting) - self._tracked:
            self._track(left)
        self._pass_on(len(self._waiting))

        def with_offsets() -> Iterator[np.ndarray]:
            coil, first = _TrimCoil(self._rig, self._sample, self._settled), 0
            for block in reread():
                yield self._with_magnet(coil.replayed(block), first)
                first += len(block)

        self._inner.conclude(with_offsets)

    def estimate(self) -> Estimate | None:
        if (estimate := self._inner.estimate()) is None:
            return None
        # With the matrix unknown, the inner one's error bar already allows for an offset.
        noise_mM = estimate.std_error_mM * (self._tracker.inflation if self._matrix_known else 1)
        return estimate.widened(math.hypot(noise_mM, self._tracker.blur * estimate.concentration_mM))

    def doubts(self) -> set[str]:
        raised = {"lost_lock": self.state != "locked", "trim_saturated": self._saturated_steps >= _SATURATED_STEPS}
        return self._inner.doubts() | {flag for flag in raised if raised[flag]}

    def sensitivity(self) -> dict[str, float]:
        return {name: change for name, change in self._inner.sensitivity().items() if not name.startswith("offset")}
