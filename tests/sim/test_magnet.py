"""The drifting magnet and its trim coil, against closed forms."""

import numpy as np
import pytest

from firmware_bridge import load_rig
from sim import load_sample
from sim.virtual.probe import MEAN_SQUARE_DRIVE, ProbedMagnet

HZ_PER_PPM = 10.7084  # ¹³C at 1 T
CAUSES = ("room_day_k", "room_cycle_k", "coil_heating_k", "mains_error_hz", "mains_percent", "load_a", "walk_ppm")


def magnet_with(seed=1, **keys):
    """Every cause of drift is off, unless it is named."""
    keys = dict.fromkeys((*CAUSES, "reading_noise_hz", "load_sag_percent_per_a"), 0) | keys | {"drifts": True}
    rig = load_rig("benchtop", {key if "." in key else f"magnet.{key}": value for key, value in keys.items()})
    return ProbedMagnet(rig, load_sample("caffeine-13c"), seed)


def watch(magnet, seconds, setting_hz=0.0):
    count = round(seconds / magnet.step_s)
    errors_hz, sensors = zip(*(magnet.step(setting_hz) for _ in range(count)), strict=True)
    return (np.arange(count) + 0.5) * magnet.step_s, np.array(errors_hz), np.array(sensors)


def test_the_coil_warms_the_magnet_and_lowers_the_field():
    time_s, error_hz, _ = watch(magnet_with(coil_heating_k=0.01, magnet_lag_s=20), 60)
    warmed_k = 0.01 * MEAN_SQUARE_DRIVE * -np.expm1(-time_s / 20)
    assert error_hz == pytest.approx(-1000 * HZ_PER_PPM * warmed_k, abs=0.03)


def test_the_rooms_cycle_arrives_through_two_lags():
    _, error_hz, sensors = watch(magnet_with(room_cycle_k=0.5, room_cycle_s=60, box_lag_s=30, magnet_lag_s=90), 120)
    passed = 0.01 / np.hypot(1, 2 * np.pi * 30 / 60) / np.hypot(1, 2 * np.pi * 90 / 60)
    assert np.ptp(error_hz) / 2 == pytest.approx(1000 * HZ_PER_PPM * 0.5 * passed, rel=0.02)
    assert sensors[:, 0].std() == pytest.approx(0.5 / np.sqrt(2), rel=0.02)


def test_the_load_moves_the_field_by_what_its_sensor_reads():
    _, error_hz, sensors = watch(magnet_with(load_a=20), 1000)
    assert error_hz.mean() == pytest.approx(0.05 * HZ_PER_PPM * sensors[:, 3].mean(), rel=0.01)
    assert np.count_nonzero(np.diff(sensors[:, 3] > 5)) == pytest.approx(1000 / 5, rel=0.2)


def test_the_trim_has_a_delay_a_lag_a_resolution_and_a_range():
    magnet = magnet_with(**{"trim.bits": 4, "trim.lag_s": 1})
    time_s, error_hz, _ = watch(magnet, 5, 0.3 * magnet.range_hz)
    assert error_hz[0] == 0
    assert error_hz[1:] == pytest.approx(2 / 7 * magnet.range_hz * -np.expm1(magnet.step_s - time_s[1:]), rel=0.02)
    assert watch(magnet, 20, -1e6)[1][-1] == pytest.approx(-100 * HZ_PER_PPM, rel=1e-3)


def test_a_seed_repeats_the_drift():
    first, again, other = (watch(magnet_with(seed, walk_ppm=0.01), 2)[1] for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).all()
