"""A power cut costs only what was not synced, and damage is never read as a measurement."""

import os
import random
import shutil
import stat
import threading
import warnings
from pathlib import Path

import h5py
import numpy as np
import pytest

import spincount as api
from controller.acquisition.analysis import Analysis
from controller.runfile import layout
from controller.runfile.layout import STORED_ESTIMATE, STORED_TICK
from controller.runfile.ordered_file import PAGE_BYTES, OrderedFile
from controller.runfile.reader import open_run
from controller.runfile.writer import RunWriter
from firmware_bridge import InputError, SpincountWarning
from firmware_bridge.ring import TICK

RELEASED = Path(__file__).parents[2] / "released" / "files" / "runs"


def numbered(start, stop):
    ticks = np.zeros(stop - start, TICK)
    ticks["mx"] = 1 + np.arange(start, stop)
    return ticks


class Disk:
    """Keeps what was synced. Of each page and size written since, a cut keeps any version or none."""

    def __init__(self, monkeypatch):
        self.content, self.size, self.unsynced, self.named = bytearray(), 0, [], False
        self.before_sync = lambda: None
        pwrite, ftruncate = os.pwrite, os.ftruncate

        def write(descriptor, data, address):
            page = address - address % PAGE_BYTES
            written = pwrite(descriptor, data[: page + PAGE_BYTES - address], address)
            self.unsynced.append((page, os.pread(descriptor, PAGE_BYTES, page)))
            return written

        def resize(descriptor, size):
            ftruncate(descriptor, size)
            self.unsynced.append((size, None))

        def sync(descriptor):
            if stat.S_ISDIR(os.fstat(descriptor).st_mode):
                self.named = True
            else:
                self.before_sync()
                (self.content, self.size), self.unsynced = self.after(self.unsynced), []

        for name, function in {"pwrite": write, "ftruncate": resize, "fsync": sync}.items():
            monkeypatch.setattr(os, name, function)

    def after(self, writes):
        content, size = bytearray(self.content), self.size
        for at, data in writes:
            if data is None:
                size = at
            else:
                content.extend(bytes(max(0, at - len(content))))
                content[at : at + len(data)] = data
        return content, size

    def cut(self, path, chance):
        content, size = self.after(chance.sample(self.unsynced, chance.randint(0, len(self.unsynced))))
        path.write_bytes(content[:size])
        os.truncate(path, size)


@pytest.mark.parametrize(("chunk_rows", "block"), [(2, 11), (4096, 500)])
def test_a_cut_keeps_all_that_was_synced(tmp_path, header, monkeypatch, chunk_rows, block):
    monkeypatch.setattr("controller.runfile.writer.SYNC_EVERY_S", None)
    monkeypatch.setitem(layout.TABLES, "ticks", (STORED_TICK, chunk_rows))
    monkeypatch.setitem(layout.TABLES, "estimates", (STORED_ESTIMATE, 4))
    disk, chance, synced, losses = Disk(monkeypatch), random.Random(1), 0, set()
    writer = RunWriter(tmp_path / "run.h5", header)
    assert disk.named

    def cut():
        for _ in range(6):
            disk.cut(left := tmp_path / "left.h5", chance)
            with warnings.catch_warnings(action="ignore"), open_run(left) as run, h5py.File(left) as plain:
                ticks = np.concatenate([np.zeros(0, STORED_TICK), *run.blocks()])
                assert len(ticks) >= synced and (ticks["mx"] == 1 + np.arange(len(ticks))).all()
                assert (run.estimates()["concentration_mM"] == 57).all()
                assert plain["ticks"][:synced].tobytes() == ticks[:synced].tobytes()
                assert run.result is None or len(ticks) == 26 * block
                losses.add(writer.ticks - len(ticks))

    disk.before_sync = cut
    for count in range(1, 27):
        writer.append_ticks(numbered(writer.ticks, count * block))
        writer.append_estimate(writer.ticks, 57, 1)
        if count % 4 == 0:
            writer.sync()
            synced = writer.ticks
    writer.close(result := Analysis(header, "é" * PAGE_BYTES).result(), "traffic")
    assert not disk.unsynced and max(losses) > 0
    disk.cut(tmp_path / "left.h5", chance)
    with open_run(tmp_path / "left.h5") as run:
        assert run.result == result and run.ticks == 26 * block


