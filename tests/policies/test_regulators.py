"""The PIDs are tuned to their best, and every regulator holds any rig's field, with or without sensors."""

import pickle
import shutil
from copy import deepcopy
from functools import cache

import numpy as np
import onnx
import onnxruntime
import pytest
from scipy.signal import lfilter

from firmware_bridge.errors import InputError
from firmware_bridge.rig import load_rig
from policies.regulators.coil import resolution_hz, response_of
from policies.regulators.features import Features
from policies.regulators.learned import MODEL_FILE, load_learned
from policies.regulators.loading import SHIPPED, load_regulator
from policies.regulators.pid import Pid
from policies.regulators.trial import TUNING_SEED, run_trial
from policies.regulators.tuning import MAGNETS, STEPS, tune_pids
from sim.sample import load_sample
from sim.trim import TrimResponse

PAPER = load_rig("paper", {"magnet.drifts": True})
CAFFEINE = load_sample("caffeine-13c", PAPER)


@cache
def regulators_of(rig, sample):
    return tune_pids(rig, sample) | {"learned": load_regulator("learned", rig, sample)}


def mean_error_hz(regulator, rig=PAPER, sample=CAFFEINE, seeds=range(3), steps=1500):
    return np.abs([run_trial(regulator, rig, sample, seed, steps).true_error_hz for seed in seeds]).mean()


def hold(regulator, rig, sample, drift_hz, noise_hz=0.0):
    """The errors under that drift, with sensors that read zero."""
    regulator, coil, setting_hz, errors_hz = deepcopy(regulator), TrimResponse(rig, sample), 0.0, []
    for offset_hz, misread_hz in zip(
        drift_hz, np.random.default_rng(0).normal(0, noise_hz, len(drift_hz)), strict=True
    ):
        errors_hz.append(offset_hz + coil.step(setting_hz))
        change_hz = regulator.change(np.array([setting_hz, errors_hz[-1] + misread_hz, 0, 0, 0, 0]))
        setting_hz = rig.trim.rounded((setting_hz + change_hz) / coil.range_hz) * coil.range_hz
    return np.abs(errors_hz)


@pytest.mark.parametrize("lag_s", [0, 0.005, 0.1, 3])
def test_the_coil_as_a_filter_is_the_simulated_one(lag_s):
    rig = load_rig("paper", {"trim.lag_s": lag_s})
    coil, settings_hz = TrimResponse(rig, CAFFEINE), np.random.default_rng(0).normal(0, 100, 50)
    expected_hz = lfilter(*response_of(lag_s, rig.step_s), np.r_[0, settings_hz[:-1]])
    assert [coil.step(setting_hz) for setting_hz in settings_hz] == pytest.approx(expected_hz, abs=0.02)


