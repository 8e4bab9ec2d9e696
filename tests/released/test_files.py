"""Each file that the release wrote opens, and gives what it gave."""

import json
import tomllib
from pathlib import Path

import h5py
import numpy as np
import pytest

from tests.released.records import departures, digest, record, replay

GAVE = record("files.json")
RUNS = sorted(GAVE["exports"])
pytestmark = pytest.mark.usefixtures("lab")


@pytest.mark.parametrize("name", GAVE["commands"])
def test_a_file_gives_what_it_gave(spincount, name):
    assert replay(spincount, GAVE["commands"][name]) == []


@pytest.mark.parametrize("run", RUNS)
def test_a_run_exports_the_same_ticks_and_is_left_as_it_was(spincount, run):
    before = Path(run).read_bytes()
    assert spincount("export", run, "--to", "ticks.csv").status == 0
    assert departures(digest("ticks.csv"), GAVE["exports"][run]) == []
    assert spincount("reanalyse", run).status == 0
    assert Path(run).read_bytes() == before


@pytest.mark.parametrize("run", RUNS)
def test_a_run_gives_its_report(spincount, run):
    assert spincount("report", run, "--to", "report.html").status == 0
    assert GAVE["reports"][run] in Path("report.html").read_text(encoding="utf-8")


def test_a_kept_design_is_found_and_not_made_again(spincount, home):
    kept = {path: path.read_bytes() for path in (home / "designs").iterdir()}
    assert spincount("design", "--method", "ssfp", "--set", "max_amplitude=0.8", "--out", "again.csv").status == 0
    assert departures(digest("again.csv"), digest("drives/ssfp.csv")) == []
    assert {path: path.read_bytes() for path in (home / "designs").iterdir()} == kept


def test_a_check_goes_on_the_released_chart(spincount, home):
    (chart,) = (home / "checks").glob("*.jsonl")
    earlier = [json.loads(line) for line in chart.read_text().splitlines()]
    assert spincount("check", "--seconds", 0.3, "--seed", 30).status == 0
    *kept, _ = map(json.loads, chart.read_text().splitlines())
    assert departures(kept, earlier) == []
    assert list((home / "checks").glob("*.jsonl")) == [chart]


def test_a_tuned_rig_can_be_tuned_again_in_place(spincount):
    """Only a rig that a tune-up wrote may be replaced, so this one must be recognised."""
    before = tomllib.loads(Path("tuned/rig.toml").read_text())["tuning"]
    outcome = spincount(*GAVE["tuning_again"].split())
    assert outcome.status == 0, outcome.err
    after = tomllib.loads(Path("tuned/rig.toml").read_text())["tuning"]
    assert (before["offset_hz"], after["offset_hz"]) == pytest.approx((40, -25), abs=0.5)


def test_a_regulator_answers_from_python():
    from policies.regulators.learned import load_learned

    regulator = load_learned(Path("regulator"))
    changes = [float(regulator.change(row)) for row in np.loadtxt("field-log.csv", delimiter=",", skiprows=1)[:20, 1:]]
    assert changes == pytest.approx(GAVE["regulator_changes"], rel=1e-4, abs=1e-5)  # the network is float32


def test_a_surrogate_is_an_environment():
    from policies.training.regulator.environment import SurrogateEnvironment

    environment = SurrogateEnvironment(Path("regulator"), discrete=False)
    environment.reset(seed=0)
    rewards = [float(environment.step(np.float32([0.1]))[1]) for _ in range(5)]
    assert rewards == pytest.approx(GAVE["surrogate_rewards"], rel=1e-4, abs=1e-5)


def test_a_new_run_file_has_all_that_a_released_one_has(spincount):
    """The manual shows how to read one with plain h5py."""

    def layout(path):
        with h5py.File(path) as file:
            fields = {f"{name}.{field}" for name in file for field in file[name].dtype.names or ()}
            return {*file.attrs, *file, *fields, *(f"header.{key}" for key in json.loads(file["header"][()]))}

    assert spincount("measure", "--regulator", "none", "--seconds", 0.3, "--seed", 1, "--out", "new.h5").status == 0
    assert layout("runs/regulated.h5") - layout("new.h5") == set()
