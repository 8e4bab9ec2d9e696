"""Writes the rig file that points at a loopback bench."""

import re
from pathlib import Path

import tomli_w

from controller.files.kinds import Kind
from controller.files.outputs import saving
from firmware_bridge.rig import Rig

_HEADING = b"# A simulated bench. Its addresses last as long as `spincount bench emulate` runs.\n"


def write_bench_rig(rig: Rig, path: Path) -> None:
    """Replaces only a file that was written here: any other may describe real instruments."""
    with saving(path, Kind("a simulated bench's rig", (".toml",), re.escape(_HEADING))) as scratch:
        scratch.write_bytes(_HEADING + tomli_w.dumps(rig.model_dump(exclude_none=True)).encode())
