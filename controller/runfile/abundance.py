"""Version 1 took the natural abundance of 13C as 1.11%, and an enriched sample's reading is in proportion to it."""

from collections.abc import Mapping
from typing import Any

from sim.nuclei import NUCLEI

_VERSION_1_13C = 0.0111


def abundance_ratio(sample: Mapping[str, Any]) -> float:
    """What the same signal of that stored sample reads today, over what it read in version 1."""
    enriched = sample.get("enrichment") and sample["nucleus"] == "13C"
    return NUCLEI["13C"].abundance / _VERSION_1_13C if enriched else 1.0
