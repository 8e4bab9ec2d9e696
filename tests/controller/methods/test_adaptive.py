"""`--method adaptive` changes its drive by what it reads."""

import numpy as np
import pytest

import spincount as api

OPTIONS = {"rig": "benchtop", "sample": "phosphate", "method": "adaptive", "matrix": "unknown", "seed": 1}


def late_rests_s(result):
    run = api.open_run(result.run_file)
    gaps_s = np.diff(run.time_s[(run.drive != 0) & (run.time_s > result.instrument_seconds / 2)])
    return gaps_s[gaps_s > 0.05]


def test_a_specimen_that_recovers_sooner_gets_shorter_rests_and_the_same_run_again():
    quick, slow, again = (
        api.measure(**OPTIONS, set={"noise": 10}, seconds=60, truth={"t1_scale": scale, "t2_scale": 0.1})
        for scale in (0.05, 1, 0.05)
    )
    assert np.median(late_rests_s(quick)) < np.median(late_rests_s(slow)) / 4
    assert quick.concentration_mM == again.concentration_mM
    assert api.reanalyse(quick.run_file).concentration_mM == pytest.approx(quick.concentration_mM, rel=1e-9)


def test_it_stops_at_a_precision():
    result = api.measure(**OPTIONS, set={"noise": 10}, precision=0.03, truth={"t1_scale": 0.2})
    assert result.valid and result.std_error_mM < 0.033 * 57 and result.instrument_seconds < 60
    assert abs(result.concentration_mM - 57) < 3.5 * result.std_error_mM


def test_the_output_limits_hold_and_are_never_met():
    limits = {"max_amplitude": 0.4, "max_step": 0.3}
    result = api.measure(**OPTIONS, set={"noise": 10} | limits, seconds=20, truth={"t1_scale": 0.1, "t2_scale": 0.5})
    assert 0.1 < np.abs(api.open_run(result.run_file).drive).max() <= 0.3 + 1e-6
    assert result.valid and "limited" not in result.flags


def test_it_runs_paced(spincount):
    where = "--rig benchtop --set noise=1 --sample phosphate --truth t1_scale=0.05 --truth t2_scale=0.2 --seed 1"
    how = "--method adaptive --matrix unknown --realtime --seconds 4 --json"
    outcome = spincount("measure", *where.split(), *how.split())
    assert outcome.result["ticks"] == 20_000 and outcome.result["latency_us"], outcome.err
    assert abs(outcome.result["concentration_mM"] - 57) < 4 * outcome.result["std_error_mM"]
