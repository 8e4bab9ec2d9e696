"""The slow loop of one run: each step's offset goes to a regulator, and its answer to the trim coil."""

import math
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from controller.estimators.drift_correction import DriftCorrection
from controller.regulation.sensors import read_sensors
from controller.runfile.header import Header
from controller.runfile.layout import STORED_STEP
from firmware_bridge.errors import InstrumentFault
from policies.regulators import Regulator
from sim.trim import TrimResponse


@dataclass(frozen=True)
class Regulation:
    regulator: Regulator
    first_trim: float = 0.0  # as a share of the range


class SlowLoop:
    """`trim` is the latest setting, as a share of the range."""

    def __init__(self, header: Header, regulation: Regulation, correction: DriftCorrection) -> None:
        self._rig, self._correction, self._regulator = header.rig, correction, deepcopy(regulation.regulator)
        self._acts = header.capabilities.streams
        self._response, self._sensors = TrimResponse(header.rig, header.sample), np.zeros(0)
        if header.rig.trim.sensor_file:
            self._sensors = read_sensors(header.rig.trim.sensor_file, self._sensors)
        self.trim, self._ticks = regulation.first_trim, 0
        self._response.settle(self.trim * self._response.range_hz)

    def step(self, latest_tick: np.ndarray) -> np.ndarray:
        """Acts on the tracker's reading, if it has a new one. Gives the rows that are to be logged: one or none."""
        reading, range_hz = self._correction.reading, self._response.range_hz
        if reading.ticks == self._ticks:
            return np.zeros(0, STORED_STEP)
        self._ticks, setting_hz = reading.ticks, self.trim * range_hz
        path = self._rig.trim.sensor_file
        self._sensors = read_sensors(path, self._sensors) if path else latest_tick["sensors"].astype(float)
        # The error as it would be had every setting come on time, so that a stalled host winds nothing up.
        punctual_hz = reading.magnet_hz + self._response.step(setting_hz)
        locked = self._correction.state == "locked"
        if self._acts and locked:
            change_hz = self._regulator.change(np.r_[setting_hz, punctual_hz, self._sensors])
            if not math.isfinite(change_hz):
                raise InstrumentFault("the regulator's output was not a number. Train it again, or use --regulator pid")
            self.trim = self._rig.trim.rounded((setting_hz + change_hz) / range_hz)
        return np.array(
            [(reading.ticks, setting_hz, reading.error_hz, *self._sensors, reading.std_error_hz, locked)], STORED_STEP
        )
