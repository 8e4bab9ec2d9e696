"""The fit finds the lines that are there, and no others."""

from pathlib import Path

import numpy as np
import pytest

from controller.fids.fid import Fid
from controller.fids.fitting import fit_lines
from firmware_bridge.errors import InputError

TIME_S = np.arange(8192) / 4096


def line(hz, t2_s, amplitude=1.0):
    return amplitude * np.exp((2j * np.pi * hz - 1 / t2_s) * TIME_S)


def fit(signal, noise=0.01, seed=0):
    points = signal + noise * np.random.default_rng(seed).normal(size=2 * len(TIME_S)).view(complex)
    return fit_lines(Fid(Path("test"), points, "1H", 100.0, 4096.0, 0.0))


@pytest.mark.parametrize("seed", range(20))
def test_noise_is_refused(seed):
    with pytest.raises(InputError, match="no line"):
        fit(0, seed=seed)


@pytest.mark.parametrize(("signal", "noise"), [(0, 0), (0.3, 0.01), (5.0 * (TIME_S == 0), 0.01)])
def test_silence_an_offset_and_a_bad_first_point_are_not_lines(signal, noise):
    with pytest.raises(InputError, match="no line"):
        fit(signal, noise)


@pytest.mark.parametrize("noise", [0, 1e-4])
def test_sinc_wiggles_are_not_lines(noise):
    found = fit(line(300.2, 8.0), noise)
    assert found.t2_s == pytest.approx([8.0], rel=0.01)


@pytest.mark.parametrize(
    "signal",
    [
        line(300, 9) * np.exp(-((TIME_S / 0.1) ** 2)),
        line(300, 0.2) + line(301, 0.2, 0.5),
        line(300, 0.5) * np.sinc(2 * TIME_S),
    ],
    ids=["gaussian", "shoulder", "gradient"],
)
def test_a_distorted_line_stays_one_line(signal):
    assert fit(signal, 1e-4).offset_hz == pytest.approx([300], abs=1)


def test_a_weak_line_beside_a_strong_one_and_a_broad_one():
    found = fit(line(360, 0.3, 0.005) + line(300, 0.3) + line(-900, 0.004, 0.5), 1e-3)
    assert found.offset_hz == pytest.approx([360, 300, -900], abs=0.5)
    assert np.abs(found.amplitude) == pytest.approx([0.005, 1, 0.5], rel=0.05)


def test_a_crowded_spectrum():
    random = np.random.default_rng(2)
    offset_hz, weights = np.linspace(600, -600, 150) + random.uniform(-2, 2, 150), random.uniform(1, 3, 150)
    found = fit(sum(line(hz, 0.3, weight) for hz, weight in zip(offset_hz, weights, strict=True)))
    assert found.offset_hz == pytest.approx(offset_hz, abs=0.05)
    assert np.abs(found.amplitude) == pytest.approx(weights, rel=0.03)


def test_a_steady_tone_and_a_band_of_noise_are_interference():
    random = np.random.default_rng(3)
    band = sum(line(hz, np.inf, 0.002 * np.exp(7j * random.random())) for hz in random.uniform(-1020, -980, 200))
    found = fit(line(300, 0.1) + line(700, np.inf, 0.1) + band)
    assert found.offset_hz == pytest.approx([300], abs=0.1)
    assert found.interference_hz[0] == pytest.approx(700, abs=0.1)
    with pytest.raises(InputError, match="no NMR line"):
        fit(line(700, np.inf, 0.1))


def test_a_weak_line_that_outlasts_the_record_stays_beside_a_solvent():
    assert fit(line(300, 0.33) + line(700, 2.5, 0.0015)).offset_hz == pytest.approx([700, 300], abs=0.2)


@pytest.mark.parametrize("t2_s", [8, 30])
@pytest.mark.parametrize("hz", [700, 0])
def test_a_very_narrow_solvent_is_a_line(hz, t2_s):
    found = fit(line(-300, 0.05) + line(hz, t2_s, 0.5))
    assert found.offset_hz == pytest.approx([hz, -300], abs=0.1)
    assert found.t2_s[0] == pytest.approx(t2_s, rel=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_a_broad_line_under_the_noise_band_is_found(seed):
    found = fit(line(800, 0.05, 0.5) + line(650, 0.03, 0.11) + line(90, 0.6, 0.4), 0.11, seed)
    assert found.offset_hz == pytest.approx([800, 650, 90], abs=1 / (2 * np.pi * 0.03))  # within its half width
    assert np.abs(found.amplitude) == pytest.approx([0.5, 0.11, 0.4], abs=0.04)


def test_noise_beside_a_line_is_neither_fitted_nor_doubted():
    fits = [fit(line(300, 0.2), 0.2, seed) for seed in range(20)]
    assert {(len(found.t2_s), found.doubtful_hz) for found in fits} == {(1, None)}


@pytest.mark.parametrize(("hz", "t2_s"), [(300, 0.1), (0, 0.1), (300, 3)])
def test_a_receiver_offset_is_not_unexplained_and_hides_no_line(hz, t2_s):
    found = fit(line(hz, t2_s) + line(-500, 0.1) + 0.4 - 0.3j)
    assert found.offset_hz == pytest.approx([hz, -500], abs=0.05)
    assert np.abs(found.amplitude) == pytest.approx([1, 1], rel=0.02)
    assert found.unexplained < 0.01 and found.doubtful_hz is None
