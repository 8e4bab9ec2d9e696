"""Calibrations and checks of mixtures and regions, and calibrations from before the abundance of 13C was corrected."""

import csv
import io
import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import h5py
import numpy as np
import pytest

import spincount as api
from controller.acquisition.analysis import Analysis
from controller.calibration.regression import fit_calibration
from controller.results.result import Component
from controller.runfile.calibration import Standard
from controller.runfile.header import Header
from firmware_bridge.rig import load_rig
from sim.nuclei import NUCLEI
from sim.sample import PRESETS, load_mixture

RIG = {"rig": "benchtop", "set": {"noise": 1}}
RELEASED = Path(__file__).parents[2] / "released" / "files"


@pytest.fixture(autouse=True)
def analytes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    head = 'format_version = 2\nname = "{}"\nnucleus = "31P"\n'
    for name, ppm, weight in (("mono", 6, 1), ("di", -4, 2)):
        line = f"[[lines]]\nppm = {ppm}\nweight = {weight}\nt1_s = 0.1\nt2_s = 0.05\n"
        Path(f"{name}.toml").write_text(head.format(name) + line)
    region = '[[regions]]\nname = "{}"\nppm = {}\nt1_s = [0.08, 0.12]\nt2_s = [0.04, 0.06]\n'
    Path("both.toml").write_text(head.format("both") + region.format("high", [4, 6]) + region.format("low", [-2, 0]))


@pytest.mark.parametrize(
    ("standard", "specimen", "raw_mM", "atoms", "blank"),
    [
        (["mono.toml", "di.toml"], ["mono.toml", "di.toml"], [23, 60], [1, 2], [1, 0]),
        (["both.toml", "di.toml"], ["both.toml", "di.toml"], [13, 30, 8], [1, 1, 2], [0.5, 0.5, 0]),
        (["di.toml"], ["mono.toml", "di.toml"], [23, 60], [1, 2], [0, 0]),
    ],
)
def test_the_errors_are_those_of_repeating_the_standards_and_the_run(standard, specimen, raw_mM, atoms, blank):
    """Against numpy's own line through fresh draws of the standards."""
    random, count, known_mM = np.random.default_rng(1), len(raw_mM), np.array([0, 10, 20, 40])

    def header(names):
        facts = {"backend": "sim", "method": "ssfp", "phases": (), "hashes": {}, "seed": 1}
        return Header(rig=load_rig("benchtop"), sample=load_mixture(names), capabilities={"simulated": True}, **facts)

    standards = [Standard(file="", concentration_mM=mM, reading=3 + 2 * mM, std_error=1) for mM in known_mM]
    calibration, run = fit_calibration(standards, header(standard).scope, "test"), header(specimen)
    covariance, first = 0.25 * (1.4 * np.eye(count) - 0.4), np.arange(count) < count - 1
    components = [
        Component(name=one.name, concentration_mM=mM, std_error_mM=0.5, atoms_mM=mM * each)
        for one, mM, each in zip(run.sample.components, raw_mM, atoms, strict=True)
    ]
    read = {
        "concentration_mM": float(first @ raw_mM),
        "std_error_mM": float(first @ covariance @ first) ** 0.5,
        "atoms_std_error_mM": float(atoms @ covariance @ atoms) ** 0.5,
        "components": components,
        "correlations": (covariance / 0.25).tolist(),
    }
    result = calibration.apply(Analysis(run, "").result().model_copy(update=read), run.scope, datetime.now(UTC))

    draws = 40_000
    slopes, intercepts = np.polyfit(known_mM, (3 + 2 * known_mM + random.normal(size=(draws, 4))).T, 1)
    found = (random.multivariate_normal(raw_mM, covariance, draws) - np.outer(intercepts, blank)) / slopes[:, None]
    if any(blank):  # the blank really lies in one of the first analyte's components
        found += (np.array(blank) - random.multinomial(1, blank, draws)) * 3 / 2
    assert [one.concentration_mM for one in result.components] == pytest.approx(found.mean(axis=0), abs=0.03)
    assert [one.std_error_mM for one in result.components] == pytest.approx(found.std(axis=0), rel=0.02)
    assert np.array(result.correlations) == pytest.approx(np.corrcoef(found.T), abs=0.02)
    for value, error, weights in (
        (result.concentration_mM, result.std_error_mM, first),
        (result.atoms_mM, result.atoms_std_error_mM, atoms),
    ):
        assert value == pytest.approx((found @ weights).mean(), abs=0.05)
        assert error == pytest.approx((found @ weights).std(), rel=0.02)
    assert result.element_mg_per_l == pytest.approx(30.974 * result.atoms_mM, rel=1e-4)
    other = calibration.model_copy(update={"slope": 7, "intercept": -1})
    assert (
        calibration.apply(other.apply(result, run.scope, calibration.created), run.scope, calibration.created) == result
    )


