"""Error bars against scatter: coverage with an unknown matrix, and the times that `plan` gives on each rig."""

import os
import tempfile
from threading import Event

import numpy as np

from controller.acquisition.backends import choose_backend
from controller.acquisition.goal import Goal
from controller.acquisition.series import measure_series
from controller.acquisition.setup import Setup
from controller.evaluation.forecast import Plan
from controller.methods.choose import choose_method
from firmware_bridge import load_rig
from sim import load_sample
from sim.matrix import STEPS, conditions_at


def readings(plan: Plan, seconds: float, truth: dict[str, float], repeat: int, seed: int) -> np.ndarray:
    hidden = truth | {"concentration_mM": plan.concentration_mM}
    connector = choose_backend("sim", plan.rig, plan.sample, hidden)
    method = choose_method("fastest", plan.rig, plan.sample, plan.matrix)
    setup = Setup(plan.rig, plan.sample, method, Goal(seconds), connector, plan.matrix)
    results = measure_series(setup, Event(), repeat=repeat, seed=seed)
    return np.array([(result.concentration_mM - plan.concentration_mM, result.std_error_mM) for result in results])


with tempfile.TemporaryDirectory() as os.environ["SPINCOUNT_HOME"]:
    caffeine, benchtop, random = load_sample(), load_rig("benchtop", {"noise": 456}), np.random.default_rng(0)
    for plan in (
        Plan(load_rig("paper"), caffeine, "known", 57, 0.0005, 60),
        Plan(load_rig("pico"), caffeine, "known", 57, 0.0005, 60),
        Plan(benchtop, caffeine, "known", 57, 0.08, 60),
        Plan(load_rig("microtesla"), load_sample("water"), "known", 55400, 0.002, 60),
    ):
        planned_s = plan.forecast(choose_method("fastest", plan.rig, plan.sample)).seconds_to(plan.precision)
        errors, _ = readings(plan, planned_s, {}, 1000, 1).T
        ratio = np.mean(errors**2) / (plan.precision * plan.concentration_mM) ** 2
        print(f"{plan.rig.name}: after the planned {planned_s:.2f} s, the variance is {ratio:.2f} of the planned one")

    plan, covered = Plan(benchtop, caffeine, "unknown", 57, 0.01, 60), []
    for seed in range(200):
        truth = conditions_at(random.normal(size=len(STEPS))).model_dump() | {"phase_deg": random.uniform(-180, 180)}
        ((error, std_error),) = readings(plan, 15, truth, 1, seed)
        covered.append(abs(error) < 1.96 * std_error)
    print(
        f"unknown matrix, within the usual changes: the 95% interval covers the truth in {np.mean(covered):.1%} of runs"
    )
