"""Stable-Baselines3's DDPG for continuous actions."""

import numpy as np
import torch
from stable_baselines3 import DDPG
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.preprocessing import get_action_dim
from stable_baselines3.common.vec_env import VecEnv

from policies.dense import Layer
from policies.training.torch_layers import layers_of, network_for

STEPS = {"chirp": 200_000, "spoil": 150_000, "gym": 200_000}
ENVIRONMENT_COUNT = 16
LEARNING_RATE = 1e-3
RETURN_STEPS = 5  # of real rewards in a target, which then leans less on the critic
EXPLORATION = 0.3  # the standard deviation of the noise on an action of −1…1
SATURATION_FINE = 0.01


def new_agent(
    environment: VecEnv,
    seed: int,
    discount: float = 0.98,
    return_steps: int = RETURN_STEPS,
    exploration: float = EXPLORATION,
) -> BaseAlgorithm:
    width = get_action_dim(environment.action_space)
    agent = DDPG(
        "MlpPolicy",
        environment,
        learning_rate=lambda remaining: LEARNING_RATE * max(remaining, 0.05),
        buffer_size=200_000,
        learning_starts=5000,
        batch_size=128,
        n_steps=return_steps,
        tau=0.02,
        gamma=discount,
        action_noise=NormalActionNoise(np.zeros(width), np.full(width, exploration)),
        policy_kwargs=network_for(environment),
        seed=seed,
        device="cpu",
    )
    agent.actor.mu[-1].register_forward_pre_hook(_fine_saturation)
    return agent


def _fine_saturation(_: torch.nn.Module, inputs: tuple[torch.Tensor]) -> None:
    """Adds the gradient of a penalty on the square of what enters the actor's last tanh.

    Without it, an untrained critic pushes the spoil to a constant full drive, where tanh has no slope to return by.
    """
    (unsquashed,) = inputs
    if unsquashed.requires_grad:
        slope = 2 * SATURATION_FINE * unsquashed.detach() / len(unsquashed)
        unsquashed.register_hook(lambda gradient: gradient + slope)


def output_layers(agent: BaseAlgorithm) -> list[Layer]:
    """The action without its exploration, in −1…1."""
    assert isinstance(agent, DDPG)
    return layers_of(agent.actor.mu)


def actor_layers(agent: BaseAlgorithm) -> list[Layer]:
    """The drive, whose range is already the actor's."""
    return output_layers(agent)
