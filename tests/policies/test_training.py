"""The environments match a real run, PPO learns in them, and the export matches torch."""

import numpy as np
import onnx
import pytest
import torch

from firmware_bridge.rig import load_rig
from policies.decision import Frozen
from policies.dense import forward
from policies.evaluation import run_closed_loop
from policies.loading import SHIPPED, load_policies, load_policy
from policies.observation import CHIRP, SPOIL, new_memories
from policies.training import rewards
from policies.training.batch import Batch
from policies.training.environment import ENVIRONMENTS, MAX_DWELL_TICKS, TOGGLE_STRIDE_TICKS
from policies.training.export import export_policy
from policies.training.learning import learn
from policies.training.ppo import actor_layers, new_agent
from policies.training.recipes import noise_share
from policies.training.spin_sets import varied_samples
from sim.model import spins_of
from sim.sample import load_sample
from sim.spins import play

RIG, SAMPLE = load_rig("paper"), load_sample("caffeine-13c")
POLICIES = load_policies(SHIPPED / "paper", RIG, SAMPLE)
PARTNERS = {role: Frozen(policy.dense, np.array(policy.card.scales)) for role, policy in POLICIES._asdict().items()}


def environment_of(role, samples=(SAMPLE,) * 4):
    return ENVIRONMENTS[role](RIG, samples, rewards.SHAPED_REWARDS[role], PARTNERS, seed=0)


def batch_of(rig, role):
    """One run, with the random numbers of `run_closed_loop` under seed 5."""
    return Batch(
        rig, SAMPLE, [spins_of(rig, SAMPLE)], np.array([57.0]), PARTNERS[role].scales, np.random.default_rng(5)
    )


@pytest.mark.parametrize("overrides", [{}, {"delay_ticks": 3}, {"delay_ticks": 4, "max_step": 0.3}])
def test_learner_sees_what_the_live_decision_sees(overrides):
    rig = load_rig("paper", overrides)
    ring = run_closed_loop(POLICIES, rig, SAMPLE, 57, 200, seed=5)
    batch, previous = batch_of(rig, "chirp"), 0.0
    for drive in ring["drive"]:
        wanted = np.clip(forward(POLICIES.chirp.dense, batch.inputs[0]), -1, 1)
        assert np.clip(wanted, previous - rig.max_step, previous + rig.max_step) == pytest.approx(drive, abs=1e-4)
        batch.drive(np.array([drive]))
        previous = drive


def test_frozen_networks_and_toggle_repeat_a_live_run():
    rig = load_rig("paper", {"delay_ticks": 2})
    ring = run_closed_loop(POLICIES, rig, SAMPLE, 57, 1500, seed=5)
    batch, phases, power = batch_of(rig, "toggle"), [], []
    for _ in ring:
        logits = np.array([forward(POLICIES.toggle.dense, batch.inputs[0])])
        batch.play(PARTNERS["chirp"], PARTNERS["spoil"], logits, np.ones(1, int), POLICIES.toggle.card.max_dwell_ticks)
        phases.append(batch.memories["phase"][0])
        power.append(batch.power[0])
    assert np.count_nonzero(np.diff(phases)) >= 3
    assert phases == ring["phase"].tolist()
    assert power == pytest.approx(np.abs(play(spins_of(rig, SAMPLE), ring["drive"])) ** 2, abs=1e-6)


def test_each_environment_has_its_own_sample_and_starts_afresh():
    samples = [SAMPLE, SAMPLE.model_copy(update={"lines": SAMPLE.lines[:3]})]
    environment = ENVIRONMENTS["chirp"](RIG, samples, lambda outcome: outcome.amplitude, {}, seed=0)
    drive = np.random.default_rng(1).uniform(-1, 1, (environment.episode_steps, 2, 1)).astype(np.float32)
    first = environment.reset()
    for _ in range(2):
        inputs, amplitudes, dones, _ = map(np.array, zip(*map(environment.step, drive), strict=True))
        for run, sample in enumerate(samples):
            expected = np.abs(play(spins_of(RIG, sample), drive[:, run, 0])) / sample.atoms
            assert amplitudes[:, run] == pytest.approx(expected, abs=1e-9)
        assert dones[-1].all() and not dones[:-1].any()
        assert (inputs[-1] == first).all()


def test_spoil_takes_over_a_ringing_sample():
    environment = ENVIRONMENTS["spoil"](RIG, [SAMPLE] * 20, lambda outcome: outcome.amplitude, PARTNERS, seed=0)
    assert not environment.reset()[:, environment.inputs.index("runtime_ticks")].any()
    assert environment.step(np.zeros((20, 1)))[1].mean() > 0.1


