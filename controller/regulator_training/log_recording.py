"""Records a log for `regulator fit`, from the simulated magnet or from an instrument."""

import secrets
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event

import numpy as np

from controller.acquisition.backends import choose_backend
from controller.acquisition.interrupts import stop_on_signals
from controller.acquisition.options import Measurement
from controller.acquisition.series import measure_series
from controller.acquisition.setup import Setup, choose_setup, load_subject
from controller.files.kinds import csv_table
from controller.files.outputs import check_target, saving, writing
from controller.regulator_training.log_reading import MAX_ROWS, TIME, run_table
from controller.results.outcome import Outcome
from firmware_bridge.errors import InputError, InstrumentFault
from firmware_bridge.rig import Rig
from policies.regulators import VARIABLES
from policies.regulators.coil import gentle_gain, resolution_hz
from policies.regulators.excitation import Excitation
from policies.regulators.trial import LOGGING_SEED, run_trial
from sim.sample import Sample
from sim.sensitivity import trim_range_hz

MAX_SECONDS = 2 * 86400.0
_LOG = csv_table("a log")


class Recorded(Outcome):
    log: str
    rows: int
    seed: int
    run_file: str | None = None  # of an instrument's measurement
    fault: str | None = None  # why that ended early, or lost its lock

    def _describe(self) -> str:
        return f"{self.log}: {self.rows:,} rows, {'measured' if self.run_file else 'simulated'}"


def record_log(out: Path, seconds: float, excitation_hz: float, options: Measurement, progress: bool) -> Recorded:
    """All is checked before anything is recorded."""
    (instrument, held), seed = load_subject(options, "a regulator"), options["seed"]
    capabilities = choose_backend(options["backend"], instrument, held).capabilities
    if not 1 <= seconds <= MAX_SECONDS:
        raise InputError(f"--seconds must be from 1 to {MAX_SECONDS:.0f} (two days), not {seconds:g}")
    least_hz, most_hz = resolution_hz(instrument, held), trim_range_hz(instrument, held) / 4
    if not least_hz <= excitation_hz <= most_hz:
        raise InputError(
            f"--excitation-hz must be from {least_hz:.3g}, the trim's resolution, to {most_hz:.3g}, "
            f"a quarter of its range, not {excitation_hz:g}"
        )
    if not capabilities.streams:
        raise InputError(
            f"--backend {options['backend']}: its readings come after the run, too late for a log; "
            "give sim or serial:PORT"
        )
    check_target(out, _LOG)
    with writing(out):
        TemporaryFile(dir=out.parent).close()
    seed = secrets.randbits(32) if seed is None else seed
    excitation = Excitation(gentle_gain(instrument), excitation_hz, seed)
    if capabilities.simulated:
        return log_simulated(out, instrument, held, excitation, seconds, seed)
    setup = choose_setup(**options)
    with stop_on_signals() as stop:
        return log_measured(out, replace(setup, regulator=excitation), seed, stop, progress)


def log_simulated(out: Path, rig: Rig, sample: Sample, excitation: Excitation, seconds: float, seed: int) -> Recorded:
    steps = min(round(seconds / rig.step_s), MAX_ROWS)
    rows = run_trial(excitation, rig, sample, LOGGING_SEED + seed, steps).steps
    _write(out, np.c_[np.arange(1, steps + 1) * rig.step_s, rows])
    return Recorded(log=str(out), rows=steps, seed=seed)


def log_measured(out: Path, setup: Setup, seed: int, stop: Event, progress: bool = False) -> Recorded:
    """Keeps the steps that were locked, even of a measurement that ended early."""
    (result,) = measure_series(setup, stop, seed=seed, progress=progress)
    table = run_table(Path(result.run_file)) if result.run_file else np.zeros(0)
    if not len(table):
        raise InstrumentFault(
            result.fault or "the signal was never locked, so there is no log; use a stronger sample or more --seconds"
        )
    _write(out, table)
    lost = result.lock and result.lock.state == "lost"
    fault = result.fault or ("the lock was lost" if lost else None)
    return Recorded(log=str(out), rows=len(table), seed=seed, run_file=result.run_file, fault=fault)


def _write(out: Path, table: np.ndarray) -> None:
    with saving(out, _LOG) as scratch, scratch.open("w") as file:
        formats = ["%.4f"] + ["%.8g"] * len(VARIABLES)
        np.savetxt(file, table, formats, ",", header=",".join([TIME.name, *VARIABLES]), comments="")
