"""How near a tune-up comes to hidden departures on `benchtop`, and how right a measurement with its rig then is."""

import io
import itertools
import os
import tempfile
import time
from contextlib import redirect_stderr
from pathlib import Path
from threading import Event

import numpy as np

from controller.acquisition.backends import choose_backend
from controller.acquisition.series import measure_series
from controller.acquisition.setup import choose_setup
from controller.tuneup.spectrometer import Spectrometer
from controller.tuneup.tune_up import tune_up
from firmware_bridge.rig import load_rig
from sim.sample import load_sample

CORNERS = itertools.product((-200, 200), (0.75, 1.25), (0.6, 1.4), (0.6, 1.4))
MEASURED_SECONDS = (5, 60)


def trial(seed: int, corner: tuple[float, ...], folder: Path) -> dict[str, float]:
    offset_hz, b1_scale, t1_scale, t2_scale = corner
    random = np.random.default_rng(seed)
    truth = {"offset_hz": offset_hz, "b1_scale": b1_scale, "t1_scale": t1_scale, "t2_scale": t2_scale}
    truth |= {"phase_deg": random.uniform(-180, 180), "swap_channels": random.integers(2)}
    rig, sample, out = load_rig("benchtop", {"noise": 45}), load_sample(), folder / "rig.toml"
    started_s = time.process_time()
    spectrometer = Spectrometer(choose_backend("sim", rig, sample, truth), seed, Event())
    found = tune_up(spectrometer, rig, sample, out, None, 600)
    assert found.valid, found.flags
    row = {
        "offset error (Hz)": found.offset_hz - offset_hz,
        "drive error (%)": 100 * (found.b1_scale / b1_scale - 1),
        "T1 error (%)": 100 * (found.t1_s / (2.0 * t1_scale) - 1),
        "T2 error (%)": 100 * (found.t2_s / (0.5 * t2_scale) - 1),
        "instrument time (s)": found.instrument_seconds,
        "runs": len(found.run_files),
        "CPU time (s)": time.process_time() - started_s,
    }
    for seconds in MEASURED_SECONDS:
        (result,) = measure_series(choose_setup(seconds=seconds, rig=out, truth=truth), Event(), seed=seed)
        row[f"{seconds} s measurement: error (%)"] = 100 * (result.concentration_mM / 57 - 1)
        row[f"{seconds} s measurement: its std error (%)"] = 100 * result.std_error_mM / 57
        row[f"{seconds} s measurement: not valid"] = not result.valid
    return row


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, redirect_stderr(io.StringIO()):
        os.environ["SPINCOUNT_HOME"] = folder
        rows = [trial(seed, corner, Path(folder)) for seed, corner in enumerate(CORNERS)]
    print(f"{len(rows)} corners{'least':>42}{'most':>9}{'rms':>9}")
    for name in rows[0]:
        values = np.array([row[name] for row in rows], float)
        print(f"{name:<43}{values.min():9.3g}{values.max():9.3g}{np.sqrt(np.mean(values**2)):9.3g}")


if __name__ == "__main__":
    main()