def calibrated(name, analyte, monkeypatch):
    """On a rig that reads half of what the standards' labels say."""
    monkeypatch.setattr("sys.stdin", io.StringIO("0\n10\n20\n\n"))
    api.calibrate(out=f"guided-{name}.json", analyte=analyte, method="one-pulse", seconds=1, seed=1, **RIG)
    table = Path(f"guided-{name}-standards.csv")
    table.write_text(table.read_text().replace(",20.0", ",40").replace(",10.0", ",20"))
    return api.calibrate(table, out=f"{name}.json").calibration_file


def test_one_compound_gives_its_scale_to_a_mixture_and_to_regions(monkeypatch):
    using = {"calibration": calibrated("di", "di.toml", monkeypatch), "seed": 7, **RIG}
    truth = {"mono.concentration_mM": 5, "di.concentration_mM": 100}
    mixed = api.measure(analyte=["mono.toml", "di.toml"], method="ernst", seconds=1, truth=truth, **using)
    assert mixed.valid and mixed.flags == ["other_standard"]
    assert [one.concentration_mM for one in mixed.components] == pytest.approx([10, 200], rel=0.02)
    assert mixed.atoms_mM == pytest.approx(410, abs=4 * mixed.atoms_std_error_mM)
    again = api.quantify(mixed.run_file, calibration=using["calibration"], to="results.csv")
    assert again.components == mixed.components == api.reanalyse(mixed.run_file).components
    (row,) = csv.DictReader(Path("results.csv").read_text().splitlines())
    assert float(row["di.concentration_mM"]) == mixed.components[1].concentration_mM and "\n  di " in str(again)
    assert "Its slope alone" in Path(api.report(mixed.run_file).file).read_text()

    truth = {"concentration_mM": 30, "low.concentration_mM": 5}
    checked = api.check(sample="both.toml", concentration=40, seconds=3, truth=truth, **using)
    assert checked.valid and checked.method_over_one_pulse is None and len(checked.run_files) == 1
    assert [one.concentration_mM for one in checked.components] == pytest.approx([30, 10], abs=1.5)

    for changes, cause in (
        ({"analyte": "mono.toml", "method": "one-pulse"}, "sample 'di', not 'mono'"),
        ({"sample": "oil-and-water"}, "nucleus '31P', not '1H'"),
        ({"sample": "both.toml", "set": {"noise": 1, "gain": 2}}, "gain"),
    ):
        with pytest.raises(api.InputError, match=cause):
            api.measure(**using | changes)


def test_standards_of_a_mixture_serve_that_mixture_alone(monkeypatch):
    both = ["mono.toml", "di.toml"]
    using = {"calibration": calibrated("mix", both, monkeypatch), "method": "one-pulse", "seconds": 1, **RIG}
    result = api.measure(analyte=both, truth={"concentration_mM": 15, "di.concentration_mM": 4}, seed=9, **using)
    assert not result.flags and result.atoms_mM == pytest.approx(46, abs=4 * result.atoms_std_error_mM)
    with pytest.raises(api.InputError, match="another order"):
        api.measure(analyte=both[::-1], **using)
    checked = api.check(analyte=both, method="ernst", concentration=20, seconds=1, seed=1, **RIG)
    assert checked.valid and checked.method_over_one_pulse == pytest.approx(1, abs=0.02)


def as_version_1(source, target, backend):
    """The released run, as if that backend had measured an enriched sample whose signal was the same."""
    shutil.copy(RELEASED / source, target)
    with h5py.File(target, "r+") as file:
        header = json.loads(file["header"][()])
        for scope in (header, header["calibration"]["scope"]):
            scope["backend"], scope["sample"]["enrichment"] = backend, 0.0111
        del file["header"]
        file["header"] = np.bytes_(json.dumps(header))
        Path("old.json").write_text(json.dumps({"format": "spincount-calibration"} | header["calibration"]))
        return json.loads(file["result"][()])


@pytest.mark.parametrize("backend", ["sim", "serial"])
def test_a_released_calibration_of_an_enriched_sample_reads_what_it_read(backend):
    assert NUCLEI["13C"].abundance == 0.0107
    stored = as_version_1("runs/calibrated.h5", "old.h5", backend)
    for result in (api.reanalyse("old.h5"), api.quantify("old.h5", calibration="old.json")):
        assert result.concentration_mM == pytest.approx(stored["concentration_mM"], rel=1e-4)
        assert result.std_error_mM == pytest.approx(stored["std_error_mM"], rel=1e-2)
        assert result.components[0].concentration_mM == pytest.approx(result.concentration_mM)


def test_a_released_calibration_of_an_enriched_sample_serves_new_simulated_runs():
    as_version_1("runs/calibrated.h5", "old.h5", "sim")
    Path("rich.toml").write_text("enrichment = 0.0111\n" + (PRESETS / "caffeine-13c.toml").read_text())
    scope = json.loads(Path("old.json").read_text())["scope"]
    result = api.measure(sample="rich.toml", method=scope["method"], calibration="old.json", seconds=0.5, seed=1)
    assert result.concentration_mM == pytest.approx(57, rel=0.01)
