"""Several compounds in one tube."""

import numpy as np
import pytest

import spincount as api
from controller.estimators.estimator import Estimator
from controller.methods.choose import choose_method
from firmware_bridge import load_rig
from firmware_bridge.backend import RunRequest
from firmware_bridge.loop import run_unrecorded
from sim.model import with_carrier
from sim.sample import load_mixture
from sim.virtual.backend import simulated_backends
from tests.controller.estimators.conftest import within_error


@pytest.mark.parametrize("matrix", ["known", "unknown"])
def test_a_minor_compound_is_counted_beside_a_major_one(benchtop, ortho, phytate, matrix):
    truth = {"phytate.concentration_mM": 0.3, "ortho.concentration_mM": 10}
    result = benchtop(1, truth, analyte=[phytate, ortho], method="one-pulse", seconds=40, matrix=matrix)
    minor, major = result.components
    assert result.valid and (minor.name, major.name) == ("phytate", "ortho")
    assert within_error(minor, 0.3) and within_error(major, 10) and minor.std_error_mM < 0.06
    assert (result.concentration_mM, result.std_error_mM) == (minor.concentration_mM, minor.std_error_mM)
    assert result.atoms_mM == pytest.approx(6 * minor.concentration_mM + major.concentration_mM)


def test_errors_and_their_correlation_are_those_of_repeats(compound, ortho):
    sample = load_mixture([compound("near", "31P", [(5.75, 2, 2, 0.2)]), ortho])
    rig = with_carrier(load_rig("benchtop", {"noise": 1}), sample)
    method, backends = (
        choose_method("one-pulse", rig, sample),
        simulated_backends(rig, sample, ["concentration_mM=5"], False),
    )
    values = []
    for seed in range(300):
        estimator = Estimator(rig, sample, "known")
        estimator.update(run_unrecorded(rig, method.bind, backends(seed), RunRequest(1500, False)))
        found = estimator.estimate()
        values.append([*(amount.concentration_mM for amount in found.amounts), found.atoms_mM])
    stated = np.r_[np.sqrt(found.covariance.diagonal()), found.atoms_std_error_mM]
    assert np.std(values, axis=0) == pytest.approx(stated, rel=0.12)
    assert (np.abs(np.mean(values, axis=0) - [5, 5, 15]) < 0.2 * stated).all()
    correlation = found.covariance[0, 1] / stated[0] / stated[1]
    assert correlation < -0.6 and np.corrcoef(np.transpose(values))[0, 1] == pytest.approx(correlation, abs=0.08)


def test_a_solvent_5000_times_as_strong_is_just_another_analyte(benchtop, compound):
    solute = compound("solute", "1H", [(7.9, 1, 2, 0.8), (3.9, 3, 1.5, 0.8), (3.4, 6, 1.5, 0.8)])
    truth = {"solute.concentration_mM": 11, "water.concentration_mM": 55_000}
    result = benchtop(1, truth, analyte=[solute, "water"], method="one-pulse", seconds=20)
    assert result.valid and within_error(result, 11) and result.std_error_mM < 2
    assert within_error(result.components[1], 55_000)


def test_two_that_look_alike_get_wide_error_bars_and_a_flag_and_a_good_total(benchtop, compound, ortho):
    twin = compound("twin", "31P", [(6.002, 1, 2, 0.2)])
    options = {"method": "one-pulse", "seconds": 5}
    alone = benchtop(1, {"concentration_mM": 20}, sample=ortho, **options)
    result = benchtop(1, {"concentration_mM": 10}, analyte=[ortho, twin], **options)
    assert "not_resolved" in result.flags and result.std_error_mM > 30 * alone.std_error_mM
    assert within_error(result, 10) and result.correlations[0][1] < -0.99
    assert abs(result.atoms_mM - 20) < 3.5 * result.atoms_std_error_mM < 7 * alone.std_error_mM


def test_each_compound_has_its_own_relaxation(benchtop, compound, ortho):
    pyro = compound("pyro", "31P", [(-4.4, 2, 2, 0.2)])
    truth = {"concentration_mM": 20, "ortho.t1_scale": 0.15, "ortho.t2_scale": 0.2, "pyro.t1_scale": 0.7}
    result = benchtop(1, truth, analyte=[ortho, pyro], method="adaptive", matrix="unknown", seconds=30)
    assert result.valid and all(within_error(one, 20) and one.std_error_mM < 1 for one in result.components)
    assert [one.fitted["t1_s"] for one in result.components] == pytest.approx([0.3, 1.4], rel=0.15)
    assert [one.fitted["t2_s"] for one in result.components] == pytest.approx([0.04, 0.2], rel=0.2)


def test_the_planned_time_gives_the_planned_error_bar(benchtop, ortho, phytate):
    options = {"analyte": [phytate, ortho], "method": "fastest"}
    plan = api.plan(rig="benchtop", set={"noise": 10}, concentration=5, precision=0.01, **options)
    result = benchtop(10, {"concentration_mM": 5}, seconds=plan.seconds, **options)
    assert result.valid and within_error(result, 5) and result.std_error_mM == pytest.approx(0.05, rel=0.1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--analyte water --analyte phosphate", "one run counts only 1H"),
        ("--analyte water --analyte WATER", "list it once"),
        ("--analyte water --sample water", "--sample"),
        ("--analyte phosphate --truth pyro.concentration_mM=1", "no such analyte"),
        ("--analyte phosphate --analyte soil-phosphorus --regulate", "--regulate"),
    ],
)
def test_a_mixture_that_cannot_be_measured_is_refused(spincount, home, options, words):
    outcome = spincount("measure", "--rig", "benchtop", *options.split())
    assert outcome.status == 2 and words in outcome.err and not list(home.rglob("*.h5"))
