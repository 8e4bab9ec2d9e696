"""The whole recipe, from a rig and a sample to three ONNX files."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize

from firmware_bridge.errors import InputError
from firmware_bridge.rig import Rig
from policies.card import Role
from policies.dense import Layer
from policies.observation import DEAD_BAND, DRIVE_INPUTS, INPUT_BOUND, MIN_DWELL_TICKS, TOGGLE_INPUTS, input_scales
from policies.training.export import export_policy
from policies.training.figures import CONCENTRATIONS_MM, card_figures, measure_figures
from policies.training.grape.cycle import CHIRP_TICKS, CycleDesign, merit
from policies.training.grape.distil import RUNTIME_SCALE_TICKS, distil, timer, with_feedback
from sim.sample import Sample

STARTS, ITERATIONS, FEEDBACK_TRIALS = 6, 1500, 60
MAX_DISTILLED_TICKS = 700
_FOR_EVER_TICKS = 1 << 20


def design_policies(
    rig: Rig,
    sample: Sample,
    seed: int,
    iterations: int | None,
    report: Callable[[int, int, float], None],
    taught: np.ndarray | None = None,
) -> dict[Role, bytes]:
    """`report` gets the stages done, their number, and the best merit so far.

    Given a `taught` drive, the policies play that, and are judged by their information rate alone.
    """
    iterations = iterations or ITERATIONS
    random = np.random.default_rng(seed)
    if taught is None:
        design, attempts = CycleDesign(rig, sample), []
        for done in range(1, STARTS + 1):
            attempts.append(design.attempt(random, iterations))
            best_merit, drive = max(attempts, key=lambda attempt: attempt[0])
            report(done, STARTS + 1, best_merit)
        drives, source = np.split(drive, [CHIRP_TICKS]), f"best of {STARTS} starts of {iterations} iterations"
    elif rig.polarise_t:  # one pulse takes all that there is, and the spoil is silent until the next polarising
        drives, source = [taught[:CHIRP_TICKS], np.zeros(0)], "the fastest drive"
    else:
        cycle = np.tile(taught, math.ceil(2 * MIN_DWELL_TICKS / len(taught)))
        if len(cycle) > 2 * MAX_DISTILLED_TICKS:
            raise InputError(f"the fastest drive's {len(cycle)} ticks do not fit in two networks; use --method fastest")
        drives, source = np.array_split(cycle, 2), "the fastest drive"
    chirp, spoil = (distil(drive, random) for drive in drives)
    phase_ticks = (max(len(drives[0]), MIN_DWELL_TICKS), len(drives[1]) or _FOR_EVER_TICKS)

    def export(gains: np.ndarray, **card: Any) -> dict[Role, bytes]:
        networks: dict[Role, list[Layer]] = {
            "chirp": with_feedback(chirp, *gains[:2]),
            "spoil": with_feedback(spoil, *gains[2:]),
            "toggle": timer(*phase_ticks),
        }
        return {
            role: _export(role, layers, rig, sample, max(phase_ticks), seed=seed, **card)
            for role, layers in networks.items()
        }

    def figures_of(gains: np.ndarray) -> dict[str, float]:
        return measure_figures(export(gains), rig, sample, sum(phase_ticks))

    def loss(gains: np.ndarray) -> float:
        peak, spoiling, rate, *share = figures_of(gains).values()
        return -(merit(peak, spoiling, *share) if taught is None else rate)

    # Where noise fills the inputs, the first tries are small enough to leave an undriven tick undriven.
    simplex = (0.05 if taught is None else DEAD_BAND / INPUT_BOUND / 2) * np.eye(5, 4, -1)
    options = {"maxfev": max(6, FEEDBACK_TRIALS * iterations // ITERATIONS), "initial_simplex": simplex}
    tuned = minimize(loss, np.zeros(4), method="Nelder-Mead", options=options)
    report(STARTS + 1, STARTS + 1, -tuned.fun)
    recipe = f"grape: {source}, distilled, with tuned linear feedback"
    return export(tuned.x, recipe=recipe, figures=card_figures(figures_of(tuned.x), figures_of(np.zeros(4))))


def _export(role: Role, layers: list[Layer], rig: Rig, sample: Sample, dwell_ticks: int, **card: Any) -> bytes:
    inputs = TOGGLE_INPUTS if role == "toggle" else DRIVE_INPUTS
    scales = dict(zip(TOGGLE_INPUTS, input_scales(rig, max(CONCENTRATIONS_MM) * sample.atoms), strict=True))
    scales["runtime_ticks"] = RUNTIME_SCALE_TICKS
    return export_policy(
        layers,
        role=role,
        inputs=inputs,
        scales=[scales[name] for name in inputs],
        tick_s=rig.tick_s,
        delay_ticks=rig.delay_ticks,
        rig=rig.name,
        sample=sample.name,
        max_dwell_ticks=dwell_ticks if role == "toggle" else None,
        **card,
    )
