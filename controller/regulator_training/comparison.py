"""Compares the regulators on the simulated magnet itself, on seeds that none of them was fitted to."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from rich.table import Table

from controller.results.outcome import Outcome
from firmware_bridge.errors import InputError
from firmware_bridge.rig import Rig
from policies.regulators import Regulator
from policies.regulators.loading import load_folder, load_regulator
from policies.regulators.pid import Unregulated
from policies.regulators.trial import drifting, run_trial
from policies.regulators.tuning import tune_pids
from sim.sample import Sample

MAX_SECONDS = 86400.0
_SHOWN_S = 20.0


class Compared(Outcome):
    mean_abs_error_hz: dict[str, float]
    worst_seed_hz: dict[str, float]
    best: str
    first_seed: int
    seeds: int
    seconds: float
    simulated: bool = True


@dataclass(frozen=True)
class Comparison:
    seeds: range
    steps: int
    step_s: float
    errors_hz: dict[str, np.ndarray]  # the mean absolute error on each seed
    openings_hz: dict[str, np.ndarray]  # the error at the start of the first seed

    @property
    def means_hz(self) -> dict[str, float]:
        return {name: float(errors.mean()) for name, errors in self.errors_hz.items()}

    @property
    def best(self) -> str:
        return min(self.means_hz, key=self.means_hz.__getitem__)

    def summary(self) -> Compared:
        return Compared(
            mean_abs_error_hz=self.means_hz,
            worst_seed_hz={name: float(errors.max()) for name, errors in self.errors_hz.items()},
            best=self.best,
            first_seed=self.seeds.start,
            seeds=len(self.seeds),
            seconds=self.steps * self.step_s,
        )


def compare(rig: Rig, sample: Sample, folder: Path | None, seeds: range, seconds: float) -> Comparison:
    """`learned` is the regulator in `folder`, or else the shipped one."""
    if not 1 <= seconds <= MAX_SECONDS:
        raise InputError(f"--seconds must be from 1 to {MAX_SECONDS:.0f} (a day), not {seconds:g}")
    rig, step_s = drifting(rig), rig.step_s
    learned = load_folder(folder, rig) if folder else load_regulator("learned", rig, sample)
    regulators: list[Regulator] = [Unregulated(), *tune_pids(rig, sample).values(), learned]
    comparison = Comparison(seeds, round(seconds / step_s), step_s, {}, {})
    for regulator in regulators:
        errors_hz = comparison.errors_hz[regulator.name] = np.empty(len(seeds))
        for at, seed in enumerate(seeds):
            trace_hz = run_trial(regulator, rig, sample, seed, comparison.steps).true_error_hz
            errors_hz[at] = np.abs(trace_hz).mean()
            comparison.openings_hz.setdefault(regulator.name, trace_hz[: round(_SHOWN_S / step_s)])
    return comparison


def tabulate(comparison: Comparison) -> Table:
    seconds, means_hz = comparison.steps * comparison.step_s, comparison.means_hz
    caption = f"Simulated: {len(comparison.seeds)} seeds of {seconds:.0f} s. Best: {comparison.best}."
    table = Table("Regulator", "Mean |error| (Hz)", "Of the PID's", "Worst seed (Hz)", caption=caption)
    for name, mean_hz in means_hz.items():
        share = f"{mean_hz / means_hz['pid']:.2f}" if means_hz["pid"] else ""
        table.add_row(name, f"{mean_hz:.3g}", share, f"{comparison.errors_hz[name].max():.3g}")
    return table


def draw(comparison: Comparison) -> Figure:
    figure, names = Figure(figsize=(11, 7), layout="constrained"), list(comparison.errors_hz)
    axes = figure.subplot_mosaic([[name, "seeds"] for name in names], width_ratios=[3, 2])
    for at, (name, trace_hz) in enumerate(comparison.openings_hz.items()):
        axes[name].plot(np.arange(1, len(trace_hz) + 1) * comparison.step_s, trace_hz, f"C{at}", linewidth=1)
        axes[name].set_title(name, loc="left")
        axes[name].set_ylabel("Error (Hz)")
        if at > 1:
            axes[name].sharey(axes["pid"])
        errors_hz = comparison.errors_hz[name]
        axes["seeds"].plot(at + np.linspace(-0.2, 0.2, len(errors_hz) + 2)[1:-1], errors_hz, f"C{at}.")
        axes["seeds"].hlines(errors_hz.mean(), at - 0.3, at + 0.3, "0.2")
    axes[names[-1]].set_xlabel(f"Time on seed {comparison.seeds.start} (s)")
    axes["seeds"].set_xticks(
        range(len(names)), [f"{name}\n{mean:.3g} Hz" for name, mean in comparison.means_hz.items()]
    )
    axes["seeds"].set(ylabel="Mean |error| of each seed (Hz)", title="Simulated")
    axes["seeds"].set_yscale("log" if min(comparison.means_hz.values()) else "linear")
    return figure
