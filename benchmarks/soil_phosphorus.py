"""A real soil extract's lines as 70 mM of phosphorus, by `soil-phosphorus` at noise 3 and a spread of 3 Hz in 300 s."""

import os
import tempfile
from pathlib import Path

import numpy as np

import spincount
from benchmarks._draws import Tally, draws_asked, strength, write_sample
from sim import load_sample

PEAKS = Path(__file__).parents[2] / "shared/nmr-data/soil/PR_3_0to11_peaks.csv"
ATOMS_MM = 70
if not PEAKS.exists():
    print("skipped: the public recordings are not beside the checkout")
    raise SystemExit
ppm, areas = np.loadtxt(PEAKS, skiprows=2, usecols=(0, 3), unpack=True)  # the first peak is an added standard
shares = areas / areas.sum()
regions = {
    region.name: shares[(region.ppm[0] <= ppm) & (ppm < region.ppm[1])].sum()
    for region in load_sample("soil-phosphorus").regions
}

with tempfile.TemporaryDirectory() as os.environ["SPINCOUNT_HOME"]:
    total, tallies = Tally("total"), {name: Tally(name) for name in regions}
    for seed in draws_asked():
        random = np.random.default_rng(seed)
        lines = np.c_[ppm, shares, random.uniform(0.7, 1.3, len(ppm)), random.uniform(0.05, 0.09, len(ppm))]
        atoms_mM = ATOMS_MM * strength(seed, random)
        truth = {
            "sample": write_sample(Path(os.environ["SPINCOUNT_HOME"]) / "hidden.toml", "31P", lines),
            "concentration_mM": atoms_mM,
        }
        result = spincount.measure(
            rig="benchtop",
            set={"noise": 3, "spread_hz": 3},
            sample="soil-phosphorus",
            seconds=300,
            truth=truth,
            seed=seed,
        )
        Path(result.run_file).unlink()
        total.add(result.atoms_mM, result.std_error_mM, atoms_mM, result.valid, atoms_mM == ATOMS_MM)
        for one in result.components:
            tallies[one.name].add(
                one.atoms_mM, one.std_error_mM, atoms_mM * regions[one.name], result.valid, atoms_mM == ATOMS_MM
            )
        if not result.valid:
            print(f"seed {seed}: {result.flags}")
print(total, *tallies.values(), sep="\n")
