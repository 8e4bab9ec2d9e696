"""The field that the simulated sample feels: hidden changes, the drifting magnet and the trim coil."""

import numpy as np

from firmware_bridge.compiled import tick_function
from firmware_bridge.field import SENSORS
from firmware_bridge.rig import Rig
from sim.sample import Sample
from sim.sensitivity import larmor_hz, trim_range_hz
from sim.trim import follow
from sim.virtual.magnet import advance_magnet
from sim.virtual.truth import Truth

FIELD_TICKS = 8  # the field is held for this long

_NUMBERS = ("tick_s", "drift_hz_per_s", "step_hz", "step_s", "hz_per_ppm", "range_hz", "lag_s", "trim_hz", "heat")
FIELD = np.dtype([*((name, np.float64) for name in (*_NUMBERS, "offset_hz")), ("sensors", np.float64, len(SENSORS))])


def new_fields(rig: Rig, sample: Sample, truth: Truth) -> np.ndarray:
    """One field, in an array."""
    fields = np.zeros(1, FIELD)
    fields["tick_s"], fields["hz_per_ppm"] = rig.tick_s, 1e-6 * larmor_hz(rig, sample)
    fields["drift_hz_per_s"], fields["step_hz"], fields["step_s"] = truth.drift_hz_per_s, truth.step_hz, truth.step_s
    fields["range_hz"], fields["lag_s"] = trim_range_hz(rig, sample), rig.trim.lag_s
    return fields


@tick_function
def move_field(field: np.void, magnets: np.ndarray, draws: np.ndarray, trim: float, tick: int) -> float:
    """By how many Hz the precession changes for the FIELD_TICKS from `tick` on."""
    span_s, time_s = FIELD_TICKS * field["tick_s"], (tick + FIELD_TICKS / 2) * field["tick_s"]
    field["trim_hz"] = follow(field["trim_hz"], trim * field["range_hz"], span_s, field["lag_s"])
    offset_hz = field["trim_hz"] + field["drift_hz_per_s"] * time_s + field["step_hz"] * (time_s >= field["step_s"])
    if len(magnets):
        mean_square = field["heat"] / FIELD_TICKS
        offset_hz += field["hz_per_ppm"] * advance_magnet(magnets[0], mean_square, draws, field["sensors"])
    change_hz, field["offset_hz"], field["heat"] = offset_hz - field["offset_hz"], offset_hz, 0.0
    return change_hz
