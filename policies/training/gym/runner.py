"""Plays episodes on a backend, tick by tick, behind one set of limits."""

import math
from collections.abc import Sequence

import numpy as np

from firmware_bridge.backend import Backend, RunRequest
from firmware_bridge.compiled import bind_span, tick_function
from firmware_bridge.limits import limit, new_gates
from firmware_bridge.loop import Loop
from firmware_bridge.rig import Rig
from firmware_bridge.ring import new_ring
from policies.decision import Frozen, View, act, look, write
from policies.observation import DRIVE_INPUTS, new_memories, toggle
from policies.training.environment import MAX_DWELL_TICKS


class Runner:
    """`begin`, then `drive` or `follow` for the episode's ticks, and always `end`.

    Everything is compiled here, because a clocked backend would not wait for it. `partners` is empty, the frozen chirp,
    or the chirp and the spoil.
    """

    def __init__(
        self, rig: Rig, noise: float, scales: Sequence[float], partners: Sequence[Frozen], most_ticks: int
    ) -> None:
        self._rig = rig
        self._backend: Backend | None = None
        self.ring = ring = new_ring(most_ticks)  # long enough never to wrap
        view = View.of(rig, ring)
        self.memories = view.memories
        # The gate outlives the episodes: a reset does not cool the coil.
        self._gates = new_gates(rig)
        self._action, self._inputs = np.zeros(1), np.zeros(len(scales), np.float32)
        self._look = bind_span(_look, view, np.array(scales), self._inputs)
        self._command = self._decide = bind_span(_command, view, self._action)
        self._switch = bind_span(_switch, self.memories, MAX_DWELL_TICKS)
        self._power = bind_span(_power, ring, rig.feedthrough, 2 * noise**2 / rig.temperature_k)
        if partners:
            inputs = np.zeros(len(DRIVE_INPUTS), np.float32)
            self._follow = bind_span(_follow, view, partners[0], partners[-1], MAX_DWELL_TICKS, inputs)

    @property
    def running(self) -> bool:
        return self._backend is not None

    def begin(self, backend: Backend, ticks: int, rest_s: float) -> bool:
        """Readies a run of exactly `ticks`, and says whether it is clocked. The clock waits for the first commands."""
        self._backend, self._counted, self._latest_power = backend, 0, 0.0
        self.ring[:] = 0
        self.memories[:] = new_memories(self._rig)
        pace = backend.prepare(RunRequest(ticks, feedback=True, rest_s=rest_s))
        self._loop = Loop(
            self._rig, lambda *span: self._decide(*span), backend.exchange, pace, self.ring, ticks, self._gates
        )
        backend.start(self.ring)
        return pace.clocked

    def end(self) -> None:
        """Zeroes the coil and lets go of the backend. Safe at any point, and more than once."""
        backend, self._backend = self._backend, None
        if backend is not None:
            backend.close()
            limit(self._gates[0], 0.0)  # the next episode's first step is measured from zero

    def drive(self, action: float) -> None:
        """Plays one tick of the learner's action."""
        self._action[0], self._decide = action, self._command
        self._loop.run(pause=self._loop.commanded + 1)

    def follow(self, ticks: int) -> None:
        """Lets the partners drive."""
        self._decide = self._follow
        self._loop.run(pause=self._loop.commanded + ticks)

    def switch(self) -> None:
        """Starts the other phase, if the toggle rule allows it."""
        self._switch(0, 0)

    def observe(self) -> np.ndarray:
        """What the next decision sees."""
        self._look(self._loop.commanded, self._loop.commanded + 1)
        return self._inputs.copy()

    def discard_readings(self) -> None:
        """Leaves the ticks commanded so far out of `signal`."""
        self._counted = self._loop.commanded

    def signal(self) -> float:
        """The root mean square of the spins' signal since the last call. Without a valid reading, the last answer."""
        power = self._power(self._counted, self._loop.received)
        self._counted = max(self._counted, self._loop.received)
        if not math.isnan(power):
            self._latest_power = max(power, 0.0)
        return math.sqrt(self._latest_power)


@tick_function
def _look(view: View, scales: np.ndarray, inputs: np.ndarray, tick: int, _stop: int) -> None:
    look(view, tick, scales, inputs)


@tick_function
def _command(view: View, action: np.ndarray, tick: int, _stop: int) -> None:
    write(view, tick, action[0])


@tick_function
def _switch(memories: np.ndarray, max_dwell_ticks: int, _start: int, _stop: int) -> None:
    toggle(memories[0], 1.0, max_dwell_ticks)


@tick_function
def _follow(
    view: View, chirp: Frozen, spoil: Frozen, max_dwell_ticks: int, inputs: np.ndarray, tick: int, _stop: int
) -> None:
    write(view, tick, act(view, tick, chirp, spoil, 0.0, max_dwell_ticks, inputs))


@tick_function
def _power(ring: np.ndarray, feedthrough: float, noise_per_k: float, start: int, stop: int) -> float:
    """The mean |reading|² of the valid ticks, less what the drive and the noise add. NaN if there are none."""
    total, count = 0.0, 0
    for tick in range(start, stop):
        row = ring[tick]
        if row["valid"]:
            mx, my = row["mx"] - feedthrough * row["drive"], np.float64(row["my"])
            total += mx * mx + my * my - noise_per_k * row["temperature_k"]
            count += 1
    return total / count if count else math.nan
