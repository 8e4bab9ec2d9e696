"""Writes the rig file that points at a loopback bench."""

from pathlib import Path

import tomli_w

from controller.files.outputs import refuse_existing, replacing, writing
from firmware_bridge.rig import Rig

_HEADING = b"# A simulated bench. Its addresses last as long as `spincount bench emulate` runs.\n"


def write_bench_rig(rig: Rig, path: Path) -> None:
    """Replaces only a file that was written here: any other may describe real instruments."""
    with writing(path):
        if path.is_file():
            with path.open("rb") as existing:
                if existing.read(len(_HEADING)) != _HEADING:
                    refuse_existing(path)
    with replacing(path) as scratch:
        scratch.write_bytes(_HEADING + tomli_w.dumps(rig.model_dump(exclude_none=True)).encode())
