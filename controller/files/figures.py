"""Saves a figure in the format that its name asks for."""

from pathlib import Path

from matplotlib.figure import Figure

from controller.files.outputs import replacing
from firmware_bridge.errors import InputError

SUFFIXES = (".png", ".svg", ".pdf")


def save_figure(figure: Figure, target: Path) -> None:
    if target.suffix.lower() not in SUFFIXES:
        raise InputError(f"{target}: a plot's name ends in {', '.join(SUFFIXES)}")
    with replacing(target) as scratch:
        figure.savefig(scratch, dpi=110)
