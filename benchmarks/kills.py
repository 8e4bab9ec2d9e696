"""Kills 50 runs at random moments, and reports what their files lost. Linux only."""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py

from benchmarks._timing import SPINCOUNT
from controller.acquisition.status import read_status, shared_status_file
from controller.records.export import export_csv
from controller.records.plot import plot_run
from controller.records.reanalysis import reanalyse
from controller.records.report import report_html

KILLS, LATEST_S, TICK_S = 50, 2.5, 200e-6
# A paced run's recorder is in a session of its own, which only the last of these reaches.
CASES = [(paced, victim) for paced in (False, True) for victim in ("process", "group")] + [(True, "every process")]


def kill_one(path: Path, paced: bool, victim: str, after_s: float) -> float:
    """The seconds of wall time that the file lacks, at most."""
    command = [*SPINCOUNT, "measure", "--seconds", "36000", "--out", str(path), *["--realtime"] * paced]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as process:
        while not path.exists():
            if process.poll() is not None:
                raise SystemExit(process.communicate()[1].decode())
            time.sleep(0.002)
        made_at = time.time()
        time.sleep(after_s)
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        killed_at = time.time()
        for child in children if victim == "every process" else ():
            os.kill(int(child), signal.SIGKILL)
        (os.kill if victim == "process" else os.killpg)(process.pid, signal.SIGKILL)
        process.communicate()
    with h5py.File(path) as plain:
        ticks = len(plain["ticks"][:])
    result = reanalyse(path)
    assert (
        export_csv(path, path.with_suffix(".csv")) == result.ticks == ticks >= read_status(shared_status_file()).ticks
    )
    assert not result.std_error_mM or abs(result.concentration_mM - 57) < 6 * result.std_error_mM
    plot_run(path, path.with_suffix(".png"))
    assert "Provenance" in report_html(path)
    # The first tick comes after the file is made, and flat out a block is written as soon as it is simulated.
    return killed_at - (made_at + ticks * TICK_S if paced else path.stat().st_mtime)


moments, lost_s = random.Random(1), {case: [] for case in CASES}
for number in range(KILLS):
    case = CASES[number % len(CASES)]
    with tempfile.TemporaryDirectory() as os.environ["SPINCOUNT_HOME"]:
        run_file = Path(os.environ["SPINCOUNT_HOME"], "run.h5")
        lost_s[case].append(kill_one(run_file, *case, moments.uniform(0, LATEST_S)))
for (paced, victim), losses in lost_s.items():
    print(f"{'paced' if paced else 'flat out'}, {victim}: {len(losses)} kills lost at most {max(losses):.2f} s")
kept = sum(loss < 1 for losses in lost_s.values() for loss in losses)
print(f"{kept} of {KILLS} opened in h5py, gave an export, plot, report and estimate, and lost under a second")
sys.exit(kept < KILLS)
