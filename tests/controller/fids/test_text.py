"""A text FID, however it was saved, gives the same points or a message that names the cause."""

import numpy as np
import pytest

from controller.fids.formats import read_fid
from controller.fids.recording import Stated
from firmware_bridge.errors import InputError

STATED = Stated(nucleus="1H", spectrometer_mhz=100)


@pytest.mark.parametrize(
    ("heading", "row", "decimal"),
    [
        ("time_s,real,imag\n", "{t},{re},{im}\n", "."),
        ("", "  {t:.6e}   {re:.9e}  {im:.9e}\n", "."),
        ("\ufeffMy FID;;\r\n2024\r\n;;\r\nTime (ms);REAL;Imaginary\r\n", "{ms};{re};{im};\r\n;;\r\n", ","),
        ('"Imag","Real","t [ms]","abs"\n', '"{im}","{re}","{ms}","1"\n', ","),
        ("# Spectral width: 2 kHz\n", "{re} {im}\n", ","),
        ("dwell (µs)\t500\n", "{n}\t{re}\t{im}\r", "."),
        ("sw_hz,2000\n,re,im\n", "{n}, {re}, {im}\n", "."),
        ("# fs = 2000\n", " ({re}{im:+}j)\n", "."),
        ("2024-05-01 ethanol, 16 scans\n16 scans\nt,re,im,note\n", "{t},{re},{im},first try\n", "."),
        ("t;re;im\n", "{ms} ms;{re} V;{im} V\n", ","),
        (",time_s,real,imag\n", "{n},{t},{re},{im}\n", "."),
    ],
)
def test_layouts(recorder, heading, row, decimal):
    points = recorder.points(count=200)
    fid = read_fid(recorder.text(points, heading, row, decimal), STATED)
    assert fid.points == pytest.approx(points)
    assert fid.spectral_width_hz == pytest.approx(2000)


@pytest.mark.parametrize(
    ("heading", "row", "decimal", "message"),
    [
        ("", "{ms} {re} {im}\n", ".", "--sample-rate-hz"),
        ("", "{re:.3f}\n", ",", "commas may be decimal"),
        ("", "{t:.4f},{re},{im}\n", ",", "6 columns"),
        ("time_s,real,imag\n", "{t},{re},\n", ".", "imaginary part"),
        ("ppm,intensity\n", "{t},{re}\n", ".", "processed spectrum"),
        ("sw = 5,000\n", "{re} {im}\n", ".", "thousands"),
        ("sw = 20 ppm\n", "{re} {im}\n", ".", "unknown unit"),
        ("sw = 1000\ntime_s re im\n", "{t} {re} {im}\n", ".", "2000 points a second"),
        ("time (ticks),re,im\n", "{t},{re},{im}\n", ".", "cannot be read in 'ticks'"),
        ("time_s,re,im\nms,V,V\n", "{t},{re},{im}\n", ".", "'ms' under it"),
        ("t,re (mV),im (V)\n", "{t},{re},{im}\n", ".", "mV and V"),
        ("points = 256\n", "{t} {re} {im}\n", ".", "of 256 declared"),
        ("", "{t:.3f} {re} {im}\n", ".", "rise evenly"),
    ],
)
def test_doubtful_files_are_refused(recorder, heading, row, decimal, message):
    with pytest.raises(InputError, match=message):
        read_fid(recorder.text(recorder.points(count=200), heading, row, decimal), STATED)


@pytest.mark.parametrize(
    ("line", "text"),
    [(2, "#N/A,1,1"), (2, "ca. 0,1,1"), (3, "0.0005,,1"), (3, "0.0005,nan,1"), (90, "0.044,1"), (90, "")],
)
def test_a_faulty_row_is_named(recorder, line, text):
    path = recorder.text(recorder.points(count=200))
    lines = path.read_text().split("\n")
    lines[line - 1] = text
    path.write_text("\n".join(lines))
    with pytest.raises(InputError, match=f"line {line + (not text)}:"):
        read_fid(path, STATED)


def test_the_options_that_are_asked_for_are_enough(spincount, recorder, tmp_path):
    path = recorder.text(recorder.points().conj(), "", "{re} {im}\n")
    command = ["sample", "from-fid", path, "--out", tmp_path / "s.toml", "--json"]
    options = {"--sample-rate-hz": 2000, "--spectrometer-mhz": 100, "--nucleus": "h1"}
    refused = spincount(*command)
    assert refused.status == 2
    assert all(option in refused.err for option in options)
    result = spincount(*command, *(f"{key}={value}" for key, value in options.items()), "--carrier-ppm=5", "--mirror")
    assert [line["ppm"] for line in result.result["lines"]] == pytest.approx(5 + recorder.offset_hz / 100, abs=1e-3)


def test_a_magnetometer_line_is_found_amid_hum(spincount, tmp_path):
    time_s = np.arange(16000) / 8000
    hum = sum(300 * np.sin(2 * np.pi * 50.02 * n * time_s + n) for n in range(31, 51, 2)) * (1 - 0.1 * time_s)
    signal = 500 * np.cos(2 * np.pi * 2123.4 * time_s) * np.exp(-time_s / 0.9)
    samples = 2048 + hum + signal + np.random.default_rng(0).normal(0, 50, len(time_s))
    np.savetxt(tmp_path / "ppm.dat", [len(samples), 8000, *samples], "%d")
    result = spincount("sample", "from-fid", tmp_path / "ppm.dat", "--out", tmp_path / "s.toml", "--json").result
    (line,) = result["lines"]
    assert (line["ppm"], line["hz"]) == (None, pytest.approx(2123.4, abs=0.02))
    assert line["t2_s"] == pytest.approx(0.9, rel=0.02)
    assert result["spectrometer_mhz"] == pytest.approx(2123.4e-6, rel=1e-4)
    assert len(result["interference_hz"]) == 10


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.parametrize(
    "heading", ["Time (ms);Real (µV);Imag (µV)\n", "time;real;imag\n[ms];µV;µV\n", "x;a;b\nms;;\n"]
)
def test_units_and_the_encodings_of_windows(recorder, heading, encoding):
    points = recorder.points(count=200)
    path = recorder.text(points, heading, "{ms};{re};{im}\n", ",")
    path.write_text(path.read_text(), encoding=encoding)
    fid = read_fid(path, STATED)
    assert (fid.points, fid.spectral_width_hz) == (pytest.approx(points), pytest.approx(2000))
