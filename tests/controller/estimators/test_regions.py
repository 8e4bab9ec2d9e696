"""Atoms whose lines the controller does not know."""

import numpy as np
import pytest

import spincount as api
from tests.controller.estimators.conftest import within_error

CARBON = {
    "slow, at one edge": [(0, 1, 4, 0.03)],
    "quick, at the other": [(200, 1, 0.2, 0.2)],
    "many": [(3 + 4.9 * n, 1 / 40, 0.2 * 20 ** (n * 7 % 40 / 39), 0.03 * 6 ** (n * 11 % 40 / 39)) for n in range(40)],
}


@pytest.mark.parametrize("lines", CARBON)
def test_total_carbon_is_counted_wherever_it_lies(benchtop, compound, lines):
    truth = {"sample": compound("hidden", "13C", CARBON[lines]), "concentration_mM": 456}
    result = benchtop(20, truth, sample="any-carbon", seconds=45)
    assert result.valid and result.method == "adaptive" and within_error(result, 456)
    assert result.std_error_mM < 0.03 * 456 and result.atoms_mM == result.concentration_mM
    assert "0 to 200 ppm" in str(result) and "only in part" in str(result)


def test_a_blank_reads_zero_and_not_high(benchtop):
    result = benchtop(20, {"concentration_mM": 0}, sample="any-carbon", seconds=25, repeat=6)
    scores = np.array([one.concentration_mM / one.std_error_mM for one in result])
    assert all(one.valid for one in result) and abs(scores.mean()) < 1.2 and np.abs(scores).max() < 3.5


def test_a_drive_that_cannot_count_the_ranges_is_not_valid(benchtop):
    result = benchtop(20, {"sample": "caffeine-13c"}, sample="any-carbon", method="one-pulse", seconds=5)
    assert not result.valid and "ranges_not_covered" in result.flags


def test_atoms_outside_the_regions_are_flagged_with_their_place(benchtop, compound):
    hidden = compound("hidden", "31P", [(6.2, 5, 1, 0.1), (-21, 2, 1, 0.1)])
    result = benchtop(1, {"sample": hidden, "concentration_mM": 10}, sample="soil-phosphorus", seconds=30)
    assert "unassigned_signal" in result.flags and not result.valid
    assert result.unassigned[0].ppm == pytest.approx((-21, -21), abs=1.5)


def test_each_region_gets_its_share(benchtop, compound):
    hidden = compound(
        "hidden", "31P", [(6.3, 40, 1, 0.08), (4.6, 9, 0.8, 0.06), (3.9, 6, 1.2, 0.08), (-4.4, 5, 1, 0.05)]
    )
    truth = {"sample": hidden, "concentration_mM": 1}
    result = benchtop(1, truth, rig={"spread_hz": 3}, sample="soil-phosphorus", seconds=60)
    assert result.valid and within_error(result, 60) and result.std_error_mM < 1.5
    for found, mM in zip(result.components, [40, 15, 0, 5], strict=True):
        assert within_error(found, mM) and found.std_error_mM < 2.5
    assert sum(one.atoms_mM for one in result.components) == pytest.approx(result.atoms_mM)


def test_oil_is_told_from_water_by_t2_alone(benchtop, compound):
    hidden = compound("hidden", "1H", [(3, 300, 0.2, 0.09), (3, 700, 2.4, 1.7)])
    result = benchtop(1, {"sample": hidden, "concentration_mM": 1}, sample="oil-and-water", seconds=40)
    oil, water = result.components
    assert result.valid and within_error(oil, 300) and within_error(water, 700) and oil.std_error_mM < 60


def test_water_close_to_the_border_of_its_t2_takes_nothing_from_the_oil(benchtop, compound):
    hidden = compound("hidden", "1H", [(1.4, 30_000, 0.22, 0.11), (4.7, 74_000, 0.75, 0.73)])
    result = benchtop(10.5, {"sample": hidden, "concentration_mM": 1}, sample="oil-and-water", seconds=40)
    assert result.valid and within_error(result.components[0], 30_000, 1.5)


def test_regions_stand_for_everything_else_beside_a_compound(benchtop):
    truth = {"caffeine-13c.concentration_mM": 40, "any-carbon.concentration_mM": 200}
    result = benchtop(5, truth, analyte=["caffeine-13c", "any-carbon"], seconds=45)
    assert result.valid and within_error(result, 40) and result.std_error_mM < 8
    assert within_error(result.components[1], 200) and abs(result.atoms_mM - 520) < 3.5 * result.atoms_std_error_mM


def test_the_planned_time_gives_the_planned_error_bar(benchtop):
    options = {"sample": "any-carbon", "method": "fastest"}
    plan = api.plan(rig="benchtop", set={"noise": 45}, concentration=456, precision=0.025, **options)
    result = benchtop(45, {"sample": "caffeine-13c"}, seconds=plan.seconds, **options)
    assert result.valid and within_error(result, 456) and result.std_error_mM == pytest.approx(0.025 * 456, rel=0.25)
