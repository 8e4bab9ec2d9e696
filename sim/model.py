"""Turns a rig and a sample into isochromats: the one model behind simulation, training and the estimate."""

import math
from functools import lru_cache

import numpy as np
from pydantic import Field

from firmware_bridge.errors import InputError
from firmware_bridge.rig import SHORTEST_TICK_S, Rig
from firmware_bridge.settings import Settings
from sim.kernel import LANES, MZ, Isochromats
from sim.nuclei import nucleus_name
from sim.sample import Sample
from sim.sensitivity import larmor_hz
from sim.spins import Spins, new_spins

SPREAD_SIGMAS = 3.2
MAX_ISOCHROMATS = 1 << 19  # 100 MB a model
_T2_MARGIN = 1.25  # the grid of the listed T2 serves up to this much more


class Conditions(Settings):
    """How a real sample in a real rig departs from their files."""

    t1_scale: float = Field(1.0, ge=1e-3, le=1e3)
    t2_scale: float = Field(1.0, ge=1e-3, le=1e3)
    b1_scale: float = Field(1.0, ge=0, le=100)
    offset_hz: float = Field(0.0, ge=-1e5, le=1e5)
    phase_deg: float = Field(0.0, ge=-720, le=720)  # the receiver multiplies Mx + iMy by exp(i phase)


NOMINAL = Conditions()


def precession_at(rig: Rig, sample: Sample, ppm: np.ndarray) -> np.ndarray:
    """In Hz, as the loop sees it."""
    zero_ppm = _carrier_ppm(rig, sample) if rig.frame == "mixer" else -1e6 if rig.frame == "direct" else 0
    return (ppm - zero_ppm) * 1e-6 * larmor_hz(rig, sample) + rig.tuning.offset_hz


def shift_at(rig: Rig, sample: Sample, precession_hz: np.ndarray) -> np.ndarray:
    """In ppm."""
    return (precession_hz - precession_at(rig, sample, np.zeros(1))) / (1e-6 * larmor_hz(rig, sample))


def line_frequencies_hz(rig: Rig, sample: Sample) -> np.ndarray:
    """The precession rate of each line, as the loop sees it. Refuses a line that the tick cannot follow."""
    ppm = np.array([line.ppm for line in sample.stand_in.lines])
    precession_hz = precession_at(rig, sample, ppm)
    worst = int(np.abs(precession_hz).argmax())
    if abs(precession_hz[worst]) >= rig.nyquist_hz:
        tick_s = 0.5 / abs(precession_hz[worst])
        fixes = [f"shorten the rig's tick_s to under {tick_s:.3g}"] if tick_s > SHORTEST_TICK_S else []
        fixes.append("move the rig's carrier_ppm" if rig.frame == "mixer" else "lower the rig's field_t")
        raise InputError(
            f"sample '{sample.name}'{f', line #{worst + 1}' * bool(sample.lines)}: {ppm[worst]:g} ppm precesses at "
            f"{abs(precession_hz[worst]):.0f} Hz on rig '{rig.name}', above its Nyquist frequency of "
            f"{rig.nyquist_hz:.0f} Hz. Check the line's ppm, or {', or '.join(fixes)}"
        )
    return precession_hz


def _carrier_ppm(rig: Rig, sample: Sample) -> float:
    try:
        stated = rig.carrier_nucleus is None or nucleus_name(rig.carrier_nucleus) == sample.nucleus
    except ValueError as error:
        raise InputError(f"rig '{rig.name}': carrier_nucleus: {error}") from None
    shifts = [line.ppm for line in sample.stand_in.lines]
    return rig.carrier_ppm if stated and rig.carrier_ppm is not None else (min(shifts) + max(shifts)) / 2


def with_carrier(rig: Rig, sample: Sample) -> Rig:
    """The rig with its mixer fixed where the controller sets it for `sample`. Others of that nucleus are seen there."""
    if rig.frame != "mixer":
        return rig
    return rig.model_copy(update={"carrier_ppm": _carrier_ppm(rig, sample), "carrier_nucleus": sample.nucleus})


def out_of_band(rig: Rig, sample: Sample, other: Sample) -> bool:
    """Whether `other` is of a nucleus that a mixer set for `sample` neither drives nor hears."""
    return rig.frame == "mixer" and other.nucleus != sample.nucleus


def _sigma_hz(rig: Rig) -> float:
    return rig.spread_hz / math.sqrt(8 * math.log(2))


