"""The Gymnasium environments, as a learner meets them."""

from functools import partial
from itertools import count

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import RecordEpisodeStatistics
from stable_baselines3.common import env_checker
from stable_baselines3.common.logger import Logger

from firmware_bridge import load_rig
from firmware_bridge.errors import InputError, InstrumentFault, SpincountWarning
from policies.training.environment import MAX_CONCENTRATION_MM
from policies.training.gym.clocked_ppo import ClockedPPO
from policies.training.gym.task import Task
from sim.model import spins_of
from sim.sample import load_sample
from sim.spins import play
from sim.virtual.backend import PacedBackend, SimulatedBackend
from sim.virtual.truth import Truth

ROLES = ("chirp", "spoil", "toggle")
SAMPLE = load_sample()
QUIET = {"noise": 0, "temperature_walk": 0}
BURST = np.sin(2 * np.pi * 1600 * 200e-6 * np.arange(300))[:, None]


def name(role):
    return f"spincount/{role.title()}-v0"


class Watched(SimulatedBackend):
    closed, fails_in = False, None

    def prepare(self, request):
        if self.fails_in == "prepare":
            raise InstrumentFault("unplugged")
        return super().prepare(request)

    def start(self, ring):
        self.ring = ring
        super().start(ring)

    def exchange(self, commanded, wanted):
        if self.fails_in == "exchange":
            raise KeyboardInterrupt
        super().exchange(commanded, wanted)

    def close(self):
        self.closed = True


def watched(role, rig=None, concentration_mM=40.0, **options):
    rig, runs = rig or load_rig(), []

    def backend(seed):
        runs.append(Watched(rig, SAMPLE, Truth(concentration_mM=concentration_mM), seed))
        return runs[-1]

    return gymnasium.make(name(role), rig=rig, backend=backend, concentration_mM=concentration_mM, **options), runs


def episode(env, actions, seed=0):
    env.reset(seed=seed)
    observations, rewards, _, truncated, infos = zip(*map(env.step, actions), strict=True)
    assert truncated[-1] and not any(truncated[:-1])
    return np.array(observations), np.array(rewards), infos[-1]


@pytest.mark.parametrize("rig", ["paper", "pico"])
@pytest.mark.parametrize("role", ROLES)
def test_both_checkers_pass(role, rig):
    with gymnasium.make(name(role), rig=rig) as env:
        check_env(env.unwrapped)
        env_checker.check_env(env)


@pytest.mark.parametrize("role", ROLES)
def test_fifty_environments_differ_repeat_and_restart_in_the_last_step(role):
    envs = RecordEpisodeStatistics(gymnasium.make_vec(name(role), 50))
    assert len({sample.lines for sample in envs.unwrapped.samples}) == 50
    envs.action_space.seed(0)
    first, _ = envs.reset(seed=1)
    assert (envs.reset(seed=1)[0] == first).all()
    total = 0
    for steps in count(1):  # noqa: B007
        observations, rewards, terminated, truncated, infos = envs.step(envs.action_space.sample())
        assert observations in envs.observation_space and not terminated.any()
        total += rewards
        if truncated.any():
            break
    assert truncated.all() and steps == gymnasium.make(name(role)).unwrapped.episode_steps
    assert infos["episode"]["r"] == pytest.approx(total) and infos["_final_obs"].all()
    final = np.stack(infos["final_obs"])
    assert (observations[:, 4] == 0).all() and final[:, 4].any()  # the runtime
    assert 0.02 < final[:, 5].std() < 0.2  # the temperature has walked


@pytest.mark.parametrize("role", ["chirp", "toggle"])
def test_without_noise_the_single_environment_is_the_batched_one(role):
    rig = load_rig("paper", QUIET)
    actions = BURST if role == "chirp" else np.random.default_rng(0).integers(0, 2, (250, 1))
    batched = Task(role, rig).batched([SAMPLE], seed=3)
    batched.reset()
    seen, earned, *_ = zip(*map(batched.step, actions), strict=True)
    env, _ = watched(role, rig, np.random.default_rng(3).uniform(0, MAX_CONCENTRATION_MM, 1).item())
    observations, rewards, _ = episode(env, actions if role == "chirp" else actions[:, 0])
    assert observations[:-1] == pytest.approx(np.concatenate(seen)[:-1], abs=1e-4)
    assert rewards == pytest.approx(np.concatenate(earned), abs=1e-5) and rewards.any()


@pytest.mark.parametrize("role", ["chirp", "spoil"])
def test_readings_pay_equations_1_and_2_despite_noise_feedthrough_and_delay(role):
    rig = load_rig("pico", {"feedthrough": 300})
    env, runs = watched(role, rig)
    _, rewards, _ = episode(env, BURST)
    drive = np.trim_zeros(runs[0].ring["drive"], "b")
    power = np.abs(play(spins_of(rig, SAMPLE), drive)[-300:] / SAMPLE.atoms) ** 2
    expected = np.maximum.accumulate(power) if role == "chirp" else -power
    assert rewards[3:-1] == pytest.approx(expected[:-4], abs=0.08) and not rewards[:3].any()
    assert rewards[3:-1].mean() == pytest.approx(expected[:-4].mean(), rel=0.1)
    assert rewards[-1] == pytest.approx(expected[-4:].mean() * (1 + (role == "spoil")), abs=0.08)


