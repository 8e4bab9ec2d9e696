"""A method's figures, from noisy dry runs and noise-free replays of the drive that they applied."""

import numpy as np
from pydantic import ConfigDict, Field

from controller.design.pulses import best_peak_burst, burst_peak
from controller.evaluation.dry_runs import dry_run, settled_run
from controller.methods import Method
from controller.results.outcome import Outcome
from firmware_bridge.rig import Rig
from policies.evaluation import JUDGED_TICKS, score_run
from sim.model import information_ceiling, spins_of
from sim.sample import Sample
from sim.spins import levels_of, play

CONCENTRATIONS_MM = (20, 40, 57)
DILUTION_SERIES_MM = (10, 14, 20, 28.5, 40, 57)
SHOWN_TICKS = 1200


class Scorecard(Outcome):
    """Signals are shares of M0, averaged over CONCENTRATIONS_MM."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    method: str
    peak: float
    time_to_peak_s: float
    spoiling: float | None  # only a method with a spoil has one
    information_rate: float
    ceiling: float | None  # a rig that pre-polarises has none
    linearity_r2: float
    best_burst_peak: float
    ceiling_share: float | None
    opening: np.ndarray = Field(exclude=True)  # |Mxy| from the first driven tick on, at the highest concentration
    running_maxima: np.ndarray = Field(exclude=True)  # for each of DILUTION_SERIES_MM


def score_method(method: Method, rig: Rig, sample: Sample, seed: int) -> Scorecard:
    rows = []
    for concentration_mM in CONCENTRATIONS_MM:
        ring = settled_run(method, rig, sample, concentration_mM, seed)
        amplitude = np.abs(play(spins_of(rig, sample), levels_of(ring["drive"], ring["polarised"]))) / sample.atoms
        start = int((ring["drive"] != 0).argmax())
        judged = amplitude[start : start + JUDGED_TICKS]
        spoiling = score_run(ring, rig, sample).spoiling if method.feedback else 0
        rate = np.mean((amplitude**2 * ring["valid"])[len(ring) // 2 :])
        rows.append((judged.max(), (judged.argmax() + 1) * rig.tick_s, spoiling, rate))
    peak, time_to_peak_s, spoiling, rate = np.mean(rows, axis=0).tolist()
    short_runs = (
        dry_run(method, rig, sample, mM, start + SHOWN_TICKS, seed + 1 + n) for n, mM in enumerate(DILUTION_SERIES_MM)
    )
    maxima = np.array([np.hypot(run["mx"], run["my"]).max() for run in short_runs])
    return Scorecard(
        method=method.name,
        peak=peak,
        time_to_peak_s=time_to_peak_s,
        spoiling=spoiling if method.feedback else None,
        information_rate=rate,
        ceiling=(ceiling := information_ceiling(sample, rig)),
        ceiling_share=ceiling and rate / ceiling,
        linearity_r2=float(np.corrcoef(DILUTION_SERIES_MM, maxima)[0, 1] ** 2) if maxima.std() else 0.0,
        best_burst_peak=burst_peak(rig, sample, best_peak_burst(rig, sample)),
        opening=amplitude[start : start + SHOWN_TICKS],
        running_maxima=maxima,
    )
