"""Each fit finds its closed form's value, and its error bar matches the scatter."""

import numpy as np
import pytest

from controller.fids.curves import fit_decay, fit_nutation, fit_recovery

PULSES_S = np.arange(1, 17) * 125e-6
DELAYS_S = np.geomspace(0.02, 30, 12)
ECHOES_S = np.arange(1, 41) * 0.02
CURVES = [
    (fit_nutation, PULSES_S, np.sin(2 * np.pi * 1010 * PULSES_S) * np.exp(-300 * PULSES_S), 1010),
    (fit_nutation, PULSES_S, np.sin(2 * np.pi * 3300 * PULSES_S), 3300),
    (fit_recovery, DELAYS_S, 1 - 1.8 * np.exp(-DELAYS_S / 2.2), 2.2),
    (fit_decay, ECHOES_S, np.exp(-ECHOES_S / 0.3), 0.3),
]


@pytest.mark.parametrize(("fit", "times_s", "clean", "value"), CURVES)
@pytest.mark.parametrize("phase", [0.4, 2.5])
def test_a_clean_curve_of_any_phase_and_size(fit, times_s, clean, value, phase):
    curve = fit(times_s, 1e-9 * clean * np.exp(1j * phase))
    assert curve.value == pytest.approx(value, rel=1e-6)
    assert 1e9 * curve(times_s) == pytest.approx(clean, abs=1e-5)


@pytest.mark.parametrize(("fit", "times_s", "clean", "value"), CURVES)
def test_the_standard_error_is_the_scatter(fit, times_s, clean, value):
    random = np.random.default_rng(0)
    curves = [fit(times_s, clean + random.normal(0, 0.02, len(clean))) for _ in range(60)]
    scatter = np.sqrt(np.mean([(curve.value - value) ** 2 for curve in curves]))
    assert np.mean([curve.std_error for curve in curves]) == pytest.approx(scatter, rel=0.3)


@pytest.mark.parametrize(("fit", "level"), [(fit_nutation, 0), (fit_recovery, 0), (fit_recovery, 1), (fit_decay, 1)])
def test_a_flat_line_determines_nothing(fit, level):
    assert fit(ECHOES_S, np.full(len(ECHOES_S), level)).std_error == np.inf
