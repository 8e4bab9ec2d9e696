import numpy as np
import pytest

from firmware_bridge import load_rig
from firmware_bridge.ring import new_ring
from policies.decision import bind_decision
from policies.dense import LINEAR, Layer, pack
from policies.loading import SHIPPED, Policy, PolicySet, load_policies
from policies.observation import DRIVE_INPUTS
from sim import load_sample


@pytest.fixture(scope="module")
def shipped():
    return load_policies(SHIPPED / "paper", load_rig(), load_sample())


def decide(policies, ticks, delay_ticks=0):
    ring = new_ring(ticks)
    ring["mx"], ring["my"] = np.random.default_rng(0).normal(0, 100, (2, len(ring)))
    ring["temperature_k"] = np.linspace(250, 350, len(ring))
    bind_decision(policies, load_rig("paper", {"delay_ticks": delay_ticks}), ring)(0, ticks)
    return ring[:ticks]


def echoing(shipped, name, logit, max_dwell_ticks=300):
    """Policies that give back a thousandth of one input, under a toggle of constant output."""

    def linear(policy, weights, bias, **card):
        card = policy.card.model_copy(update={"scales": (1000.0,) * len(weights), **card})
        return Policy(card, "", None, pack([Layer(weights[:, None], np.array([bias]), LINEAR)]))

    echo = linear(shipped.chirp, np.eye(7)[DRIVE_INPUTS.index(name)], 0)
    return PolicySet(echo, echo, linear(shipped.toggle, np.zeros(10), logit, max_dwell_ticks=max_dwell_ticks))


@pytest.mark.parametrize("delay_ticks", [0, 3])
def test_a_command_answers_the_sample_of_its_delay(shipped, delay_ticks):
    rows, lead = decide(echoing(shipped, "my", -1), 100, delay_ticks), 1 + delay_ticks
    np.testing.assert_allclose(rows["command"], np.r_[np.zeros(lead), rows["my"][:-lead] / 1000], atol=1e-6)


@pytest.mark.parametrize(("logit", "dwell"), [(1, 200), (-1, 300)])
def test_a_phase_lasts_between_the_shortest_and_longest_dwell_and_restarts_the_runtime(shipped, logit, dwell):
    rows, ticks = decide(echoing(shipped, "runtime_ticks", logit), 1000), np.arange(1000)
    assert (rows["phase"] == ticks // dwell % 2).all()
    np.testing.assert_allclose(rows["command"], ticks % dwell / 1000, atol=1e-6)


def test_the_running_maximum_restarts_with_each_phase(shipped):
    rows = decide(echoing(shipped, "peak", 1), 400)
    seen = np.r_[0, np.hypot(rows["mx"], rows["my"])[:-1]].reshape(2, 200)
    np.testing.assert_allclose(rows["command"], np.maximum.accumulate(seen, axis=1).ravel() / 1000, atol=1e-6)


def test_a_toggle_that_is_not_a_number_poisons_the_command(shipped):
    assert np.isnan(decide(echoing(shipped, "mx", np.nan), 201)["command"]).nonzero()[0].tolist() == [200]
