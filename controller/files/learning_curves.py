"""Saves a training's learning curves."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from controller.files.figures import save_figure
from controller.files.kinds import csv_table
from controller.files.outputs import saving

_CURVES = csv_table("a learning curve", b"job,steps,mean_return")


def save_curves(curves: Mapping[str, Mapping[str, Sequence[tuple[int, float]]]], folder: Path) -> None:
    """For each stage, a table and a plot of its jobs."""
    for stage, jobs in curves.items():
        with saving(folder / f"{stage}-curve.csv", _CURVES) as scratch, scratch.open("w", newline="") as file:
            rows = ((name, *point) for name, curve in jobs.items() for point in curve)
            csv.writer(file).writerows([("job", "steps", "mean_return"), *rows])
        figure = Figure(figsize=(8, 4.5), layout="constrained")
        axes = figure.subplots()
        kinds = list(dict.fromkeys(name.rpartition("-")[0] for name in jobs))
        lines = {}
        for name, curve in jobs.items():
            kind = name.rpartition("-")[0]
            steps, returns = [point[0] for point in curve], [point[1] for point in curve]
            (lines[kind],) = axes.plot(steps, returns, color=f"C{kinds.index(kind)}", linewidth=1)
        axes.legend(lines.values(), lines)
        axes.set(xlabel="Steps", ylabel="Mean return, with exploration")
        save_figure(figure, folder / f"{stage}-curve.png")
