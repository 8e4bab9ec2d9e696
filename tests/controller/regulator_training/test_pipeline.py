"""`spincount regulator`, from a log to an evaluation. The Booster's log is synthetic: only its columns are real."""

import subprocess
import sys
from dataclasses import replace
from threading import Event

import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from scipy.signal import lfilter

from controller.acquisition.setup import choose_setup
from controller.regulator_training.log_reading import read_log
from controller.regulator_training.log_recording import log_measured
from controller.regulator_training.pipeline import fit_folder
from policies.regulators.excitation import Excitation
from policies.regulators.learned import load_learned
from policies.regulators.log import PRESETS
from policies.training.regulator.environment import SurrogateEnvironment
from policies.training.regulator.predictor import Predictor
from policies.training.regulator.surrogate import MOVES, load_surrogate

BOOSTER_STEPS = 4000


def booster_table(seed):
    """A supply whose error is 10 × (wanted − reached), a step later, and which sags as the Main Injector ramps."""
    random = np.random.default_rng(seed)
    remedy = 103.4 + random.choice([-0.01, 0.01], BOOSTER_STEPS)
    wanted = np.full(BOOSTER_STEPS, 103.4) + 0.01 * (np.arange(BOOSTER_STEPS) // 500 % 2)
    line_mhz = lfilter([1], [1, -0.99], random.normal(0, 2, BOOSTER_STEPS))
    injector_a = 3500 * (1 - np.cos(np.arange(BOOSTER_STEPS) / 20))
    reached = remedy + 1e-3 * line_mhz - 1e-5 * injector_a
    error = np.roll(10 * (wanted - reached), 1) + random.normal(0, 0.005, BOOSTER_STEPS)
    measured_a = injector_a + random.normal(0, 1, BOOSTER_STEPS)
    return np.c_[np.arange(BOOSTER_STEPS) / 15, remedy, error, wanted, line_mhz, injector_a, measured_a]


def save(path, table, preset="booster"):
    np.savetxt(path, table, "%.9g", ",", header=",".join(["time_s", *PRESETS[preset].columns]), comments="")
    return path


@pytest.fixture(scope="module")
def booster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("booster")
    fit_folder(save(folder / "log.csv", booster_table(0)), PRESETS["booster"], None, folder, 30, 0)
    return folder


def test_the_surrogate_finds_the_plant(booster):
    card = load_surrogate(booster).card
    assert card.scales.setting == pytest.approx(-10, rel=0.05) and card.scales.sensors[1] == pytest.approx(
        -0.01, rel=0.1
    )
    assert card.held_out_rms_error["same_as_last"] == pytest.approx(0.1 * 2**0.5, rel=0.1)
    assert 0.005 < card.held_out_rms_error["lstm"] < 0.008  # no model can beat the noise


def test_the_lstm_learns_what_no_linear_model_can(spincount, tmp_path):
    table = booster_table(0)
    table[2:, 2] += 0.05 * np.cumsum(np.abs(np.diff(table[:-1, 4])) - 1.6)
    log = save(tmp_path / "log.csv", table)
    options = ("--preset", "booster", "--steps", 200, "--seed", 0, "--json")
    errors = spincount("regulator", "fit", log, "--out", tmp_path, *options).result["held_out_rms_error"]
    assert errors["lstm"] < 0.7 * errors["linear"]
    network, windows = load_surrogate(tmp_path).network, torch.randn(3, MOVES, 6)
    assert Predictor(network)(windows.numpy()) == pytest.approx(network(windows).numpy(), abs=1e-4)


def test_the_last_fifth_is_held_out(spincount, tmp_path, booster):
    table = booster_table(0)
    table[-700:, 2] *= -1
    options = ("--preset", "booster", "--steps", 30, "--seed", 0, "--json")
    fitted = spincount("regulator", "fit", save(tmp_path / "log.csv", table), "--out", tmp_path, *options).result
    assert fitted["scales"]["setting"] == load_surrogate(booster).card.scales.setting
    assert fitted["held_out_rms_error"]["lstm"] > 0.1


@pytest.mark.parametrize("discrete", [False, True])
def test_gymnasium_accepts_the_environment(booster, discrete):
    check_env(SurrogateEnvironment(booster, discrete), skip_render_check=True)


def test_the_logged_settings_give_the_logged_errors_and_others_move_them(booster):
    environment, rows = SurrogateEnvironment(booster), load_surrogate(booster).log.rows
    for extra in (0, 0.05):
        first = environment.reset(seed=1)[1]["row"] + 1
        for at in range(first, first + 20):
            _, reward, _, _, info = environment.apply(rows[at, 0] - rows[at - 1, 0] + extra * (at == first))
        assert info["step"][1] == pytest.approx(rows[at, 1] - 10 * extra, abs=1e-5 + extra / 2)
        assert reward == -abs(info["step"][1])


def test_a_trained_regulator_holds_the_synthetic_booster_itself(spincount, booster, tmp_path):
    options = ("--algorithm", "ddqn", "--steps", 8000, "--seed", 0, "--out", tmp_path)
    assert spincount("regulator", "train", booster, *options).status == 0
    regulator, table = load_learned(tmp_path), booster_table(1)[1:600, 1:]
    steps = table.copy()
    for at in range(1, len(steps)):
        steps[at, 0] = steps[at - 1, 0] + regulator.change(steps[at - 1])
        steps[at, 1] -= 10 * (steps[at - 1, 0] - table[at - 1, 0])
    assert np.abs(steps[:, 1]).mean() < 0.5 * np.abs(table[:, 1]).mean()
    assert "never overwritten" in spincount("regulator", "train", booster, *options).err
    assert "B:VIMIN" in spincount("regulator", "evaluate", tmp_path).err


@pytest.mark.parametrize(("column", "status"), [(1, 2), (2, 2), (3, 0)])
def test_a_constant_column_is_named(spincount, tmp_path, column, status):
    table = booster_table(0)[:800]
    table[:, column] = 103.4
    log = save(tmp_path / "log.csv", table, "magnet")
    outcome = spincount("regulator", "fit", log, "--out", tmp_path, "--steps", 1, "--seed", 0, "--json")
    assert outcome.status == status and f"'{PRESETS['magnet'].columns[column - 1]}' is constant" in outcome.err
    assert status or outcome.result["scales"]["sensors"][0] == 0


def test_a_setting_with_no_effect_is_warned_of(spincount, tmp_path):
    table = booster_table(0)
    table[:, 1] = booster_table(1)[:, 1]
    log = save(tmp_path / "log.csv", table, "magnet")
    assert "'trim_hz' hardly helps" in spincount("regulator", "fit", log, "--out", tmp_path, "--steps", 1).err


def test_no_window_spans_a_gap(spincount, tmp_path):
    table, options = booster_table(0), ("--preset", "booster", "--out", tmp_path, "--steps", 1, "--seed", 0, "--json")
    refused = spincount("regulator", "fit", save(tmp_path / "a.csv", table[np.arange(len(table)) % 100 > 0]), *options)
    assert refused.status == 2 and "too many gaps" in refused.err
    table[:, 2] += 50 * (np.arange(len(table)) // 400)
    fitted = spincount("regulator", "fit", save(tmp_path / "b.csv", table[np.arange(len(table)) % 400 > 0]), *options)
    assert fitted.result["gaps"] == 9 and fitted.result["held_out_rms_error"]["lstm"] < 0.01


def test_our_magnet_from_a_log_to_an_evaluation(spincount, tmp_path):
    log, options = tmp_path / "log.csv", ("--seed", 0, "--json")
    assert spincount("regulator", "log", "--out", log, "--seconds", 600, *options).result["rows"] == 9009
    fitted = spincount("regulator", "fit", log, "--out", tmp_path, "--steps", 10, *options).result
    assert fitted["scales"]["setting"] == pytest.approx(1, rel=0.1)
    trained = spincount("regulator", "train", tmp_path, "--steps", 100, *options)
    assert trained.result["algorithm"] == "ddpg" and "no better" in trained.err
    untrained = spincount("regulator", "evaluate", tmp_path, "--seconds", 5, "--plot", tmp_path / "a.png", *options)
    assert untrained.result["mean_abs_error_hz"]["learned"] > untrained.result["mean_abs_error_hz"]["pid"]
    assert (tmp_path / "a.png").stat().st_size > 10_000
    for again in (("log", "--out", log), ("fit", log, "--out", tmp_path)):
        assert "never overwritten" in spincount("regulator", *again).err


def test_the_shipped_regulator_beats_the_pid_on_unseen_seeds(spincount):
    result = spincount("regulator", "evaluate", "--seconds", 60, "--json").result
    errors_hz = result["mean_abs_error_hz"]
    assert result["seeds"] == 20 and errors_hz["pid"] < errors_hz["none"] / 10
    assert max(errors_hz["learned"], errors_hz["pid_feedforward"]) <= 0.75 * errors_hz["pid"]


def test_a_measurement_gives_a_log_and_its_run_file_is_one(tmp_path):
    setup = choose_setup(seconds=4, method="fastest", set={"magnet.drifts": True})
    recorded = log_measured(tmp_path / "log.csv", replace(setup, regulator=Excitation(0.08, 1, 0)), 0, Event())
    table, run = (read_log(tmp_path / name, PRESETS["magnet"]) for name in ("log.csv", recorded.run_file))
    assert recorded.fault is None and recorded.rows > 50 and table.rows == pytest.approx(run.rows)
    assert np.abs(np.diff(table.rows[:, 0])).max() > 1.5


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("log --out a.csv --seconds nan", "--seconds"),
        ("log --out a.csv --excitation-hz 0", "resolution"),
        ("log --out a.csv --backend visa", "serial:PORT"),
        ("fit a.csv --out b", "no such file"),
        ("train b", "regulator fit"),
        ("train b --algorithm ppo", "ddpg, ddqn"),
        ("train .", "damaged"),
        ("evaluate --seconds 0", "--seconds"),
        ("evaluate b", "regulator train"),
    ],
)
def test_bad_input_is_refused(spincount, tmp_path, monkeypatch, command, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "surrogate.pt").write_text("not a surrogate")
    outcome = spincount("regulator", *command.split())
    assert outcome.status == 2 and cause in outcome.err and not outcome.out


def test_only_fitting_and_training_need_torch():
    script = "import sys; sys.modules.update(dict.fromkeys(['torch', 'stable_baselines3', 'gymnasium']))\n"
    script += "from controller.cli import app, main\n"
    script += "app('regulator evaluate --seeds 1 --seconds 1'.split(), standalone_mode=False); main()"
    done = subprocess.run([sys.executable, "-c", script, "regulator", "train", "b"], capture_output=True, text=True)
    assert "learned" in done.stdout and done.returncode == 2 and "[train] extra" in done.stderr
