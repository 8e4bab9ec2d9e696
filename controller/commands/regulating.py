"""The commands that learn and compare the regulators which hold the field."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from controller.acquisition.options import (
    File,
    Option,
    Seed,
    Subject,
    described,
)
from controller.commands.keywords import Progress, command, listed
from controller.results.wording import rendered

if TYPE_CHECKING:
    from controller.regulator_training.comparison import Compared
    from controller.regulator_training.log_recording import Recorded
    from controller.regulator_training.pipeline import FittedSurrogate, TrainedRegulator

Steps = Annotated[int | None, Option("Training steps.", "N", min=1)]


@command()
def regulator_log(
    *,
    out: Annotated[File, Option("The log; never overwritten.", "LOG.csv")],
    seconds: Annotated[float, Option("Its length.", "S")] = 7200,
    excitation_hz: Annotated[float, Option("How far the trim is shaken each way.", "HZ")] = 1,
    backend: Annotated[str, Option("Whose magnet it is.", "sim|serial:PORT")] = "sim",
    method: Annotated[File, Option("What an instrument measures with meanwhile.", "M")] = "fastest",
    seed: Seed = None,
    progress: Progress = False,
    **options: Unpack[Subject],
) -> "Recorded":
    """Record the trim, the error and the sensors under a small excitation."""
    from controller.regulator_training.log_recording import record_log

    measurement = described(**options, backend=backend, method=method, seconds=seconds, seed=seed)
    return record_log(Path(out), seconds, excitation_hz, measurement, progress)


@command()
def regulator_fit(
    path: Annotated[File, Option("A log, or a regulated run file.", "LOG.csv")],
    *,
    out: Annotated[File, Option("The folder for the surrogate.", "DIR")],
    preset: Annotated[str, Option("The columns' roles.", "magnet|booster")] = "magnet",
    setting: Annotated[str | None, Option("What the regulator changes.", "COLUMN")] = None,
    error: Annotated[str | None, Option("What it holds at zero.", "COLUMN")] = None,
    sensor: Annotated[str | Sequence[str] | None, Option("What it reads. Repeatable.", "COLUMN|none")] = None,
    time: Annotated[str | None, Option("Seconds, or ISO 8601 times.", "COLUMN")] = None,
    steps: Steps = None,
    seed: Seed = None,
) -> "FittedSurrogate":
    """Fit an LSTM surrogate to a log. Needs the 'train' extra."""
    from controller.regulator_training.log_reading import choose_roles
    from controller.regulator_training.pipeline import fit_folder

    return fit_folder(Path(path), choose_roles(preset, setting, error, listed(sensor)), time, Path(out), steps, seed)


@command()
def regulator_train(
    folder: Annotated[File, Option("The folder that `fit` filled.", "DIR")],
    *,
    algorithm: Annotated[str, Option("The learning algorithm.", "ddpg|ddqn")] = "ddpg",
    out: Annotated[File | None, Option("Another folder for the regulator.", "DIR")] = None,
    steps: Steps = None,
    seed: Seed = None,
    resume: Annotated[bool, Option("Go on from the checkpoint.")] = False,
) -> "TrainedRegulator":
    """Train a regulator on a surrogate, and export it as ONNX. Needs the 'train' extra."""
    from controller.regulator_training.pipeline import train_folder

    return train_folder(Path(folder), Path(out or folder), algorithm.lower(), steps, seed, resume)


@command()
def regulator_evaluate(
    folder: Annotated[File | None, Option("Your own learned regulator.", "[DIR]")] = None,
    *,
    seeds: Annotated[int, Option("Simulated magnets.", "N", min=1, max=10_000)] = 20,
    seconds: Annotated[float, Option("Time on each.", "S")] = 300,
    plot: Annotated[File | None, Option("Also draw the errors.", "FILE.png")] = None,
    seed: Annotated[int, Option("The first of the seeds.", "N", min=0, max=2**62)] = 0,
    **options: Unpack[Subject],
) -> "Compared":
    """Compare the regulators on the simulated magnet."""
    from controller.acquisition.setup import load_subject
    from controller.files.figures import save_figure
    from controller.regulator_training.comparison import compare, draw, tabulate

    comparison = compare(
        *load_subject(options, "a regulator"), Path(folder) if folder else None, range(seed, seed + seeds), seconds
    )
    if plot:
        save_figure(draw(comparison), Path(plot))
    return comparison.summary().shown_as(rendered(tabulate(comparison)), plot)
