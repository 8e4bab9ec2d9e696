"""Calibration on simulated runs, and the check."""

import io
import json
from datetime import UTC, datetime
from pathlib import Path

import h5py
import numpy as np
import pytest

from controller.calibration.chart import Check, chart_problems

SHORT = ("--seconds", 0.3, "--json")


def test_a_guided_calibration_rescales_runs_and_is_refused_elsewhere(spincount, monkeypatch, tmp_path, home):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO("0\nten\n20\n57\n\n"))
    guided = spincount("calibrate", "--out", "guided.json", "--seed", 1, *SHORT)
    assert guided.result["slope"] == pytest.approx(1, abs=0.01) and "'ten' is not a number" in guided.err
    assert Path("guided.json.png").exists()

    table = Path("guided-standards.csv")
    table.write_text(table.read_text().replace(",20.0", ",40").replace(",57.0", ",114"))
    assert spincount("calibrate", table, "--out", "cal", "--json").result["slope"] == pytest.approx(0.5, abs=0.005)
    using = ("--calibration", "cal", "--seed", 9, *SHORT)
    result = spincount("measure", *using, "--truth", "concentration_mM=30", "--set", "noise=6", "--out", "a.h5").result
    assert result["valid"] and not result["flags"]
    assert result["concentration_mM"] == pytest.approx(60, abs=4 * result["std_error_mM"])
    assert result["raw_concentration_mM"] == pytest.approx(30, rel=0.01)
    assert result["atoms_mM"] == pytest.approx(8 * result["concentration_mM"])
    with h5py.File("a.h5", "r+") as killed:
        killed["result"][...] = np.zeros_like(killed["result"])
        del killed["digest"]
    again = spincount("quantify", "a.h5", "--calibration", "cal", "--json").result
    assert again["concentration_mM"] == pytest.approx(result["concentration_mM"])
    blank = spincount("measure", *using, "--truth", "concentration_mM=0")
    assert blank.status == 0 and blank.result["flags"] == ["below_detection_limit"]

    stored = json.loads(Path("cal").read_text())
    stored["scope"]["hashes"]["chirp"] = "0"
    Path("retrained").write_text(json.dumps(stored))
    runs = set((home / "runs").iterdir())
    for options, cause in (
        (("--rig", "pico"), "rig 'paper', not 'pico'"),
        (("--set", "gain=2"), "gain"),
        (("--method", "one-pulse"), "method"),
        (("--matrix", "unknown"), "matrix"),
        (("--backend", "serial:absent"), "backend"),
        (("--calibration", "retrained"), "hashes"),
    ):
        refused = spincount("measure", *using, *options)
        assert refused.status == 2 and cause in refused.err
    assert set((home / "runs").iterdir()) == runs

    for name, options, cause in (
        ("b.h5", ("--method", "cw"), "method"),
        ("c.h5", ("--truth", "offset_hz=80"), "not valid"),
    ):
        spincount("measure", "--out", name, "--seed", 2, *SHORT, *options)
        Path("more.csv").write_text(f"{table.read_text()}{name},114\n")
        refused = spincount("calibrate", "more.csv", "--out", "other")
        assert refused.status == 2 and cause in refused.err
    assert spincount("quantify", "b.h5", "--calibration", "cal").status == 2
    assert spincount("quantify", "c.h5", "--calibration", "cal").status == 1


def test_a_guided_calibration_without_answers_leaves_nothing(spincount, monkeypatch, tmp_path):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    assert spincount("calibrate", "--out", tmp_path / "cal").status == 2
    assert not list(tmp_path.glob("cal*"))


def test_checks_pass_fail_and_are_charted(spincount, home):
    healthy = spincount("check", "--seed", 1, *SHORT)
    assert healthy.status == 0 and healthy.result["method_over_one_pulse"] == pytest.approx(1, abs=0.01)
    weak = spincount("check", "--seed", 1, "--truth", "concentration_mM=54", *SHORT)
    assert weak.status == 1 and weak.result["problems"] == ["standard_off"]
    detuned = spincount("check", "--seed", 1, "--truth", "offset_hz=3", *SHORT)
    assert "methods_disagree" in detuned.result["problems"]
    (chart,) = (home / "checks").glob("*.jsonl")
    assert len(chart.read_text().splitlines()) == 3 and chart.with_suffix(".png").exists()
    assert spincount("check", "--seed", 1, "--concentration", 0.5, *SHORT).result["problems"] == ["inconclusive"]
    chart.write_text("{")
    assert "line 1: damaged" in spincount("check", *SHORT).err


def test_the_chart_sees_a_jump_and_a_lasting_shift():
    def checks(values_mM):
        rest = {"method_over_one_pulse": 1, "ratio_std_error": 0, "problems": [], "flags": [], "run_files": []}
        return [
            Check(time=datetime.now(UTC), expected_mM=57, concentration_mM=value, std_error_mM=0.1, valid=True, **rest)
            for value in values_mM
        ]

    steady = checks([56.9, 57.1] * 10)
    assert chart_problems(steady[:4], 57.5, 0.1) == []
    assert chart_problems(steady, 57.2, 0.1) == []
    assert chart_problems(steady, 57.5, 0.1) == ["out_of_control"]
    assert chart_problems(steady + checks([57.15] * 7), 57.15, 0.1) == []
    assert chart_problems(steady + checks([57.15] * 8), 57.15, 0.1) == ["shifted"]
