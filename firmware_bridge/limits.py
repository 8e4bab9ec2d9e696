"""The gate between any method and the coils: amplitude, step and heating."""

import math

import numpy as np

from firmware_bridge.compiled import tick_function
from firmware_bridge.rig import Rig

# Heat is summed in buckets. The open bucket and this many full ones cover at least the
# window, so no window of that length, wherever it starts, exceeds the budget.
HEAT_BUCKETS = 50
# The pre-polariser's heat is a whole number, so that host and board agree to the tick. A tick on adds this much.
POLARISE_TICK_HEAT = 1024
_MOST_COOLING = 2**32 - 1  # over a minute's heat

GATE = np.dtype(
    [
        ("max_amplitude", np.float64),
        ("max_step", np.float64),
        ("heat_budget", np.float64),  # sum of squared drive over the window
        ("bucket_ticks", np.int64),
        ("previous", np.float64),
        ("heat", np.float64),
        ("bucket", np.int64),
        ("ticks_in_bucket", np.int64),
        ("buckets", np.float64, HEAT_BUCKETS + 1),
        ("polarise_budget", np.int64),
        ("polarise_cooling", np.int64),
        ("polarise_heat", np.int64),
        ("polarise_cut", np.bool_),
    ],
    align=True,
)


def longest_polarising_ticks(rig: Rig) -> int:
    """From cold."""
    return math.floor(rig.max_polarise_s / rig.tick_s)


def polarise_cooling(rig: Rig) -> int:
    """The heat that a tick off takes away: at the rig's duty, just what the ticks on add."""
    duty = rig.polarise_duty
    return min(math.floor(POLARISE_TICK_HEAT * duty / (1 - duty)), _MOST_COOLING) if duty < 1 else _MOST_COOLING


def polarise_rest_s(rig: Rig) -> float:
    """How long the pre-polariser takes to cool from its limit."""
    return rig.max_polarise_s * POLARISE_TICK_HEAT / polarise_cooling(rig)


def new_gates(rig: Rig, count: int = 1) -> np.ndarray:
    """`count` gates with the rig's limits and a cold coil."""
    window_ticks = max(1, round(rig.heat_window_s / rig.tick_s))
    gates = np.zeros(count, GATE)
    gates["max_amplitude"] = rig.max_amplitude
    gates["max_step"] = rig.max_step
    gates["heat_budget"] = rig.max_mean_square * window_ticks if rig.max_mean_square < 1 else math.inf
    gates["bucket_ticks"] = math.ceil(window_ticks / HEAT_BUCKETS)
    gates["polarise_budget"] = longest_polarising_ticks(rig) * POLARISE_TICK_HEAT
    gates["polarise_cooling"] = polarise_cooling(rig)
    return gates


@tick_function
def limit(gate: np.void, wanted: float) -> float:
    """The drive that the gate lets through in the next tick. Zero always passes, and stands in for a NaN."""
    drive = 0.0
    if wanted != 0 and math.isfinite(wanted):
        drive = min(max(wanted, gate["previous"] - gate["max_step"]), gate["previous"] + gate["max_step"])
        drive = min(max(drive, -gate["max_amplitude"]), gate["max_amplitude"])
        if gate["heat"] + drive * drive > gate["heat_budget"]:
            drive = 0.0
    gate["previous"] = drive
    gate["heat"] += drive * drive
    gate["buckets"][gate["bucket"]] += drive * drive
    gate["ticks_in_bucket"] += 1
    if gate["ticks_in_bucket"] == gate["bucket_ticks"]:
        gate["ticks_in_bucket"] = 0
        gate["bucket"] = (gate["bucket"] + 1) % (HEAT_BUCKETS + 1)
        gate["heat"] -= gate["buckets"][gate["bucket"]]
        gate["buckets"][gate["bucket"]] = 0.0
    return drive


@tick_function
def limit_polarising(gate: np.void, wanted: bool) -> bool:
    """Whether the pre-polariser is on in the next tick. Once cut it stays off until asked anew, or it would chatter."""
    too_hot = gate["polarise_heat"] + POLARISE_TICK_HEAT > gate["polarise_budget"]
    gate["polarise_cut"] = wanted and (too_hot or gate["polarise_cut"])
    on = wanted and not gate["polarise_cut"]
    gate["polarise_heat"] = max(gate["polarise_heat"] + (POLARISE_TICK_HEAT if on else -gate["polarise_cooling"]), 0)
    return on


@tick_function
def limit_commands(gates: np.ndarray, ring: np.ndarray, start: int, stop: int) -> bool:
    """Passes the ring's commands through the gate, in place. False if one of them was not a number."""
    finite = True
    for tick in range(start, stop):
        row = ring[tick & (len(ring) - 1)]
        wanted = row["command"]
        finite &= math.isfinite(wanted)
        row["command"] = limit(gates[0], np.float64(wanted))
        row["polarise"] = limit_polarising(gates[0], row["polarise"] != 0)
        row["limited"] = row["command"] != wanted or gates[0]["polarise_cut"]
    return finite
