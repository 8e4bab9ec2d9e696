"""The metadata that says what an ONNX policy expects and what it was trained for."""

import json
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from firmware_bridge.errors import InputError
from firmware_bridge.settings import Stored, validate
from policies.observation import MIN_DWELL_TICKS

if TYPE_CHECKING:
    import onnx

Role = Literal["chirp", "spoil", "toggle"]


class Card(Stored):
    """Stored in the model's `metadata_props`, a key for each field, each value in JSON."""

    format_version: Literal[1] = 1
    role: Role
    inputs: tuple[str, ...]
    scales: tuple[Annotated[float, Field(gt=0)], ...]
    tick_s: float
    delay_ticks: int
    rig: str
    sample: str
    seed: int
    recipe: str = ""
    figures: dict[str, float] = Field(default_factory=dict)  # simulated, for the set that it belongs to
    max_dwell_ticks: int | None = Field(None, ge=MIN_DWELL_TICKS, le=2**53)  # the toggle's only
    reference_inputs: tuple[tuple[float, ...], ...] = Field(min_length=1, max_length=64)  # already scaled
    reference_outputs: tuple[float, ...]

    @model_validator(mode="after")
    def _lengths_agree(self) -> Self:
        if {len(self.scales), *map(len, self.reference_inputs)} != {len(self.inputs)}:
            raise ValueError("scales and each of reference_inputs need an entry for each of inputs")
        if len(self.reference_outputs) != len(self.reference_inputs):
            raise ValueError("reference_outputs needs an entry for each of reference_inputs")
        return self


def write_card(model: "onnx.ModelProto", card: Card) -> None:
    from onnx.helper import set_model_props

    set_model_props(model, {key: json.dumps(value) for key, value in card.model_dump().items()})


def read_card(model: "onnx.ModelProto", source: str) -> Card:
    """The model's card. Metadata of other tools is left alone."""
    values = {}
    for entry in model.metadata_props:
        if entry.key in Card.model_fields:
            try:
                values[entry.key] = json.loads(entry.value)
            except (ValueError, RecursionError):
                raise InputError(f"{source}: metadata '{entry.key}' is not JSON; export the policy again") from None
    if not values:
        raise InputError(f"{source}: no spincount metadata, so its inputs are unknown; see docs/reference/policies.md")
    return validate(Card, values, f"{source}: metadata")
