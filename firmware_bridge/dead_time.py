"""When the sensor cannot hear: while a coil is on, and until it has recovered."""

import numpy as np

from firmware_bridge.compiled import tick_function
from firmware_bridge.rig import Rig

DEAD_TIME = np.dtype([("recovery_ticks", np.int64), ("deaf_for", np.int64)])
_ALWAYS_LISTENS = -1


def new_dead_times(rig: Rig, count: int = 1) -> np.ndarray:
    dead_times = np.zeros(count, DEAD_TIME)
    dead_times["recovery_ticks"] = _ALWAYS_LISTENS if rig.recovery_ticks is None else rig.recovery_ticks
    return dead_times


@tick_function
def hears(dead_time: np.void, coil_on: bool) -> bool:
    """Whether the reading at the end of the next tick is true."""
    dead_time["deaf_for"] = dead_time["recovery_ticks"] + 1 if coil_on else max(dead_time["deaf_for"] - 1, 0)
    return dead_time["deaf_for"] == 0


@tick_function
def blank_deaf(dead_times: np.ndarray, ring: np.ndarray, start: int, stop: int) -> None:
    """Marks the ring's deaf readings as not valid. A converter gives numbers whether or not the sensor hears."""
    for tick in range(start, stop):
        row = ring[tick & (len(ring) - 1)]
        if not hears(dead_times[0], row["drive"] != 0 or row["polarised"] != 0):
            row["mx"] = row["my"] = 0.0
            row["valid"] = 0


@tick_function
def _listen(dead_times: np.ndarray, coil_on: np.ndarray, heard: np.ndarray) -> None:
    for tick in range(len(coil_on)):
        heard[tick] = hears(dead_times[0], coil_on[tick])


def heard_in_loop(rig: Rig, period: np.ndarray) -> np.ndarray:
    """Which ticks of a period that is played in a loop are heard. A coil is on wherever `period` is not zero."""
    dead_times, heard = new_dead_times(rig), np.empty(len(period), bool)
    for _ in range(2):
        _listen(dead_times, period != 0, heard)
    return heard
