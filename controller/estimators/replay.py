"""What the estimators share: the readings that count, their noise, and replaying several models at once."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from firmware_bridge.rig import Rig
from sim.sample import Sample
from sim.sensitivity import noise_of, scale_of
from sim.spins import Spins, levels_of, play

# Isochromats times ticks, from which a thread is worth starting.
_THREADED_WORK = 2_000_000


class Stretch(NamedTuple):
    """Some ticks of a run, or the mean of several repeats of them in the steady state."""

    levels: np.ndarray
    readings: np.ndarray  # on the model's scale
    weights: np.ndarray  # 1 for one reading at the nominal temperature
    offsets_hz: np.ndarray | None = None  # of a field that was followed
    folded: tuple[float, int] | None = None  # the energy and the degrees of freedom of all the repeats' readings


def play_all(models: Sequence[Spins], stretch: Stretch) -> list[np.ndarray]:
    signal_of = partial(play, drive=stretch.levels, offsets_hz=stretch.offsets_hz)
    if len(models) < 2 or models[0].size * len(stretch.levels) < _THREADED_WORK:
        return list(map(signal_of, models))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(signal_of, models))


def clipped(ticks: np.ndarray, rig: Rig) -> np.ndarray:
    """Which readings are at the converter's rails."""
    return np.maximum(np.abs(ticks["mx"]), np.abs(ticks["my"])) >= 0.99 * (rig.full_scale or math.inf)


class Replay:
    def __init__(self, rig: Rig, sample: Sample) -> None:
        self._rig, self._scale = rig, scale_of(rig, sample)
        self._variance = (noise_of(rig, sample) / abs(self._scale)) ** 2

    def stretch(self, ticks: np.ndarray) -> Stretch:
        offsets_hz = ticks["offset_hz"].copy() if "offset_hz" in (ticks.dtype.names or ()) else None
        return Stretch(levels_of(ticks["drive"], ticks["polarised"]), *self.readings(ticks), offsets_hz)

    def columns(self, models: Sequence[Spins], ticks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row for each model's signal of 1 mM and a last one for the readings, and each tick's weight."""
        stretch = self.stretch(ticks)
        return np.array([*play_all(models, stretch), stretch.readings]), stretch.weights

    def readings(self, ticks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """On the model's scale, and each one's weight."""
        rig = self._rig
        readings = (ticks["mx"] - rig.feedthrough * ticks["drive"].astype(float) + 1j * ticks["my"]) / self._scale
        # Johnson noise has a variance in proportion to the temperature.
        weights = np.zeros(len(ticks))
        counted = (ticks["valid"] != 0) & ~clipped(ticks, rig)
        np.divide(rig.temperature_k, ticks["temperature_k"], out=weights, where=counted, dtype=float)
        return readings, weights

    def noise_variance(self, energy: float, dof: int) -> float:
        """Of a reading, by the rig's figure. Rounding to float32 is all the noise of a noise-free rig."""
        return max(self._variance + 1e-12 * energy / max(dof, 1), 1e-100)

    def variance(self, residual: float, energy: float, dof: int) -> tuple[float, float]:
        """The variance of a reading, from the residual's and the readings' sums of squares; and the reduced χ²."""
        expected = self.noise_variance(energy, dof)
        found = max(residual / dof, 1e-6 * expected)
        # A few readings say little about the noise, so the rig's figure is a floor until there are many.
        return (found if dof > 200 else max(found, expected)), found / expected
