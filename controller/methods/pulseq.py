"""Reads a Pulseq sequence as a drive, and refuses what one axis and the rig's tick cannot play."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pypulseq

from controller.design.pulses import carrier
from controller.methods.waveform import MAX_PERIOD_TICKS
from firmware_bridge.errors import InputError
from firmware_bridge.rig import Rig
from firmware_bridge.settings import read_text
from sim.sample import Sample

MAX_BYTES, MAX_SHAPE_SAMPLES = 8 << 20, 2_000_000
_ROUNDING = 1e-3  # of the numbers in a file, relative
_UNPLAYABLE = {
    **{axis: f"the gradient {axis}, as the rig has no gradient coils" for axis in ("gx", "gy", "gz")},
    "trigger": "a trigger",
}


def read_pulseq(path: Path, rig: Rig, sample: Sample) -> np.ndarray:
    """The drive of each tick. The sequence's frequency is the mixer's, or else that of the sample's middle line."""
    # Shapes are compressed, so their sizes are checked before they are expanded.
    sizes = re.findall(r"num_samples\s+(\S+)", read_text(path, MAX_BYTES), re.IGNORECASE)
    if not all(size.isdecimal() and len(size) < 10 for size in sizes) or sum(map(int, sizes)) > MAX_SHAPE_SAMPLES:
        raise InputError(f"{path}: num_samples: the shapes must hold at most {MAX_SHAPE_SAMPLES} samples in all")
    sequence = pypulseq.Sequence(use_block_cache=False)
    with _reading(path):
        sequence.read(str(path))
        durations_s = {number: float(time_s) for number, time_s in sequence.block_durations.items()}
    lengths = {n: _ticks(s, rig, f"{path}, block {n}: its duration") for n, s in durations_s.items()}
    if not 0 < sum(lengths.values()) <= MAX_PERIOD_TICKS:
        raise InputError(f"{path}: a Pulseq sequence needs [BLOCKS] of 1 to {MAX_PERIOD_TICKS} ticks in all")

    envelope_hz, axis, start = np.zeros(sum(lengths.values())), None, 0
    pulses: dict[bytes, tuple[int, np.ndarray]] = {}  # by the block's events, which a train repeats
    for number, ticks in lengths.items():
        where, events = f"{path}, block {number}", sequence.block_events[number].tobytes()
        if events not in pulses:
            with _reading(path):
                block = sequence.get_block(number)
            pulses[events] = _pulse(block, rig, where)
        delay, pulse_hz = pulses[events]
        if pulse_hz.any():
            axis = axis or np.exp(1j * np.angle(pulse_hz[np.abs(pulse_hz).argmax()]))
            across = pulse_hz[np.abs((pulse_hz / axis).imag).argmax()] / axis
            if abs(across.imag) > _ROUNDING * np.abs(pulse_hz).max():
                raise InputError(
                    f"{where}: cannot play an RF phase of {np.angle(across, deg=True):.0f}° from the first pulse's, "
                    "as the coil has one axis; use 0° or 180°"
                )
            if delay + len(pulse_hz) > ticks:
                raise InputError(f"{where}: its RF pulse outlasts it; write the sequence again")
            envelope_hz[start + delay : start + delay + len(pulse_hz)] = (pulse_hz / axis).real
        start += ticks
    wave, nutation_hz = carrier(rig, sample, len(envelope_hz))
    if (strongest_hz := np.abs(envelope_hz).max()) > nutation_hz * rig.max_amplitude * (1 + _ROUNDING):
        raise InputError(
            f"{path}: cannot play an RF amplitude of {strongest_hz:.0f} Hz, as rig '{rig.name}' gives at most "
            f"{nutation_hz * rig.max_amplitude:.0f} Hz; lengthen the pulses"
        )
    return (envelope_hz / nutation_hz).clip(-rig.max_amplitude, rig.max_amplitude) * wave


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about the file's version and a scanner's limits
            yield
    except Exception as error:  # the parser lets whatever a damaged line causes through
        raise InputError(f"{path}: damaged, or not a Pulseq file ({error!r:.200})") from None


def _ticks(time_s: float, rig: Rig, what: str) -> int:
    ticks = time_s / rig.tick_s
    if not (0 <= ticks <= MAX_PERIOD_TICKS and abs(ticks - round(ticks)) < _ROUNDING):
        raise InputError(
            f"{what} of {time_s * 1e6:g} µs cannot be played on a raster of {rig.tick_s * 1e6:g} µs; make it a "
            f"multiple of that, up to {MAX_PERIOD_TICKS} ticks"
        )
    return round(ticks)


def _pulse(block: Any, rig: Rig, where: str) -> tuple[int, np.ndarray]:
    """The ticks before a block's RF pulse, and its mean complex amplitude in each tick."""
    for name, what in _UNPLAYABLE.items():
        if getattr(block, name, None):
            raise InputError(f"{where}: cannot play {what}; remove it")
    if (rf := block.rf) is None:
        return 0, np.zeros(0)
    if rf.freq_offset or rf.freq_ppm or rf.phase_ppm:
        raise InputError(f"{where}: cannot play an RF frequency offset, as the coil has one axis; remove it")
    delay = _ticks(rf.delay, rig, f"{where}: its RF delay")
    # Samples at the middles of even steps are each held for their step. Other times are corners, joined by lines.
    dwell_s = 2 * rf.t[0]
    held = dwell_s > 0 and np.allclose(rf.t, (np.arange(len(rf.t)) + 0.5) * dwell_s, rtol=1e-6, atol=0)
    ticks = _ticks(len(rf.t) * dwell_s if held else rf.shape_dur, rig, f"{where}: its RF duration")
    oversampling = min(200, math.ceil(MAX_SHAPE_SAMPLES / max(ticks, 1)))
    times_s = (np.arange(ticks * oversampling) + 0.5) * rig.tick_s / oversampling
    times_s = (times_s // dwell_s + 0.5) * dwell_s if held else times_s
    shape = np.interp(times_s, rf.t, rf.signal).reshape(ticks, oversampling)
    means = shape.mean(axis=1) * np.exp(1j * rf.phase_offset)
    if not np.abs(means).sum() >= 0.9 * np.abs(shape).mean(axis=1).sum():
        raise InputError(f"{where}: cannot play an RF shape that turns within the raster's tick; lengthen it")
    return delay, means