def test_toggle_waits_for_the_shortest_dwell_and_is_forced_at_the_longest():
    environment = ENVIRONMENTS["toggle"](RIG, [SAMPLE] * 2, lambda outcome: outcome.ended_ticks, PARTNERS, seed=0)
    environment.reset()
    steps = [environment.step(np.array([1, 0])) for _ in range(420 // TOGGLE_STRIDE_TICKS)]
    eager, idle = np.array([ended for _, ended, *_ in steps]).T
    assert eager[eager > 0].tolist() == [200, 200]
    assert idle[idle > 0].tolist() == [MAX_DWELL_TICKS]
    assert steps[-1][0][:, environment.inputs.index("spoiling")].tolist() == [CHIRP, SPOIL]


def test_toggle_is_fined_only_for_cutting_a_phase_short():
    earned = rewards.information(rewards.Outcome(np.full(3, 0.1), np.zeros(3), np.array([0, 240, 400]), 0))
    assert earned[1] < 0 < earned[0] == earned[2]


def test_chirp_is_paid_for_a_new_peak_only_while_it_is_judged():
    outcome = rewards.Outcome(np.full(2, 0.5), np.array([0.4, 0.6]), np.zeros(2), step=249)
    rising, falling = rewards.rising_peak(outcome)
    assert rising > falling > 0
    assert rewards.rising_peak(outcome._replace(step=250)).tolist() == [falling, falling]


def test_ppo_raises_the_return():
    curve = learn(new_agent(environment_of("spoil", [SAMPLE] * 16), 0), 60_000, lambda *_: None)
    assert curve[-1][1] > curve[0][1] + 0.2


def test_paper_rewards_follow_equations_1_to_3():
    ledger, memory, earned = rewards.Ledger(1, 4), new_memories(RIG), []
    for amplitude, phase, runtime in [(0.5, CHIRP, 250), (0.2, SPOIL, 500), (0.4, CHIRP, 250), (0.7, CHIRP, 500)]:
        before = memory.copy()
        memory["phase"], memory["runtime_ticks"] = phase, runtime
        outcome = ledger.outcome(np.array([amplitude]), before, memory)
        earned.append([reward(outcome)[0] for reward in rewards.PAPER_REWARDS.values()])
    chirp, spoil, toggle = np.transpose(earned)
    assert chirp == pytest.approx([0.25, 0.25, 0.25, 0.49])
    assert spoil == pytest.approx([-0.25, -0.04, -0.16, -0.98])
    assert toggle == pytest.approx([0.25, -2 * 0.04, 0, 2 * (0.49 - 0.25)])


def test_noise_rises_tenfold_to_the_rigs_own():
    shares = [noise_share(steps, 5_000_000) for steps in (0, 499_999, 500_000, 4_499_999, 4_500_000, 5_000_000)]
    assert shares == pytest.approx([1e-9, 1e-9, 1e-8, 0.1, 1, 1], abs=0)
    environment = environment_of("chirp", [SAMPLE] * 400)
    environment.noise_share = lambda: 0.1
    environment.reset()
    mx = environment.step(np.zeros((400, 1)))[0][:, 0] * environment.scales[0]
    assert mx.std() == pytest.approx(0.5, rel=0.15)


def test_spin_sets_differ_in_t1_alone():
    samples = varied_samples(SAMPLE, 50, np.random.default_rng(0))
    t1_s = np.array([[line.t1_s for line in sample.lines] for sample in samples])
    assert (t1_s.mean(), t1_s.std(), len(np.unique(t1_s, axis=0))) == pytest.approx((2, 0.4, 50), abs=0.06)
    assert {tuple(line.ppm for line in sample.lines) for sample in samples} == {tuple(x.ppm for x in SAMPLE.lines)}


def test_paper_preset_is_appendix_b():
    agent = new_agent(environment_of("chirp"), 0, "paper")
    settings = (agent.learning_rate, agent.batch_size, agent.gamma, agent.gae_lambda, agent.ent_coef, agent.vf_coef)
    assert settings == (0.003, 64, 0.99, 0.95, 0.01, 0.5)


@pytest.mark.parametrize("role", ENVIRONMENTS)
def test_export_matches_torch(role, tmp_path):
    environment = environment_of(role)
    agent = new_agent(environment, 0)
    with torch.no_grad():
        agent.policy.action_net.weight.normal_(0, 0.2)  # a new actor's output is too near zero to show a fault
    path = tmp_path / "policy.onnx"
    description = {"tick_s": RIG.tick_s, "delay_ticks": 0, "rig": RIG.name, "sample": SAMPLE.name, "seed": 0}
    path.write_bytes(
        export_policy(
            actor_layers(agent), role=role, inputs=environment.inputs, scales=environment.scales, **description
        )
    )

    inputs = np.random.default_rng(0).uniform(-3, 3, (200, len(environment.inputs))).astype(np.float32)
    with torch.no_grad():
        actions = agent.policy.get_distribution(torch.from_numpy(inputs)).distribution
        expected = (actions.logits[:, 1] - actions.logits[:, 0] if role == "toggle" else actions.mean[:, 0]).numpy()
    policy = load_policy(path, role)
    assert policy.session.outputs(inputs) == pytest.approx(expected, abs=1e-5)
    assert [forward(policy.dense, row) for row in inputs] == pytest.approx(expected, abs=1e-5)
    model = onnx.load(path)
    assert model.ir_version <= 10 and model.opset_import[0].version <= 21  # the limits of onnxruntime 1.20
