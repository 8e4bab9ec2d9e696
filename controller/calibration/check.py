"""Measures a known standard by the working method and by `one-pulse`, and judges both."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from threading import Event

from controller.acquisition.series import measure_series
from controller.acquisition.setup import Setup
from controller.calibration.chart import Check, append_check, chart_path, chart_problems, read_chart
from controller.calibration.plots import plot_chart
from controller.files.outputs import writing
from controller.methods.choose import choose_method
from controller.results.flags import advice_lines, in_order
from controller.results.outcome import Outcome
from controller.results.result import Component, Result
from controller.results.wording import labelled_lines, with_error
from firmware_bridge.errors import InputError, InstrumentFault

SIGMAS = 4
# With error bars that would let this much pass, a check shows nothing.
WIDEST_SHARE = 0.2
PROBLEMS = {
    "invalid_run": "A run is not valid. Follow its flags, and check again.",
    "standard_off": "The standard does not read as it should. Check the tube, then run tune-up and calibrate.",
    "methods_disagree": "The method and one-pulse differ, so the model is wrong for one of them. Run tune-up.",
    "inconclusive": "The error bars are too wide to show a fault. Raise --seconds, or use a stronger standard.",
    "out_of_control": "The reading is outside the chart's limits. Check again; if it stays there, calibrate.",
    "shifted": "Nine checks in a row lie on one side of the chart's centre. Run tune-up and calibrate.",
}


class Checked(Check, Outcome):
    plot: str
    components: list[Component]


def run_check(
    setup: Setup, expected_mM: float, tolerance: float, stop: Event, seed: int | None = None, progress: bool = False
) -> Checked:
    """The check, which is added to its chart."""
    if not expected_mM > 0:
        raise InputError("--concentration: a check needs a standard above 0 mM, not a blank")
    if not 0 < tolerance < 1:
        raise InputError(f"--tolerance is a share between 0 and 1, such as 0.02 for 2%, not {tolerance:g}")
    setups = [setup]
    if not setup.sample.all_regions:  # which one pulse cannot count
        if setup.method.name == "one-pulse":
            raise InputError("--method one-pulse is what the check compares with; choose another")
        one_pulse = choose_method("one-pulse", setup.rig, setup.sample, setup.matrix, setup.goal.seconds)
        setups.append(replace(setup, method=one_pulse, calibration=None))
    chart = chart_path(setup, expected_mM)
    with writing(chart):
        earlier = read_chart(chart)
    results: list[Result] = []
    for each in setups:
        (result,) = measure_series(each, stop, seed=None if seed is None else seed + len(results), progress=progress)
        results.append(result)
        if result.fault or stop.is_set():
            break
    if stop.is_set():
        raise InstrumentFault("the check was stopped, and is not added to the chart")
    check = judge(results, expected_mM, tolerance, earlier)
    append_check(chart, check)
    plot_chart([*earlier, check], tolerance, setup, plot := chart.with_suffix(".png"))
    return Checked(**dict(check), plot=str(plot), components=results[0].components).shown_as(
        _describe(check, results[0], setup.scope.title, plot), plot
    )


def judge(results: Sequence[Result], expected_mM: float, tolerance: float, earlier: Sequence[Check]) -> Check:
    """`results` are the method's and, unless that faulted or was of regions, one-pulse's."""
    value_mM, error_mM = results[0].concentration_mM, results[0].std_error_mM
    ratio, ratio_error = _ratio(results)
    problems = set() if all(result.valid for result in results) else {"invalid_run"}
    comparisons = {"methods_disagree": (ratio, ratio_error)} if len(results) > 1 else {}
    if value_mM is not None and error_mM is not None:
        comparisons["standard_off"] = value_mM / expected_mM, error_mM / expected_mM
        problems.update(chart_problems(earlier, value_mM, error_mM))
    for problem, (share, error) in comparisons.items():
        if share is not None and error is not None and abs(share - 1) > max(tolerance, SIGMAS * error):
            problems.add(problem)
        elif "invalid_run" not in problems and (error is None or SIGMAS * error > max(tolerance, WIDEST_SHARE)):
            problems.add("inconclusive")
    return Check(
        time=datetime.now(UTC),
        expected_mM=expected_mM,
        concentration_mM=value_mM,
        std_error_mM=error_mM,
        method_over_one_pulse=ratio,
        ratio_std_error=ratio_error,
        valid=not problems,
        problems=[problem for problem in PROBLEMS if problem in problems],
        # One-pulse is always read on the rig's own scale.
        flags=in_order({*results[0].flags, *(flag for flag in results[-1].flags if flag != "uncalibrated")}),
        run_files=[result.run_file for result in results],
        fault=results[-1].fault,
    )


def _ratio(results: Sequence[Result]) -> tuple[float | None, float | None]:
    """Of the two raw readings, which share the rig's scale whether or not that is known."""
    (ours, our_error), (theirs, their_error) = results[0].raw_reading, results[-1].raw_reading
    if len(results) < 2 or ours is None or our_error is None or theirs is None or their_error is None:
        return None, None
    if theirs <= SIGMAS * their_error:
        return None, None
    return ours / theirs, math.hypot(our_error, their_error * ours / theirs) / theirs


def _describe(check: Check, result: Result, title: str, plot: Path) -> str:
    rows = []
    if check.concentration_mM is not None and check.std_error_mM is not None:
        reading = with_error(check.concentration_mM, check.std_error_mM)
        rows.append(("Standard", f"{reading} mM, {check.concentration_mM / check.expected_mM - 1:+.2%} off"))
    rows += result.component_rows()
    if check.method_over_one_pulse is not None and check.ratio_std_error is not None:
        rows.append(("Over one-pulse", with_error(check.method_over_one_pulse, check.ratio_std_error)))
    if check.fault:
        rows.append(("Fault", check.fault))
    rows.append(("Control chart", str(plot)))
    headline = f"{check.expected_mM:g} mM of {title}: {'passed' if check.valid else 'FAILED'}"
    problems = (f"  {problem}: {PROBLEMS[problem]}" for problem in check.problems)
    return "\n".join([headline, *labelled_lines(rows), *problems, *advice_lines(check.flags, result.options)])
