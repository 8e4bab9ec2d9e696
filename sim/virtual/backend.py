"""The simulator as a backend: flat out, or paced by the clock."""

import os
import sys
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from firmware_bridge.backend import Backend, Capabilities, Connector, Pace, RunRequest
from firmware_bridge.compiled import bind_span, tick_function
from firmware_bridge.rig import Rig
from sim.sample import Sample
from sim.virtual.instrument import Instrument
from sim.virtual.truth import Truth, parse_truth

_WAKE_EARLY_S = 130e-6


class SimulatedConnector(Connector):
    def __init__(self, *fields: Any, **named: Any) -> None:
        super().__init__(*fields, **named)
        pairs = (f"{key}={value}" for key, value in self.truth.items())
        self._new_backend = simulated_backends(self.rig, self.sample, pairs, self.realtime)

    @property
    def capabilities(self) -> Capabilities:
        return Capabilities(simulated=True)

    def backend(self, seed: int) -> Backend:
        return self._new_backend(seed)


def simulated_backends(rig: Rig, sample: Sample, truth: Iterable[str], realtime: bool) -> Callable[[int], Backend]:
    """A call that makes a backend from a seed. `truth` holds the `--truth` arguments, which go no further."""
    return partial(PacedBackend if realtime else SimulatedBackend, *parse_truth(truth).held(rig, sample))


class SimulatedBackend:
    """Waits for every command, so that it misses no tick and a seed repeats exactly."""

    _WAITS = True

    def __init__(self, rig: Rig, sample: Sample, truth: Truth, seed: int | None) -> None:
        self._setup = (rig, sample, truth, seed)
        self._rig = rig

    def prepare(self, request: RunRequest) -> Pace:
        self._request = request
        return Pace(1, 1 + self._rig.delay_ticks, False) if request.feedback else Pace(4096, 4096, False)

    def start(self, ring: np.ndarray) -> None:
        ring["latency_us"] = np.nan
        request = self._request
        ahead = self._WAITS and not request.feedback and request.trim is None
        instrument = Instrument(*self._setup, ring, request.ticks, period_ticks=request.period_ticks if ahead else None)
        self._play_until = instrument.play_until

    def exchange(self, commanded: int, wanted: int) -> None:
        self._play_until(wanted)

    def close(self) -> None:
        """Nothing stays on: the simulated coil exists only during an exchange."""

    def traffic(self) -> str:
        return ""


class PacedBackend(SimulatedBackend):
    """Ticks by the wall clock, and drops a command that comes after its deadline.

    The deadline is the start of the command's tick. With no delay that is the very moment of the sample
    it answers, so such a rig is given until the end of the tick.
    """

    _WAITS = False

    def __init__(
        self, rig: Rig, sample: Sample, truth: Truth, seed: int | None, clock: Callable[[], float] = time.perf_counter
    ) -> None:
        super().__init__(rig, sample, truth, seed)
        self._clock = clock

    def prepare(self, request: RunRequest) -> Pace:
        pace = super().prepare(request)
        return pace._replace(clocked=True) if request.feedback else Pace(25, 250, True)

    def start(self, ring: np.ndarray) -> None:
        super().start(ring)
        grace_ticks = int(self._request.feedback and self._rig.delay_ticks == 0)
        self._timing = np.array([0.0, np.nan])  # the time in ticks, and the latency
        self._hand_over = bind_span(_hand_over, ring, self._timing, grace_ticks)
        self._sent = self._received = 0
        self._naps = sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_FIFO

    def exchange(self, commanded: int, wanted: int) -> None:
        tick_s, clock = self._rig.tick_s, self._clock
        if self._sent:
            self._timing[0] = now_ticks = (clock() - self._epoch_s) / tick_s
            self._timing[1] = (now_ticks - self._received) * tick_s * 1e6
        else:
            self._epoch_s: float = clock()
        self._hand_over(self._sent, commanded)
        self._sent, self._received = commanded, wanted
        due_s = self._epoch_s + wanted * tick_s
        # At real-time priority a sleep is punctual, and Linux throttles a thread that never takes one.
        if self._naps and (nap_s := due_s - clock() - _WAKE_EARLY_S) > 0:
            time.sleep(nap_s)
        while clock() < due_s:
            pass
        self._play_until(wanted)


@tick_function
def _hand_over(ring: np.ndarray, timing: np.ndarray, grace_ticks: int, start: int, stop: int) -> None:
    for tick in range(start, stop):
        row = ring[tick & (len(ring) - 1)]
        row["missed"] = timing[0] > tick + grace_ticks
        row["latency_us"] = timing[1]
