"""Summing the repeats of a drive changes the cost of the fit and not its answer."""

import numpy as np
import pytest

from controller.estimators.estimator import Estimator
from controller.methods.choose import choose_method
from firmware_bridge import load_rig
from firmware_bridge.backend import RunRequest
from firmware_bridge.loop import run_unrecorded
from sim import load_sample
from sim.virtual.backend import simulated_backends


@pytest.mark.parametrize("name", ["ssfp", "ernst"])
def test_a_folded_run_gives_what_every_tick_gives(name):
    rig, sample = load_rig("benchtop", {"noise": 3}), load_sample("phosphate")
    method = choose_method(name, rig, sample)
    backend = simulated_backends(rig, sample, ["t1_scale=0.4", "t2_scale=0.7", "phase_deg=40"], False)(2)
    ticks = run_unrecorded(rig, method.bind, backend, RunRequest(1_000_000, method.feedback))
    estimators = [Estimator(rig, sample, "unknown", period) for period in (method.period_ticks, 0)]
    for estimator in estimators:
        for block in np.array_split(ticks, 37):
            estimator.update(block)
        estimator.conclude(lambda: [ticks])
    folded, plain = (estimator.estimate() for estimator in estimators)
    assert estimators[0]._kept_ticks < 0.8 * estimators[1]._kept_ticks
    assert folded.concentration_mM == pytest.approx(plain.concentration_mM, abs=0.1 * plain.std_error_mM)
    assert folded.std_error_mM == pytest.approx(plain.std_error_mM, rel=0.02)
    assert folded.reduced_chi2 == pytest.approx(plain.reduced_chi2, rel=1e-3)
