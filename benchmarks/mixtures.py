"""Three mixtures on `benchtop`, in amounts drawn at random: a solute, a minor neighbour, and oil in water."""

import os
import tempfile
from pathlib import Path

import numpy as np

import spincount
from benchmarks._draws import Tally, draws_asked, log_uniform, strength, write_sample

CAFFEINE_1H = [(7.88, 1, 3, 1), (3.94, 3, 1.5, 0.8), (3.50, 3, 1.5, 0.8), (3.33, 3, 1.5, 0.8)]
PHYTATE = [(5.6, 1, 1, 0.1), (4.7, 2, 1, 0.1), (4.35, 2, 1, 0.1), (4.2, 1, 1, 0.1)]


def caffeine_in_water(share: float, random: np.random.Generator) -> tuple[dict, list[float]]:
    truth = {"caffeine.concentration_mM": 11 * share, "water.concentration_mM": random.uniform(54_000, 55_400)}
    analytes = [write_sample(home / "caffeine.toml", "1H", CAFFEINE_1H), "water"]
    return {"analyte": analytes, "method": "one-pulse", "seconds": 20, "truth": truth}, [*truth.values()]


def phytate_by_orthophosphate(share: float, random: np.random.Generator) -> tuple[dict, list[float]]:
    truth = {"phytate.concentration_mM": 0.3 * share, "ortho.concentration_mM": random.uniform(9, 11)}
    lines = {"phytate": PHYTATE, "ortho": [(6, 1, 2, 0.2)]}
    analytes = [write_sample(home / f"{name}.toml", "31P", own) for name, own in lines.items()]
    return {"analyte": analytes, "method": "fastest", "seconds": 60, "truth": truth}, [*truth.values()]


def oil_in_water(share: float, random: np.random.Generator) -> tuple[dict, list[float]]:
    amounts = [30_000 * share, random.uniform(60_000, 80_000)]
    oil_t1_s, water_t1_s = log_uniform(random, 0.05, 0.5), log_uniform(random, 0.6, 3.5)
    oil = random.uniform(0.9, 5.3), amounts[0] or 1e-6, oil_t1_s, log_uniform(random, 0.03, min(0.3, oil_t1_s))
    water = 4.7, amounts[1], water_t1_s, log_uniform(random, 0.6, min(2.5, water_t1_s))
    truth = {"sample": write_sample(home / "hidden.toml", "1H", [oil, water]), "concentration_mM": 1}
    return {"sample": "oil-and-water", "seconds": 40, "truth": truth}, amounts


with tempfile.TemporaryDirectory() as os.environ["SPINCOUNT_HOME"]:
    home = Path(os.environ["SPINCOUNT_HOME"])
    for draw in (caffeine_in_water, phytate_by_orthophosphate, oil_in_water):
        tallies: dict[str, Tally] = {}
        for seed in draws_asked():
            random = np.random.default_rng(seed)
            options, amounts = draw(share := strength(seed, random), random)
            result = spincount.measure(rig="benchtop", set={"noise": 10.5}, seed=seed, **options)
            Path(result.run_file).unlink()
            for one, mM in zip(result.components, amounts, strict=True):
                tally = tallies.setdefault(one.name, Tally(one.name))
                tally.add(one.concentration_mM, one.std_error_mM, mM, result.valid, share == 1)
            if not result.valid:
                print(f"seed {seed}: {result.flags}")
        print(*tallies.values(), sep="\n", flush=True)
