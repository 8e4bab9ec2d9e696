"""`measure --regulate` on the simulator."""

import json
from pathlib import Path

import numpy as np
import pytest

from controller.runfile.reader import open_run

BENCHTOP = ("--rig", "benchtop", "--method", "fastest")


@pytest.fixture
def measure(spincount, tmp_path):
    def run(hidden, *options, seconds=5):
        truth = [word for pair in hidden.split() for word in ("--truth", pair)]
        return spincount("measure", "--seconds", seconds, "--seed", 2, "--json", *truth, *options)

    return run


def steps_of(result):
    with open_run(Path(result["run_file"])) as run:
        return run.field_steps()


def test_a_weak_signal_holds_a_drifting_field(measure):
    weak = (*BENCHTOP, "--set", "noise=456")
    result = measure("drift_hz_per_s=2", *weak, "--regulate", seconds=40).result
    assert result["valid"] and result["lock"]["state"] == "locked"
    assert result["std_error_mM"] < 1 and result["concentration_mM"] == pytest.approx(57, abs=3)
    assert steps_of(result)["trim_hz"][-75:].mean() == pytest.approx(-2 * 37.5, abs=8)
    free = measure("drift_hz_per_s=2", *weak, seconds=120)
    assert free.status == 1 and free.result["lock"] is None and free.result["concentration_mM"] < 0.9 * 57


@pytest.mark.parametrize("method", ["policies", "fastest", "one-pulse"])
def test_any_method_reads_right_in_the_drifting_magnet(measure, method):
    result = measure("", "--set", "magnet.drifts=true", "--method", method, "--regulate").result
    assert result["valid"] and result["concentration_mM"] == pytest.approx(57, rel=0.01)


def test_the_estimate_allows_for_an_offset_that_is_not_corrected(measure):
    result = measure("offset_hz=8 drift_hz_per_s=1", "--method", "fastest", "--regulator", "none").result
    assert result["valid"] and result["concentration_mM"] == pytest.approx(57, rel=0.005)
    steps = steps_of(result)[5:]
    mistakes_hz = steps["error_hz"] - (8 + steps["ticks"] * 200e-6)
    assert not steps["trim_hz"].any() and steps["std_error_hz"].max() < 1
    assert (np.abs(mistakes_hz) < 4 * steps["std_error_hz"]).all()


def test_an_unknown_matrix_is_fitted_while_the_field_is_held(measure):
    options = (*BENCHTOP, "--set", "noise=20", "--matrix", "unknown", "--regulate")
    result = measure("drift_hz_per_s=2 t2_scale=0.8 phase_deg=40", *options, seconds=12).result
    assert result["valid"] and result["concentration_mM"] == pytest.approx(57, rel=0.02)
    assert result["fitted"]["t2_scale"] == pytest.approx(0.8, rel=0.05)


@pytest.mark.parametrize("noise", [456, 45])
def test_a_step_beyond_the_trims_range_loses_the_lock_within_five_seconds(measure, noise):
    outcome = measure("step_hz=1500 step_s=10", *BENCHTOP, "--set", f"noise={noise}", "--regulate", seconds=30)
    assert outcome.status == 1 and "lost_lock" in outcome.result["flags"]
    assert outcome.result["lock"]["state"] == "lost" and 10 < outcome.result["instrument_seconds"] < 15


def test_a_trim_at_the_end_of_its_range_makes_the_result_invalid(measure):
    outcome = measure("drift_hz_per_s=5", "--set", "trim.range_ppm=1", "--method", "fastest", "--regulate")
    assert outcome.status == 1 and "trim_saturated" in outcome.result["flags"]
    assert np.abs(steps_of(outcome.result)["trim_hz"]).max() == pytest.approx(outcome.result["lock"]["trim_range_hz"])


def test_a_blank_never_locks_and_leaves_the_trim_alone(measure):
    outcome = measure("concentration_mM=0", "--regulate", seconds=2)
    assert outcome.status == 1 and outcome.result["lock"]["state"] == "searching"
    assert not steps_of(outcome.result)["trim_hz"].any()


def test_the_run_file_logs_the_field_and_repeats_the_estimate(measure, spincount, tmp_path):
    drifting = ("--set", "magnet.drifts=true", "--set", "magnet.load_dwell_s=1")
    result = measure("", *drifting, "--regulate").result
    steps = steps_of(result)
    assert len(steps) == 75 and steps["load_a"].max() > 10 and steps["mains_v"] == pytest.approx(230, rel=0.03)
    free = measure("", *drifting, "--regulator", "none").result
    assert result["lock"]["mean_abs_error_hz"] < 0.5 * free["lock"]["mean_abs_error_hz"]
    again = spincount("reanalyse", result["run_file"], "--json").result
    assert (again["concentration_mM"], again["lock"]) == (result["concentration_mM"], result["lock"])
    assert spincount("report", result["run_file"], "--to", tmp_path / "run.html").status == 0
    assert "Locked, by" in (tmp_path / "run.html").read_text()


def test_sensors_come_from_a_file(measure, tmp_path, home):
    sensors = tmp_path / "sensors.json"
    options = ("--set", f"trim.sensor_file={sensors}", "--regulate")
    for text in (None, '{"load": 3}', '{"load_a": NaN}'):
        if text:
            sensors.write_text(text)
        refused = measure("", *options)
        assert refused.status == 2 and "trim.sensor_file" in refused.err and not list(home.glob("runs/*"))
    sensors.write_text(json.dumps({"load_a": 3, "room_k": 290}))
    steps = steps_of(measure("", *options, seconds=1).result)
    assert set(steps["load_a"]) == {3} and set(steps["room_k"]) == {290}
