"""The two frames of every tick, compiled: DRIVE from the ring, and SAMPLE onto it."""

import zlib

import numpy as np

from firmware_bridge.board.protocol import (
    ADC_FULL_SCALE,
    DAC_FULL_SCALE,
    DRIVE,
    FATE_TICKS,
    MAX_COMMANDS,
    MAX_FRAME_BYTES,
    QUEUE_TICKS,
    SAMPLE,
    Arm,
    Fate,
)
from firmware_bridge.compiled import tick_function
from firmware_bridge.rig import Rig

# What `take_samples` found, the gravest last.
ONLY_SAMPLES, OTHER_FRAMES, GAP, UNREQUESTED = range(4)
OUTBOX_BYTES = 1 + QUEUE_TICKS // MAX_COMMANDS * MAX_FRAME_BYTES
NOT_TIMED = -1

_SAMPLE_BYTES = 25  # encoded, without the closing zero
_MISSED, _APPLIED, _CLAMPED = map(int, Fate)
_CRC_TABLE = np.array([zlib.crc32(bytes([byte]), 0xFFFFFFFF) ^ 0xFFFFFFFF for byte in range(256)])

STREAM = np.dtype(
    [
        ("session", np.int64),
        ("max_step", np.int64),
        ("repeat_ticks", np.int64),  # commands that each frame sends for the second time
        ("trip_ticks", np.int64),
        ("signal_per_code", np.float64),
        ("temperature_k", np.float64),
        ("sent", np.int64),  # ticks commanded
        ("heard", np.int64),  # ticks whose drive is known
        ("output", np.int64),  # the code of the last of those
    ]
)


def new_streams(rig: Rig, arm: Arm, repeat_ticks: int, trip_ticks: int) -> np.ndarray:
    assert rig.full_scale is not None
    fixed = (arm.session, arm.max_step, repeat_ticks, trip_ticks, rig.full_scale / ADC_FULL_SCALE, rig.temperature_k)
    return np.array([(*fixed, 0, 0, 0)], STREAM)


@tick_function
def pack_commands(streams: np.ndarray, ring: np.ndarray, outbox: np.ndarray, commanded: int, latency_ns: int) -> int:
    """Frames the commands that are new, or due their second sending, and returns the number of bytes."""
    stream, mask = streams[0], len(ring) - 1
    for tick in range(stream["sent"], commanded):
        ring[tick & mask]["latency_us"] = np.nan if latency_ns == NOT_TIMED else latency_ns / 1e3
    # Commands for ticks that are over are left out, so that catching up after a stall costs no system call.
    start = max(stream["sent"] - stream["repeat_ticks"], stream["heard"], 0)
    # The trim is not queued, so it is that of the tick in which the frame will arrive.
    trim = ring[(min(stream["heard"] + stream["trip_ticks"], commanded - 1) if stream["sent"] else 0) & mask]["trim"]
    stream["sent"] = commanded
    if start >= commanded:
        return 0
    outbox[0], size = 0, 1
    for first in range(start, commanded, MAX_COMMANDS):
        at = _put(outbox, size + 1, DRIVE, 1)
        at = _put(outbox, at, stream["session"], 4)
        at = _put(outbox, at, first, 4)
        at = _put(outbox, at, _code(trim), 2)
        for tick in range(first, min(first + MAX_COMMANDS, commanded)):
            at = _put(outbox, at, _code(ring[tick & mask]["command"]), 2)
            at = _put(outbox, at, 1 if ring[tick & mask]["polarise"] else 0, 1)
        at = _put(outbox, at, _crc(outbox, size + 1, at), 4)
        _stuff(outbox, size, at)
        size = at + 1
    return size


@tick_function
def take_samples(streams: np.ndarray, ring: np.ndarray, inbox: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    """Puts the samples among these whole frames on the ring. Returns the ticks now known, and what it found."""
    stream, found = streams[0], ONLY_SAMPLES
    for end in range(start, stop):
        if inbox[end] or found > OTHER_FRAMES:
            continue
        if end - start == _SAMPLE_BYTES and _unstuff(inbox, start, end) and inbox[start + 1] == SAMPLE:
            found = max(found, _take(stream, ring, inbox, start + 2))
        elif end > start:
            found = OTHER_FRAMES
        start = end + 1
    return stream["heard"], found


@tick_function
def _take(stream: np.void, ring: np.ndarray, inbox: np.ndarray, at: int) -> int:
    sampled = _get(inbox, at, 4)
    if inbox[at + 4] != stream["session"] & 0xFF or sampled < stream["heard"]:
        return ONLY_SAMPLES
    if sampled - stream["heard"] >= FATE_TICKS:
        return GAP
    fates, output = _get(inbox, at + 11, 8), stream["output"]
    for tick in range(stream["heard"], sampled + 1):
        row = ring[tick & (len(ring) - 1)]
        fate = (fates >> 2 * (sampled - tick)) & 3
        if fate == _MISSED:
            output = 0
        elif fate == _APPLIED and tick < stream["sent"]:
            output = _code(row["command"])
        elif fate == _CLAMPED and tick < stream["sent"]:
            output = min(max(_code(row["command"]), output - stream["max_step"]), output + stream["max_step"])
        else:
            return UNREQUESTED
        heard = tick == sampled
        row["drive"] = output / DAC_FULL_SCALE
        row["missed"] = fate == _MISSED
        row["polarised"] = row["polarise"] != 0 and fate != _MISSED
        row["valid"], row["lost"] = heard, not heard
        row["mx"] = np.int16(_get(inbox, at + 7, 2)) * stream["signal_per_code"] if heard else 0.0
        row["my"] = np.int16(_get(inbox, at + 9, 2)) * stream["signal_per_code"] if heard else 0.0
        row["temperature_k"] = stream["temperature_k"]
    if output != np.int16(_get(inbox, at + 5, 2)):
        return UNREQUESTED
    stream["heard"], stream["output"] = sampled + 1, output
    return ONLY_SAMPLES


@tick_function
def _code(share: np.float32) -> int:
    """Toward zero, so that rounding breaches no limit. A NaN is zero."""
    return int(min(max(np.float64(share), -1.0), 1.0) * DAC_FULL_SCALE) if np.isfinite(share) else 0


@tick_function
def _put(box: np.ndarray, at: int, value: int, size: int) -> int:
    for i in range(size):
        box[at + i] = (value >> 8 * i) & 0xFF
    return at + size


@tick_function
def _get(box: np.ndarray, at: int, size: int) -> int:
    value = 0
    for i in range(size):
        value |= np.int64(box[at + i]) << 8 * i  # type: ignore[assignment]
    return value


@tick_function
def _crc(box: np.ndarray, start: int, stop: int) -> int:
    crc = 0xFFFFFFFF
    for at in range(start, stop):
        crc = _CRC_TABLE[(crc ^ box[at]) & 0xFF] ^ (crc >> 8)
    return crc ^ 0xFFFFFFFF


@tick_function
def _stuff(box: np.ndarray, start: int, end: int) -> None:
    """COBS in place: `start`, and each zero after it, becomes the distance to the next zero. `end` closes the frame."""
    box[start] = box[end] = 0
    zero = end
    for at in range(end - 1, start - 1, -1):
        if box[at] == 0:
            box[at], zero = zero - at, at


@tick_function
def _unstuff(box: np.ndarray, start: int, end: int) -> bool:
    """Undoes `_stuff`. False if the frame is damaged."""
    at = start
    while at < end:
        distance, box[at] = box[at], 0
        at += distance
    return at == end and _crc(box, start + 1, end - 4) == _get(box, end - 4, 4)
