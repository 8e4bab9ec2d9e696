"""The README's table: the instrument time that each method really takes to 1% on 57 mM of caffeine."""

import os
import tempfile
from pathlib import Path

from benchmarks._timing import last_result, start
from controller.runfile.method_names import DESIGNED

WHERE = ("--rig", "benchtop", "--set", "noise=456", "--json")


def seconds_to_one_percent(method: str, matrix: str) -> str:
    """A method that needs hours is left to the plan."""
    planned = last_result(start("plan", *WHERE, "--method", method, "--matrix", matrix).communicate()[0])
    if planned["seconds"] is None or planned["seconds"] > 7200:
        return f"({planned['seconds']:,.0f} s)" if planned["seconds"] else "(never)"
    run = start(
        "measure",
        *WHERE,
        "--method",
        method,
        "--matrix",
        matrix,
        "--precision",
        0.01,
        "--max-seconds",
        1e4,
        "--seed",
        1,
    )
    result = last_result(run.communicate()[0])
    Path(result["run_file"]).unlink()
    return f"{result['instrument_seconds']:,.0f} s ({result['concentration_mM']:.1f} mM)"


with tempfile.TemporaryDirectory() as os.environ["SPINCOUNT_HOME"]:
    for name in (*DESIGNED, "policies"):
        plan = last_result(start("plan", *WHERE, "--method", name).communicate()[0])
        times = " | ".join(seconds_to_one_percent(name, matrix) for matrix in ("known", "unknown"))
        print(f"| `{name}` | {plan['ceiling_share']:.1%} | {times} |", flush=True)
    print(f"| The ceiling | 100% | {plan['ceiling_seconds']:.0f} s | |")