def test_a_block_is_synced_in_another_thread_though_no_other_follows(tmp_path, header, monkeypatch):
    monkeypatch.setattr("controller.runfile.writer.SYNC_EVERY_S", 0.01)
    synced, caller = threading.Event(), threading.current_thread()
    monkeypatch.setattr(OrderedFile, "sync", lambda _: threading.current_thread() is caller or synced.set())
    writer = RunWriter(tmp_path / "run.h5", header)
    writer.append_ticks(numbered(0, 10))
    assert synced.wait(30)
    writer.close(None, "")


def zero(path, dataset, skip=0, size=16 << 10):
    with h5py.File(path) as file:
        found = file[dataset].id
        address = found.get_offset() or found.get_chunk_info(0).byte_offset
    with path.open("r+b") as file:
        file.seek(address + skip)
        file.write(bytes(size))


def test_every_command_refuses_a_finished_run_with_zeroed_ticks(spincount, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    api.measure(seconds=0.5, seed=1, out="bad.h5")
    zero(Path("bad.h5"), "ticks", 4096)
    for command in (
        *([name, "bad.h5"] for name in ("reanalyse", "report", "plot")),
        ["export", "bad.h5", "--to", "out.csv"],
        ["quantify", "bad.h5", "--calibration", RELEASED.parent / "calibrations" / "policies.json"],
    ):
        outcome = spincount(*command)
        assert outcome.status == 2 and "bad.h5: damaged" in outcome.err
    shutil.copy("bad.h5", "bad2.h5")
    shutil.copy("bad.h5", "bad3.h5")
    Path("standards.csv").write_text("file,concentration_mM\nbad.h5,1\nbad2.h5,2\nbad3.h5,3\n")
    assert "bad.h5: damaged" in spincount("calibrate", "standards.csv", "--out", "cal.json").err
    with pytest.raises(InputError, match="damaged"):
        api.open_run("bad.h5")


@pytest.mark.parametrize("dataset", ["result", "digest", "header"])
def test_a_zeroed_text_is_refused_even_by_the_listing(stored, dataset):
    zero(path := stored("run"), dataset, size=512)
    assert [run.state for run in api.runs(path)] == ["unreadable"]


def test_a_changed_digit_of_the_header_is_refused(stored):
    path = stored("run")
    path.write_bytes(path.read_bytes().replace(b'"seed":1', b'"seed":3'))
    with pytest.raises(InputError, match="has changed"):
        api.open_run(path)


@pytest.mark.parametrize("name", ["plain.h5", "killed.h5"])
def test_zeros_are_noticed_in_a_file_without_a_digest(tmp_path, name):
    zero(path := Path(shutil.copy(RELEASED / name, tmp_path)), "ticks", 260, 512)
    with pytest.raises(InputError, match="tick 10 "), open_run(path):
        pass


def test_an_unfinished_run_loses_a_damaged_end_and_is_refused_for_earlier_damage(tmp_path, header, monkeypatch):
    monkeypatch.setattr("controller.runfile.writer.SYNC_EVERY_S", None)
    writer = RunWriter(tmp_path / "run.h5", header)
    writer.append_ticks(numbered(0, 1000))
    writer.sync()
    writer.append_ticks(numbered(1000, 2000))
    path = Path(shutil.copy(tmp_path / "run.h5", tmp_path / "killed.h5"))
    writer.close(None, "")
    zero(path, "ticks", 1500 * STORED_TICK.itemsize, 512)
    with pytest.warns(SpincountWarning, match="first 1000 ticks"):
        assert len(api.open_run(path).drive) == 1000
    zero(path, "ticks", size=512)
    with pytest.raises(InputError, match="have changed"):
        api.open_run(path)


@pytest.mark.parametrize("again", [False, True])
def test_an_error_in_the_estimator_stores_each_tick_once(tmp_path, monkeypatch, again):
    update, given = Analysis.update, []

    def fail(self, ticks):
        given.append(ticks)
        if len(given) == 4 or (again and len(given) > 4):
            raise ZeroDivisionError
        update(self, ticks)

    monkeypatch.setattr(Analysis, "update", fail)
    with pytest.raises(ZeroDivisionError):
        api.measure(seconds=2, seed=1, out=tmp_path / "run.h5")
    run = api.open_run(tmp_path / "run.h5")
    assert run.signal.real.tolist() == np.concatenate(given[:4])["mx"].tolist()
    assert not run.result.valid and "ZeroDivisionError" in run.result.fault
