"""Reads the JSON card of a surrogate or of a learned regulator."""

import json
from pathlib import Path

from firmware_bridge.errors import InputError
from firmware_bridge.settings import Model, validate


def parse_card(model: type[Model], text: str, path: Path) -> Model:
    try:
        values = json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(f"{path}: damaged, as its card is not JSON; copy or make it again") from None
    return validate(model, values, str(path))