def test_no_nearby_gains_beat_the_tuned_ones_on_the_magnet_itself():
    tuned = regulators_of(PAPER, CAFFEINE)["pid"]

    def error_hz(feedback):
        pid = Pid("pid", feedback, tuned.feedforward, resolution_hz(PAPER, CAFFEINE))
        return mean_error_hz(pid, seeds=range(TUNING_SEED, TUNING_SEED + MAGNETS // 2), steps=STEPS // 2)

    terms = np.array([[1, 0, 0], [1, -1, 0], [1, -2, 1]])  # integral, proportional and derivative
    least_hz = error_hz(tuned.feedback)
    assert all(error_hz(tuned.feedback + nudge) > least_hz for nudge in (*0.15 * terms, *-0.15 * terms))


def test_changes_below_the_resolution_add_up():
    rig = load_rig("paper", {"trim.bits": 8})
    step_hz = resolution_hz(rig, CAFFEINE)
    slow = Pid("pid", np.array([-0.02, 0, 0]), np.zeros((0, 4)), step_hz)
    assert hold(slow, rig, CAFFEINE, np.full(400, 5 * step_hz))[-1] < step_hz


@pytest.mark.parametrize("name", ["pid", "pid_feedforward", "learned"])
@pytest.mark.parametrize(
    ("rig", "sample"), [("paper", "caffeine-13c"), ("benchtop", "water"), ("microtesla", "phosphate")]
)
def test_without_sensors_it_recovers_follows_a_ramp_and_bears_noise(name, rig, sample):
    rig = load_rig(rig)
    sample = load_sample(sample, rig)
    regulator, range_hz = regulators_of(rig, sample)[name], TrimResponse(rig, sample).range_hz
    assert hold(regulator, rig, sample, np.full(60, min(40, range_hz / 4)))[45:].max() < 0.3
    ramp_hz = np.arange(0, min(600, 0.8 * range_hz), 2 * rig.step_s)
    assert hold(regulator, rig, sample, ramp_hz)[30:].max() < 0.6
    assert hold(regulator, rig, sample, np.zeros(600), noise_hz=4).mean() < 8


def test_the_shipped_regulator_carries_over_to_another_nucleus_and_coil():
    rig = load_rig("paper", {"magnet.drifts": True, "trim.lag_s": 0.02})
    water = load_sample("water", rig)
    errors_hz = {name: mean_error_hz(regulator, rig, water) for name, regulator in regulators_of(rig, water).items()}
    assert errors_hz["learned"] < 0.75 * errors_hz["pid"]


@pytest.mark.parametrize("name", ["pid", "pid_feedforward", "learned"])
def test_a_saturated_trim_winds_nothing_up(name):
    errors_hz = hold(regulators_of(PAPER, CAFFEINE)[name], PAPER, CAFFEINE, np.repeat([1200.0, 1000.0], [1500, 60]))
    assert errors_hz[1499] > 100 and errors_hz[-15:].max() < 0.3


@pytest.mark.parametrize("name", ["pid", "pid_feedforward", "learned"])
def test_levels_do_not_matter_and_a_pickled_copy_agrees(name):
    regulator = regulators_of(PAPER, CAFFEINE)[name]
    one, other = deepcopy(regulator), pickle.loads(pickle.dumps(regulator))
    for step in run_trial(regulator, PAPER, CAFFEINE, 0, 200).steps:
        assert other.change(step + np.array([600, 0, 5, 1, -110, 3])) == pytest.approx(one.change(step), abs=1e-4)


def test_best_is_the_winner_unless_real_sensors_have_no_known_effect():
    rivals = regulators_of(PAPER, CAFFEINE)
    assert load_regulator("best", PAPER, CAFFEINE).name == min(rivals, key=lambda name: mean_error_hz(rivals[name]))
    assert load_regulator("BEST", load_rig("paper", {"trim.sensor_file": "sensors.json"}), CAFFEINE).name == "pid"


def test_the_instrument_acts_as_onnxruntime_does():
    learned, session = load_learned(SHIPPED), onnxruntime.InferenceSession(SHIPPED / MODEL_FILE)
    features = Features(learned.card.scales)
    for step in run_trial(learned, PAPER, CAFFEINE, 0, 100).steps:
        (action,) = session.run(None, {"inputs": features.observe(step)[None]})
        assert learned.change(step) == pytest.approx(features.change(action.item()), abs=1e-4)


def edit_card(old, new):
    def edit(model):
        assert old in model.metadata_props[0].value
        model.metadata_props[0].value = model.metadata_props[0].value.replace(old, new)

    return edit


def zero_a_bias(model):
    model.graph.initializer[1].raw_data = bytes(len(model.graph.initializer[1].raw_data))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (edit_card('"format_version":1', '"format_version":2'), "newer spincount"),
        (edit_card("{", ""), "not JSON"),
        (edit_card('"algorithm":"ddpg"', '"algorithm":"ddqn"'), "inputs to 15"),
        (edit_card('"step_s":0.0', '"step_s":1.0'), "steps of 1.07 s"),
        (edit_card("load_a", "I:IB"), "I:IB"),
        (lambda model: model.ClearField("metadata_props"), "no regulator's card"),
        (lambda model: model.ClearField("graph"), "not an ONNX model"),
        (zero_a_bias, "weights"),
    ],
)
def test_a_bad_folder_is_refused_by_its_cause(tmp_path, edit, cause):
    model = onnx.load(SHIPPED / MODEL_FILE)
    edit(model)
    onnx.save(model, tmp_path / MODEL_FILE)
    with pytest.raises(InputError, match=cause):
        load_regulator(str(tmp_path), PAPER, CAFFEINE)


def test_a_choice_is_a_name_or_a_filled_folder(tmp_path):
    for choice, cause in (("pdi", "pid_feedforward"), ("", "no regulator"), (str(tmp_path), MODEL_FILE)):
        with pytest.raises(InputError, match=cause):
            load_regulator(choice, PAPER, CAFFEINE)
    shutil.copy(SHIPPED / MODEL_FILE, tmp_path)
    own, shipped = (load_regulator(choice, PAPER, CAFFEINE) for choice in (str(tmp_path), "learned"))
    assert mean_error_hz(own, steps=100) == pytest.approx(mean_error_hz(shipped, steps=100), rel=0.01)
