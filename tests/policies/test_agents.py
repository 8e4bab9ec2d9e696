"""Double DQN is double, exports match torch, and any Gymnasium task trains, resumes or is refused."""

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.type_aliases import ReplayBufferSamples

from firmware_bridge.errors import InputError
from firmware_bridge.rig import load_rig
from policies.decision import Frozen
from policies.dense import LINEAR, Layer, forward
from policies.loading import SHIPPED, load_policies, load_policy
from policies.training import ddpg, ddqn, gym_task, learning, rewards
from policies.training.environment import ENVIRONMENTS
from policies.training.export import export_network, export_policy
from policies.training.gym_task import train_gym, train_layers
from sim.sample import load_sample

LOPSIDED = spaces.Box(np.float32([0, -3]), np.float32([0.5, 1]))
VECTOR = spaces.Box(-1, 1, (3,))


class Aim(gymnasium.Env):
    """One step an episode. A choice should be the place of the largest input, and real actions should be 0.4."""

    def __init__(self, actions, observations=VECTOR):
        self.action_space, self.observation_space = actions, observations

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = self.np_random.uniform(-1, 1, 3).astype(np.float32)
        return self.seen, {}

    def step(self, action):
        choosing = isinstance(self.action_space, spaces.Discrete)
        return self.seen, float(self.seen[action] if choosing else -np.abs(action - 0.4).sum()), True, False, {}


class Killed(Exception):
    pass


def ignore(*_):
    pass


def train(env_id, algorithm, folder, steps=16, report=ignore, checkpoint=None):
    return train_gym(env_id, algorithm, folder, seed=0, steps=steps, report=report, checkpoint=checkpoint)


def outputs_of(folder, inputs):
    session = onnxruntime.InferenceSession(folder / "policy.onnx")
    assert session.get_inputs()[0].shape == [1, inputs.shape[1]]
    return np.concatenate([session.run(None, {"inputs": row[None]})[0] for row in inputs])


def inputs_of(width, bound=1):
    return np.random.default_rng(0).uniform(-bound, bound, (100, width)).astype(np.float32)


@pytest.fixture
def aim(monkeypatch):
    """Registers Aim with these spaces, and gives its id."""

    def register(*task_spaces):
        spec = gymnasium.envs.registration.EnvSpec("Aim-v0", lambda: Aim(*task_spaces), disable_env_checker=True)
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        return spec.id

    return register


@pytest.fixture
def agents(monkeypatch):
    """Every agent that is trained on a Gymnasium task."""
    seen = []

    def learn(agent, *rest):
        seen.append(agent)
        agent.learning_starts = 16  # so that even a short training changes the network
        return learning.learn(agent, *rest)

    monkeypatch.setattr(gym_task, "learn", learn)
    return seen


def opinionated_agent():
    """Whatever it sees, its online network prefers action 0 and its target network action 1."""
    agent = ddqn.new_agent(make_vec_env("CartPole-v1"), 0)
    with torch.no_grad():
        for network, values in ((agent.q_net, [2.0, 1.0]), (agent.q_net_target, [-5.0, 50.0])):
            network.q_net[-1].weight.zero_()
            network.q_net[-1].bias.copy_(torch.tensor(values))
    return agent


def test_online_network_picks_and_target_network_values():
    agent, seen = opinionated_agent(), torch.zeros(2, 4)
    batch = ReplayBufferSamples(seen, torch.zeros(2, 1), seen, torch.tensor([[0.0], [1.0]]), torch.ones(2, 1))
    assert agent.targets(batch).ravel().tolist() == pytest.approx([1 - 5 * agent.gamma, 1])


def test_training_follows_the_double_target():
    agent, seen = opinionated_agent(), np.zeros((1, 4))
    learning.learn(agent, 0, ignore)
    agent.replay_buffer.add(seen, seen, np.zeros(1), np.ones(1), np.zeros(1), [{}])
    agent.train(1)
    assert agent.q_net(torch.zeros(1, 4))[0, 0] < 2  # plain DQN would raise it, towards 50
    assert agent.q_net_target(torch.zeros(1, 4)).tolist() == [[-5, 50]]


