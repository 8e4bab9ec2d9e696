"""The Bloch solver by itself, with no rig and no noise."""

import math
from functools import partial, reduce

import numpy as np
from numpy.typing import ArrayLike

from firmware_bridge.errors import InputError
from sim.cores import map_on_cores
from sim.kernel import LANES, Isochromats
from sim.series import play_series, suits
from sim.spins import Spins, new_spins, play

_LEAST_BLOCKS, _MOST_SHARES = 8, 32  # of the isochromats, for one core at a time


def simulate(
    drive: ArrayLike,
    *,
    precession_hz: ArrayLike,
    nutation_hz: ArrayLike,
    t1_s: ArrayLike,
    t2_s: ArrayLike,
    weights: ArrayLike,
    tick_s: float = 200e-6,
) -> np.ndarray:
    """The sum of weights × (Mx + iMy) at the end of each tick of `drive`, from equilibrium with M0 = 1.

    The other arrays have an entry for each isochromat; a single number stands for all of them.
    """
    waveform = np.asarray(drive, float)
    if waveform.ndim != 1 or not np.isfinite(waveform).all():
        raise InputError("drive must be a one-dimensional array of finite numbers")
    columns = [np.atleast_1d(np.asarray(column, float)) for column in (precession_hz, nutation_hz, t1_s, t2_s, weights)]
    if {column.shape for column in columns} - {(1,), (max(column.size for column in columns),)} or not columns[0].size:
        raise InputError(f"{', '.join(Isochromats._fields)} must each have one entry per isochromat")
    isochromats = Isochromats(*np.broadcast_arrays(*columns))
    for name, column in isochromats._asdict().items():
        relaxation = name.endswith("_s")
        if not (column > 0 if relaxation else np.isfinite(column)).all():
            raise InputError(f"{name} must be {'positive' if relaxation else 'finite'}")
    if not 0 < tick_s < np.inf:
        raise InputError("tick_s must be positive")
    # Substeps are counted for full scale, so a drive beyond it is scaled into the nutation rate.
    scale = np.abs(waveform).max(initial=1)
    spins = new_spins(isochromats._replace(nutation_hz=isochromats.nutation_hz * scale), tick_s)
    waveform = waveform / scale
    signal_of = partial(play_series if suits(spins, waveform) else play, drive=waveform)
    return reduce(np.add, map_on_cores(signal_of, _shares(spins), spins.size * len(waveform)))


def _shares(spins: Spins) -> list[Spins]:
    blocks = max(_LEAST_BLOCKS, math.ceil(len(spins.state) / _MOST_SHARES))
    return [
        spins._replace(
            table=spins.table[first : first + blocks],
            state=spins.state[first : first + blocks],
            size=min(blocks * LANES, spins.size - first * LANES),
        )
        for first in range(0, len(spins.state), blocks)
    ]
