"""Sums a burst's readings in a few hundred bins, which keep nearly all that they say of any line in a band.

Any bins give a right answer, as templates are summed in the same ones. Good ones give a precise answer: an echo train
has a bin for each place in its period and each of a few stretches of time, and a free decay one for every few ticks.
"""

import math
from typing import NamedTuple

import numpy as np

from firmware_bridge.dead_time import heard_in_loop
from firmware_bridge.rig import Rig

MAX_TRAIN_BINS = 600
_WHOLE_TICKS = 16
_STRETCH_RATIO = 1.35
_MAX_PERIOD_TICKS = 10_000
_ALIKE = 0.03  # a drive repeats if a period changes no more than this share of its energy


class Band(NamedTuple):
    """What is looked for, as far as it decides how a run is cut up."""

    centre_hz: float
    width_hz: float
    decay_ticks: int  # for how long a free decay is followed
    gap_ticks: int  # after a rest this long, only Mz is left of the burst before
    longest_ticks: int  # by then an unbroken drive has reached its steady state


class Bins(NamedTuple):
    of_tick: np.ndarray  # the number of its bin, or -1
    phasors: np.ndarray  # by which its reading is multiplied
    counts: np.ndarray  # of the ticks in each bin
    period: int  # of a drive that repeats exactly; otherwise 0

    def add_up(self, values: np.ndarray, at: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Of each row of `values`, whose ticks are those `at` in the burst."""
        index, size = self.of_tick[at] + 1, len(self.counts) + 1
        turned = values * self.phasors[at]
        return np.array(
            [np.bincount(index, row.real, size) + 1j * np.bincount(index, row.imag, size) for row in turned]
        )[:, 1:]


def period_of(values: np.ndarray) -> int:
    """The shift, of up to a third of their length, that changes them least: the shortest such. 0 if none is alike."""
    most, size = min(len(values) // 3, _MAX_PERIOD_TICKS), 2 * len(values)
    if not most or not values.any():
        return 0
    shifts, energy = np.arange(1, most + 1), np.cumsum(values**2)
    products = np.fft.irfft(np.abs(np.fft.rfft(values, 1 << size.bit_length())) ** 2)[shifts]
    change = 1 - 2 * products / (energy[-1 - shifts] + energy[-1] - energy[shifts - 1])
    return int((change <= 2 * change.min() + 1e-3).argmax()) + 1 if change.min() < _ALIKE else 0


def bin_burst(rig: Rig, levels: np.ndarray, band: Band) -> Bins:
    """`levels` start with the burst's first pulse, and end with the free decay after its last."""
    ticks, end = np.arange(len(levels)), int(np.flatnonzero(levels)[-1]) + 1
    width = max(1, int(1 / (3 * rig.tick_s * max(band.width_hz, 16 / (band.decay_ticks * rig.tick_s)))))
    later = levels[end // 8 : end]  # past any preparation
    period = exact = period_of(later)
    if not exact and np.count_nonzero(later) < len(later) / 2:  # evenly spaced pulses of any size, or on a carrier
        period = 2 * period_of((later != 0).astype(float))
    turn_rad = 2 * math.pi * band.centre_hz * rig.tick_s
    if period:
        repeat, place = np.divmod(ticks, period)
        places = math.ceil(period / width)
        stretches = min(math.log(end / period + 1) / math.log(_STRETCH_RATIO), max(MAX_TRAIN_BINS // places, 1))
        stretch = (np.log(repeat + 1) / math.log(end / period + 1) * stretches).astype(int)
        index = stretch * places + place // width
        # What a train holds together follows its pulses, whose carrier is the band's centre unless a mixer took it.
        turns = place if exact or rig.frame == "mixer" else ticks
    else:
        index, turns = np.where(ticks < MAX_TRAIN_BINS * width, ticks // width, -1), ticks
    after = ticks >= end
    # The start of a decay is kept whole, so that a line outside the band still shows, and so does a short T2.
    edges = [0]
    while edges[-1] < len(levels) - end:
        edges.append(edges[-1] + min(max(edges[-1] // _WHOLE_TICKS, 1), width))
    index = np.where(after, index.max() + np.searchsorted(edges, ticks - end, "right"), index)
    used = (index >= 0) & heard_in_loop(rig, np.pad(levels, (0, 1 + (rig.recovery_ticks or 0))))[: len(levels)]
    index[~used] = -1
    _, index[used], counts = np.unique(index[used], return_inverse=True, return_counts=True)
    return Bins(index, np.exp(1j * turn_rad * np.where(after, ticks, turns)), counts, exact)