@pytest.mark.parametrize(("module", "role"), [(ddqn, "toggle"), (ddpg, "chirp"), (ddpg, "spoil")])
def test_role_export_matches_torch(module, role, tmp_path):
    rig, sample = load_rig("paper"), load_sample("caffeine-13c")
    shipped = load_policies(SHIPPED / "paper", rig, sample)._asdict()
    partners = {name: Frozen(policy.dense, np.array(policy.card.scales)) for name, policy in shipped.items()}
    environment = ENVIRONMENTS[role](rig, [sample] * 2, rewards.silence, partners, 0)
    agent = module.new_agent(environment, 0)
    agent.learning_starts = 10
    learning.learn(agent, 40, ignore)
    layers, path = module.actor_layers(agent), tmp_path / "policy.onnx"
    assert [len(layer.bias) for layer in layers] == [64, 64, 1]
    description = {"tick_s": rig.tick_s, "delay_ticks": 0, "rig": rig.name, "sample": sample.name, "seed": 0}
    path.write_bytes(
        export_policy(layers, role=role, inputs=environment.inputs, scales=environment.scales, **description)
    )

    inputs = inputs_of(len(environment.inputs), 3)
    with torch.no_grad():
        tensor = torch.from_numpy(inputs)
        expected = (agent.q_net(tensor).diff() if module is ddqn else agent.actor(tensor)).numpy().ravel()
    policy = load_policy(path, role)
    assert policy.session.outputs(inputs) == pytest.approx(expected, abs=1e-5)
    assert [forward(policy.dense, row) for row in inputs] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("algorithm", ["ddqn", "ppo"])
def test_exported_choices_match_torch(algorithm, aim, agents, tmp_path):
    train(aim(spaces.Discrete(3)), algorithm, tmp_path, steps=2500)
    inputs, policy = inputs_of(3), agents[0].policy
    with torch.no_grad():
        tensor = torch.from_numpy(inputs)
        values = policy.q_net(tensor) if algorithm == "ddqn" else policy.action_net(policy.mlp_extractor(tensor)[0])
    outputs = outputs_of(tmp_path, inputs)
    assert outputs == pytest.approx(values.numpy(), abs=1e-5)
    assert np.mean(outputs.argmax(1) == inputs.argmax(1)) > 0.7
    assert [path.name for path in tmp_path.iterdir()] == ["policy.onnx"]


@pytest.mark.parametrize("algorithm", ["ddpg", "ppo"])
def test_exported_action_matches_torch_in_the_tasks_own_range(algorithm, aim, agents, tmp_path):
    train(aim(LOPSIDED), algorithm, tmp_path, steps=800)
    inputs = inputs_of(3, 5)
    unit_actions, _ = agents[0].predict(inputs, deterministic=True)
    expected = LOPSIDED.low + (unit_actions + 1) / 2 * (LOPSIDED.high - LOPSIDED.low)
    outputs = outputs_of(tmp_path, inputs)
    assert outputs == pytest.approx(expected, abs=1e-5)
    assert all(LOPSIDED.contains(action) for action in outputs)
    # The task received the same actions during training.
    count = agents[0].n_envs
    assert agents[0].env.step(unit_actions[:count])[1] == pytest.approx(-np.abs(outputs[:count] - 0.4).sum(1), abs=1e-5)


def test_exported_action_is_held_within_its_bounds(tmp_path):
    layers = [Layer(10 * np.eye(2), np.zeros(2), LINEAR)]
    (tmp_path / "policy.onnx").write_bytes(export_network(layers, "steep", (LOPSIDED.low, LOPSIDED.high)))
    inputs = inputs_of(2)
    assert outputs_of(tmp_path, inputs) == pytest.approx((10 * inputs).clip(LOPSIDED.low, LOPSIDED.high))


def test_own_tasks_are_registered(tmp_path):
    train("spincount/Toggle-v0", "ddqn", tmp_path)
    assert outputs_of(tmp_path, inputs_of(len(ENVIRONMENTS["toggle"].inputs))).shape == (100, 2)


