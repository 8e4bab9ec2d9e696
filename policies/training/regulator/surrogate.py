"""The surrogate: an LSTM beside a linear path, which predicts the next error from the last 150 steps."""

import io
import pickle
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import torch
from pydantic import Field

from firmware_bridge.errors import InputError
from firmware_bridge.settings import Stored
from policies.regulators.cards import parse_card
from policies.regulators.features import Scales
from policies.regulators.log import Log, Roles
from policies.training.workspace import save_whole

SURROGATE_FILE = "surrogate.pt"
WINDOW_STEPS = 150
MOVES = WINDOW_STEPS - 1  # from step to step in a window
_HIDDEN = 24


class Network(torch.nn.Module):
    """From the changes of every column, each in its own spread, to the error's next change.

    Changes make it hold at any setting. The linear path carries it to corrections far larger than a log's excitation,
    where the LSTM, which learns what that path leaves, is bounded.
    """

    taps: torch.Tensor
    spreads: torch.Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.lstm = torch.nn.LSTM(columns, _HIDDEN, batch_first=True)
        self.head = torch.nn.Linear(_HIDDEN, 1)
        for parameter in self.head.parameters():
            torch.nn.init.zeros_(parameter)
        self.register_buffer("taps", torch.zeros(MOVES, columns))
        self.register_buffer("spreads", torch.ones(columns, dtype=torch.float64))

    def remainders(self, windows: torch.Tensor) -> torch.Tensor:
        """The LSTM's part, after each step of each window."""
        return self.head(self.lstm(windows)[0])[..., 0]

    def linear(self, windows: torch.Tensor) -> torch.Tensor:
        return windows.flatten(1) @ self.taps.flatten()

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        return self.linear(windows) + self.remainders(windows)[:, -1]

    def moves(self, log: Log) -> np.ndarray:
        """Each row's change from the one before it."""
        moves = np.diff(log.rows, axis=0, prepend=log.rows[:1])
        moves *= log.follows[:, None] / self.spreads.numpy()
        return moves.astype(np.float32)


class SurrogateCard(Stored):
    format_version: Literal[1] = 1
    roles: Roles
    step_s: float = Field(gt=0)
    scales: Scales
    seed: int
    rows: int
    gaps: int
    held_out_steps: int
    held_out_rms_error: dict[str, float]  # in the error's unit, for `lstm`, `linear` and `same_as_last`
    held_out_mean_abs_error: dict[str, float]


class Surrogate(NamedTuple):
    card: SurrogateCard
    network: Network
    log: Log  # whose disturbances the environment plays again


def save_surrogate(surrogate: Surrogate, folder: Path) -> None:
    """Tensors and text only, so that loading it runs no code."""
    card, network, log = surrogate
    tensors = {"rows": torch.from_numpy(log.rows), "follows": torch.from_numpy(log.follows)}
    torch.save({"card": card.model_dump_json(), "network": network.state_dict(), **tensors}, content := io.BytesIO())
    save_whole(folder / SURROGATE_FILE, content.getvalue())


def load_surrogate(folder: Path) -> Surrogate:
    path = folder / SURROGATE_FILE
    if not path.is_file():
        raise InputError(f"{path}: no such file; make it with `spincount regulator fit LOG.csv --out {folder}`")
    try:
        state = torch.load(path, weights_only=True)
        card = parse_card(SurrogateCard, state["card"], path)
        network = Network(len(card.roles.columns))
        network.load_state_dict(state["network"])
        log = Log(card.roles, card.step_s, state["rows"].numpy(), state["follows"].numpy())
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError, LookupError, TypeError, EOFError, pickle.UnpicklingError):
        raise InputError(f"{path}: damaged, or not a surrogate; fit it again into a new folder") from None
    return Surrogate(card, network.requires_grad_(False), log)
