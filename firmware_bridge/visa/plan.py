"""Decides, before any instrument is touched, whether and how the bench can carry a run."""

import math

from firmware_bridge.backend import Capabilities, RunRequest
from firmware_bridge.errors import InputError
from firmware_bridge.rig import Rig
from firmware_bridge.visa.bench import Bench
from firmware_bridge.visa.generator import burst_points
from firmware_bridge.visa.scope import Sweep, sweeps

# Up to here noise dithers the scope's rounding, which then biases a weak signal by under 0.1%.
_MOST_QUANTUM_PER_NOISE = 1.5


def bench_of(rig: Rig) -> Bench:
    if rig.visa is None or not (rig.visa.generator and rig.visa.scope):
        raise InputError(
            f"rig '{rig.name}': --backend visa needs a [visa] table with the addresses `generator` and `scope`. "
            "Add it, or try a simulated bench with `spincount bench emulate --out RIG.toml`"
        )
    return rig.visa


def plan_sweep(rig: Rig, request: RunRequest) -> Sweep:
    bench = bench_of(rig)
    if request.feedback:
        raise InputError(
            "--backend visa cannot run a feedback method: the generator needs the whole drive before the scope gives "
            "any reading. Use an open-loop --method, such as one-pulse or a CSV file, or --backend serial:PORT"
        )
    if request.trim is not None and not (bench.supply and bench.supply_trim_a):
        raise InputError(
            f"rig '{rig.name}': --regulate with --backend visa needs visa.supply, and visa.supply_trim_a: the change "
            "of its current that moves the field by trim.range_ppm"
        )
    if rig.polarise_t or rig.noise is None:
        raise InputError(
            f"rig '{rig.name}': --backend visa has no pre-polarising output, and needs the rig's noise stated; "
            "use --backend serial:PORT, or a rig with `noise` and without `polarise_t`"
        )
    if bench.quantum > _MOST_QUANTUM_PER_NOISE * rig.noise:
        raise InputError(
            f"rig '{rig.name}': one code of the scope is a signal of {bench.quantum:g}, over "
            f"{_MOST_QUANTUM_PER_NOISE} times the noise of {rig.noise:g}, so rounding would bias the result. "
            "Lower visa.scope_v_per_div, or raise the preamplifier's gain and visa.signal_v"
        )
    for sweep in (choices := sweeps(rig.tick_s)):
        most_ticks = math.floor(sweep.longest_burst_s / rig.tick_s) - burst_points(0)
        if request.ticks <= most_ticks:
            return sweep
    raise InputError(
        f"--backend visa takes a run in one capture of {choices[-1].depth:,} points, which holds "
        f"{math.floor(10 * most_ticks * rig.tick_s) / 10:g} s, not {request.ticks * rig.tick_s:g} s. "
        "Lower --seconds, or with --precision give --max-seconds; --repeat gathers more"
    )


def capabilities_of(rig: Rig) -> Capabilities:
    """A run is one capture, by a scope whose 8 bits add noise and clip."""
    bench, longest_s = rig.visa or Bench(), max((sweep.longest_burst_s for sweep in sweeps(rig.tick_s)), default=0)
    longest_ticks = math.floor(longest_s / rig.tick_s) - burst_points(0)
    return Capabilities(streams=False, longest_ticks=longest_ticks, quantum=bench.quantum, full_scale=bench.full_scale)