@pytest.mark.parametrize(
    ("env_id", "algorithm", "message"),
    [
        ("Nowhere-v0", "ddqn", "Nowhere-v0: Gymnasium cannot make it"),
        ("", "ddqn", "cannot make it"),
        ("a:b:c", "ddqn", "cannot make it"),
        ("no_such_module:Task-v0", "ddqn", "cannot make it"),
        ("FrozenLake-v1", "ddqn", "FrozenLake-v1: its observation is Discrete"),
        ("CartPole-v1", "ddpg", "use ppo or ddqn"),
        ("Pendulum-v1", "ddqn", "use ppo or ddpg"),
        ("CartPole-v1", "grape", "choose from ppo, ddpg, ddqn"),
    ],
)
def test_refuses_a_task_before_it_writes(env_id, algorithm, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(env_id, algorithm, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("actions", "observations", "fault"),
    [
        (LOPSIDED, spaces.Box(0, 1, (3, 3)), "observation"),
        (LOPSIDED, spaces.Box(0, 1, (gym_task.MAX_WIDTH + 1,)), "observation"),
        (spaces.Box(0, np.inf, (1,)), VECTOR, "action"),
        (spaces.Box(0, 1, (2, 2)), VECTOR, "action"),
        (spaces.Box(0, 5, (1,), np.int64), VECTOR, "action"),
        (spaces.Discrete(2, start=1), VECTOR, "action"),
        (spaces.MultiDiscrete([2, 2]), VECTOR, "action"),
    ],
)
def test_refuses_other_spaces(actions, observations, fault):
    with pytest.raises(InputError, match=f"its {fault} is"):
        train_layers(lambda: Aim(actions, observations), "ppo", seed=0, steps=1, report=ignore)


def test_never_overwrites_a_policy_even_one_that_arrives_meanwhile(tmp_path):
    path = tmp_path / "policy.onnx"
    for report in (lambda *_: path.write_text("mine"), lambda *_: pytest.fail("it trained")):
        with pytest.raises(InputError, match="never overwritten"):
            train("CartPole-v1", "ddqn", tmp_path, report=report)
        assert path.read_text() == "mine"


def test_refuses_a_folder_that_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"):
        train("CartPole-v1", "ddqn", tmp_path / "file", report=lambda *_: pytest.fail("it trained"))


@pytest.mark.parametrize(("env_id", "algorithm"), [("CartPole-v1", "ddqn"), ("Pendulum-v1", "ddpg")])
def test_resumes_with_its_replay_buffer_and_best_network(env_id, algorithm, agents, monkeypatch, tmp_path):
    monkeypatch.setattr(learning, "CHECKPOINT_EVERY_S", 0)
    monkeypatch.setattr(gym_task, "TRIAL_EVERY_STEPS", 32)
    tried = []
    monkeypatch.setattr(gym_task, "_trial", lambda layers, _: tried.append(layers) or -len(tried))  # ever worse
    checkpoint, reports = tmp_path / "checkpoint.pt", []

    def kill(done, *_):
        if done > 96:
            raise Killed

    with pytest.raises(Killed):
        train(env_id, algorithm, tmp_path, 192, kill, checkpoint)
    assert not (tmp_path / "policy.onnx").exists()
    arguments = {"steps": 192, "report": lambda *at: reports.append(at[:2]), "checkpoint": checkpoint}
    layers, _ = train_layers(lambda: gymnasium.make(env_id), algorithm, seed=0, **arguments)

    killed, resumed = agents
    assert reports[0] == (96 + killed.n_envs, 192) and reports[-1] == (192, 192)
    kept = 96 // killed.n_envs
    assert resumed.replay_buffer.size() == 2 * kept
    for name in ("observations", "next_observations", "actions", "rewards"):
        assert (getattr(resumed.replay_buffer, name)[:kept] == getattr(killed.replay_buffer, name)[:kept]).all()
    assert (layers[0].weights == tried[0][0].weights).all()
    assert (layers[0].weights != tried[-1][0].weights).any()


def test_saturated_actor_is_drawn_back():
    actor = ddpg.new_agent(make_vec_env("Pendulum-v1"), 0).actor
    bias = actor.mu[-2].bias
    with torch.no_grad():
        bias.fill_(30)
    actor(torch.zeros(4, 3)).mean().backward()
    assert bias.grad.item() == pytest.approx(2 * ddpg.SATURATION_FINE * 30, rel=0.02)
