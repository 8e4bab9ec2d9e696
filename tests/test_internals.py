"""What spincount takes from the internals of other libraries. pyproject.toml bounds each of them for this reason."""

import asyncio
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from importlib.metadata import version

import numba
import numpy as np
import pytest
import uvicorn
from nmrglue.fileio import jcampdx
from numba.core.errors import NumbaError
from typer.main import get_command
from uvicorn.server import ServerState

from controller.acquisition.analysis import Analysis
from controller.cli import app
from controller.daemon.web import _Connection
from controller.runfile.layout import TABLES
from controller.runfile.ordered_file import PAGE_BYTES
from controller.runfile.writer import RunWriter
from firmware_bridge.compiled import bind_span, tick_function
from firmware_bridge.ring import TICK
from sim.vectors import filled, load, store, total
from tests.controller.records.conftest import header  # noqa: F401
from tests.released.records import commands


@contextmanager
def leaning_on(library, what, where):
    try:
        yield
    except (Exception, pytest.fail.Exception) as error:
        raise AssertionError(
            f"{library} {version(library)} has changed {what}, which {where} relies on. "
            "Mend that file, or keep this release out of the range in pyproject.toml."
        ) from error


@pytest.fixture
def cold(monkeypatch, tmp_path):
    """Code from the cache would show what an earlier run did, and has no IR."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def test_a_tick_function_cannot_allocate(cold):
    def allocate(size):
        return np.empty(size).size

    assert numba.njit(allocate)(3) == 3
    with (
        leaning_on("numba", "its _nrt option", "firmware_bridge/compiled.py"),
        pytest.raises((NumbaError, RuntimeError), match=r"NRT|Only accept returning of array"),
    ):
        tick_function(allocate)(3)


def test_a_bound_span_calls_the_compiled_code_directly(cold):
    def fill(values, start, stop):
        for n in range(start, stop):
            values[n] = n
        return stop - start

    values = np.zeros(4)
    with leaning_on("numba", "the entry point that compile() returns", "firmware_bridge/compiled.py"):
        function = tick_function(fill)
        span = bind_span(function, values)
        assert span.func is not function and len(function.signatures) == 1
        assert span(1, 3) == 2 and values.tolist() == [0, 1, 2, 0]


def test_cached_code_loads_without_the_compiler():
    script = "import sys, sim; sim.simulate([1], **dict.fromkeys(sim.kernel.Isochromats._fields, 1)); "
    script += "print('numba.np.linalg' in sys.modules)"
    with leaning_on("numba", "how its cache loads a function", "firmware_bridge/compiled.py"):
        said = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]
        assert said[1] == "False\n"


def test_vectors_compute_lane_by_lane(cold):
    def compute(row):
        store(row, 1, 2.0 * load(row, 1) * load(row, 9) - filled(1.0) + 0.5)
        return total(load(row, 0))

    row = np.arange(17.0)
    expected = np.r_[0, 2 * row[1:9] * row[9:] - 0.5, row[9:]]
    with leaning_on("numba", "how a new type is lowered", "sim/vectors.py"):
        assert tick_function(compute)(row) == expected[:8].sum() and row.tolist() == expected.tolist()


def test_a_connection_knows_its_peers_and_whether_it_is_answering():
    async def converse(listener):
        state, finish, ended = ServerState(), asyncio.Event(), asyncio.Event()

        async def answer(scope, receive, send):
            await send({"type": "http.response.start", "status": 200})
            await finish.wait()
            await send({"type": "http.response.body"})
            ended.set()

        config = uvicorn.Config(answer, http=_Connection, ws="none", log_config=None)
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        transport, connection = await asyncio.get_running_loop().connect_accepted_socket(
            lambda: _Connection(config=config, server_state=state, app_state={}), listener.accept()[0]
        )
        try:
            assert connection.connections == {connection} and connection.transport is transport
            assert not connection.answering
            connected_at_s = connection.heard_at_s
            writer.write(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert b"200" in await reader.readline()
            assert connection.answering and connection.heard_at_s > connected_at_s
            finish.set()
            await ended.wait()
            assert not connection.answering
            connection.connections.discard(connection)
            assert not state.connections
        finally:
            transport.abort()
            writer.close()
            await writer.wait_closed()

    with (
        leaning_on("uvicorn", "the attributes of H11Protocol", "controller/daemon/web.py"),
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        asyncio.run(asyncio.wait_for(converse(listener), 60))


def test_hdf5_writes_the_structures_that_the_ordered_file_sorts(tmp_path, header):  # noqa: F811
    """tests/controller/records/test_durability.py tries every prefix of the writes. Run it too with a new h5py."""
    ticks = np.zeros(65 * TABLES["ticks"][1], TICK)  # a chunk more than a node of the index holds
    writer = RunWriter(tmp_path / "run.h5", header)
    writer.append_ticks(ticks)
    writer.close(Analysis(header, "").result(), "")
    raw = (tmp_path / "run.h5").read_bytes()
    with leaning_on("h5py", "how HDF5 lays out its earliest format", "controller/runfile/ordered_file.py"):
        assert raw.startswith(b"\x89HDF\r\n\x1a\n\0") and b"OHDR" not in raw  # later versions have checksums
        nodes = [found.start() for found in re.finditer(b"TREE\x01", raw)]
        assert [(at % PAGE_BYTES, raw[at + 5]) for at in nodes] == [(0, 1), (0, 0), (0, 0)]  # a root and two leaves


def test_nmrglue_gives_labels_with_their_tables_still_encoded(tmp_path):
    path = tmp_path / "fid.dx"
    path.write_text("##TITLE=t\n##DATA TYPE=NMR FID\n##$SW_h=5\n##XYDATA=(X++(Y..Y))\n0 A1S99\n##END=\n")
    with leaning_on("nmrglue", "its private jcampdx._readrawdic", "controller/fids/formats/labels.py"):
        ((block,),) = jcampdx._readrawdic(str(path)).values()
        assert block["$SWH"] == ["5"] and block["XYDATA"][0].split() == ["(X++(Y..Y))", "0", "A1S99"]


def test_typer_prints_the_help_of_every_command(spincount):
    with leaning_on("typer", "how it takes a signature, or does not suit this click", "controller/cli/binding.py"):
        for name in commands(get_command(app)):
            outcome = spincount(*name.split()[1:], "--help")
            assert outcome.status == 0 and "--help" in re.sub(r"\x1b\[[\d;]*m", "", outcome.out), name
