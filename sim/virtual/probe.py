"""The drifting magnet by itself, read by a probe at each step of the slow loop: hours of it take a second."""

import numpy as np

from firmware_bridge.compiled import tick_function
from firmware_bridge.errors import InputError
from firmware_bridge.field import SENSORS
from firmware_bridge.rig import Rig
from sim.sample import Sample
from sim.sensitivity import larmor_hz, trim_range_hz
from sim.trim import TrimResponse
from sim.virtual.magnet import DRAWS, advance_magnet, new_magnets

_PARTS, _CHUNK_STEPS = 8, 1024
# About what `policies` puts through the coil on `paper`.
MEAN_SQUARE_DRIVE = 0.3


class ProbedMagnet:
    """A reading is the mean offset over a step, and the probe's noise."""

    def __init__(self, rig: Rig, sample: Sample, seed: int) -> None:
        if not rig.magnet.drifts:
            raise InputError(f"rig '{rig.name}': its magnet does not drift; add --set magnet.drifts=true")
        self.step_s, self.range_hz = rig.step_s, trim_range_hz(rig, sample)
        self.true_error_hz = 0.0  # over the last step. It is for scoring, and never for a regulator
        self._rig, self._hz_per_ppm = rig, 1e-6 * larmor_hz(rig, sample)
        self._random = np.random.default_rng(seed)
        self._magnets = new_magnets(rig, self.step_s / _PARTS, self._random)
        self._trim, self._at = TrimResponse(rig, sample), _CHUNK_STEPS

    def step(self, setting_hz: float) -> tuple[float, np.ndarray]:
        """Sends a setting and lets a step pass. Gives the offset that was read, in Hz, and the SENSORS."""
        if self._at == _CHUNK_STEPS:
            self._draw()
        at, self._at = self._at, self._at + 1
        self.true_error_hz = self._drift_hz[at] + self._trim.step(setting_hz)
        return self.true_error_hz + self._noise_hz[at], self._sensors[at]

    def _draw(self) -> None:
        drift_ppm, self._sensors = np.zeros(_CHUNK_STEPS), np.empty((_CHUNK_STEPS, len(SENSORS)))
        _run(self._magnets, self._random.standard_normal((_CHUNK_STEPS, _PARTS, DRAWS)), drift_ppm, self._sensors)
        self._drift_hz: list[float] = (drift_ppm * self._hz_per_ppm).tolist()
        self._noise_hz: list[float] = self._random.normal(0, self._rig.magnet.reading_noise_hz, _CHUNK_STEPS).tolist()
        self._at = 0


@tick_function
def _run(magnets: np.ndarray, draws: np.ndarray, drift_ppm: np.ndarray, sensors: np.ndarray) -> None:
    for step in range(len(draws)):
        for part in range(_PARTS):
            drift_ppm[step] += advance_magnet(magnets[0], MEAN_SQUARE_DRIVE, draws[step, part], sensors[step]) / _PARTS
