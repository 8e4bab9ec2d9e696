"""A whole dry-run tick (policy, limits, physics, recording, estimate) against one plain `InferenceSession.run`."""

import os
import tempfile
from threading import Event

from benchmarks._timing import median_seconds, plain_inferences
from controller.acquisition.series import measure_series
from controller.acquisition.setup import choose_setup

TICKS = 100_000

setup = choose_setup(seconds=TICKS * 200e-6)
with tempfile.TemporaryDirectory() as os.environ["SPINCOUNT_HOME"]:
    ours_s, peer_s = median_seconds(lambda: list(measure_series(setup, Event(), seed=0)), plain_inferences(TICKS))
print(f"tick {ours_s / TICKS * 1e6:.2f} µs, inference {peer_s / TICKS * 1e6:.2f} µs: ratio {ours_s / peer_s:.2f}")
