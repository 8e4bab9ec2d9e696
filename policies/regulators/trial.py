"""Runs a regulator on the simulated magnet itself."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np

from firmware_bridge.rig import Rig
from policies.regulators import VARIABLES, Regulator
from sim.sample import Sample
from sim.virtual.probe import ProbedMagnet

# A user's seed is at most 2**62, so an evaluation never meets a magnet that something was fitted to.
TUNING_SEED, CHOOSING_SEED, LOGGING_SEED = 1 << 64, 2 << 64, 3 << 64


class Trial(NamedTuple):
    steps: np.ndarray  # the VARIABLES
    true_error_hz: np.ndarray


def drifting(rig: Rig) -> Rig:
    return rig.model_copy(update={"magnet": rig.magnet.model_copy(update={"drifts": True})})


def run_trial(regulator: Regulator, rig: Rig, sample: Sample, seed: int, steps: int) -> Trial:
    """The magnet drifts, whatever the rig says. `regulator` stays unused."""
    magnet, regulator = ProbedMagnet(drifting(rig), sample, seed), deepcopy(regulator)
    trial, setting_hz = Trial(np.empty((steps, len(VARIABLES))), np.empty(steps)), 0.0
    for at, row in enumerate(trial.steps):
        row[0] = setting_hz
        row[1], row[2:] = magnet.step(setting_hz)
        trial.true_error_hz[at] = magnet.true_error_hz
        setting_hz = rig.trim.rounded((setting_hz + regulator.change(row)) / magnet.range_hz) * magnet.range_hz
    return trial
