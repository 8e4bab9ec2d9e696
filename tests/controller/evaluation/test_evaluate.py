import numpy as np
import pytest

from controller.design.pulses import nominal_burst
from firmware_bridge import load_rig
from sim import load_sample
from tests.reference import solve
from tests.sim.test_kernel import CAFFEINE


@pytest.mark.parametrize("rig", ["paper", "pico"])
def test_the_shipped_policies_beat_the_paper(spincount, rig):
    policies, one_pulse = spincount("evaluate", "--rig", rig, "--json").results
    assert policies["peak"] >= 0.85 and policies["time_to_peak_s"] <= 0.05 and policies["spoiling"] >= 0.55
    assert policies["ceiling"] == pytest.approx(0.0625) and policies["ceiling_share"] >= 0.11
    assert (
        policies["linearity_r2"] > 0.99 and one_pulse["spoiling"] is None and 0.026 < one_pulse["ceiling_share"] < 0.04
    )


def test_a_table_is_scored_as_an_independent_solver_scores_it(spincount, tmp_path):
    period = np.sin(2 * np.pi * 0.38 * np.arange(1, 51))
    np.savetxt(tmp_path / "$sine[b].csv", period, header="drive", comments="")
    arguments = ("evaluate", "--method", tmp_path / "$sine[b].csv")
    card = spincount(*arguments, "--json").result
    expected = np.abs(solve(np.resize(period, 100_000), **CAFFEINE))
    assert card["information_rate"] == pytest.approx(np.mean(expected[50_000:] ** 2), rel=2e-3)
    assert (card["peak"], card["time_to_peak_s"]) == pytest.approx(
        (expected[:250].max(), (expected[:250].argmax() + 1) * 200e-6), rel=1e-3
    )
    assert card["best_burst_peak"] >= 0.51
    assert "$sine[b].csv" in spincount(*arguments, "--plot", tmp_path / "a.svg").out
    assert "$sine[b].csv" in (tmp_path / "a.svg").read_text()


def test_the_nominal_burst_turns_a_lone_line_by_90_degrees():
    caffeine = load_sample()
    burst = nominal_burst(load_rig(), caffeine.model_copy(update={"lines": caffeine.lines[-1:]}))
    assert abs(solve(burst, precession_hz=298.8, nutation_hz=59.76, t1_s=2, t2_s=0.5, weights=1)[-1]) > 0.98
