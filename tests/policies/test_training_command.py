"""`spincount train` leaves a usable folder, and refuses mistakes before it trains."""

import json
import shutil
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from controller.cli import app
from firmware_bridge.errors import InputError
from firmware_bridge.rig import load_rig
from policies.loading import SHIPPED, load_policies, load_policy
from policies.training import folder, learning, ppo
from sim.sample import load_sample


@pytest.fixture(autouse=True)
def few_environments(monkeypatch):
    monkeypatch.setattr(ppo, "ENVIRONMENT_COUNT", 4)


def train(role, out, *options):
    steps = [] if "--steps" in options else ["--steps", "1000"]
    arguments = ["train", role, "--out", str(out), *steps, *options]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def contents(path):
    return {file.name: file.read_bytes() for file in path.glob("*.onnx")}


def test_all_gives_a_set_for_the_rig_that_its_seed_repeats(tmp_path, caplog):
    caplog.set_level("INFO", "policies")
    result = train("all", tmp_path / "a", "--set", "delay_ticks=2", "--algorithm", "ppo", "--json")
    printed = json.loads(result.stdout)
    assert printed["trained"] == ["chirp", "spoil", "toggle"]
    assert "toggle: 1,000 of 1,000 steps" in caplog.text
    policies = load_policies(tmp_path / "a", load_rig("paper", {"delay_ticks": 2}), load_sample())
    assert {policy.card.seed for policy in policies} == {printed["seed"]}
    assert all({"peak", "ceiling_share_without_feedback"} < set(policy.card.figures) for policy in policies)

    train("all", tmp_path / "b", "--set", "delay_ticks=2", "--seed", str(printed["seed"]))
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_roles_can_be_trained_one_at_a_time(tmp_path):
    train("chirp", tmp_path / "own", "--seed", "7")
    first, shipped = contents(tmp_path / "own"), contents(SHIPPED / "paper")
    assert {name for name in shipped if first[name] != shipped[name]} == {"chirp.onnx"}

    train("spoil", tmp_path / "own", "--seed", str(2**62))
    second = contents(tmp_path / "own")
    assert {name for name in second if second[name] != first[name]} == {"spoil.onnx"}
    assert load_policy(tmp_path / "own/spoil.onnx", "spoil").card.seed == 2**62

    train("spoil", tmp_path / "after-shipped-chirp", "--seed", str(2**62))
    assert contents(tmp_path / "after-shipped-chirp")["spoil.onnx"] != second["spoil.onnx"]


def test_tutorials_agents_make_a_set(tmp_path):
    train("all", tmp_path, "--algorithm", "ddpg")
    policies = load_policies(tmp_path, load_rig("paper"), load_sample())
    assert [policy.card.recipe[:4] for policy in policies] == ["ddpg", "ddpg", "ddqn"]


def test_gym_task_gets_a_model_and_a_curve(tmp_path):
    train("gym", tmp_path, "--env", "CartPole-v1")
    assert {path.name for path in tmp_path.iterdir()} == {"policy.onnx", "policy-curve.csv", "policy-curve.png"}


KILLED_AT_A_CHECKPOINT = """
import os
from controller.cli import main
from policies.training import learning, ppo
ppo.ENVIRONMENT_COUNT, learning.CHECKPOINT_EVERY_S, save = 4, 0, learning._save
learning._save = lambda agent, *rest: (save(agent, *rest), agent.num_timesteps == 3000 and os.kill(os.getpid(), 9))
main()
"""


