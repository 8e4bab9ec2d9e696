"""Turns a `--method` argument into a method."""

import math
from collections.abc import Mapping
from pathlib import Path

from controller.design.library import design, earlier_design
from controller.methods import Method
from controller.methods.feedback import Feedback
from controller.methods.waveform import Waveform, read_drive_table
from controller.runfile.method_names import DESIGNED, SHIPPED
from firmware_bridge.errors import InputError
from firmware_bridge.rig import Rig
from policies.loading import load_policies, shipped_folder
from sim.model import grid_sizes, line_frequencies_hz
from sim.polarising import head_start, schedule_of
from sim.sample import Sample
from sim.spins import POLARISING


def choose_method(
    choice: str,
    rig: Rig,
    sample: Sample,
    matrix: str = "known",
    seconds: float = math.inf,
    hashes: Mapping[str, str] | None = None,
) -> Method:
    """`matrix` is what `fastest` is designed for. A run of few `seconds` gets a shorter first pre-polarising.

    Of a method that ships, the version with a calibration's `hashes` is preferred to today's.
    """
    line_frequencies_hz(rig, sample)  # a sample that the rig cannot follow is the first thing to say
    grid_sizes(rig, sample)
    name, path, run_ticks = choice.lower(), Path(choice), seconds / rig.tick_s
    if name in DESIGNED:
        earlier = earlier_design(name, hashes.get("drive", "")) if hashes else None
        levels = design(name, rig, sample, matrix) if earlier is None else earlier
        return Waveform(name, levels, head_start(int((levels != POLARISING).argmax()), run_ticks))
    if name == "policies" or path.is_dir():
        name, folder = (name, shipped_folder(rig, hashes)) if name == "policies" else (path.resolve().name, path)
        return Feedback(name, load_policies(folder, rig, sample), rig, schedule_of(rig, sample, run_ticks))
    if path.suffix.lower() == ".onnx":
        raise InputError(f"--method {choice}: give the folder that holds chirp.onnx, spoil.onnx and toggle.onnx")
    if not path.exists():
        raise InputError(
            f"no method '{choice}': give a policy folder, a CSV or .seq file, or one of {', '.join(SHIPPED)}"
        )
    if path.suffix.lower() == ".seq":
        from controller.methods.pulseq import read_pulseq  # pypulseq is slow to import

        return Waveform(path.name, read_pulseq(path, rig, sample))
    return Waveform(path.name, read_drive_table(path, rig))
