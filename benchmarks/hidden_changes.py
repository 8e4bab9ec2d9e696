"""How often a 10 s result on `paper` is wrong and yet valid, under random hidden changes; and healthy runs marked."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import tomli_w

from controller.acquisition.analysis import Analysis
from controller.methods.choose import choose_method
from controller.runfile.header import Header
from firmware_bridge import load_rig
from firmware_bridge.backend import RunRequest
from firmware_bridge.loop import run_unrecorded
from sim import load_sample
from sim.virtual.backend import simulated_backends

RUNS, TICKS = int(sys.argv[1]) if sys.argv[1:] else 1000, 50_000
METHODS = ("policies", "fastest", "policies", "one-pulse", "policies", "ernst", "cw", "ssfp", "carr-purcell")
rig, caffeine, random = load_rig(), load_sample(), np.random.default_rng(0)


def sized(least: float, most: float) -> float:
    return float(random.choice([-1, 1]) * np.exp(random.uniform(np.log(least), np.log(most))))


def other_compound(folder: Path) -> Path:
    """Caffeine with one line moved, reweighted or gone."""
    values = caffeine.model_dump(mode="json", exclude_none=True)
    line, kind = values["lines"][random.integers(8)], random.integers(3)
    if kind == 2:
        values["lines"].remove(line)
    else:
        line["ppm" if kind else "weight"] = line["ppm"] + sized(0.003, 20) if kind else float(np.exp(sized(0.03, 1)))
    (folder / "other.toml").write_text(tomli_w.dumps(values))
    return folder / "other.toml"


def hidden_change(folder: Path) -> list[str]:
    """One to three things at once, each from barely noticeable to gross."""
    changes = {
        "t1_scale": np.exp(sized(0.01, 2)),
        "t2_scale": np.exp(sized(0.01, 2)),
        "b1_scale": np.exp(sized(0.002, 1)),
        "offset_hz": sized(0.03, 500),
        "phase_deg": sized(1, 180),
        "drift_hz_per_s": sized(0.003, 30),
        "sample": other_compound(folder),
    }
    return [f"{key}={changes[key]}" for key in random.choice(list(changes), random.choice([1, 1, 2, 3]), False)]


def outcome(name: str, matrix: str, concentration_mM: float, truth: list[str], seed: int) -> str:
    method = methods[name]
    backend = simulated_backends(rig, caffeine, [*truth, f"concentration_mM={concentration_mM}"], False)(seed)
    ticks = run_unrecorded(rig, method.bind, backend, RunRequest(TICKS, method.feedback))
    facts = {"backend": "sim", "capabilities": {"simulated": True}, "phases": (), "hashes": {}, "seed": 0}
    analysis = Analysis(Header(rig=rig, sample=caffeine, method=name, matrix=matrix, **facts), "")
    analysis.update(ticks)
    analysis.estimator.conclude(lambda: [ticks])
    result = analysis.result()
    if not result.valid:
        return "marked"
    if abs(result.concentration_mM - concentration_mM) <= max(0.02 * concentration_mM, 4 * result.std_error_mM):
        return "right"
    print(f"  {name}, {truth}: {result.concentration_mM:.2f} ± {result.std_error_mM:.2f} mM", file=sys.stderr)
    return "wrong and valid"


methods = {name: choose_method(name, rig, caffeine) for name in METHODS}
with tempfile.TemporaryDirectory() as scratch:
    for matrix, concentration_mM, changed, runs in (
        ("known", 57, True, RUNS),
        ("known", 10, True, RUNS // 2),
        ("unknown", 57, True, RUNS // 5),
        ("known", 57, False, RUNS // 2),
        ("known", 0, False, RUNS // 2),
        ("unknown", 57, False, RUNS // 10),
    ):
        counts = Counter(
            outcome(METHODS[n % len(METHODS)], matrix, concentration_mM, hidden_change(Path(scratch)) * changed, n)
            for n in range(runs)
        )
        print(
            f"{'changed' if changed else 'healthy'}, {concentration_mM} mM, matrix {matrix}: {dict(counts)}", flush=True
        )
