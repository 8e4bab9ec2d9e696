"""The shipped `paper` policies do what their cards say, in noisy closed loop."""

import numpy as np
import pytest

from firmware_bridge.rig import load_rig
from firmware_bridge.ring import new_ring
from policies.evaluation import JUDGED_TICKS, run_closed_loop, score_run
from policies.loading import SHIPPED, load_policies
from policies.observation import MIN_DWELL_TICKS, SPOIL
from sim.sample import load_sample

RIG, SAMPLE = load_rig("paper"), load_sample("caffeine-13c")


@pytest.fixture(scope="module")
def policies():
    return load_policies(SHIPPED / "paper", RIG, SAMPLE)


def scores(policies, concentration_mM, ticks, seeds):
    rings = (run_closed_loop(policies, RIG, SAMPLE, concentration_mM, ticks, seed) for seed in range(seeds))
    return [score_run(ring, RIG, SAMPLE) for ring in rings]


def test_models_are_the_papers_networks_and_run_in_compiled_code(policies):
    for policy, width in zip(policies, (7, 7, 10), strict=True):
        assert policy.dense.layout[:, :2].tolist() == [[width, 64], [64, 64], [64, 1]]


def test_the_first_chirp_and_spoil_are_those_of_the_card(policies):
    card = policies.chirp.card.figures
    for score in scores(policies, 57, 1000, seeds=50):
        assert score.chirp_peak == pytest.approx(card["peak"], abs=0.01)
        assert score.first_spoil_ticks >= JUDGED_TICKS
        assert score.spoiling == pytest.approx(card["spoiling"], abs=0.02)


@pytest.mark.parametrize("concentration_mM", [0, 0.3, 3, 20, 57, 80])
def test_the_steady_information_rate_is_that_of_the_card(policies, concentration_mM):
    (card,) = {policy.card.figures["ceiling_share"] for policy in policies}
    half, whole = (
        scores(policies, concentration_mM, ticks, seeds=1)[0].information_rate for ticks in (50_000, 100_000)
    )
    assert (2 * whole - half) / (0.5 / (4 * 2.0)) == pytest.approx(card, rel=0.03)


def test_toggle_keeps_cycling_for_ten_minutes(policies):
    ring = run_closed_loop(policies, RIG, SAMPLE, 57, round(600 / RIG.tick_s), seed=0)
    assert score_run(ring, RIG, SAMPLE).longest_phase_ticks <= policies.toggle.card.max_dwell_ticks
    assert np.diff(np.flatnonzero(np.diff(ring["phase"]))).min() >= MIN_DWELL_TICKS


def test_score_of_one_line_follows_the_closed_form():
    """A one-tick kick, then a spoil that does nothing: a plain FID."""
    line = SAMPLE.lines[0]
    sample = SAMPLE.model_copy(update={"lines": (line,)})
    ring = new_ring(1024)
    ring["drive"][0], ring["valid"], ring["phase"][300:700] = 1, 1, SPOIL
    score = score_run(ring, RIG, sample)

    turn_rad = 2 * np.pi * line.ppm * 10.7084 * np.hypot(1, 0.2) * RIG.tick_s
    kick = np.sqrt(1 - (1 - 0.04 / 1.04 * (1 - np.cos(turn_rad))) ** 2)
    decay = np.exp(-np.arange(1024) * RIG.tick_s / line.t2_s)
    assert score.chirp_peak == pytest.approx(kick, rel=1e-3)
    assert score.information_rate == pytest.approx(np.mean((kick * decay) ** 2), rel=2e-3)
    assert (score.spoiling, score.first_spoil_ticks, score.longest_phase_ticks) == (0, 400, 400)
