"""Scores a set of policies in closed loop on the simulator, through the decision that a measurement uses."""

from functools import partial
from typing import NamedTuple

import numpy as np

from firmware_bridge.backend import RunRequest
from firmware_bridge.loop import run_unrecorded
from firmware_bridge.rig import Rig
from policies.decision import bind_decision
from policies.loading import PolicySet
from policies.observation import SPOIL
from sim.model import spins_of
from sim.polarising import schedule_of
from sim.sample import Sample
from sim.spins import levels_of, play
from sim.virtual.backend import simulated_backends

JUDGED_TICKS = 250


class Score(NamedTuple):
    """One run. Signals are shares of M0, from a noise-free replay of the drive that was applied."""

    chirp_peak: float  # the first chirp's largest |Mxy| within JUDGED_TICKS
    spoiling: float  # the share by which the first spoil lowers the mean |Mxy| of JUDGED_TICKS, against no drive
    first_spoil_ticks: int  # with `spoiling`, 0 if the run ended before a spoil began
    information_rate: float  # η, the mean of |Mxy|²
    longest_phase_ticks: int


def run_closed_loop(
    policies: PolicySet, rig: Rig, sample: Sample, concentration_mM: float, ticks: int, seed: int
) -> np.ndarray:
    """The ticks of one noisy run."""
    backend = simulated_backends(rig, sample, [f"concentration_mM={concentration_mM}"], realtime=False)(seed)
    bind = partial(bind_decision, policies, rig, schedule=schedule_of(rig, sample))
    return run_unrecorded(rig, bind, backend, RunRequest(ticks, feedback=True))


def score_run(ring: np.ndarray, rig: Rig, sample: Sample) -> Score:
    """The figures of a run that began with a chirp, from equilibrium or after pre-polarising."""

    def replay(levels: np.ndarray) -> np.ndarray:
        return np.abs(play(spins_of(rig, sample), levels))[first:] / sample.atoms

    levels, first, ticks = levels_of(ring["drive"], ring["polarised"]), ring["polarised"].argmin(), len(ring)
    amplitude, ring = replay(levels), ring[first:]
    toggles = np.flatnonzero(np.diff(ring["phase"] == SPOIL)) + 1
    phase_ticks = np.diff(toggles, prepend=0, append=len(ring))
    spoiling, first_spoil_ticks = 0.0, 0
    if len(toggles):
        start, first_spoil_ticks = toggles[0], int(phase_ticks[1])
        spoiled = amplitude[start : start + JUDGED_TICKS]
        left_alone = replay(np.pad(levels[: first + start], (0, len(spoiled))))[start:]
        spoiling = float(1 - spoiled.sum() / left_alone.sum()) if left_alone.any() else 0.0
    return Score(
        chirp_peak=float(amplitude[: min(JUDGED_TICKS, phase_ticks[0])].max()),
        spoiling=spoiling,
        first_spoil_ticks=first_spoil_ticks,
        information_rate=float(np.sum(amplitude**2 * ring["valid"]) / ticks),
        longest_phase_ticks=int(phase_ticks.max()),
    )
