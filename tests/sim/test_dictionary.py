"""A dictionary's lines, against an independent solver."""

import numpy as np
import pytest

from firmware_bridge import load_rig
from sim.dictionary import Grid, Patch
from tests.reference import solve

TRAIN = np.r_[1, 0, 0, np.tile([1, 1, 0, 0, 0, 0, -1, -1, 0, 0, 0, 0], 15), np.zeros(40)] * 0.6


@pytest.mark.parametrize("spread_hz", [0, 10])
def test_each_line_answers_an_echo_train_as_the_bloch_equations_do(spread_hz):
    rig = load_rig("benchtop", {"spread_hz": spread_hz, "coil_lag_s": 0})
    grid = Grid(rig, [Patch((-900, 700), (0.2, 4), (0.03, 1))], 7000)
    (real, imag), _ = grid.respond(TRAIN, np.arange(len(TRAIN)), np.ones(len(TRAIN), complex), 1.0)
    nodes, weights = np.polynomial.hermite_e.hermegauss(15)
    for line in np.random.default_rng(0).choice(len(grid.t1_s), 12):
        expected = solve(
            TRAIN,
            precession_hz=grid.precession_hz[line] + nodes * spread_hz / 2.3548,
            nutation_hz=rig.nutation_hz,
            t1_s=grid.t1_s[line],
            t2_s=grid.t2_s[line],
            weights=weights / weights.sum(),
        )
        assert np.abs(real[:, line] + 1j * imag[:, line] - expected).max() < 3e-3


def test_the_grid_reaches_each_end_of_each_range_and_keeps_t2_under_t1():
    grid = Grid(load_rig("benchtop"), [Patch((-900, 700), (0.2, 4), (0.03, 1))], 7000)
    ends = [end(values) for values in (grid.precession_hz, grid.t1_s, grid.t2_s) for end in (np.min, np.max)]
    assert ends == pytest.approx([-900, 700, 0.2, 4, 0.03, 1]) and (grid.t2_s <= grid.t1_s).all()
