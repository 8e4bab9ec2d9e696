"""The loopback bench: the simulated instruments, wired to each other and to the simulated sample."""

import math
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from firmware_bridge.rig import Rig
from firmware_bridge.ring import new_ring
from firmware_bridge.visa.bench import Bench
from sim.sample import Sample
from sim.sensitivity import trim_range_hz
from sim.virtual.instrument import Instrument
from sim.virtual.scpi.device import CONFLICT, Device, Refusal
from sim.virtual.scpi.generator import Generator
from sim.virtual.scpi.scope import Input, Scope
from sim.virtual.scpi.server import serving
from sim.virtual.scpi.supply import Supply
from sim.virtual.scpi.thermometer import Thermometer
from sim.virtual.truth import parse_truth

_SYNC_V = 3.3


class LoopbackBench:
    """A burst takes no wall time, and always meets a rested sample. `rig` points at the bench while it is served."""

    def __init__(self, rig: Rig, sample: Sample, truth: Iterable[str], seed: int | None) -> None:
        self.rig, self._wiring = rig, rig.visa or Bench()
        self._as_set, self._sample, self._truth = parse_truth(truth).held(rig, sample)
        self._random = np.random.default_rng(seed)
        self.generator = Generator(self._wiring.load_ohms or math.inf, self._play)
        self.scope, self.supply, self.thermometer = Scope(self._random), Supply(), Thermometer(rig.temperature_k)
        self.sync_connected = True
        self.bursts: list[np.ndarray] = []  # the drive of the latest few, as the coil got it
        self._respond(np.zeros(1))  # compiles now, so that no query times out

    @contextmanager
    def served(self) -> Iterator[Rig]:
        """Every address of the rig is replaced. There is a supply if the rig gives it a current."""
        devices: dict[str, Device] = {"generator": self.generator, "scope": self.scope, "thermometer": self.thermometer}
        if self._wiring.supply_a:
            devices["supply"] = self.supply
        lock = threading.Lock()
        with ExitStack() as stack:
            addresses = {role: stack.enter_context(serving(device, lock)) for role, device in devices.items()}
            self.rig = self.rig.model_copy(update={"visa": self._wiring.model_copy(update=addresses)})
            yield self.rig

    def _respond(self, drive: np.ndarray) -> np.ndarray:
        wiring, truth = self._wiring, self._truth
        if wiring.supply_a and wiring.supply_feeds == "field" and not self.supply.current_a(wiring.supply_channel):
            truth = truth.model_copy(update={"concentration_mM": 0.0})
        if wiring.supply_a and wiring.supply_trim_a:
            trim = (self.supply.current_a(wiring.supply_channel) - wiring.supply_a) / wiring.supply_trim_a
            offset_hz = truth.offset_hz + min(max(trim, -1), 1) * trim_range_hz(self.rig, self._sample)
            truth = truth.model_copy(update={"offset_hz": offset_hz})
        ring = new_ring(len(drive))
        ring["command"][: len(drive)] = drive
        analogue = self._as_set.model_copy(update={"converter_bits": None})  # the scope is the converter
        seed = int(self._random.integers(2**62))
        Instrument(analogue, self._sample, truth, seed, ring, len(drive), gated=False).play_until(len(drive))
        return ring[: len(drive)]

    def _play(self, volts: np.ndarray, point_s: float) -> None:
        if not math.isclose(point_s, self.rig.tick_s):
            raise Refusal(CONFLICT)  # the sample is stepped by the rig's tick
        drive = volts / self._wiring.drive_v
        self.bursts = [*self.bursts[-9:], drive]
        ticks = self._respond(drive)
        ends_s = point_s * np.arange(1, len(drive) + 1)

        def axis(readings: np.ndarray, feedthrough: float) -> Input:
            # The spins' signal is drawn straight between the ends of ticks; feedthrough steps with the drive.
            smooth, steps = readings - feedthrough * drive, np.pad(feedthrough * drive, 1)

            def input_v(times_s: np.ndarray) -> np.ndarray:
                points = np.clip(times_s / point_s + 1, 0, len(drive) + 1).astype(int)
                return (np.interp(times_s, ends_s, smooth) + steps[points]) * self._wiring.signal_v

            return input_v

        inputs = {"CHAN1": axis(ticks["mx"], self.rig.feedthrough), "CHAN2": axis(ticks["my"], 0)}
        if self.sync_connected and self.generator.values["OUTP:SYNC"]:
            inputs["CHAN3"] = lambda times_s: _SYNC_V * ((times_s >= 0) & (times_s < ends_s[-1]))
        self.scope.offer(inputs)
