"""The field's spread against closed forms, and the mixer's carrier."""

import math

import numpy as np
import pytest

from firmware_bridge import InputError, load_rig
from sim.matrix import models_around
from sim.model import Conditions, isochromats_of, line_frequencies_hz, spins_of
from sim.sample import Line, Sample
from sim.spins import play

BENCHTOP = load_rig("benchtop")


def protons(*t2_s, ppm=0.0):
    return Sample(name="protons", nucleus="1H", lines=[Line(ppm=ppm, weight=1, t1_s=1000, t2_s=each) for each in t2_s])


def gaussian(time_s):
    """The Fourier transform of a Gaussian of 10 Hz FWHM."""
    return np.exp(-((math.pi * 10 * time_s) ** 2) / (4 * math.log(2)))


@pytest.mark.parametrize(
    ("lines", "t2_s", "t2_scale"), [(1, 2, 1), (100, 2, 1), (200, 2, 1), (1000, 2, 1), (4, 30, 1), (8, 0.5, 3)]
)
def test_a_free_decay_has_no_false_echo(lines, t2_s, t2_scale):
    isochromats = isochromats_of(BENCHTOP, protons(*[t2_s] * lines), Conditions(t2_scale=t2_scale))
    offsets_hz, which = np.unique(isochromats.precession_hz, return_inverse=True)
    shares = np.bincount(which, isochromats.weights) / lines
    # Every 10 ms, which no echo of a 10 Hz line can slip through.
    time_s = np.arange(0, 6 * t2_s * t2_scale, 0.01)
    decay = np.polyval(shares, np.exp(2j * np.pi * np.diff(offsets_hz).mean() * time_s))
    assert (np.abs(np.abs(decay) - gaussian(time_s)) * np.exp(-time_s / (t2_s * t2_scale))).max() < 0.011


def test_a_hahn_echo_of_many_lines_comes_once():
    rig = load_rig("benchtop", {"tick_s": 2e-3, "nutation_hz": 250})
    drive = np.zeros(1500)
    drive[[0, 300]] = 0.5, 1
    time_s = 2e-3 * (np.arange(1500) + 0.5)  # from the middle of the first pulse
    expected = gaussian(np.where(time_s < 0.6, time_s, time_s - 1.2)) * np.exp(-time_s / 2)
    assert np.abs(play(spins_of(rig, protons(*[2] * 200)), drive)) / 200 == pytest.approx(expected, abs=0.01)


def test_a_line_has_the_same_isochromats_alone_and_among_others():
    alone = np.hstack([isochromats_of(BENCHTOP, protons(t2_s)) for t2_s in (0.1, 2)])
    assert np.array_equal(isochromats_of(BENCHTOP, protons(0.1, 2)), alone)


@pytest.mark.parametrize("t2_scale", [1, 1.25 - 1e-7, 2 - 1e-7, 3])
def test_the_models_of_a_derivative_share_a_grid_that_is_fine_enough(t2_scale):
    models = models_around(BENCHTOP, protons(0.5), np.array([0, math.log(t2_scale) / 0.2, 0, 0]))
    (size,) = {model.size for model in models}
    assert size >= 64 * t2_scale / 1.25


@pytest.mark.parametrize(("t2_s", "truth"), [(900, "t2_scale=1"), (1, "t2_scale=900")])
def test_too_fine_a_grid_is_refused_before_the_run(spincount, tmp_path, home, t2_s, truth):
    line = f"[[lines]]\nppm = 1\nweight = 1\nt1_s = 1000\nt2_s = {t2_s}\n"
    (tmp_path / "slow.toml").write_text('nucleus = "1H"\n' + 10 * line)
    outcome = spincount("measure", "--rig", "benchtop", "--sample", tmp_path / "slow.toml", "--truth", truth)
    assert outcome.status == 2 and "524,288" in outcome.err and not list(home.rglob("*.h5"))


@pytest.mark.parametrize(("rig", "fix"), [("paper", "tick_s to under 0.000117"), ("benchtop", "carrier_ppm")])
def test_a_line_above_nyquist_is_told_the_tick_that_it_needs(rig, fix):
    sample = Sample(name="far", nucleus="13C", lines=[Line(ppm=399, weight=1, t1_s=1, t2_s=1)])
    with pytest.raises(InputError, match=fix):
        line_frequencies_hz(load_rig(rig), sample)


class TestCarrier:
    MEASURE = ("measure", "--rig", "benchtop", "--set", "noise=1", "--seconds", 0.2, "--seed", 1, "--json")

    @pytest.fixture
    def measure(self, spincount, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        for ppm in (1, 3):
            line = f"[[lines]]\nppm = {ppm}\nweight = 1\nt1_s = 1\nt2_s = 0.5\n"
            (tmp_path / f"{ppm}.toml").write_text('nucleus = "1H"\n' + line)
        (tmp_path / "pulse.csv").write_text("drive\n1\n" + "0\n" * 999)
        return lambda held: (
            spincount(*self.MEASURE, "--method", "pulse.csv", "--sample", "1.toml", "--truth", f"sample={held}").result
        )

    def test_another_compound_is_off_the_controllers_carrier(self, measure, spincount):
        from spincount import open_run

        result = measure("3.toml")
        signal = open_run(result["run_file"]).signal[5:200]
        assert -np.angle(np.vdot(signal[:-1], signal[1:])) / (2 * np.pi * 200e-6) == pytest.approx(85.15, abs=0.5)
        assert not result["valid"]
        again = spincount("reanalyse", result["run_file"], "--sample", "3.toml", "--json").result
        assert again["valid"] and again["concentration_mM"] == pytest.approx(57, rel=0.01)

    def test_another_nucleus_is_not_heard(self, measure, spincount):
        result = measure("phosphate")
        assert result["peak_signal"] < 6 and "below_detection_limit" in result["flags"]
        outcome = spincount("reanalyse", result["run_file"], "--sample", "phosphate")
        assert outcome.status == 2 and "31P" in outcome.err


@pytest.mark.parametrize(
    ("t2_s", "t2_scale", "warning"), [(1.5, 1, "line #1: t2_s"), (0.5, 3, "--truth: "), (1, 1, None), (0.5, 2, None)]
)
def test_t2_above_t1_is_warned_of(spincount, tmp_path, t2_s, t2_scale, warning):
    (tmp_path / "s.toml").write_text(f'nucleus = "13C"\n[[lines]]\nppm = 90\nweight = 1\nt1_s = 1\nt2_s = {t2_s}\n')
    (tmp_path / "pulse.csv").write_text("drive\n1\n0\n")
    options = ("--sample", tmp_path / "s.toml", "--method", tmp_path / "pulse.csv", "--seconds", 0.01)
    said = spincount("measure", *options, "--truth", f"t2_scale={t2_scale}").err
    assert said.count("above T1") == bool(warning) and (warning or "") in said
