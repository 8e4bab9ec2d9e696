"""A decay or a recovery gives the pools that it was made of, and no more."""

import numpy as np
import pytest
from scipy import optimize

import spincount as package
from controller.fids.series import fit_series
from firmware_bridge.errors import InputError

ECHOES_S = 0.002 * np.arange(1, 601)
DELAYS_S = np.geomspace(0.005, 10, 14)


def pools(times_s, constants_s, shares):
    return np.exp(-times_s[:, None] / constants_s) @ shares


@pytest.fixture
def table(tmp_path):
    def write(times_s, values, noise=0.002, seed=0):
        values = values + np.random.default_rng(seed).normal(0, noise, len(values))
        np.savetxt(tmp_path / "t.csv", np.column_stack([times_s, values]), delimiter=",", header="time_s,amplitude")
        return tmp_path / "t.csv"

    return write


@pytest.mark.parametrize(
    ("t2_s", "shares"), [([0.1], [1]), ([0.03, 0.2], [0.7, 0.3]), ([0.01, 0.07, 0.4], [0.3, 0.3, 0.4])]
)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_decays_pools_are_counted(table, t2_s, shares, sign):
    fitted = fit_series("decay", table(ECHOES_S, sign * pools(ECHOES_S, t2_s, shares)))
    assert [pool.t2_s for pool in fitted.components] == pytest.approx(t2_s, rel=0.05)
    assert [pool.share for pool in fitted.components] == pytest.approx(shares, abs=0.01)
    assert (fitted.valid, fitted.offset, fitted.flags) == (True, None, ["several_pools"] * (len(t2_s) > 1))


def test_a_recoverys_pools_are_counted(spincount, table, tmp_path):
    path = table(DELAYS_S, 1 - 1.9 * pools(DELAYS_S, [0.15, 1.5], [0.35, 0.65]))
    outcome = spincount("fit", "recovery", path, "--json", "--plot", tmp_path / "t1.png")
    fast, slow = outcome.result["components"]
    assert (outcome.status, set(fast)) == (0, {"t1_s", "std_error_s", "share", "share_std_error"})
    assert (fast["t1_s"], slow["t1_s"], fast["share"]) == pytest.approx((0.15, 1.5, 0.35), rel=0.03)


def test_the_errors_are_those_of_another_solver(table):
    fitted = fit_series("decay", table(ECHOES_S, pools(ECHOES_S, [0.05, 0.15], [0.6, 0.4])))

    def curve(time_s, fast_s, slow_s, share, size):
        return size * (share * np.exp(-time_s / fast_s) + (1 - share) * np.exp(-time_s / slow_s))

    covariance = optimize.curve_fit(curve, ECHOES_S, fitted.amplitudes, [0.05, 0.15, 0.6, 1])[1]
    fast, slow = fitted.components
    errors = [fast.std_error_s, slow.std_error_s, fast.share_std_error]
    assert errors == pytest.approx(np.sqrt(np.diag(covariance))[:3], rel=0.01)


@pytest.mark.parametrize(("times_s", "noise"), [(ECHOES_S, 0.1), (ECHOES_S, 0.003), (ECHOES_S[:300:30], 0.01)])
def test_noise_is_no_pool_and_no_poor_fit(table, times_s, noise):
    for seed in range(10):
        assert fit_series("decay", table(times_s, np.exp(-times_s / 0.1), noise, seed)).flags == []


def test_an_offset_is_no_pool(table):
    fitted = fit_series("decay", table(ECHOES_S, np.exp(-ECHOES_S / 0.1) + 0.03))
    assert (fitted.t2_s, fitted.offset) == pytest.approx((0.1, 0.03), rel=0.02) and fitted.flags == []


@pytest.mark.parametrize("times_s", [ECHOES_S, np.geomspace(0.002, 1, 14)])
def test_too_few_pools_or_too_many_are_not_valid(table, times_s):
    path = table(times_s, pools(times_s, [0.03, 0.2], [0.5, 0.5]))
    assert "poor_fit" in package.fit("decay", path, components=1).flags
    assert package.fit("decay", path, components=2).valid
    assert not package.fit("decay", path, components=4).valid


@pytest.mark.parametrize(
    "shape", [np.exp(-((ECHOES_S / 0.3) ** 2)), np.exp(-ECHOES_S / 0.3) * (1 + 0.05 * np.cos(60 * ECHOES_S))]
)
def test_a_curve_that_is_no_sum_of_pools_is_a_poor_fit(table, shape):
    assert "poor_fit" in fit_series("decay", table(ECHOES_S, shape)).flags


@pytest.mark.parametrize(
    ("kind", "count", "message"), [("decay", 3, "at most 2"), ("decay", 0, "components"), ("nutation", 1, "leave")]
)
def test_impossible_counts_are_refused(table, kind, count, message):
    with pytest.raises(InputError, match=message):
        package.fit(kind, table(DELAYS_S[:6], np.exp(-DELAYS_S[:6] / 0.03)), components=count)
