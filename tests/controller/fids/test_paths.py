"""Paths and zips lead to the one recording, and what is cut short or too large is refused in little memory."""

import os
import shutil
import struct
import tempfile
import tracemalloc
import zipfile

import pytest

from controller.fids.formats import read_fid
from firmware_bridge.errors import InputError

KINDS = ["bruker", "varian", "prospa", "jeol", "jcamp"]


def zipped(path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as packed:
        for name, content in members.items():
            packed.writestr(name, content)
    return path


def files_of(recording):
    return [file for file in [recording, *recording.rglob("*")] if file.is_file()]


def assert_refused_in_little_memory(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message) as refusal:
            read_fid(path)
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()
    assert str(path) in str(refusal.value)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("enclosing", ["", "day 1/ethanol/", "day\\"])
def test_a_zip_and_any_file_of_a_folder_give_its_fid(recorder, tmp_path, kind, enclosing):
    recording = getattr(recorder, kind)(recorder.points(count=200))
    top = tmp_path if enclosing or recording.is_file() else recording
    members = {f"{enclosing}{file.relative_to(top)}": file.read_bytes() for file in files_of(recording)}
    litter = {f"__MACOSX/{name}": b"" for name in members} | {".DS_Store": b"", "._a.jdf": b"", "notes.txt": b"Hi"}
    packed = zipped(tmp_path / "packed.zip", members | litter)
    for path in [packed, *recording.rglob("*")]:
        assert read_fid(path).points == pytest.approx(read_fid(recording).points)
    assert read_fid(packed).path == packed


def test_one_of_several_experiments_must_be_named(recorder, tmp_path):
    for scans in (1, 2):
        recorder.bruker(recorder.points(count=200), name=f"day/{scans}", NS=scans)
    shutil.make_archive(tmp_path / "day", "zip", tmp_path / "day")
    for name in ("day", "day.zip"):
        with pytest.raises(InputError, match=f"2 recordings; name one, such as {tmp_path / name}/1"):
            read_fid(tmp_path / name)
        assert read_fid(tmp_path / name / "2").scans == 2


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "..\\escaped", "{top}/escaped", "a/" * 20 + "deep"])
def test_a_zip_stays_in_its_scratch_folder(tmp_path, monkeypatch, name):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    packed = zipped(tmp_path / "packed.zip", {name.format(top=tmp_path): b"x"})
    assert_refused_in_little_memory(packed, "outside")
    assert list(tmp_path.iterdir()) == [packed]


@pytest.mark.parametrize(("declared", "message"), [(1 << 31, "128 MiB"), (100, "cannot be unpacked")])
def test_a_zip_bomb_is_refused_whatever_size_it_declares(tmp_path, declared, message):
    packed = zipped(tmp_path / "packed.zip", {"fid": bytes(30 << 20)})
    raw = bytearray(packed.read_bytes())
    struct.pack_into("<I", raw, raw.rindex(b"PK\x01\x02") + 24, declared)
    packed.write_bytes(raw)
    assert_refused_in_little_memory(packed, message)


def test_zips_that_cannot_be_bounded_are_refused(tmp_path):
    assert_refused_in_little_memory(zipped(tmp_path / "a.zip", dict.fromkeys(map(str, range(5001)), b"")), "5000 files")
    assert_refused_in_little_memory(zipped(tmp_path / "b.zip", {"fid": b"x"}, zipfile.ZIP_BZIP2), "deflate")


@pytest.mark.parametrize("kind", [*KINDS, "zip"])
@pytest.mark.parametrize(("size", "message"), [(20, "damaged"), (0.9, "damaged"), (1 << 32, "limit")])
def test_a_cut_or_oversized_file_is_refused(recorder, tmp_path, kind, size, message):
    recording = getattr(recorder, kind, recorder.bruker)(recorder.points())
    if kind == "zip":
        recording = tmp_path / shutil.make_archive(tmp_path / "packed", "zip", recording)
    largest = max(files_of(recording), key=lambda file: file.stat().st_size)
    os.truncate(largest, size if size > 1 else int(size * largest.stat().st_size))
    assert_refused_in_little_memory(recording, message)


@pytest.mark.parametrize(("kind", "name", "at"), [("varian", "fid", 0), ("prospa", "data.1d", 19), ("jeol", "", 176)])
def test_a_header_cannot_ask_for_memory(recorder, kind, name, at):
    recording = getattr(recorder, kind)(recorder.points())
    with (recording / name).open("r+b") as file:
        file.seek(at)
        file.write(b"\x7f")
    assert_refused_in_little_memory(recording, "points")
