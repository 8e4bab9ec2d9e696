"""A run file is intact after any prefix of its writes, and after any one of them fails."""

import errno
import itertools
import json
import os
import resource

import h5py
import numpy as np
import pytest

from controller.acquisition.analysis import Analysis
from controller.runfile import layout
from controller.runfile.layout import STORED_ESTIMATE, STORED_TICK
from controller.runfile.ordered_file import PAGE_BYTES
from controller.runfile.reader import open_run
from controller.runfile.writer import RunWriter
from firmware_bridge import InstrumentFault
from firmware_bridge.ring import TICK
from sim.virtual.backend import SimulatedBackend


def numbered(start, stop):
    ticks = np.zeros(stop - start, TICK)
    ticks["mx"] = 1 + np.arange(start, stop)
    return ticks


def ticks_in(path):
    """How many, once both readers have found each in its place."""
    with open_run(path) as run, h5py.File(path) as plain:
        ours = np.concatenate([np.zeros(0, STORED_TICK), *run.blocks()])
        theirs = plain["ticks"][:]  # a block ahead, until the digest is written
        assert theirs.tobytes().startswith(ours.tobytes()) and (theirs["mx"] == 1 + np.arange(len(theirs))).all()
        assert plain["estimates"][:].tobytes().startswith(run.estimates().tobytes())
        assert (ours["mx"] == 1 + np.arange(len(ours))).all() and (run.estimates()["concentration_mM"] == 57).all()
        return len(ours)


@pytest.fixture(autouse=True)
def no_timed_sync(monkeypatch):
    monkeypatch.setattr("controller.runfile.writer.SYNC_EVERY_S", None)


@pytest.fixture
def small_chunks(monkeypatch):
    """A node of the index holds 64 chunks, so these split it within a few hundred ticks."""
    monkeypatch.setitem(layout.TABLES, "ticks", (STORED_TICK, 2))
    monkeypatch.setitem(layout.TABLES, "estimates", (STORED_ESTIMATE, 1))


@pytest.fixture
def after_each_page(monkeypatch):
    """Cuts every write at the pages' edges, as a kill may, and calls back after each piece."""
    pwrite = os.pwrite

    def watch(callback):
        def write_a_page(descriptor, data, address):
            written = pwrite(descriptor, data[: PAGE_BYTES - address % PAGE_BYTES], address)
            callback(data)
            return written

        monkeypatch.setattr(os, "pwrite", write_a_page)

    return watch


def test_every_prefix_of_the_writes_is_readable(tmp_path, header, small_chunks, after_each_page):
    path, lengths, levels = tmp_path / "run.h5", [], set()

    def look(data):
        if path.exists():
            lengths.append(ticks_in(path))
            assert lengths[-1] >= kept
            levels.update(data[5:6] if data.startswith(b"TREE") else ())

    kept = 0
    after_each_page(look)
    writer = RunWriter(path, header)
    for stop in range(27, 400, 27):
        writer.append_ticks(numbered(kept, stop))
        kept = stop
        writer.append_estimate(stop, 57, 1)
    result = Analysis(header, "é" * PAGE_BYTES).result()  # takes several pages
    writer.close(result, "traffic\n" * 1000)
    assert lengths == sorted(lengths) and lengths[-1] == kept and levels == {0, 1}
    with open_run(path) as run:
        assert run.result == result


def test_a_split_of_the_third_level_is_readable_too(tmp_path, header, monkeypatch, after_each_page):
    monkeypatch.setitem(layout.TABLES, "ticks", (STORED_TICK, 1))
    path, levels = tmp_path / "run.h5", set()

    def look(data):
        if data.startswith(b"TREE"):
            levels.add(data[5])
            assert ticks_in(path) == 3600

    writer = RunWriter(path, header)
    writer.append_ticks(numbered(0, 3600))
    after_each_page(look)
    writer.append_ticks(numbered(3600, 3700))
    writer.close(Analysis(header, "").result(), "")
    assert levels == {0, 1, 2} and ticks_in(path) == 3700


def test_a_reader_keeps_its_view_while_the_index_splits(tmp_path, header, small_chunks):
    writer = RunWriter(tmp_path / "run.h5", header)
    writer.append_ticks(numbered(0, 241))
    with open_run(tmp_path / "run.h5") as run:
        writer.append_ticks(numbered(241, 600))
        assert ticks_in(tmp_path / "run.h5") == 600
        assert next(run.blocks())["mx"].tolist() == list(range(1, 242))
    writer.close(Analysis(header, "").result(), "")


@pytest.mark.parametrize("failing", range(7))
def test_a_failed_write_keeps_the_earlier_ticks_and_the_result(tmp_path, header, monkeypatch, failing):
    writer = RunWriter(tmp_path / "run.h5", header)
    writer.append_ticks(numbered(0, 4000))
    writer.append_estimate(4000, 57, 1)
    pwrite, calls = os.pwrite, itertools.count()

    def fail_once(descriptor, data, address):
        if next(calls) == failing:
            raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))
        return pwrite(descriptor, data, address)

    monkeypatch.setattr(os, "pwrite", fail_once)
    with pytest.raises(InstrumentFault, match="is full"):
        writer.append_ticks(numbered(4000, 5000))
    assert sum(map(len, writer.reread())) == 4000
    writer.close(Analysis(header, "").result(fault="full"), "")
    with open_run(tmp_path / "run.h5") as run:
        assert ticks_in(tmp_path / "run.h5") == 4000 and run.result.fault == "full"


def test_a_file_size_limit_stops_the_run_with_the_coil_off(spincount, monkeypatch, tmp_path):
    order, close, store = [], SimulatedBackend.close, RunWriter.close
    monkeypatch.setattr(SimulatedBackend, "close", lambda self: (order.append("coil off"), close(self)))
    monkeypatch.setattr(RunWriter, "close", lambda *given: (order.append("result"), store(*given)))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (540_000, limits[1]))
    try:
        outcome = spincount("measure", "--seconds", 60, "--out", tmp_path / "run.h5", "--seed", 1, "--json")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert outcome.status == 1 and "file size limit" in outcome.err and order[:2] == ["coil off", "result"]
    assert "is full" not in outcome.err
    with h5py.File(tmp_path / "run.h5") as plain:
        assert len(plain["ticks"]) == outcome.result["ticks"] > 10_000
        assert json.loads(plain["result"][()]) == outcome.result
    again = spincount("reanalyse", tmp_path / "run.h5", "--json").result
    assert again["concentration_mM"] == pytest.approx(outcome.result["concentration_mM"]) and not again["valid"]


def test_a_file_that_cannot_be_started_leaves_nothing(spincount, monkeypatch, tmp_path):
    def refuse(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "pwrite", refuse)
    outcome = spincount("measure", "--out", tmp_path / "new" / "run.h5")
    assert outcome.status == 2 and "No space left" in outcome.err and not list((tmp_path / "new").iterdir())
