"""Ranges of a spectrum, as users type them."""

from typing import NamedTuple, Self

import numpy as np

from controller.files.numbers import parse_number
from firmware_bridge.errors import InputError


class Window(NamedTuple):
    """In ppm, or in Hz from the carrier for a recording without a reference."""

    low: float
    high: float

    @classmethod
    def parse(cls, text: str, option: str) -> Self:
        ends = text.split(":")
        if len(ends) != 2:
            raise InputError(f"{option} {text}: write it as FROM:TO, such as 4.6:5.0")
        low, high = sorted(parse_number(end.strip(), f"{option} {text}") for end in ends)
        if low == high:
            raise InputError(f"{option} {text}: its ends are the same; give a range")
        return cls(low, high)

    def holds(self, positions: np.ndarray) -> np.ndarray:
        return (positions >= self.low) & (positions <= self.high)

    def __str__(self) -> str:
        return f"{self.low:g}:{self.high:g}"
