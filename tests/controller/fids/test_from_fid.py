"""From a recording to a sample file, on synthetic and on public data."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from controller.cli import app
from controller.fids.fitting import fit_lines
from controller.fids.formats import read_fid, read_recording
from controller.fids.from_fid import Assumptions, sample_from_fid
from firmware_bridge.errors import InputError, SpincountWarning
from firmware_bridge.rig import load_rig
from sim.model import spins_of
from sim.sample import load_sample


def assume(**changes):
    return Assumptions(**{"atoms": 6, "t1_mean_s": 2, "t1_spread_s": 0.2, "seed": 0} | changes)


def test_the_command_writes_what_it_prints(recorder, tmp_path):
    folder = recorder.bruker(recorder.points(), name='$\\bad{$ "試"\nx = 1')
    arguments = ["sample", "from-fid", str(folder), "--atoms", "6", "--out", str(tmp_path / "s.toml"), "--json"]
    printed = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
    sample = load_sample(tmp_path / "s.toml")
    assert (printed["nucleus"], printed["spectrometer_mhz"], printed["spectral_width_hz"]) == ("1H", 100.0005, 2000)
    assert [line.pop("hz") for line in printed["lines"]] == pytest.approx(recorder.offset_hz, abs=0.02)
    assert printed["lines"] == [line.model_dump() for line in sample.lines]
    assert [line.ppm for line in sample.lines] == pytest.approx(5 + recorder.offset_hz / 100, abs=1e-3)
    assert [line.weight for line in sample.lines] == pytest.approx(recorder.weight, rel=0.01)
    assert sample.name == '$\\bad{$ "試"?x = 1'
    assert (tmp_path / "s.png").read_bytes().startswith(b"\x89PNG")


def test_missing_atoms_and_reference_are_warned_of(recorder, tmp_path):
    with pytest.warns(SpincountWarning, match="--atoms"), pytest.warns(SpincountWarning, match="no ppm reference"):
        fitted = sample_from_fid(recorder.jcamp(recorder.points(), ""), tmp_path / "s.toml", assume(atoms=None))
    assert load_sample(fitted.sample_file).atoms == pytest.approx(3)
    assert [line.ppm for line in fitted.lines] == [None] * 3


def test_t1_is_seeded_and_never_under_t2(recorder, tmp_path):
    folder = recorder.bruker(recorder.points())
    first, again, other = (
        sample_from_fid(folder, tmp_path / f"{n}.toml", assume(t1_mean_s=0.1, t1_spread_s=0.02, seed=seed)).lines
        for n, seed in enumerate([1, 1, 2])
    )
    assert first == again != other
    assert all(line.t2_s <= line.t1_s < 0.35 for line in first)


@pytest.mark.parametrize(
    ("existing", "out", "message"),
    [
        ("s.toml", "s.toml", "exists"),
        ("s.png", "s.toml", "exists"),
        ("a", "a/s.toml", "written"),
        ("a", "s.png", "not written as .png"),
    ],
)
def test_outputs_are_checked_before_the_recording_is_read(tmp_path, existing, out, message):
    (tmp_path / existing).write_text("mine")
    with pytest.raises(InputError, match=message):
        sample_from_fid(tmp_path / "absent", tmp_path / out, assume())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_solvent_window_is_left_out(spincount, recorder, tmp_path):
    command = ["sample", "from-fid", recorder.bruker(recorder.points()), "--atoms", 4, "--json", "--out"]
    outcome = spincount(*command, tmp_path / "s.toml", "--exclude", "4,2:3,9", "--exclude", "20:21")
    assert [line["weight"] for line in outcome.result["lines"]] == pytest.approx([1, 3], rel=0.01)
    assert "20:21: no line" in outcome.err
    assert "leaves no line" in spincount(*command, tmp_path / "t.toml", "--exclude=-20:20").err


@pytest.mark.parametrize("number", range(15))
def test_public_lines_are_within_tolerance(public, number):
    entry = [entry for entry in json.loads((public / "manifest.json").read_text()) if entry["format"] != "text"][number]
    fid = read_recording(public / entry["path"]).row({8: 8, 16: 2}.get(entry.get("rows")))
    fit = fit_lines(fid)
    assert fid.nucleus == entry["nucleus"]
    assert fid.spectrometer_mhz == pytest.approx(entry["spectrometer_mhz"], rel=1e-8)
    assert fid.spectral_width_hz == pytest.approx(entry["spectral_width_hz"], rel=1e-6)
    unit = fid.shown_unit.lower()
    misses = np.abs(fid.shown(fit.offset_hz)[:, None] - entry[f"lines_{unit}"])
    assert misses.min(axis=0).max() < entry[f"tolerance_{unit}"]
    if unit == "hz":  # one line, amid interference
        assert np.average(misses[:, 0] < entry["tolerance_hz"], weights=np.abs(fit.amplitude)) > 0.99


def test_spinsolve_files_agree(public):
    folder = public / "spinsolve/reaction_mixture_1h_62"
    binary, jcamp = read_fid(folder / "data.1d"), read_fid(folder / "nmr_fid.dx")
    assert binary.carrier_ppm == pytest.approx(jcamp.carrier_ppm, abs=1e-4)
    assert binary.points / binary.gain == pytest.approx(
        jcamp.points * binary.points[0] / jcamp.points[0] / binary.gain, abs=0.01
    )


def test_public_interference_is_no_line(public, tmp_path):
    with pytest.raises(InputError, match="no NMR line"):
        sample_from_fid(public / "earth_field/newamp2.dat", tmp_path / "s.toml", assume())


def test_caffeine_has_its_proton_counts(public, tmp_path):
    sample_from_fid(public / "bruker/caffeine_1h_400", tmp_path / "s.toml", assume(atoms=10))
    sample = load_sample(tmp_path / "s.toml")
    weights = np.array([line.weight for line in sample.lines if line.weight > 0.1 and abs(line.ppm - 4.83) > 0.05])
    assert 10 * weights / weights.sum() == pytest.approx([1, 3, 3, 3], rel=0.1)
    assert spins_of(load_rig("paper"), sample).size == len(sample.lines)


def test_aspirin_has_nine_carbons_and_the_solvent_triplet(public):
    assert len(fit_lines(read_fid(public / "jcamp/aspirin_13c_75.dx")).offset_hz) == 12
