import numpy as np
import pytest

from firmware_bridge import load_rig
from firmware_bridge.backend import RunRequest
from firmware_bridge.ring import new_ring
from sim import load_sample
from sim.virtual.backend import PacedBackend, SimulatedBackend
from sim.virtual.truth import Truth
from tests.reference import solve
from tests.sim.test_kernel import CAFFEINE, CAFFEINE_HZ


def play(drive, truth, **rig):
    backend = SimulatedBackend(load_rig("paper", rig), load_sample(), truth, 1)
    backend.prepare(RunRequest(len(drive), feedback=False))
    ring = new_ring(len(drive))
    ring["command"][: len(drive)] = drive
    backend.start(ring)
    backend.exchange(len(drive), len(drive))
    return ring[: len(drive)], (ring["mx"] + 1j * ring["my"])[: len(drive)]


def test_every_truth_key_reaches_the_signal():
    truth = Truth(concentration_mM=20, t1_scale=0.5, t2_scale=0.2, b1_scale=1.3, offset_hz=7, phase_deg=40)
    rows, signal = play(np.random.default_rng(0).uniform(-1, 1, 1000), truth, noise=0)
    changed = {"precession_hz": CAFFEINE_HZ + 7, "nutation_hz": 0.26 * CAFFEINE_HZ, "t1_s": 1, "t2_s": 0.1}
    expected = 160 * np.exp(1j * np.radians(40)) * solve(rows["drive"].astype(float), **CAFFEINE | changed)
    np.testing.assert_allclose(signal, expected, atol=0.02)


def test_drift_adds_a_quadratic_phase():
    drive = np.r_[1, np.zeros(4999)]
    still, drifting = (play(drive, Truth(drift_hz_per_s=rate), noise=0)[1] for rate in (0, 2))
    time_s = 200e-6 * np.arange(1, 5001)
    np.testing.assert_allclose(drifting, still * np.exp(-2j * np.pi * time_s**2), atol=2e-3 * np.abs(still).max())


def test_noise_follows_the_bounded_temperature():
    rows, signal = play(np.zeros(200_000), Truth())
    warmth = rows["temperature_k"] / 295
    assert (warmth.min(), warmth.max()) == pytest.approx((0.8, 1.2))
    for chosen in (warmth < 0.9, warmth > 1.1):
        for axis in (signal.real, signal.imag):
            assert axis[chosen].var() == pytest.approx(25 * warmth[chosen].mean(), rel=0.03)


@pytest.mark.parametrize(("delay_ticks", "missed"), [(0, [11, 12, 13, 14, 15]), (3, [14, 15, 16])])
def test_a_stall_drops_the_late_commands_and_clamps_the_step_back(delay_ticks, missed):
    now = [0.0]

    def clock():
        now[0] += 1e-6
        return now[0]

    rig = load_rig("paper", {"delay_ticks": delay_ticks, "max_step": 0.25})
    backend = PacedBackend(rig, load_sample(), Truth(), 1, clock)
    lead = backend.prepare(RunRequest(40, feedback=True)).lead_ticks
    ring = new_ring(64)
    ring["command"] = 0.5
    backend.start(ring)
    for received in range(40):
        now[0] += 1100e-6 * (received == 11)
        backend.exchange(received + lead, received + 1)
    assert np.flatnonzero(ring["missed"]).tolist() == missed
    assert ring["drive"][missed[0] - 1 : missed[-1] + 3].tolist() == [0.5, *[0] * len(missed), 0.25, 0.5]
    assert np.nanmax(ring["latency_us"]) == pytest.approx(1100, abs=5)
