"""Simulated runs that are not recorded, which show what drive a method really applies."""

import math

import numpy as np

from controller.acquisition.backends import choose_backend
from controller.methods import Method
from firmware_bridge.backend import RunRequest
from firmware_bridge.errors import InputError
from firmware_bridge.loop import run_unrecorded
from firmware_bridge.rig import Rig
from sim.sample import Sample

SETTLING_T1 = 5
LEAST_TICKS, MAX_TICKS = 1200, 1 << 22


def dry_run(method: Method, rig: Rig, sample: Sample, concentration_mM: float, ticks: int, seed: int) -> np.ndarray:
    backend = choose_backend("sim", rig, sample, {"concentration_mM": concentration_mM}).backend(seed)
    return run_unrecorded(rig, method.bind, backend, RunRequest(ticks, method.feedback))


def settled_run(method: Method, rig: Rig, sample: Sample, concentration_mM: float, seed: int) -> np.ndarray:
    """A run whose second half is whole periods of the steady state."""
    settling_ticks = max(SETTLING_T1 * max(line.t1_s for line in sample.stand_in.lines) / rig.tick_s, LEAST_TICKS)
    ticks = 2 * method.period_ticks * math.ceil(settling_ticks / method.period_ticks)
    if ticks > MAX_TICKS:
        raise InputError(f"{method.name} on '{sample.name}' needs {ticks} ticks to settle; the limit is {MAX_TICKS}")
    return dry_run(method, rig, sample, concentration_mM, ticks, seed)
