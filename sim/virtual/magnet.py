"""A magnet that drifts with the room, its own coil, the mains and a neighbouring load."""

import math

import numpy as np

from firmware_bridge.compiled import tick_function
from firmware_bridge.field import SENSORS, Magnet
from firmware_bridge.rig import Rig
from sim.trim import follow

# Standard normal numbers that one step takes.
DRAWS = 5 + len(SENSORS)
_DAY_S, _NOMINAL_V = 86400.0, 230.0
_FREQUENCY_MEMORY_S, _VOLTAGE_MEMORY_S = 60.0, 10.0
_SENSOR_NOISE = (0.01, 0.001, 0.05, 0.05)

_STATE = (
    *("time_s", "day_rad", "cycle_rad", "box_k", "magnet_k", "start_k"),
    *("frequency_hz", "voltage_percent", "supply_percent", "current_a", "yoke_a", "walked_ppm"),
)
MAGNET = np.dtype([(name, np.float64) for name in (*Magnet.model_fields, *_STATE, "step_s", "nominal_k")])


def new_magnets(rig: Rig, step_s: float, random: np.random.Generator) -> np.ndarray:
    """One magnet, on resonance at a random time of day and with a cold coil; none if the rig's does not drift."""
    facts, magnets = rig.magnet, np.zeros(int(rig.magnet.drifts), MAGNET)
    for name, value in facts:
        magnets[name] = value
    magnets["step_s"], magnets["nominal_k"] = step_s, rig.temperature_k
    magnets["day_rad"], magnets["cycle_rad"] = phases_rad = random.uniform(0, 2 * math.pi, 2)
    # The box and the magnet have long followed the room.
    room = np.exp(1j * phases_rad) * [facts.room_day_k, facts.room_cycle_k]
    turns = 2j * math.pi / np.array([_DAY_S, facts.room_cycle_s])
    box = facts.thermostat_leak * room / (1 + turns * facts.box_lag_s)
    magnets["box_k"] = box.imag.sum()
    magnets["magnet_k"] = magnets["start_k"] = (box / (1 + turns * facts.magnet_lag_s)).imag.sum()
    return magnets


@tick_function
def advance_magnet(magnet: np.void, mean_square: float, draws: np.ndarray, sensors: np.ndarray) -> float:
    """Takes one step under a drive of that mean square. Gives the field's change since the start, in ppm."""
    step_s = magnet["step_s"]
    magnet["time_s"] += step_s
    turn_rad = 2 * math.pi * magnet["time_s"]
    room_k = magnet["room_day_k"] * math.sin(magnet["day_rad"] + turn_rad / _DAY_S)
    room_k += magnet["room_cycle_k"] * math.sin(magnet["cycle_rad"] + turn_rad / magnet["room_cycle_s"])
    magnet["box_k"] = follow(magnet["box_k"], magnet["thermostat_leak"] * room_k, step_s, magnet["box_lag_s"])
    heated_k = magnet["box_k"] + magnet["coil_heating_k"] * mean_square
    magnet["magnet_k"] = follow(magnet["magnet_k"], heated_k, step_s, magnet["magnet_lag_s"])

    if math.erfc(draws[0] / math.sqrt(2)) / 2 < step_s / magnet["load_dwell_s"]:
        # A motor draws from half to all of its rating, with the work that it is given.
        magnet["current_a"] = 0 if magnet["current_a"] else magnet["load_a"] * (0.75 + math.erf(draws[1] / 2**0.5) / 4)
    magnet["yoke_a"] = follow(magnet["yoke_a"], magnet["current_a"], step_s, magnet["yoke_lag_s"])

    magnet["frequency_hz"] = _wander(
        magnet["frequency_hz"], magnet["mains_error_hz"] * draws[2], step_s / _FREQUENCY_MEMORY_S
    )
    magnet["voltage_percent"] = _wander(
        magnet["voltage_percent"], magnet["mains_percent"] * draws[3], step_s / _VOLTAGE_MEMORY_S
    )
    mains_percent = magnet["voltage_percent"] - magnet["load_sag_percent_per_a"] * magnet["current_a"]
    magnet["supply_percent"] = follow(magnet["supply_percent"], mains_percent, step_s, magnet["supply_lag_s"])
    magnet["walked_ppm"] += magnet["walk_ppm"] * math.sqrt(step_s) * draws[4]

    mains_v = _NOMINAL_V * (1 + mains_percent / 100)
    read = (magnet["nominal_k"] + room_k, magnet["frequency_hz"], mains_v, magnet["current_a"])
    for index in range(len(read)):
        sensors[index] = read[index] + _SENSOR_NOISE[index] * draws[5 + index]
    return (
        magnet["ppm_per_k"] * (magnet["magnet_k"] - magnet["start_k"])
        + magnet["load_ppm_per_a"] * magnet["yoke_a"]
        + magnet["mains_ppm_per_hz"] * magnet["frequency_hz"]
        + magnet["mains_ppm_per_percent"] * magnet["supply_percent"]
        + magnet["walked_ppm"]
    )


@tick_function
def _wander(value: float, draw: float, memories: float) -> float:
    """A step of an Ornstein–Uhlenbeck process, whose spread is that of `draw`."""
    return value * math.exp(-memories) + draw * math.sqrt(-math.expm1(-2 * memories))
