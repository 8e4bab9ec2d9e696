"""A damaged, foreign or hostile file is refused by name, and spoils no listing."""

import json
import os

import h5py
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from controller.records.listing import list_runs
from controller.runfile.layout import STORED_TICK
from controller.runfile.reader import open_run
from firmware_bridge import InputError


def replace(name, make):
    def change(file):
        del file[name]
        make(file, name)

    return change


def table(**options):
    return replace("ticks", lambda file, name: file.create_dataset(name, (10,), **{"dtype": STORED_TICK} | options))


def text(name, old, new):
    def change(file):
        changed = file[name][()].replace(old, new, 1)
        del file[name]
        file[name] = np.bytes_(changed)

    return change


def link(file, name):
    file[name] = h5py.ExternalLink("good.h5", name)


def virtual(file, name):
    layout = h5py.VirtualLayout((10,), STORED_TICK)
    layout[:] = h5py.VirtualSource("good.h5", name, (10,))
    file.create_virtual_dataset(name, layout)


CHANGES = {
    "not a spincount run": lambda file: file.attrs.clear(),
    "newer spincount": lambda file: file.attrs.update(format_version=99),
    "'ticks' declares": lambda file: file["ticks"].resize((1 << 50,)),
    "'estimates' declares": lambda file: file["estimates"].resize((1 << 50,)),
    "lost its rows from 4096": lambda file: file["ticks"].resize((5000,)),
    "'ticks' is missing": lambda file: file.pop("ticks"),
    "'ticks' is a link": replace("ticks", link),
    "'header' is a link": replace("header", link),
    "within the file": table(external=[("good.h5", 0, 10 * STORED_TICK.itemsize)]),
    "chunked table": replace("ticks", virtual),
    "uncompressed": table(compression="gzip"),
    "the fields": table(dtype="f4", chunks=(5,)),
    "at most 4096 KiB": replace("header", lambda file, name: file.create_dataset(name, (), "S2000000000")),
    "recursion": text("header", b"{", b"[" * 100_000),
    "time zone": text("header", b'Z"', b'"'),
    "noise": text("header", b'"noise":5', b'"noise":-5'),
    "number NaN": text("result", b"null", b"NaN"),
    "unknown flag": text("result", b"no_excitation", b"other"),
}


@pytest.mark.parametrize("cause", CHANGES)
def test_a_hostile_file_is_refused_by_name(spincount, stored, tmp_path, cause):
    stored("good")
    with h5py.File(bad := stored("bad"), "r+") as file:
        CHANGES[cause](file)
    for command in (["report"], ["reanalyse"], ["plot"], ["export", "--to", tmp_path / "out.csv"]):
        outcome = spincount(*command, bad)
        assert outcome.status == 2 and str(bad) in outcome.err and cause in outcome.err
    assert {run.name: run.state for run in list_runs()} == {"good": "invalid", "bad": "unreadable"}


@pytest.mark.parametrize(("field", "value"), [("phase", 9), ("mx", np.nan), ("drive", 1e30), ("temperature_k", 0)])
def test_an_impossible_tick_is_named(spincount, stored, field, value):
    with h5py.File(bad := stored("bad"), "r+") as file:
        ticks = file["ticks"][:]
        del file["digest"]
        ticks["temperature_k"] = 295
        ticks[field][7] = value
        file["ticks"][:] = ticks
    outcome = spincount("reanalyse", bad)
    assert outcome.status == 2 and "tick 7" in outcome.err


def test_whatever_lies_in_the_folder_is_listed(spincount, stored):
    good = stored("good")
    good.with_stem("cut").write_bytes(good.read_bytes()[:-1])
    good.with_stem("empty").touch()
    good.with_stem(os.fsdecode(b"\xff\x1b")).write_text("text")
    good.with_stem("folder").mkdir()
    good.with_stem("loop").symlink_to("loop.h5")
    os.mkfifo(good.with_stem("pipe"))
    assert sorted(run["state"] for run in spincount("runs", "--json").results) == ["invalid", *["unreadable"] * 6]
    table = spincount("runs").out
    assert len(table.splitlines()) == 8 and "\x1b" not in table


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_a_changed_byte_is_refused_or_harmless_to_the_listing(stored, home, data):
    good = home / "runs" / "good.h5"
    content = bytearray((good if good.exists() else stored("good")).read_bytes())
    used = np.flatnonzero(np.frombuffer(content, np.uint8))
    content[used[data.draw(st.integers(0, len(used) - 1))] + data.draw(st.integers(0, 7))] = data.draw(
        st.integers(0, 255)
    )
    (bad := good.with_stem("bad")).write_bytes(content)
    try:
        with open_run(bad) as run:
            assert sum(map(len, run.blocks())) == run.ticks
    except InputError as error:
        assert str(bad) in str(error)
    assert len(json.loads(json.dumps([run.as_json() for run in list_runs()], allow_nan=False))) == 2
