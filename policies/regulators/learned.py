"""A learned regulator: its ONNX file, the card in it, and its decision."""

import hashlib
from pathlib import Path
from typing import Literal, Self

import numpy as np
import onnx
from pydantic import Field, model_validator

from firmware_bridge.errors import InputError
from firmware_bridge.settings import Stored
from policies.dense import Layer, forward, lift, pack
from policies.regulators.cards import parse_card
from policies.regulators.features import CHOICES, Features, Scales
from policies.regulators.log import Roles

MODEL_FILE, CARD_KEY = "regulator.onnx", "spincount_regulator"
MAX_MODEL_BYTES = 16 << 20


class RegulatorCard(Stored):
    format_version: Literal[1] = 1
    roles: Roles
    step_s: float = Field(gt=0)
    scales: Scales
    algorithm: Literal["ddqn", "ddpg"]
    seed: int
    recipe: str
    figures: dict[str, float]
    weights_sha256: str

    @model_validator(mode="after")
    def _scales_agree(self) -> Self:
        if len(self.scales.sensors) != len(self.roles.sensors) or not self.scales.setting:
            raise ValueError("scales needs an entry for each sensor, and one for the setting that is not 0")
        return self


class Learned:
    """Takes steps in the order of `card.roles.columns`, and answers in the setting's own unit."""

    name = "learned"

    def __init__(self, card: RegulatorCard, layers: list[Layer]) -> None:
        self.card, self._network, self._features = card, pack(layers), Features(card.scales)

    def change(self, step: np.ndarray) -> float:
        action = forward(self._network, self._features.observe(step))
        if self.card.algorithm == "ddqn":
            values = self._network.scratch[(len(self._network.layout) - 1) % 2, : len(CHOICES)]
            action = float(CHOICES[values.argmax()])
        return self._features.change(action)


def digest(layers: list[Layer]) -> str:
    return hashlib.sha256(pack(layers).parameters.astype("<f4").tobytes()).hexdigest()


def load_learned(folder: Path) -> Learned:
    path = folder / MODEL_FILE
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_MODEL_BYTES >> 20} MiB")
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give a folder that `spincount regulator train` filled") from None
    try:
        model = onnx.load_model_from_string(raw)
        onnx.checker.check_model(model)
        layers = lift(model.graph)
    except Exception as error:  # protobuf and onnx share no base class
        raise InputError(f"{path}: damaged, or not an ONNX model ({error!s:.200}); copy or train it again") from None
    texts = {entry.key: entry.value for entry in model.metadata_props}
    if CARD_KEY not in texts:
        raise InputError(f"{path}: has no regulator's card; make it with `spincount regulator train`")
    card = parse_card(RegulatorCard, texts[CARD_KEY], path)
    outputs = len(CHOICES) if card.algorithm == "ddqn" else 1
    if not layers or [*(len(layer.weights) for layer in layers), outputs] != [
        card.scales.width,
        *(len(layer.bias) for layer in layers),
    ]:
        raise InputError(f"{path}: not dense layers from {card.scales.width} inputs to {outputs}; train it again")
    if digest(layers) != card.weights_sha256:
        raise InputError(f"{path}: damaged, as its weights are not those of its card; copy or train it again")
    return Learned(card, layers)
