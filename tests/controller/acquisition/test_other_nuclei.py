"""A gain or a noise that was found for one nucleus does not pass for another's."""

from pathlib import Path

import pytest

from firmware_bridge import load_rig
from sim import load_sample
from sim.sensitivity import scale_of

RELEASED = Path(__file__).parents[2] / "released" / "files"
SHORT = ("--method", "ssfp", "--seconds", 0.2, "--seed", 1, "--json")


def tuned(**tuning):
    keys = {"noise": 1, "tuning.gain_scale": 1} | {f"tuning.{key}": value for key, value in tuning.items()}
    return ["--rig=benchtop", "--sample=phosphate", *(f"--set={key}={value}" for key, value in keys.items())]


@pytest.mark.parametrize(
    ("tuning", "flags"),
    [
        ({"sample": "mine", "nucleus": "1H"}, ["gain_other_nucleus"]),
        ({"sample": "phosphate", "nucleus": "1H"}, ["gain_other_nucleus"]),
        ({"sample": "water"}, ["gain_other_nucleus"]),
        ({"sample": "mine", "nucleus": "p31"}, []),
        ({"sample": "phosphate"}, []),
        ({"sample": "mine"}, ["uncalibrated"]),
        ({}, []),
    ],
)
def test_a_tuned_gain_holds_for_its_own_nucleus(spincount, tuning, flags):
    outcome = spincount("measure", *tuned(**tuning), *SHORT)
    assert (outcome.result["flags"], outcome.result["valid"]) == (flags, flags != ["gain_other_nucleus"])
    assert ("tuning.nucleus" in outcome.err) == (flags == ["uncalibrated"])


def test_a_calibration_needs_no_gain(spincount, tmp_path):
    where, table, line = tuned(sample="water"), tmp_path / "standards.csv", tmp_path / "line.json"
    for mM in (10, 40, 80):
        spincount("measure", *where, *SHORT, "--truth", f"concentration_mM={mM}", "--out", tmp_path / f"{mM}.h5")
    table.write_text("file,concentration_mM\n10.h5,10\n40.h5,40\n80.h5,80\n")
    assert spincount("calibrate", table, "--out", line).status == 0
    result = spincount("measure", *where, *SHORT, "--calibration", line).result
    assert result["valid"] and result["concentration_mM"] == pytest.approx(57, rel=0.01)


def test_a_tune_up_names_its_nucleus_and_drops_anothers_gain(spincount, tmp_path):
    where = ("--sample=water", "--set=tuning.gain_scale=3", "--set=tuning.sample=phosphate")
    outcome = spincount("tune-up", *where, "--seed", 1, "--out", tmp_path / "rig.toml")
    tuning = load_rig(tmp_path / "rig.toml").tuning
    assert (tuning.nucleus, tuning.gain_scale) == ("1H", None) and "preset" not in outcome.err


@pytest.mark.parametrize(
    ("options", "warned"),
    [
        ("--sample phosphate", True),
        ("--sample phosphate --set Noise=4500", False),
        ("--sample phosphate --resistance-ohm 1 --sample-ml 1", False),
        ("", False),
    ],
)
def test_a_presets_noise_is_for_carbon(spincount, options, warned):
    outcome = spincount("plan", "--rig", "benchtop", "--method", "ssfp", *options.split())
    assert outcome.status == 0 and ("is for 13C" in outcome.err) == warned


def test_pure_carbon_13_is_93_times_as_strong():
    pure = load_sample().model_copy(update={"enrichment": 1.0})
    assert scale_of(load_rig(), pure) == pytest.approx(100 / 1.07)
