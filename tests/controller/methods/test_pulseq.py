"""Pulseq files, written by pypulseq, are played or refused by name."""

import gc
import math

import numpy as np
import pypulseq as pp
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from controller.methods.pulseq import read_pulseq
from firmware_bridge import InputError, load_rig
from sim import load_sample
from sim.model import spins_of
from sim.spins import play
from tests.controller.acquisition.test_measure import ticks_of


def pulse(degrees, duration_s=200e-6, **options):
    return pp.make_block_pulse(math.radians(degrees), duration=duration_s, **options)


def written(folder, *blocks):
    sequence = pp.Sequence()
    for block in blocks:
        sequence.add_block(block)
    sequence.write(str(folder / "test.seq"), check_timing=False)
    return folder / "test.seq"


def test_pulses_and_delays_become_ticks(spincount, tmp_path):
    quarter = math.pi / 2
    blocks = (pulse(45, phase_offset=quarter), pp.make_delay(4e-4), pulse(180, 4e-4, delay=2e-4, phase_offset=-quarter))
    path = written(tmp_path, *blocks, pp.make_adc(10, duration=1e-3))
    result = spincount("measure", "--rig", "benchtop", "--method", path, "--seconds", 0.11, "--json").result
    assert ticks_of(result)["drive"] == pytest.approx(np.tile([0.5, 0, 0, 0, -1, -1, 0, 0, 0, 0, 0], 50), abs=1e-4)


@pytest.mark.parametrize("rig", ["benchtop", "paper"])
def test_a_shaped_pulse_turns_the_spins_by_its_angle(tmp_path, rig):
    rig, water = load_rig(rig, {"spread_hz": 0}), load_sample("water")
    path = written(tmp_path, pp.make_gauss_pulse(math.radians(60), duration=0.06))
    assert abs(play(spins_of(rig, water), read_pulseq(path, rig, water))[-1]) / 2 == pytest.approx(0.866, abs=0.02)


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        (lambda: pp.make_trapezoid("z", area=10, duration=1e-3), "block 2: cannot play the gradient gz"),
        (lambda: pulse(90, phase_offset=math.pi / 2), "RF phase of 90°"),
        (lambda: pulse(90, freq_offset=100), "frequency offset"),
        (lambda: pulse(10, 50e-6), "50 µs cannot be played on a raster of 200 µs"),
        (lambda: pulse(180), "RF amplitude of 2500 Hz"),
        (lambda: pp.make_digital_output_pulse("osc0", duration=2e-4), "trigger"),
        (lambda: pp.make_delay(2000), "up to 5000000 ticks"),
    ],
)
def test_what_the_rig_cannot_play_is_named(spincount, tmp_path, block, cause):
    outcome = spincount("measure", "--rig", "benchtop", "--method", written(tmp_path, pulse(90), block()))
    assert outcome.status == 2 and cause in outcome.err


def test_a_shape_is_refused_before_it_is_expanded(tmp_path):
    path = written(tmp_path, pulse(90))
    path.write_text(path.read_text().replace("num_samples 2", "num_samples 9000000000"))
    with pytest.raises(InputError, match="num_samples"):
        read_pulseq(path, load_rig("benchtop"), load_sample())


# pypulseq leaves a file open when it gives up on it.
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(st.floats(0, 1), st.integers(0, 1000), st.sampled_from(["", "\n", "-1", "9", "nan", "1e99", " x"]))
def test_a_damaged_file_is_played_or_refused(tmp_path, place, cut, inserted):
    path = written(tmp_path, pulse(90), pp.make_delay(1e-3))
    text = path.read_text()
    at = round(place * len(text))
    path.write_text(text[:at] + inserted + text[at + (cut if cut % 2 else 1) :])
    try:
        assert np.abs(read_pulseq(path, load_rig("benchtop"), load_sample())).max() <= 1
    except InputError as error:
        assert "test.seq" in str(error)
    gc.collect(1)


@pytest.mark.parametrize("raster_s", [200e-6, 1e-6])
@pytest.mark.parametrize("ticks", [1, 2])
def test_each_sample_of_a_shape_is_held_for_its_dwell(tmp_path, raster_s, ticks):
    system, shape, dwell_s = pp.Opts(rf_raster_time=raster_s), np.array([0.8, -0.8, 0.4, 0.2]), ticks * 200e-6
    sequence = pp.Sequence(system)
    rf = pp.make_arbitrary_rf(1250 * shape, 1, dwell=dwell_s, no_signal_scaling=True, system=system)
    sequence.add_block(rf, pp.make_delay(4 * dwell_s))
    sequence.write(str(tmp_path / "test.seq"), check_timing=False)
    drive = read_pulseq(tmp_path / "test.seq", load_rig("benchtop"), load_sample())
    assert drive == pytest.approx(np.repeat(shape, ticks), abs=1e-4)
