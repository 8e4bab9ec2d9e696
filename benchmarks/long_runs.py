"""Wall time and peak memory of long `benchtop` runs, against a tenth of their length and drawing their noise."""

import os
import tempfile
from functools import partial

import numpy as np

from benchmarks._timing import cost_of, median_seconds, start

TICKS_A_SECOND = 5000


def draw_noise(seconds: int) -> None:
    """Two numbers for each tick, into an array that stays in the cache."""
    random, noise = np.random.default_rng(0), np.empty((TICKS_A_SECOND, 2))
    for _ in range(seconds):
        random.standard_normal(out=noise)


with tempfile.TemporaryDirectory() as os.environ["SPINCOUNT_HOME"]:
    for method, matrix, seconds in (
        ("fastest", "known", 3600),
        ("policies", "known", 3600),
        ("fastest", "unknown", 900),
    ):
        command = (
            "measure",
            "--rig",
            "benchtop",
            "--set",
            "noise=456",
            "--method",
            method,
            "--matrix",
            matrix,
            "--seed",
            1,
        )
        start(*command).communicate()  # compiles, if that is still to do
        (short_s, short_mb), (long_s, long_mb) = (cost_of(*command, "--seconds", s) for s in (seconds / 10, seconds))
        (noise_s,) = median_seconds(partial(draw_noise, seconds), rounds=3)
        print(
            f"{seconds} s by {method}, matrix {matrix}: {long_s:.1f} s and {long_mb:.0f} MB, "
            f"{long_s / short_s:.1f} and {long_mb / short_mb:.2f} times those of a tenth; "
            f"{long_s / noise_s:.1f} times the {noise_s:.2f} s of drawing its noise"
        )
