"""The fitted line and its errors, against closed forms and repeated draws."""

from datetime import timedelta

import numpy as np
import pytest

from controller.calibration.regression import fit_calibration
from controller.runfile.calibration import Standard
from controller.runfile.scope import FidScope

SCOPE = FidScope(nucleus="1H", spectrometer_mhz=600, sequence=None, window_ppm=(1, 2), corrected_for=())
KNOWN_MM = np.array([0, 10, 14, 20, 28.5, 40, 57])


def fit(readings, errors):
    standards = [
        Standard(file="", concentration_mM=known, reading=reading, std_error=error)
        for known, reading, error in zip(KNOWN_MM, readings, np.broadcast_to(errors, len(KNOWN_MM)), strict=True)
    ]
    return fit_calibration(standards, SCOPE, "test")


def test_standards_within_their_noise_give_weighted_least_squares():
    errors = np.linspace(0.1, 0.5, 7)
    readings = 2 + 3 * KNOWN_MM + errors * [0.5, -0.5, 0.2, 0, 0.7, -0.3, 0.1]
    line, covariance = np.polyfit(KNOWN_MM, readings, 1, w=1 / errors, cov="unscaled")
    calibration = fit(readings, errors)
    assert [calibration.slope, calibration.intercept] == pytest.approx(line)
    assert [calibration.lod_mM, calibration.loq_mM] == pytest.approx([0.33 / line[0], 1 / line[0]])
    prediction = calibration.predict(np.polyval(line, 30), 0.2)
    assert prediction.concentration_mM == pytest.approx(30)
    assert prediction.std_error_mM == pytest.approx(np.sqrt(0.2**2 + [30, 1] @ covariance @ [30, 1]) / line[0])


@pytest.mark.parametrize("scatter", [0, 0.02])
def test_prediction_intervals_hold_95_percent(scatter):
    rng, inside = np.random.default_rng(1), []
    for _ in range(400):
        *readings, unknown = 2 + 3 * np.append(KNOWN_MM, 33) * rng.normal(1, scatter, 8) + rng.normal(0, 0.1, 8)
        low_mM, high_mM = fit(readings, 0.1).predict(unknown, 0.1).interval_mM
        inside.append(low_mM < 33 < high_mM)
    assert 0.92 < np.mean(inside) < 0.99


@pytest.mark.parametrize(
    ("reading", "days", "flags"),
    [
        (30, 29, []),
        (58, 0, []),
        (70, 0, ["extrapolated"]),
        (0.3, 0, ["below_detection_limit"]),
        (-0.4, 0, ["below_detection_limit"]),
        (0.7, 0, ["below_quantitation_limit"]),
        (-5, 0, ["below_detection_limit", "negative"]),
        (30, 31, ["stale_calibration"]),
        (30, -31, ["stale_calibration"]),
    ],
)
def test_flags(reading, days, flags):
    calibration = fit(KNOWN_MM, 0.1)
    assert calibration.flags(calibration.predict(reading, 0.1), calibration.measured + timedelta(days=days)) == flags
