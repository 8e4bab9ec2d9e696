"""An open-loop method: one period of drive, played in a loop."""

import csv
from array import array
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from controller.design.library import drive_hash
from controller.files.outputs import replacing
from controller.files.tables import parse_number, read_rows
from firmware_bridge.compiled import bind_span, tick_function
from firmware_bridge.errors import InputError
from firmware_bridge.rig import Rig
from sim.polarising import longest_polarising_ticks
from sim.spins import POLARISING

MAX_PERIOD_TICKS = 5_000_000


@dataclass(frozen=True, eq=False)
class Waveform:
    name: str
    levels: np.ndarray  # the drive, or POLARISING
    skipped_ticks: int = 0  # of the first period
    phases = ("pulse", "listen", "polarise")
    feedback = False

    @property
    def period_ticks(self) -> int:
        return len(self.levels)

    @property
    def hashes(self) -> Mapping[str, str]:
        return {"drive": drive_hash(self.levels)}

    def bind(self, ring: np.ndarray) -> Callable[[int, int], None]:
        return bind_span(_play, np.roll(self.levels, -self.skipped_ticks).astype(np.float32), ring)


@tick_function
def _play(levels: np.ndarray, ring: np.ndarray, start: int, stop: int) -> None:
    at = start % len(levels)
    for tick in range(start, stop):
        row, polarising = ring[tick & (len(ring) - 1)], levels[at] == POLARISING
        row["command"], row["polarise"] = 0.0 if polarising else levels[at], polarising
        row["phase"] = 2 if polarising else int(levels[at] == 0)
        at = at + 1 if at + 1 < len(levels) else 0


def read_drive_table(path: Path, rig: Rig) -> np.ndarray:
    """The levels of a table with a row a tick: its `drive` column and, if it has one, `polarise`."""
    levels = array("f")
    for line, (cell, polarise) in read_rows(path, ["drive"], MAX_PERIOD_TICKS, optional=["polarise"]):
        value = parse_number(cell, f"{path}, line {line}: drive")
        if abs(value) > 1:
            raise InputError(f"{path}, line {line}: drive: {cell} is outside -1…1; give it as a share of full scale")
        if polarise and (on := parse_number(polarise, f"{path}, line {line}: polarise")):
            if on != 1 or value:
                raise InputError(f"{path}, line {line}: polarise: give 0, or 1 in a row whose drive is 0")
            value = POLARISING
        levels.append(value)
    if (longest := _longest_stretch(np.array(levels) == POLARISING)) > longest_polarising_ticks(rig):
        raise InputError(
            f"{path}: polarise: on for {longest * rig.tick_s:g} s, but the max_polarise_s of rig '{rig.name}' is "
            f"{rig.max_polarise_s:g}; shorten it, or choose a rig that pre-polarises"
        )
    return np.array(levels)


def _longest_stretch(on: np.ndarray) -> float:
    """In a loop."""
    off = np.flatnonzero(~on)
    return np.diff(off, append=off[0] + len(on)).max() - 1 if len(off) else np.inf


def write_drive_table(levels: np.ndarray, rig: Rig, target: Path) -> None:
    polarising = levels == POLARISING
    columns = {
        "time_s": (np.arange(len(levels)) * rig.tick_s).round(9),
        "drive": np.where(polarising, 0, levels).astype(np.float32).astype(str),
    } | ({"polarise": polarising.astype(int)} if polarising.any() else {})
    with replacing(target) as scratch, scratch.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*(column.tolist() for column in columns.values()), strict=True))