def test_killed_training_resumes_from_its_checkpoint(spincount, tmp_path):
    command = ["train", "chirp", "--steps", "5000", "--out", str(tmp_path)]
    assert subprocess.run([sys.executable, "-c", KILLED_AT_A_CHECKPOINT, *command]).returncode == -9
    saved = learning.torch.load(tmp_path / "checkpoints" / next((tmp_path / "checkpoints").glob("*.pt")))
    assert "add --resume" in spincount(*command).err
    assert "another sample" not in (refusal := spincount(*command, "--resume", "--set", "noise=1").err)
    assert "another rig" in refusal
    resumed = spincount(*command, "--resume")
    assert resumed.status == 0 and resumed.err.startswith("chirp: 4,000 of 5,000 steps")
    rows = [row.split(",") for row in (tmp_path / "chirp-curve.csv").read_text().splitlines()[1:]]
    assert [(int(steps), float(earned)) for _, steps, earned in rows[:2]] == saved["curve"]
    first_layer = saved["parameters"]["policy"]["mlp_extractor.policy_net.0.weight"].numpy().T.ravel()
    assert load_policy(tmp_path / "chirp.onnx", "chirp").dense.parameters[64:512] == pytest.approx(first_layer, abs=0.1)
    assert not (tmp_path / "checkpoints").exists()


def test_seeds_run_on_a_dask_cluster_and_the_best_is_kept(tmp_path):
    from distributed import LocalCluster

    terms = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **terms) as cluster:
        train(
            "chirp",
            tmp_path,
            "--seeds",
            "3",
            "--seed",
            "4",
            "--steps",
            "2000",
            "--scheduler",
            cluster.scheduler_address,
        )
        assert cluster.workers[0].state.executed_count == 3
    rows = (row.split(",") for row in (tmp_path / "chirp-curve.csv").read_text().splitlines()[1:])
    earned = {job: float(mean) for job, _, mean in rows}
    assert len(set(earned.values())) == 3
    assert f"chirp-{load_policy(tmp_path / 'chirp.onnx', 'chirp').card.seed}" == max(earned, key=earned.get)


class TestRefusals:
    @pytest.fixture(autouse=True)
    def no_training(self, monkeypatch):
        monkeypatch.setattr(folder, "run_jobs", lambda *_: pytest.fail("training began"))

    @pytest.mark.parametrize("role", ["all", "toggle"])
    def test_users_policy_is_kept(self, role, tmp_path):
        (tmp_path / "toggle.onnx").write_bytes(b"mine")
        with pytest.raises(InputError, match=r"toggle\.onnx: already exists"):
            train(role, tmp_path)
        assert contents(tmp_path) == {"toggle.onnx": b"mine"}

    def test_shipped_folder_is_not_a_copy_of_itself(self, tmp_path, monkeypatch):
        monkeypatch.setattr(folder, "SHIPPED", shutil.copytree(SHIPPED, tmp_path / "models"))
        with pytest.raises(InputError, match="already exists"):
            train("all", tmp_path / "models/paper")

    def test_unwritable_output(self, tmp_path):
        (tmp_path / "file").touch()
        with pytest.raises(InputError, match="cannot be written"):
            train("all", tmp_path / "file/policies")

    def test_damaged_partner(self, tmp_path):
        (tmp_path / "chirp.onnx").write_bytes(b"not a model")
        with pytest.raises(InputError, match=r"chirp\.onnx: damaged"):
            train("spoil", tmp_path)

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            (["--set", "tick_s=1e-4"], "spincount train all"),
            (["--set", "field_t=3"], "Nyquist"),
            (["--algorithm", "sac"], "choose from ppo"),
            (["--algorithm", "ddqn"], "cannot train the chirp"),
            (["--algorithm", "ddpg", "--recipe", "cloning"], "for --algorithm ppo"),
            (["--resume"], "no unfinished training"),
        ],
    )
    def test_bad_option_leaves_nothing(self, options, message, tmp_path):
        with pytest.raises(InputError, match=message):
            train("chirp", tmp_path / "out", *options)
        assert not any(tmp_path.iterdir())

    @pytest.mark.parametrize("command", ["train all", "train gym --env CartPole-v1", "reproduce"])
    def test_missing_extra_says_how_to_get_it(self, command, spincount, tmp_path, monkeypatch):
        monkeypatch.setitem(sys.modules, "stable_baselines3", None)
        outcome = spincount(*command.split(), "--out", tmp_path / "out")
        assert outcome.status == 2 and 'pip install ".[train]"' in outcome.err
