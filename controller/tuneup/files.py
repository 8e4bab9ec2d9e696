"""The files that a tune-up writes. It replaces only those of an earlier tune-up."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, Self

import tomli_w

from controller.files.kinds import FIGURE, Kind
from controller.files.outputs import check_target, saving, writing
from firmware_bridge.errors import InputError
from firmware_bridge.rig import Rig
from sim.sample import Sample

_HEADING = b"# Written by `spincount tune-up`"
_TUNED = Kind("a tune-up", (".toml",), _HEADING)


class Targets(NamedTuple):
    rig: Path
    sample: Path
    plot: Path
    failed_plot: Path  # apart, so that an earlier rig keeps its own

    @classmethod
    def beside(cls, rig: Path) -> Self:
        """Raises InputError now for what could not be written later."""
        if rig.suffix.lower() != ".toml":
            raise InputError(f"--out {rig}: a rig's name ends in .toml")
        ends = ("-sample.toml", "-tune-up.png", "-tune-up-failed.png")
        targets = cls(rig, *(rig.with_name(rig.stem + end) for end in ends))
        with writing(rig):
            tempfile.TemporaryFile(dir=rig.parent).close()
            for path in targets:
                check_target(path, FIGURE if path.suffix == ".png" else _TUNED)
        return targets

    def write(self, rig: Rig, sample: Sample) -> None:
        heading = _HEADING + f" on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC.\n".encode()
        with saving(self.rig, _TUNED) as rig_scratch, saving(self.sample, _TUNED) as sample_scratch:
            for scratch, model in ((rig_scratch, rig), (sample_scratch, sample)):
                scratch.write_bytes(heading + tomli_w.dumps(model.model_dump(exclude_none=True)).encode())
