"""The short cuts give what plain playing gives."""

import threading

import numpy as np
import pytest

import sim.cores
import sim.player
from firmware_bridge.rig import load_rig
from firmware_bridge.ring import new_ring
from sim import load_sample, simulate
from sim.cores import map_on_cores, one_core
from sim.dictionary import Grid, Patch
from sim.kernel import Isochromats
from sim.player import Player
from sim.spins import new_spins, play
from sim.virtual.instrument import Instrument
from sim.virtual.truth import Truth

PERIOD = np.r_[0.5, np.zeros(300), np.tile([1, 0, 0, -1, 0, 0], 100)]


def models(lag_s=0.0):
    lines = np.linspace(-900, 900, 11)
    return [
        new_spins(Isochromats(*np.broadcast_arrays(lines, 1250.0, t1_s, 0.1, 1 / 11)), 2e-4, lag_s=lag_s)
        for t1_s in (0.1, 0.3)
    ]


@pytest.fixture
def simulated(monkeypatch):
    """The length of each waveform that a Player really plays."""
    lengths = []

    def counting(spins, drive, offsets_hz):
        lengths.append(len(drive))
        return play(spins, drive, offsets_hz)

    monkeypatch.setattr(sim.player, "play", counting)
    return lengths


@pytest.mark.parametrize(("period_ticks", "lag_s"), [(len(PERIOD), 0), (len(PERIOD), 2e-5), (len(PERIOD) + 1, 0)])
def test_a_repeating_drive_with_a_missed_tick(simulated, period_ticks, lag_s):
    levels = np.tile(PERIOD, 400)
    levels[200 * len(PERIOD) + 304] = 0
    player = Player(models(lag_s))
    player.expect(period_ticks)
    pieces = np.split(levels, np.sort(np.random.default_rng(0).integers(len(levels), size=60)))
    signals = np.hstack([player.play(piece) for piece in pieces])
    np.testing.assert_allclose(signals, [play(model, levels) for model in models(lag_s)], rtol=0, atol=1e-11)
    assert (sum(simulated) < 0.3 * signals.size) == (period_ticks == len(PERIOD))


def test_a_field_that_starts_to_move_is_followed():
    levels, player, (plain, _) = np.tile(PERIOD, 101), Player(models()[:1]), models()
    player.expect(len(PERIOD))
    for offsets_hz in (None, np.full(len(levels), 7.0), None):
        expected = play(plain, levels, offsets_hz)
        np.testing.assert_allclose(player.play(levels, offsets_hz)[0], expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize("name", ["benchtop", "pico"])
def test_the_simulator_reads_the_same_in_spans_as_tick_by_tick(simulated, name):
    rig, ticks, rings = load_rig(name, {"noise": 1}), 100_000, []
    for period_ticks in (None, len(PERIOD)):
        rings.append(ring := new_ring(ticks))
        ring["command"], ring["missed"][60 * len(PERIOD)] = np.resize(PERIOD, len(ring)), 1
        truth = Truth(t1_scale=0.05, t2_scale=0.1)
        instrument = Instrument(rig, load_sample(), truth, 3, ring, ticks, period_ticks=period_ticks)
        for stop in (1, 4096, 5000, ticks):
            instrument.play_until(stop)
    assert 0 < sum(simulated) < ticks / 2
    for field in ("drive", "valid", "mx", "my", "temperature_k"):
        np.testing.assert_allclose(rings[1][field], rings[0][field], rtol=1e-6, atol=1e-6)


def test_results_do_not_depend_on_the_cores(monkeypatch):
    drive, lines = np.random.default_rng(0).uniform(-1, 1, 2000), np.linspace(-1700, 1700, 2500)
    grid = Grid(load_rig("benchtop"), [Patch((-500, 500), (0.5, 2), (0.1, 0.4))], 2000)
    results = []
    for cores in (1, 3):
        monkeypatch.setattr(sim.cores, "_cores", lambda cores=cores: cores)
        signal = simulate(drive, precession_hz=lines, nutation_hz=1250, t1_s=2, t2_s=0.5, weights=1)
        results.append([signal, *grid.respond(drive, np.arange(2000) // 100, np.ones(2000, complex), 1.0)])
    assert all(np.array_equal(one, other) for one, other in zip(*results, strict=True))
    thirds = [
        simulate(drive, precession_hz=third, nutation_hz=1250, t1_s=2, t2_s=0.5, weights=1)
        for third in np.array_split(lines, 3)
    ]
    np.testing.assert_allclose(signal, sum(thirds), atol=1e-6)


def test_work_stays_on_one_core_beside_a_deadline(monkeypatch):
    def shared_out():
        return threading.get_ident() not in map_on_cores(lambda _: threading.get_ident(), range(4), 10**9)

    monkeypatch.setattr(sim.cores, "_cores", lambda: 2)
    with one_core():
        assert not shared_out()
    assert shared_out()
