"""Finds the sample's pattern of lines in free decays, and with it the offset and the order of the channels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import fft, signal

from controller.tuneup.fit import Fit, Replayed, fit
from controller.tuneup.model import MAX_OFFSET_HZ, Model
from controller.tuneup.receiver import Receiver
from controller.tuneup.sequences import Experiment
from controller.tuneup.traces import Trace

_CANDIDATES = 8
# One order of the channels has to fit better by this much: in noise variances, and as a share of the signal's energy.
_DECISIVE, _DECISIVE_SHARE = 20.0, 0.01


class Resonance(NamedTuple):
    fit: Fit
    order_known: bool  # a symmetric spectrum behind a mixer fits either order of the channels


def find_resonance(traces: Sequence[Trace], decays: Experiment, model: Model, receiver: Receiver) -> Resonance:
    """Where the order of the channels cannot be told, the model's stays unless the other needs less of an offset."""
    orders = (model.swapped, not model.swapped)
    kept, other = (_best_fit(traces, decays, replace(model, swapped=order), receiver) for order in orders)
    best = min(kept, other, key=lambda found: found.chi2)
    if abs(kept.chi2 - other.chi2) > max(_DECISIVE, _DECISIVE_SHARE * best.snr**2):
        return Resonance(best, True)
    nearer = abs(other.model.offset_hz) < abs(kept.model.offset_hz) - 1 / model.t2_star_s
    return Resonance(other if nearer else kept, False)


def mean_shot(traces: Sequence[Trace], signals: Sequence[np.ndarray], ticks: int) -> np.ndarray:
    """The weighted mean of all shots in `signals`, which has an entry for each trace."""
    total, weight = np.zeros(ticks, complex), np.zeros(ticks)
    for trace, values in zip(traces, signals, strict=True):
        for start in trace.shots:
            total += (trace.weights * values)[start : start + ticks]
            weight += trace.weights[start : start + ticks]
    return total / weight.clip(min=1e-9)


def spectrum(decay: np.ndarray, model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Rising precession rates in Hz, and the amplitude at each, through the filter that matches a line."""
    envelope = model.envelope(np.arange(len(decay)) * model.rig.tick_s)
    size = fft.next_fast_len(8 * len(decay))
    # Mx + iMy turns backward.
    amplitudes = np.abs(fft.fft(decay.conj() * envelope, size)) / (envelope @ envelope)
    return fft.fftshift(fft.fftfreq(size, model.rig.tick_s)), fft.fftshift(amplitudes)


def _best_fit(traces: Sequence[Trace], decays: Experiment, model: Model, receiver: Receiver) -> Fit:
    decay = mean_shot(traces, [trace.signal(model.swapped) for trace in traces], len(decays.shot))[decays.windows[0]]
    rates_hz, amplitudes = spectrum(decay, model)
    lines_hz = model.lines_hz - model.offset_hz
    room_hz = 0.99 * model.rig.nyquist_hz
    lowest, highest = max(-MAX_OFFSET_HZ, -room_hz - lines_hz.min()), min(MAX_OFFSET_HZ, room_hz - lines_hz.max())
    offsets_hz = np.arange(lowest, max(highest, lowest + 1), rates_hz[1] - rates_hz[0])
    # Amplitudes, not powers, so that one strong line in the wrong place does not outweigh the pattern.
    match = np.zeros(len(offsets_hz))
    for line_hz, weight in zip(lines_hz, model.weights, strict=True):
        match += weight * np.interp(line_hz + offsets_hz, rates_hz, amplitudes)
    peaks = signal.find_peaks(np.pad(match, 1, constant_values=-1))[0] - 1
    peaks = peaks[np.argsort(-match[peaks])[:_CANDIDATES]]
    starts = [replace(model, offset_hz=offsets_hz[peak]) for peak in peaks]
    start = Replayed(traces, model.swapped, receiver.noise).best_of(starts)
    return fit(traces, start, receiver, held=("t1_scale", "spread_hz"))
