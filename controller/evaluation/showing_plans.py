"""A plan as a table and as a plot."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from rich.table import Column, Table
from rich.text import Text

from controller.evaluation.forecast import Forecast, Plan


def _rounded(value: float | None, unit: str, missing: str) -> str:
    return missing if value is None else f"{float(f'{value:.3g}'):,.10g}{unit}"


def tabulate(plan: Plan, forecasts: Sequence[Forecast]) -> Table:
    table = Table(
        Column("Method", no_wrap=True),
        *(
            Column(name, justify="right")
            for name in (f"Time to {100 * plan.precision:g}%", f"Detection limit in {plan.seconds:g} s", "Of ceiling")
        ),
        caption=Text(
            f"Simulated: {plan.concentration_mM:g} mM of {plan.sample.name} on {plan.rig.name}, "
            f"noise {plan.noise:.4g}, matrix {plan.matrix}."
        ),
    )
    for row in map(plan.row, forecasts):
        share = "" if row.ceiling_share is None else f"{row.ceiling_share:.1%}"
        times = _rounded(row.seconds, " s", "never"), _rounded(row.detection_limit_mM, " mM", "none")
        table.add_row(Text(row.method), *times, share)
    if plan.ceiling_seconds:
        table.add_section()
        table.add_row("the ceiling", _rounded(plan.ceiling_seconds, " s", ""), "", "100%")
    return table


def draw(plan: Plan, forecasts: Sequence[Forecast]) -> Figure:
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log")
    reached_s = [s for forecast in forecasts if (s := forecast.seconds_to(plan.precision))] or [plan.seconds]
    times_s = np.geomspace(
        max(min(reached_s) / 300, plan.rig.tick_s), min(max(reached_s), 1e3 * min(reached_s)) * 10, 400
    )
    names = [forecast.method for forecast in forecasts]
    for forecast in forecasts:
        axes.plot(times_s, [100 * forecast.precision(seconds) for seconds in times_s])
    if plan.ceiling_seconds:
        axes.plot(times_s, 100 * plan.precision * np.sqrt(plan.ceiling_seconds / times_s), "k--", linewidth=1)
        names.append("the ceiling, in the long run")
    for text in axes.legend(axes.lines, names).get_texts():
        text.set_parse_math(False)
    axes.axhline(100 * plan.precision, color="0.6", linewidth=1)
    axes.set(xlabel="Instrument time (s)", ylabel="Standard error (%, simulated)")
    axes.set_ylim(10 * plan.precision, 5000 * plan.precision)
    return figure
