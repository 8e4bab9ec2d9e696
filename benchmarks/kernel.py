"""The Bloch kernel against `blochsimulator`, both on one thread. spincount always gives the signal of every tick."""

from functools import partial

import numpy as np
from blochsimulator.blochsimulator_cy import simulate_bloch

from benchmarks._timing import median_seconds
from sim import simulate
from sim.cores import one_core
from tests.reference import solve

TICKS, ISOCHROMATS, TICK_S = 5000, 1024, 200e-6
PEER_HZ_PER_GAUSS = 26753 / (2 * np.pi)
END_POINT, EVERY_TICK = 0, 2
CASES = {
    "1250 Hz of nutation, ±1700 Hz, the peer's end point only": (1250.0, (-1700, 1700), END_POINT),
    "300 Hz of nutation, 299 to 1663 Hz, the peer's every tick": (300.0, (299, 1663), EVERY_TICK),
}

drive = np.random.default_rng(0).uniform(-1, 1, TICKS)

for name, (nutation_hz, range_hz, mode) in CASES.items():
    precession_hz = np.linspace(*range_hz, ISOCHROMATS)
    spins = {"nutation_hz": nutation_hz, "t1_s": 2.0, "t2_s": 0.5, "weights": 1}
    ours = partial(simulate, drive, precession_hz=precession_hz, **spins)
    # Its lowest entry point. Summing its isochromats is left out of its time.
    field, gradients = (drive * nutation_hz / PEER_HZ_PER_GAUSS).astype(complex), np.zeros((TICKS, 3))
    peer = partial(
        simulate_bloch, field, gradients, np.full(TICKS, TICK_S), 2.0, 0.5, precession_hz, np.zeros((1, 3)), mode=mode
    )
    mx, my, _ = peer()
    theirs = np.abs((mx + 1j * my).reshape(-1, ISOCHROMATS).sum(axis=1))
    apart = np.abs(theirs - np.abs(ours())[-len(theirs) :]).max() / ISOCHROMATS
    error = max(
        np.abs(simulate(drive, precession_hz=hz, **spins) - solve(drive, precession_hz=hz, **spins)).max()
        for hz in np.linspace(*range_hz, 9)
    )
    with one_core():
        ours_s, peer_s = median_seconds(ours, peer, rounds=15)
    print(f"{name}\n  per isochromat and tick: spincount {ours_s / TICKS / ISOCHROMATS * 1e9:.2f} ns,", end=" ")
    print(f"blochsimulator {peer_s / TICKS / ISOCHROMATS * 1e9:.1f} ns: {peer_s / ours_s:.1f} times as fast")
    print(f"  the two differ by {apart:.1e} M0; single isochromats are within {error:.1e} M0 of the matrix exponential")
