"""Specimens that are not as their sample file says: other relaxation, and atoms that it does not list."""

import pytest

from controller.results.flags import FLAGS, advice_for
from tests.controller.estimators.conftest import PHYTATE, within_error

CARRIER = {"carrier_ppm": 5, "carrier_nucleus": "31P"}
IRON = {"concentration_mM": 3, "t1_scale": 0.1, "t2_scale": 0.1}


@pytest.fixture
def with_phytate(compound):
    lines = [(6, 10, 2, 0.2)] + [(ppm, 0.3 * weight, t1_s, t2_s) for ppm, weight, t1_s, t2_s in PHYTATE]
    return {"sample": compound("hidden", "31P", lines), "concentration_mM": 1}


def test_relaxation_ten_times_as_fast_is_inside_the_error_bar(benchtop):
    result = benchtop(10.5, IRON, 8, sample="phosphate", method="fastest", matrix="unknown", seconds=60)
    assert within_error(result, 3, 2)
    assert result.fitted["t1_s"] == pytest.approx(0.5, abs=2 * result.fitted_std_error["t1_s"])


def test_a_fitted_value_that_is_only_its_prior_is_not_printed_as_measured(benchtop):
    result = benchtop(10.5, {}, sample="phosphate", method="one-pulse", matrix="unknown", seconds=2)
    assert "t1_s" in result.prior_only and "t2_s" not in result.prior_only
    assert "T1 only its prior" in str(result) and "relaxation_not_measured" in result.flags


def test_adaptive_measures_that_relaxation(benchtop):
    result = benchtop(10.5, IRON, 8, sample="phosphate", method="adaptive", matrix="unknown", seconds=60)
    assert result.valid and within_error(result, 3) and result.std_error_mM < 0.25 * 3
    assert "t2_s" not in result.prior_only and result.fitted["t2_s"] == pytest.approx(0.04, rel=0.6)


def test_a_weak_signal_at_the_opposite_phase_is_not_lost_for_noise(benchtop):
    truth = {"concentration_mM": 4, "t1_scale": 0.1506525602472232, "t2_scale": 0.05483634710691133}
    truth |= {"phase_deg": -160.3004805207996, "b1_scale": 0.9749753837042542, "offset_hz": -3.8276914389543863}
    assert within_error(
        benchtop(10.5, truth, 60, sample="phosphate", method="adaptive", matrix="unknown", seconds=120), 4
    )


def test_another_compound_is_not_valid(benchtop, compound):
    sugar = compound("sugar", "13C", [(ppm, 1, 1.5, 0.6) for ppm in (96.7, 76.7, 76.5, 74.9, 70.4, 61.5)])
    result = benchtop(456, {"sample": sugar, "concentration_mM": 100}, method="fastest", matrix="unknown", seconds=15)
    assert not result.valid and "unassigned_signal" in result.flags


def test_the_model_is_tested_over_the_whole_run(benchtop):
    result = benchtop(456, {"t2_scale": 0.8}, method="carr-purcell", seconds=240)
    assert result.concentration_mM < 53 and not result.valid


def test_a_sequence_that_is_blind_to_neighbours_says_so(benchtop, ortho, with_phytate):
    result = benchtop(10.5, with_phytate, rig=CARRIER, sample=ortho, method="ssfp", seconds=60)
    (hidden, *_) = result.not_excluded
    assert hidden.ppm[0] < 4.2 and hidden.ppm[1] > 5.6 and hidden.moves_mM > result.concentration_mM - 10 > 1
    assert "Not ruled out" in str(result) and "Running maximum" not in str(result)


def test_adaptive_finds_those_neighbours(benchtop, ortho, with_phytate):
    result = benchtop(10.5, with_phytate, rig=CARRIER, sample=ortho, method="adaptive", seconds=180)
    assert "unassigned_signal" in result.flags and not result.valid
    assert result.unassigned[0].ppm == pytest.approx((4.6, 4.6), abs=1.1)
    assert result.unassigned[0].atoms_mM == pytest.approx(1.8, rel=0.5)


def test_a_line_that_cannot_move_the_number_is_reported_and_leaves_it_valid(benchtop, compound, ortho):
    truth = {"sample": compound("hidden", "31P", [(6, 10, 2, 0.2), (-20, 2, 2, 0.2)]), "concentration_mM": 1}
    result = benchtop(1, truth, sample=ortho, method="one-pulse", seconds=30)
    assert result.valid and result.flags == ["unassigned_signal"] and within_error(result, 10)
    (stray,) = result.unassigned
    assert stray.ppm == pytest.approx((-20, -20), abs=0.3) and stray.atoms_mM == pytest.approx(2, rel=0.25)


@pytest.mark.parametrize("option", ["--matrix unknown", "--method adaptive", "--regulate"])
def test_no_advice_names_an_option_that_is_on(option):
    assert any(option in advice for advice in advice_for(FLAGS).values())
    assert not any(option in advice for advice in advice_for(FLAGS, [option]).values())
