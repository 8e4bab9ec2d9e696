"""A calibration goes on applying when the method that ships has changed since."""

import shutil

import numpy as np
import pytest

import spincount as api
from controller.design import library
from firmware_bridge import load_rig
from policies import loading
from sim import load_sample


def calibrated(tmp_path, method):
    runs = (api.measure(method=method, seconds=0.2, truth={"concentration_mM": mM}, seed=mM) for mM in (0, 20, 40))
    rows = "".join(f"{run.run_file},{run.seed}\n" for run in runs)
    (tmp_path / "standards.csv").write_text("file,concentration_mM\n" + rows)
    line = api.calibrate(tmp_path / "standards.csv", out=tmp_path / "line.json").calibration_file

    def measure(**changes):
        options = {"method": method, "seconds": 0.2, "truth": {"concentration_mM": 30}, "seed": 1, "calibration": line}
        return api.measure(**options | changes)

    return measure


def test_the_standards_design_is_played_while_it_can_be_found_and_another_is_flagged(tmp_path, home, monkeypatch):
    measure = calibrated(tmp_path, "ssfp")
    before = measure()
    (home / "designs").mkdir()
    name = library.file_name("ssfp", load_rig(), load_sample(), "known")
    np.savez(home / "designs" / name, levels=np.eye(1, 9)[0])
    assert measure(calibration=None).concentration_mM != before.raw_concentration_mM
    assert (measure().concentration_mM, measure().flags) == (before.concentration_mM, [])
    monkeypatch.setattr(library, "READY", tmp_path)
    assert measure().flags[-1] == "method_changed" and measure().concentration_mM == pytest.approx(30, rel=0.05)


@pytest.mark.parametrize(("method", "other"), [("policies", "ppo"), ("ppo", "policies")])
def test_the_standards_policies_are_found_after_others_took_their_name(tmp_path, monkeypatch, method, other):
    measure = calibrated(tmp_path, method)
    with pytest.raises(api.InputError, match="the calibration is for"):
        measure(method=other)
    before = measure()
    shutil.copytree(loading.SHIPPED / "paper", tmp_path / "models/paper-1")
    shutil.copytree(loading.SHIPPED / "pico", tmp_path / "models/paper")
    monkeypatch.setattr(loading, "SHIPPED", tmp_path / "models")
    assert (measure().concentration_mM, measure().flags) == (before.concentration_mM, [])


def test_a_users_own_drive_must_be_the_same(tmp_path):
    (drive := tmp_path / "drive.csv").write_text("drive\n" + "1\n" + "0\n" * 8)
    measure = calibrated(tmp_path, drive)
    drive.write_text("drive\n" + "1\n" + "0\n" * 9)
    with pytest.raises(api.InputError, match="hashes differ"):
        measure()
