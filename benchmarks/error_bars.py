"""Error bars against scatter, after the times that `plan` gives on each rig."""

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


def readings(plan: Plan, seconds: float, repeat: int, seed: int) -> np.ndarray:
    hidden = {"concentration_mM": plan.concentration_mM}
    connector = choose_backend("sim", plan.rig, plan.sample, hidden)
    method = choose_method("fastest", plan.rig, plan.sample, plan.matrix)
    setup = Setup(plan.rig, plan.sample, method, Goal(seconds), connector, plan.matrix)
    results = measure_series(setup, Event(), repeat=repeat, seed=seed)
    return np.array([(result.concentration_mM - plan.concentration_mM, result.std_error_mM) for result in results])


with tempfile.TemporaryDirectory() as os.environ["SPINCOUNT_HOME"]:
    caffeine, benchtop = load_sample(), load_rig("benchtop", {"noise": 456})
    for plan in (
        Plan(load_rig("paper"), caffeine, "known", 57, 0.0005, 60),
        Plan(load_rig("pico"), caffeine, "known", 57, 0.0005, 60),
        Plan(benchtop, caffeine, "known", 57, 0.08, 60),
        Plan(load_rig("microtesla"), load_sample("water"), "known", 55400, 0.002, 60),
    ):
        planned_s = plan.forecast(choose_method("fastest", plan.rig, plan.sample)).seconds_to(plan.precision)
        errors, _ = readings(plan, planned_s, 1000, 1).T
        ratio = np.mean(errors**2) / (plan.precision * plan.concentration_mM) ** 2
        print(f"{plan.rig.name}: after the planned {planned_s:.2f} s, the variance is {ratio:.2f} of the planned one")
