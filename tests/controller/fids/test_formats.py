"""Each reader gives the known lines, or a clear refusal."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from controller.calibration.readings import read_area
from controller.fids.fitting import fit_lines
from controller.fids.formats import read_fid
from firmware_bridge.errors import InputError


@pytest.mark.parametrize(
    ("dtype", "delay", "labels"),
    [
        ("<i4", 0, {}),
        (">i4", 72.125, {"GRPDLY": -1, "DSPFVS": 12, "DECIM": 32}),
        ("<f8", 67.4, {"GRPDLY": 67.4, "DSPFVS": 20, "DECIM": 2080}),
        (">f8", 0, {"DIGMOD": 0, "DSPFVS": 12, "DECIM": 32}),
    ],
)
def test_bruker(recorder, dtype, delay, labels):
    recorder.assert_known_lines(read_fid(recorder.bruker(recorder.points(delay), dtype, **labels)))


@pytest.mark.parametrize(("reference_mhz", "carrier_ppm"), [(99.9999, 6.0), (400.13, 5.0)])
def test_procs_sets_the_reference_unless_it_is_unrelated(recorder, reference_mhz, carrier_ppm):
    folder = recorder.bruker(recorder.points(), reference_mhz=reference_mhz)
    recorder.assert_known_lines(read_fid(folder / "fid"), carrier_ppm)


@pytest.mark.parametrize(
    ("labels", "mirrored", "delay"),
    [
        ("##$SF= 100\n##$REVERSE= no\n##$GRPDLY= 20.5\n", False, 20.5),
        ("##$SF= 100\n##$REVERSE= yes\n", True, 0),
        ("##$SF= 100\n##ORIGIN= Oxford Instruments\n", True, 0),
        ("##.SHIFT REFERENCE= (INTERNAL, CDCl3, 1, 15)\n", False, 0),
    ],
)
def test_jcamp(recorder, labels, mirrored, delay):
    points = recorder.points(delay)
    recorder.assert_known_lines(read_fid(recorder.jcamp(points.conj() if mirrored else points, labels)))


def test_bruker_points_compare_between_recordings(recorder):
    fid = read_fid(recorder.bruker(8 * recorder.points(), NC=-3, NS=16, RG=101, DATE=86400, PULPROG="<zg30>"))
    recorder.assert_known_lines(fid)
    assert (fid.scans, fid.gain, str(fid.acquired), fid.sequence) == (16, 101, "1970-01-02 00:00:00+00:00", "zg30")


@pytest.mark.parametrize(("mhz", "nucleus"), [(14.83, "1H"), (40.55, "15N")])
def test_a_borrowed_channel_is_told_from_a_stale_reference(recorder, mhz, nucleus):
    fid = read_fid(recorder.bruker(recorder.points(), reference_mhz=400.13, NUC1="<15N>", SFO1=mhz, BF1=mhz))
    assert (fid.nucleus, fid.carrier_ppm is None) == (nucleus, nucleus == "1H")


@pytest.mark.parametrize(("dtype", "scale"), [(">f4", 0), (">i4", 0), (">i2", 8)])
def test_varian(recorder, dtype, scale):
    fid = read_fid(
        recorder.varian(recorder.points(), dtype, scale, nt=64, ct=48, gain=20, comment='5 µl\nof \\"oil\\"')
    )
    recorder.assert_known_lines(fid)
    assert (fid.scans, fid.gain) == (48, 10)


@pytest.mark.parametrize(
    ("order", "dtype", "delay", "parameters"),
    [
        ("<", "f8", 19.65625, {"orders": "2 54 73", "factors": "8  2"}),
        (">", "f4", 14 / 48 + 12 / 8 + 50 / 2, {"orders": "3 29 25 101", "factors": "6 4 2", "X_DOMAIN": "1H"}),
        ("<", "f8", 0, {"digital_filter": "FALSE", "orders": "2 54 73", "X_OFFSET": (500.0, 0, 13)}),
    ],
)
def test_jeol(recorder, order, dtype, delay, parameters):
    recorder.assert_known_lines(read_fid(recorder.jeol(recorder.points(delay), order, dtype, **parameters)))


def test_a_jeol_spectrum_is_refused(recorder):
    with pytest.raises(InputError, match="processed spectrum"):
        read_fid(recorder.jeol(recorder.points(), unit=26))


@pytest.mark.parametrize("options", [{}, {"axis": False, "version": b"0.1V", "bandwidth": 2.01}, {"filter": '"yes"'}])
def test_prospa(recorder, options):
    recorder.assert_known_lines(read_fid(recorder.prospa(recorder.points(), filterType='"exponential"', **options)))


@pytest.mark.parametrize(("kind", "dtype"), [(500, "<f4"), (502, "<f8"), (503, "<f4")])
def test_prospa_real_points_are_sampled_directly(spincount, tmp_path, kind, dtype):
    time_s = np.arange(12000) / 6000
    points = np.cos(2 * np.pi * 1873.2 * time_s) * np.exp(-time_s / 0.4) + np.random.default_rng(0).normal(
        0, 0.01, 12000
    )
    header = b"SORPATAD1.1V" + np.array([kind, 12000, 1, 1, 1], "<i4").tobytes() + bytes(48000 * (kind == 503))
    (tmp_path / "data.1d").write_bytes(header + points.astype(dtype).tobytes())
    (tmp_path / "acqu.par").write_text("nrPnts = 12000\nacqTime = 2\nb1freq = 1870\n")
    (line,) = spincount("sample", "from-fid", tmp_path, "--out", tmp_path / "s.toml", "--json").result["lines"]
    assert (line["hz"], line["t2_s"]) == (pytest.approx(1873.2, abs=0.02), pytest.approx(0.4, rel=0.02))
    (tmp_path / "acqu.par").write_text("nrPnts = 12000\nacqTime = 2\nb1Freq = 13.2\n")
    with pytest.raises(InputError, match="not a directly sampled"):
        read_fid(tmp_path)


def test_prospa_areas_compare_only_at_equal_scans(recorder):
    folder = recorder.prospa(recorder.points(), nrScans=4, accumulate='"yes"')
    four = read_area(folder, (10.8, 11.4)).scope
    (folder / "acqu.par").write_text((folder / "acqu.par").read_text().replace("nrScans = 4", "nrScans = 16"))
    assert "4 scans, not 16" in four.difference(read_area(folder, (10.8, 11.4)).scope)
    assert four.model_copy(update={"unscaled_scans": None}).difference(four) is None  # as the release stored it


def test_prospa_scans_are_joined_and_their_apodisation_undone(recorder):
    scans = np.tile(recorder.points(count=8000) * np.exp(-np.arange(8000) / 2000), (4, 1))
    fid = read_fid(recorder.prospa(scans, nrScans=4, filter='"yes"', filterType='"exponential"'))
    assert fit_lines(fid).t2_s == pytest.approx(recorder.t2_s, rel=0.02)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("NMR FID", "NMR SPECTRUM", "processed spectrum"),
        ("NMR FID", "nD NMR FID", "2D"),
        ("VAR_DIM= 2000", "VAR_DIM= 2001", "2001 declared"),
        ("VAR_DIM= 2000", "VAR_DIM= 99999999", "128 to 524288"),
        ("XYDATA\n", "XYDATA\n0A1s99999999999\n", "repeats"),
        pytest.param("XYDATA\n", f"XYDATA\n0{'A' * 20000}\n", "too long", id="dense"),
        ("^1H", "off", "names no isotope"),
    ],
)
def test_jcamp_refusals(recorder, old, new, message):
    path = recorder.jcamp(recorder.points())
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_fid(path)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda folder: (folder / "fid").rename(folder / "ser"), "2D"),
        (lambda folder: os.truncate(folder / "fid", 8000), "8000 bytes"),
        (lambda folder: os.truncate(folder / "fid", 65 << 20), "64 MiB"),
        (lambda folder: (folder / "acqus").unlink(), "acqus: missing"),
        (lambda folder: (folder / "acqus").write_text("##TITLE= x\n##$NUC1= <1"), "before its ##END"),
        (lambda folder: (folder / "acqus").write_text("##TITLE= x\n##$NUC1= <1\n##END="), "SFO1 is missing"),
    ],
)
def test_bruker_refusals(recorder, harm, message):
    folder = recorder.bruker(recorder.points())
    harm(folder)
    with pytest.raises(InputError, match=message):
        read_fid(folder)


def test_a_damaged_file_is_read_or_refused(recorder):
    folder = recorder.bruker(recorder.points(count=256), "<f8", reference_mhz=100, GRPDLY=3.5)
    jcamp = recorder.jcamp(recorder.points(count=128))
    targets = [(folder, folder / name) for name in ("acqus", "fid", "pdata/1/procs")] + [(jcamp, jcamp)] * 3
    short = recorder.points(count=128)
    varian, prospa, jeol, text = (
        recorder.varian(short),
        recorder.prospa(short),
        recorder.jeol(short),
        recorder.text(short),
    )
    text.write_text(f"sw = 2 kHz\nnucleus: 1H\nfrequency = 100\n{text.read_text()}")
    packed = Path(shutil.make_archive(recorder.folder / "packed", "zip", prospa))
    targets += [(place, file) for place in (varian, prospa) for file in place.iterdir()]
    targets += [(file, file) for file in (jeol, jeol, text, packed)]
    words = [b"", b"\n", b"##END=\n", b"##", b"nan", b"-", b"e99", b"e999", b"9" * 30, b"<", b",", b"S", b"\xff" * 8]

    @settings(derandomize=True, database=None, deadline=None, max_examples=800, suppress_health_check=list(HealthCheck))
    @given(
        st.sampled_from(targets),
        st.integers(0, 600) | st.integers(-300, 1700),
        st.sampled_from([0, 1, 8, 10**6]),
        st.sampled_from(words),
    )
    def check(target, at, removed, inserted):
        path, file = target
        whole = file.read_bytes()
        at %= len(whole)
        file.write_bytes(whole[:at] + inserted + whole[at + removed :])
        try:
            assert np.isfinite(read_fid(path).points).all()
        except InputError as error:
            assert str(path) in str(error)
        finally:
            file.write_bytes(whole)

    check()
