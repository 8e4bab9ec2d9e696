"""A long run of a repeating drive goes to the recorder in long blocks, and is not simulated period by period."""

import pytest

import sim.player
import spincount
from controller.acquisition import measurement
from firmware_bridge.loop import MAX_BLOCK_TICKS


def test_neither_changes_the_result(monkeypatch, tmp_path):
    monkeypatch.setenv("SPINCOUNT_HOME", str(tmp_path))
    options = {"rig": "benchtop", "set": {"noise": 456, "spread_hz": 0}, "method": "ssfp", "seconds": 250, "seed": 1}
    quick = spincount.measure(**options)
    monkeypatch.setattr(measurement, "LONG_BLOCK_TICKS", MAX_BLOCK_TICKS)
    monkeypatch.setattr(sim.player, "MAX_STORED", 0)
    plain = spincount.measure(**options)
    assert (quick.ticks, quick.flags) == (plain.ticks, plain.flags)
    for name in ("concentration_mM", "std_error_mM", "peak_signal"):
        assert getattr(quick, name) == pytest.approx(getattr(plain, name), rel=1e-7)
