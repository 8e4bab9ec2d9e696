"""Runs any Stable-Baselines3 agent to its step count, with a learning curve and checkpoints."""

import pickle
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from firmware_bridge.errors import InputError
from firmware_bridge.settings import too_new

CHECKPOINT_VERSION = 1
CHECKPOINT_EVERY_S = 10.0
CURVE_POINTS = 200

Curve = list[tuple[int, float]]  # steps so far, and the mean return of the latest episodes
Report = Callable[[int, float | None], None]  # the same, with None until an episode has ended


def learn(agent: BaseAlgorithm, steps: int, report: Report, checkpoint: Path | None = None) -> Curve:
    """Trains until `steps`, going on from `checkpoint` if that file exists."""
    # Networks this small gain nothing from more threads, and a fixed count makes a seed repeat.
    torch.set_num_threads(1)
    agent.set_logger(Logger(None, []))  # the default one leaves a folder behind
    curve = _restore(agent, checkpoint) if checkpoint and checkpoint.exists() else []
    watcher = _Watcher(steps, curve, report, checkpoint)
    if agent.num_timesteps < steps:
        agent.learn(steps - agent.num_timesteps, watcher, reset_num_timesteps=False)
    return curve


class _Watcher(BaseCallback):
    def __init__(self, steps: int, curve: Curve, report: Report, checkpoint: Path | None) -> None:
        super().__init__()
        self._steps, self._curve, self._report, self._checkpoint = steps, curve, report, checkpoint
        self._point, self._saved_s = -1, time.monotonic()

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        if self._checkpoint and time.monotonic() - self._saved_s >= CHECKPOINT_EVERY_S:
            _save(self.model, self._curve, self._checkpoint)
            self._saved_s = time.monotonic()

    def _on_rollout_end(self) -> None:
        point = CURVE_POINTS * self.num_timesteps // self._steps
        if point > self._point:
            self._point = point
            returns = [episode["r"] for episode in self.model.ep_info_buffer or ()]
            if returns:
                self._curve.append((self.num_timesteps, float(np.mean(returns))))
            self._report(self.num_timesteps, self._curve[-1][1] if returns else None)


def _replay_arrays(agent: BaseAlgorithm) -> dict[str, np.ndarray]:
    buffer = getattr(agent, "replay_buffer", None)
    return {name: value for name, value in vars(buffer).items() if isinstance(value, np.ndarray)} if buffer else {}


def _save(agent: BaseAlgorithm, curve: Curve, path: Path) -> None:
    """Tensors and plain values only, so that loading a checkpoint runs no code. It appears whole or not at all."""
    buffer = getattr(agent, "replay_buffer", None)
    state = {
        "format_version": CHECKPOINT_VERSION,
        "steps": agent.num_timesteps,
        "curve": curve,
        "parameters": agent.get_parameters(),
        "replay": {name: torch.from_numpy(array[: buffer.size()]) for name, array in _replay_arrays(agent).items()}
        if buffer
        else {},
        "replay_position": (buffer.pos, buffer.full) if buffer else None,
    }
    partial = path.with_suffix(".part")
    torch.save(state, partial)
    partial.replace(path)


def _restore(agent: BaseAlgorithm, path: Path) -> Curve:
    try:
        state = torch.load(path, weights_only=True)
        if state["format_version"] > CHECKPOINT_VERSION:
            raise InputError(f"{path}: {too_new(state['format_version'])}")
        agent.set_parameters(state["parameters"])
        for name, array in _replay_arrays(agent).items():
            array[: len(state["replay"][name])] = state["replay"][name].numpy()
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, KeyError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"{path}: not a checkpoint of this training ({error!s:.100}); delete it") from None
    if buffer := getattr(agent, "replay_buffer", None):
        buffer.pos, buffer.full = state["replay_position"]
    agent.num_timesteps = state["steps"]
    return list(state["curve"])