def grid_sizes(rig: Rig, sample: Sample, t2_scale: float = 1.0) -> np.ndarray:
    """Into how many isochromats the field's spread splits each line. That follows from the line's own T2 alone."""
    if not rig.spread_hz:
        return np.ones(len(sample.lines), int)
    # In steps, so that a fit keeps its grid while T2 moves a little.
    room = 1 if t2_scale <= _T2_MARGIN else 2 ** (math.ceil(2 * math.log2(t2_scale)) / 2)
    needed = (
        2 * SPREAD_SIGMAS * _sigma_hz(rig) * sample.REVIVAL_T2 * np.array([line.t2_s * room for line in sample.lines])
    )
    sizes = np.ceil(needed).astype(int).clip(min=8)
    if sizes.sum() > MAX_ISOCHROMATS:
        scaled = f", at {t2_scale:.3g} times its listed T2," if room > 1 else ""
        raise InputError(
            f"sample '{sample.name}'{scaled} needs {sizes.sum():,} isochromats in a field spread of {rig.spread_hz:g} "
            f"Hz, and the limit is {MAX_ISOCHROMATS:,}. Check the lines' t2_s and the rig's spread_hz, or merge lines"
        )
    return sizes


@lru_cache(maxsize=1024)
def _gaussian(size: int) -> np.ndarray:
    """A row of offsets, in standard deviations, and a row of their shares."""
    sigmas = np.linspace(-SPREAD_SIGMAS, SPREAD_SIGMAS, size)
    shares = np.exp(-(sigmas**2) / 2)
    return np.array([sigmas, shares / shares.sum()])


def isochromats_of(
    rig: Rig, sample: Sample, conditions: Conditions = NOMINAL, grid: Conditions | None = None
) -> Isochromats:
    """The isochromats of 1 mM of the sample, line after line.

    Models that are subtracted from each other, or that share a state, must name the same conditions as their `grid`.
    """
    precession_hz, sizes = line_frequencies_hz(rig, sample), grid_sizes(rig, sample, (grid or conditions).t2_scale)
    sigmas, shares = np.hstack([_gaussian(size) for size in sizes.tolist()])
    nutation_hz = rig.tuning.b1_scale * (
        np.full(len(precession_hz), rig.nutation_hz)
        if rig.nutation_hz
        else (precession_hz - rig.tuning.offset_hz) * rig.nutation_per_precession
    )
    weights, t1_s, t2_s = np.array([(line.weight, line.t1_s, line.t2_s) for line in sample.lines]).T
    return Isochromats(
        precession_hz=np.repeat(precession_hz + conditions.offset_hz, sizes) + sigmas * _sigma_hz(rig),
        nutation_hz=np.repeat(nutation_hz * conditions.b1_scale, sizes),
        t1_s=np.repeat(t1_s * conditions.t1_scale, sizes),
        t2_s=np.repeat(t2_s * conditions.t2_scale, sizes),
        weights=np.repeat(weights, sizes) * shares,
    )


def dephasing_s(rig: Rig, sample: Sample) -> float:
    """T2*: about how long the free decay of the slowest line takes to fall to 1/e."""
    spread_s = 2 * math.sqrt(math.log(2)) / (math.pi * rig.spread_hz) if rig.spread_hz else math.inf
    return min(max(line.t2_s for line in sample.lines), spread_s)


def information_ceiling(sample: Sample, rig: Rig) -> float | None:
    """The most that any drive can hold the mean of |Mxy / M0|² at: relaxation must replace what dephasing takes.

    That does not bind a rig that pre-polarises. It is the first analyte's, and regions have no one figure.
    """
    if rig.polarise_t or sample.all_regions:
        return None
    sample = sample.parts[0]
    return (sum(line.weight * (line.t2_s / (4 * line.t1_s)) ** 0.5 for line in sample.lines) / sample.atoms) ** 2


def spins_of(
    rig: Rig, sample: Sample, conditions: Conditions = NOMINAL, wander_hz: float = 0.0, grid: Conditions | None = None
) -> Spins:
    """1 mM of the sample in the rig's coil, at equilibrium."""
    return _in_coil(rig, isochromats_of(rig, sample, conditions, grid), wander_hz)


def line_groups(rig: Rig, sample: Sample, most: int) -> tuple[list[Spins], np.ndarray]:
    """The same in up to `most` groups of neighbouring lines, and each group's share of the atoms."""
    by_line = np.split(np.array(isochromats_of(rig, sample)), np.cumsum(grid_sizes(rig, sample))[:-1], axis=1)
    order = np.argsort([line.ppm for line in sample.lines])
    groups = [
        Isochromats(*np.hstack([by_line[line] for line in lines]))
        for lines in np.array_split(order, min(len(order), most))
    ]
    return [_in_coil(rig, group) for group in groups], np.array(
        [group.weights.sum() / sample.atoms for group in groups]
    )


def _in_coil(rig: Rig, isochromats: Isochromats, wander_hz: float = 0.0) -> Spins:
    rest = rig.field_t / rig.polarise_t if rig.polarise_t else 1.0
    return new_spins(isochromats, rig.tick_s, wander_hz, rig.coil_lag_s, rest)


def polarised_spins(rig: Rig, sample: Sample) -> Spins:
    """The same with the whole of M0 along z, as after a long pre-polarising on a rig that has it."""
    spins = spins_of(rig, sample)
    spins.state[:, MZ : MZ + LANES] = 1
    return spins
