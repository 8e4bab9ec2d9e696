"""Reads the classical curves from the traces: nutation, recovery and the decay of echoes."""

import math
from collections.abc import Sequence

import numpy as np

from controller.fids.curves import Curve, fit_decay, fit_nutation, fit_recovery
from controller.tuneup.model import Model
from controller.tuneup.resonance import mean_shot
from controller.tuneup.sequences import Experiment, Pulses
from controller.tuneup.traces import Trace
from sim.spins import play


def nutation_curve(traces: Sequence[Trace], experiment: Experiment, model: Model) -> Curve:
    """`model` is the one that the experiment was made from, here and below."""
    return fit_nutation(experiment.times_s, _line_amplitudes(traces, experiment, model))


def decay_curve(traces: Sequence[Trace], experiment: Experiment, model: Model) -> Curve:
    return fit_decay(experiment.times_s, np.abs(_line_amplitudes(traces, experiment, model)))


def recovery_curve(traces: Sequence[Trace], experiment: Experiment, model: Model, rest_s: float) -> Curve:
    """A point is the size of a whole train of echoes, against the model's for a fully polarised sample."""
    template = play(model.polarised_spins(), experiment.shot)
    delays_s, amplitudes = [], []
    for trace in traces:
        signal = trace.signal(model.swapped)
        for start, delay_ticks in trace.shots.items():
            shot = slice(start, start + len(template))
            weighted = trace.weights[shot] * template
            delays_s.append(delay_ticks * model.rig.tick_s or rest_s)
            amplitudes.append(np.vdot(weighted, signal[shot]) / max(np.vdot(weighted, template).real, 1e-30))
    return fit_recovery(delays_s, np.array(amplitudes) * model.sample.atoms)


def _line_amplitudes(traces: Sequence[Trace], experiment: Experiment, model: Model) -> np.ndarray:
    """The pulsed line's in each window."""
    shot = mean_shot(traces, [trace.signal(model.swapped) for trace in traces], len(experiment.shot))
    still = shot * np.exp(2j * math.pi * Pulses(model).line_hz * model.rig.tick_s * np.arange(len(shot)))
    return np.array([still[window].mean() for window in experiment.windows])
