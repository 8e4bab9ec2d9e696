"""The simulated figures that a set of policies carries on its cards."""

from collections.abc import Mapping

import numpy as np
import onnx

from firmware_bridge.rig import Rig
from policies.card import Role, read_card
from policies.dense import lift
from policies.evaluation import run_closed_loop, score_run
from policies.loading import PolicySet, check_policy
from policies.observation import MAX_TRAINED_DWELL_TICKS
from policies.training.export import export_policy
from sim.model import information_ceiling
from sim.polarising import schedule_of
from sim.sample import Sample

CONCENTRATIONS_MM = (20, 40, 57)
SETTLING_T1 = 3
LEARNED_OPENINGS = 20  # a drive that follows noisy readings differs from run to run
SIGNAL_INPUTS = ("mx", "my", "peak")


def measure_figures(
    models: Mapping[Role, bytes], rig: Rig, sample: Sample, cycle_ticks: int, openings: int = 1
) -> dict[str, float]:
    """In noisy closed loop, averaged over CONCENTRATIONS_MM. The information rate is that of the run's second half.

    The first chirp and spoil are averaged over up to `openings` runs.
    """
    policies = PolicySet(**{role: check_policy(model, role, role) for role, model in models.items()})
    cycle_ticks = schedule.period_ticks if (schedule := schedule_of(rig, sample)) else cycle_ticks
    settling_ticks = SETTLING_T1 * max(line.t1_s for line in sample.lines) / rig.tick_s
    half = cycle_ticks * int(np.clip(settling_ticks // cycle_ticks, 1, 100))
    rows = []
    for concentration_mM in CONCENTRATIONS_MM:
        ring = run_closed_loop(policies, rig, sample, concentration_mM, 2 * half, seed=0)
        early, whole = score_run(ring[:half], rig, sample), score_run(ring, rig, sample)
        late_rate = 2 * whole.information_rate - early.information_rate
        seeds = range(1, min(openings, half // cycle_ticks))
        others = (run_closed_loop(policies, rig, sample, concentration_mM, cycle_ticks, seed) for seed in seeds)
        scores = [whole, *(score_run(other, rig, sample) for other in others)]
        rows += [(score.chirp_peak, score.spoiling, late_rate) for score in scores]
    figures = dict(zip(("peak", "spoiling", "information_rate"), np.mean(rows, axis=0).tolist(), strict=True))
    ceiling = information_ceiling(sample, rig)
    return figures | ({"ceiling_share": figures["information_rate"] / ceiling} if ceiling else {})


def card_figures(closed_loop: dict[str, float], open_loop: dict[str, float]) -> dict[str, float]:
    figures = closed_loop | {f"{name}_without_feedback": value for name, value in open_loop.items()}
    return {name: round(value, 4) for name, value in figures.items()}


def with_figures(models: Mapping[Role, bytes], rig: Rig, sample: Sample) -> dict[Role, bytes]:
    """A learned set with its figures on each card. Without feedback, the same networks read no signal."""
    blind = {role: _export_again(model, SIGNAL_INPUTS) for role, model in models.items()}
    cycle_ticks = 2 * MAX_TRAINED_DWELL_TICKS
    figures = card_figures(
        *(measure_figures(one, rig, sample, cycle_ticks, LEARNED_OPENINGS) for one in (models, blind))
    )
    return {role: _export_again(model, (), figures=figures) for role, model in models.items()}


def _export_again(raw: bytes, unseen: tuple[str, ...], **changes: object) -> bytes:
    model = onnx.load_model_from_string(raw)
    card, layers = read_card(model, "a trained policy"), lift(model.graph)
    assert layers
    seen = np.isin(card.inputs, unseen, invert=True)
    layers[0] = layers[0]._replace(weights=layers[0].weights * seen[:, None])
    return export_policy(layers, **card.model_dump(exclude={"reference_inputs", "reference_outputs"}) | changes)
