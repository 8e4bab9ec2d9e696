"""4 mM of phosphate whose T1 and T2 are from 1/20 to 1.5 times those listed, on `benchtop` at noise 10.5 in 120 s."""

import os
import tempfile
from pathlib import Path

import numpy as np

import spincount
from benchmarks._draws import Tally, draws_asked, log_uniform, strength
from controller.design.for_compounds import CompoundShots
from controller.methods.waveform import write_drive_table
from firmware_bridge import load_rig
from sim import load_sample
from sim.matrix import STEPS
from sim.model import with_carrier

USUAL_MM, SECONDS, RIVAL_DRAWS = 4, 120, 30
sample = load_sample("phosphate")
rig = with_carrier(load_rig("benchtop", {"noise": 10.5}), sample)
chooser, ticks = CompoundShots(rig, sample, "unknown", neighbour_share=1e-6), SECONDS / rig.tick_s


def draw_scales(random: np.random.Generator) -> list[float]:
    t1_scale = log_uniform(random, 1 / 20, 1.5)
    return [t1_scale, log_uniform(random, 1 / 20, min(1.5, t1_scale * 5 / 0.4))]


def best_for(scales: list[list[float]]) -> tuple[list, float]:
    """The best fixed plan for those matrices, and the geometric mean of its Cramér–Rao bounds."""
    return chooser.best(np.array([USUAL_MM]), np.log(scales)[:, None] / STEPS["t1_scale"], {}, ticks, ticks / 4)


with tempfile.TemporaryDirectory() as os.environ["SPINCOUNT_HOME"]:
    fixed, random = Path(os.environ["SPINCOUNT_HOME"]) / "fixed.csv", np.random.default_rng(2**32)
    plan, fixed_bound_mM = best_for([draw_scales(random) for _ in range(32)])
    write_drive_table(chooser.menu.levels(plan), rig, fixed)
    adaptive, same, rival, told = Tally("adaptive"), Tally("adaptive, on the rival's draws"), Tally("fixed"), []
    for count, seed in enumerate(draws_asked()):
        t1_scale, t2_scale = scales = draw_scales(random := np.random.default_rng(seed))
        mM = USUAL_MM * strength(seed, random)
        truth = {
            "concentration_mM": mM,
            "t1_scale": t1_scale,
            "t2_scale": t2_scale,
            "phase_deg": random.uniform(-180, 180),
        }
        truth |= {"b1_scale": random.normal(1, 0.02), "offset_hz": random.normal(0, 3)}
        options = {
            "rig": "benchtop",
            "set": {"noise": 10.5},
            "sample": "phosphate",
            "matrix": "unknown",
            "seconds": SECONDS,
        }
        for method, tallies in (
            {"adaptive": [adaptive, same], fixed: [rival]} if count < RIVAL_DRAWS else {"adaptive": [adaptive]}
        ).items():
            result = spincount.measure(**options, method=method, truth=truth, seed=seed)
            Path(result.run_file).unlink()
            for tally in tallies:
                tally.add(result.concentration_mM, result.std_error_mM, mM, result.valid, mM == USUAL_MM)
            if not result.valid or abs(result.concentration_mM - mM) > 3 * result.std_error_mM:
                print(f"seed {seed} by {result.method}, {mM:.2f} mM:", str(result).splitlines()[0], result.flags)
        told += [best_for([scales])[1] / USUAL_MM] if count < RIVAL_DRAWS else []
print(adaptive, same, rival, sep="\n")
print(f"Cramér–Rao bounds: {fixed_bound_mM / USUAL_MM:.1%} for the fixed sequence, and for one that is told the truth")
print("{:.1%} at the median, with half of them from {:.1%} to {:.1%}".format(*np.percentile(told, [50, 25, 75])))
