"""`--method ppo` does what its cards say, and is offered only where a set ships."""

import numpy as np
import pytest

import spincount as api
from controller.acquisition.options import described
from controller.daemon.orders import Instrument, Order
from controller.methods.choose import choose_method
from firmware_bridge import load_rig
from firmware_bridge.errors import SpincountWarning
from policies.evaluation import run_closed_loop, score_run
from sim import load_sample
from tests.policies.models import copy_shipped

SAMPLE = load_sample()


@pytest.mark.parametrize("rig", ["paper", "pico"])
def test_other_runs_give_the_figures_of_the_cards(rig):
    """The first chirp and spoil may be off by three standard errors of the difference of two means of 20 seeds."""
    (scored,) = api.evaluate(rig=rig, method="ppo", seed=50)
    rig = load_rig(rig)
    policies = choose_method("ppo", rig, SAMPLE).policies
    runs = (run_closed_loop(policies, rig, SAMPLE, mM, 600, seed) for mM in (20, 40, 57) for seed in range(100, 120))
    peak, spoiling = np.mean([score_run(run, rig, SAMPLE)[:2] for run in runs], axis=0)
    assert peak > scored.best_burst_peak
    for policy in policies:
        card = policy.card
        assert (card.rig, card.seed, card.recipe[:4]) == (rig.name, 1, "ppo:")
        assert policy.dense.layout[:, 1].tolist() == [64, 64, 1]
        assert peak == pytest.approx(card.figures["peak"], abs=0.014)
        assert spoiling == pytest.approx(card.figures["spoiling"], abs=0.04)
        assert scored.ceiling_share == pytest.approx(card.figures["ceiling_share"], rel=0.1)


@pytest.mark.parametrize("name", ["paper", "pico"])
def test_the_figures_without_feedback_are_those_of_a_silent_blank(name):
    """An empty tube with no noise gives the networks no signal, with no change to their weights."""
    rig = load_rig(name, {"noise": 0, "feedthrough": 0})
    policies = choose_method("ppo", rig, SAMPLE).policies
    # The seed still moves the temperature, which is an input too.
    blanks = (run_closed_loop(policies, rig, SAMPLE, 0, 600, seed) for seed in range(20))
    peak, spoiling = np.mean([score_run(blank, rig, SAMPLE)[:2] for blank in blanks], axis=0)
    figures = policies.chirp.card.figures
    assert peak == pytest.approx(figures["peak_without_feedback"], abs=0.005)
    assert spoiling == pytest.approx(figures["spoiling_without_feedback"], abs=0.005)


@pytest.mark.parametrize("rig", ["paper", "pico"])
def test_it_counts_right(rig):
    result = api.measure(rig=rig, method="PPO", seconds=0.5, truth={"concentration_mM": 31}, seed=1)
    assert result.valid and result.method == "ppo"
    assert abs(result.concentration_mM - 31) < 3.5 * result.std_error_mM < 1


@pytest.mark.parametrize("where", ["--rig benchtop", "--rig microtesla --sample water", "--set tick_s=1e-4"])
@pytest.mark.parametrize("command", ["measure", "plan", "evaluate", "doctor --backend sim", "serve --port 0"])
def test_a_rig_without_a_set_is_told_so(spincount, command, where):
    outcome = spincount(*command.split(), *where.split(), "--method", "ppo")
    assert outcome.status == 2 and "no such set ships" in outcome.err


def test_the_daemon_offers_it_only_where_it_ships():
    pico, benchtop = (Instrument(described(rig=rig)) for rig in ("pico", "benchtop"))
    assert "ppo" in pico.describe().methods and "ppo" not in benchtop.describe().methods
    assert pico.setup(pico.accept(Order(method="ppo"))).method.policies.chirp.card.recipe.startswith("ppo:")
    with pytest.raises(api.InputError, match="no method 'ppo' here"):
        benchtop.accept(Order(method="ppo"))


@pytest.mark.parametrize(("rig", "added"), [("paper", ["ppo"]), ("benchtop", [])])
def test_a_plan_has_it_after_the_released_rows(rig, added):
    released = ["one-pulse", "ernst", "carr-purcell", "ssfp", "cw", "fastest", "policies"]
    assert [row.method for row in api.plan(rig=rig)] == released + added


def test_a_users_folder_of_that_name_is_still_played(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rig = load_rig()
    own = choose_method(str(copy_shipped(tmp_path / "ppo")), rig, SAMPLE).hashes
    with pytest.warns(SpincountWarning, match="plays the folder"):
        assert choose_method("ppo", rig, SAMPLE).hashes == own
    assert choose_method("./ppo", rig, SAMPLE).hashes == own
    (tmp_path / "ppo/chirp.onnx").unlink()
    assert choose_method("ppo", rig, SAMPLE).hashes != own