def test_the_limits_hold_and_a_reset_does_not_cool_the_coil():
    rig = load_rig("paper", {"max_amplitude": 0.5, "max_step": 0.1, "max_mean_square": 0.02, "heat_window_s": 1})
    env, runs = watched("chirp", rig)
    heats = []
    for _ in range(3):
        assert episode(env, np.ones((300, 1)))[2]["limited_ticks"] == 300
        commands = runs[-1].ring["command"]
        assert commands.max() <= 0.5 and np.diff(commands, prepend=0).max() < 0.1001
        heats.append(np.sum(commands**2))
    assert heats[0] > 70 and 99 < sum(heats) <= 100.001


def test_the_backend_is_closed_by_the_episodes_end_a_reset_and_close():
    env, runs = watched("chirp")
    episode(env, BURST)
    assert runs[0].closed
    with pytest.raises(ResetNeeded):
        env.step(BURST[0])
    env.reset()
    env.reset()
    assert [run.closed for run in runs] == [True, True, False]
    env.close()
    assert runs[2].closed


@pytest.mark.parametrize(
    ("role", "action", "error"),
    [
        ("chirp", [np.nan], InstrumentFault),
        ("spoil", [np.inf], InstrumentFault),
        ("chirp", [0.1, 0.2], InputError),
        ("toggle", 2, InputError),
    ],
)
def test_a_bad_action_ends_the_episode_at_zero_drive(role, action, error):
    env, runs = watched(role)
    env.reset(seed=0)
    with pytest.raises(error):
        env.unwrapped.step(action)
    assert runs[0].closed and np.isfinite(runs[0].ring["command"]).all()


@pytest.mark.parametrize(
    ("role", "stage", "error"),
    [("chirp", "prepare", InstrumentFault), *((role, "exchange", KeyboardInterrupt) for role in ROLES)],
)
def test_any_exception_closes_the_backend(role, stage, error, monkeypatch):
    monkeypatch.setattr(Watched, "fails_in", stage)
    env, runs = watched(role)
    with pytest.raises(error):
        env.reset(seed=0)
        env.step(env.action_space.sample())
    assert runs[0].closed


@pytest.mark.parametrize("role", ROLES)
def test_a_clock_waits_between_episodes_but_not_within_one(role):
    rig, now_s = load_rig("pico"), [0.0]

    def clock():
        now_s[0] += rig.tick_s / 4
        return now_s[0]

    def missed_ticks(thinking_s):
        env.reset(seed=0)
        now_s[0] += 60  # a learning update
        info = {}
        while not info:
            info = env.step(0 if role == "toggle" else BURST[1])[4]
            now_s[0] += thinking_s
        return info["missed_ticks"]

    def backend(seed):
        return PacedBackend(rig, SAMPLE, Truth(), seed, clock)

    env = gymnasium.make(name(role), rig=rig, backend=backend, concentration_mM=57)
    assert missed_ticks(0) == 0
    with pytest.warns(SpincountWarning, match="too late"):
        assert missed_ticks(10 * rig.tick_s) > 250


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": print}, "concentration_mM"),
        ({"concentration_mM": 0}, "concentration_mM"),
        ({"concentration_mM": np.nan}, "concentration_mM"),
        ({"rest_s": -1}, "rest_s"),
        ({"rig": "nowhere"}, "nowhere"),
        ({"partners": "nowhere"}, "chirp.onnx"),
        ({"rig": load_rig("paper", {"tick_s": 1e-4})}, "tick_s"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(InputError, match=message):
        gymnasium.make(name("spoil"), **options)


def test_a_batch_refuses_what_it_cannot_do():
    with pytest.raises(InputError, match="num_envs"):
        gymnasium.make_vec(name("chirp"), 0)
    envs = gymnasium.make_vec(name("chirp"), 2)
    with pytest.raises(ResetNeeded):
        envs.step(np.zeros((2, 1)))
    with pytest.raises(InputError, match="reset_mask"):
        envs.reset(options={"reset_mask": np.array([True, False])})


def clocked_ppo(role, n_steps):
    env = gymnasium.make(name(role))
    agent = ClockedPPO("MlpPolicy", env, n_steps=n_steps, batch_size=50, n_epochs=1, learning_rate=0, seed=0)
    agent.set_logger(Logger(None, []))
    return agent


@pytest.mark.parametrize(("role", "steps"), [("chirp", 600), ("toggle", 500)])
def test_clocked_ppo_acts_as_its_torch_policy_would(role, steps):
    agent = clocked_ppo(role, steps)
    with torch.no_grad():
        agent.policy.action_net.bias[-1] = 1.5
        if role == "chirp":
            agent.policy.log_std[:] = -1
    rollout = agent.learn(steps).rollout_buffer
    assert np.flatnonzero(rollout.episode_starts).tolist() == [0, steps // 2]
    with torch.no_grad():
        expected = agent.policy.get_distribution(torch.as_tensor(rollout.observations)).distribution
    mean = 1.5 if role == "chirp" else expected.probs[:, 1].mean().item()
    assert rollout.actions.mean() == pytest.approx(mean, abs=0.06)
    assert -rollout.log_probs.mean() == pytest.approx(expected.entropy().mean().item(), abs=0.1)


def test_clocked_ppo_refuses_to_update_within_an_episode():
    with pytest.raises(InputError, match="n_steps"):
        clocked_ppo("chirp", 100).learn(100)


def test_a_rig_that_was_tuned_to_swapped_leads_puts_them_in_order():
    def observed(swapped):
        rig = load_rig("paper", {**QUIET, "tuning.swap_channels": swapped})
        backend = partial(SimulatedBackend, rig, SAMPLE, Truth(swap_channels=swapped))
        return episode(gymnasium.make(name("chirp"), rig=rig, backend=backend, concentration_mM=57), BURST)[0]

    straight = observed(False)
    assert observed(True) == pytest.approx(straight) and straight[:, 0] != pytest.approx(straight[:, 1])
