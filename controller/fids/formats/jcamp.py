"""Reads a JCAMP-DX FID from Bruker, Nanalysis, Oxford Instruments or Magritek software."""

import itertools
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from nmrglue.fileio import jcampdx

from controller.fids.fid import Fid, check_point_count, damaged
from controller.fids.formats.acquisition import (
    carrier_shift_ppm,
    conditions,
    filter_delay,
    require_quadrature,
    stored_scale,
)
from controller.fids.formats.labels import Labels, read_blocks
from controller.fids.recording import Recording
from controller.files.numbers import parse_number
from firmware_bridge.errors import InputError

MAX_BYTES = 32 << 20
_TOKEN = re.compile(r"[@%A-Za-z][\d.]*|[\d.]+")
_MAX_POINT_TOKENS = 7  # a time and a value, each with an exponent, take six
_SECONDS_BY_UNIT = {"SECONDS": 1.0, "S": 1.0, "MILLISECONDS": 1e-3, "MS": 1e-3}
_DUP_DIGITS = "STUVWXYZs"


def recognises(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return b"##TITLE" in file.read(4096)


def read(path: Path) -> Recording:
    labels = _fid_block(path)
    require_quadrature(labels)
    column = int(labels.number("NUMDIM", 1)) - 1  # of the time within an FID, among the variables
    rows = _decode(labels, column) * stored_scale(labels)
    count = rows.shape[1]
    carrier_mhz = labels.number(".OBSERVEFREQUENCY" if ".OBSERVEFREQUENCY" in labels else "$SFO1")
    width_hz, first_dwells = _time_axis(labels, count, column)
    skipped, start = filter_delay(labels)
    rows = (rows.conj() if _is_mirrored(labels) else rows)[:, skipped:]
    first = Fid(
        path=path,
        points=rows[0],
        nucleus=labels.nucleus(".OBSERVENUCLEUS" if ".OBSERVENUCLEUS" in labels else "$NUC1"),
        spectrometer_mhz=carrier_mhz,
        spectral_width_hz=width_hz,
        carrier_ppm=_carrier_ppm(labels, carrier_mhz, width_hz, count),
        start_dwells=start + first_dwells,
        **_conditions(labels),
    )
    return Recording.of(first, rows, delays_s=_delays_s(labels, len(rows)) if column else None)


def _fid_block(path: Path) -> Labels:
    blocks = read_blocks(path, MAX_BYTES)
    kinds = [block.text("DATATYPE").upper().replace(" ", "") for block in blocks]
    for block, kind in zip(blocks, kinds, strict=True):
        if (kind, block.number("NUMDIM", 1)) in (("NMRFID", 1), ("NMRFID", 2), ("NDNMRFID", 2)):
            return block
    if any("SPECTRUM" in kind for kind in kinds):
        raise InputError(f"{path}: holds a processed spectrum, not an FID; export the raw FID (DATA TYPE= NMR FID)")
    raise InputError(
        f"{path}: ##DATA TYPE is {blocks[0].text('DATATYPE')[:40]!r}; export the raw data as a 1D or 2D NMR FID"
    )


def _decode(labels: Labels, column: int) -> np.ndarray:
    tables = labels.records.get("DATATABLE", [])
    rows = int(labels.number("VARDIM")) if column else 1
    count = labels.number("VARDIM", column=column) if "VARDIM" in labels else labels.number("NPOINTS")
    check_point_count(labels.path, count, rows)
    if len(tables) != 2 * rows:
        raise damaged(labels.path, f"{len(tables)} ##DATA TABLEs, where real and imaginary parts need {2 * rows}")
    return np.array([_decode_pair(labels, tables[at : at + 2], count) for at in range(0, len(tables), 2)])


def _decode_pair(labels: Labels, tables: list[str], count: float) -> np.ndarray:
    for table in tables:
        if any(itertools.islice(_TOKEN.finditer(table), int(_MAX_POINT_TOKENS * count) + 100, None)):
            raise damaged(labels.path, f"a data table is too long for the {count:.0f} points declared")
        # A repeat count of a few characters can ask for more points than memory holds.
        runs = re.finditer(rf"([{_DUP_DIGITS}])(\d{{0,12}})", table.partition("\n")[2])
        if sum(int(f"{_DUP_DIGITS.index(run[1]) + 1}{run[2]}") for run in runs) > 2 * count:
            raise damaged(labels.path, f"a data table repeats to more than the {count:.0f} points declared")
    try:
        # nmrglue warns of a line that it cannot parse and of a factor that it leaves out.
        with warnings.catch_warnings(action="error"):
            real, imaginary = jcampdx.getdataarray(labels.records | {"DATACLASS": ["NTUPLES"], "DATATABLE": tables})
    except (Warning, AttributeError, IndexError, TypeError, ValueError):
        raise damaged(labels.path, "its data tables cannot be decoded") from None
    if not len(real) == len(imaginary) == count:
        raise damaged(labels.path, f"{len(real)} real and {len(imaginary)} imaginary points, of {count:.0f} declared")
    return np.column_stack([real, imaginary]).view(complex).ravel()


def _time_axis(labels: Labels, count: int, column: int) -> tuple[float, float]:
    """The spectral width, which nmrglue takes for the acquisition time, and the first point's time in dwells."""
    unit = [*labels.text("UNITS").split(","), ""][column].strip().upper() or "SECONDS"
    first_s, last_s = (labels.number(end, column=column) * _SECONDS_BY_UNIT.get(unit, 0) for end in ("FIRST", "LAST"))
    if last_s <= first_s:
        raise damaged(labels.path, "##FIRST, ##LAST and ##UNITS do not give a time axis")
    width_hz = (count - 1) / (last_s - first_s)
    # The time axis is rounded, so a stated width that agrees with it is the more exact.
    stated_hz = labels.number("$SWH", 0)
    width_hz = stated_hz if abs(stated_hz - width_hz) < 1e-3 * width_hz else width_hz
    return width_hz, first_s * width_hz if 0 < first_s * width_hz < 1 else 0.0


def _made_by(labels: Labels, makers: str) -> bool:
    return bool(re.search(makers, f"{labels.text('SPECTROMETERDATASYSTEM')} {labels.text('ORIGIN')}", re.IGNORECASE))


def _conditions(labels: Labels) -> dict[str, Any]:
    """Benchtop makers borrow Bruker's labels, but not their meaning."""
    said = conditions(labels) if not _made_by(labels, "nanalysis|oxford ?instruments|magritek") else {}
    return {
        "scans": said.get("scans"),
        "unscaled_scans": None if said.get("scans") else labels.count("$NS") or labels.count(".AVERAGES"),
        "gain": said.get("gain") or labels.gain("$EXPERIMENTSETTINGRECEIVERGAIN") or labels.gain("$RECVRGAIN"),
        "acquired": said.get("acquired") or labels.date("LONGDATE"),
        "sequence": said.get("sequence") or labels.text(".PULSESEQUENCE") or None,
    }


def _delays_s(labels: Labels, rows: int) -> np.ndarray | None:
    """Nanalysis gives each page of a relaxation series its delay. Other makers' pages have a nominal time."""
    pages = [page.partition("=")[2] for page in labels.records.get("PAGE", [])]
    if not _made_by(labels, "nanalysis") or labels.text("$PLOTTYPE") != "P2D" or len(pages) not in (rows, 2 * rows):
        return None
    return np.array([parse_number(page, f"{labels.path}, ##PAGE") for page in pages[:: len(pages) // rows]])


def _is_mirrored(labels: Labels) -> bool:
    """Oxford Instruments and Magritek store the opposite quadrature sense to Bruker's, and usually say so."""
    if "$REVERSE" in labels:
        return labels.text("$REVERSE").lower() == "yes"
    return _made_by(labels, "oxford ?instruments|magritek")


def _carrier_ppm(labels: Labels, observe_mhz: float, width_hz: float, count: int) -> float | None:
    # Oxford Instruments gives the 0 ppm frequency as the observe frequency, and the carrier only as $SFO1.
    carrier_mhz = labels.number("$SFO1", observe_mhz)
    basic_mhz = labels.number("$BF1", 0) if "$SFO1" in labels else 0
    carrier_ppm = carrier_shift_ppm(carrier_mhz, labels.number("$SF", 0), basic_mhz)
    if carrier_ppm is not None or labels.text(".SHIFTREFERENCE").count(",") < 3 or carrier_mhz <= 0:
        return carrier_ppm
    # The standard's own label: the shift of one point of the spectrum, counted from 1 at its high-frequency edge.
    point, ppm = (labels.number(".SHIFTREFERENCE", column=column) for column in (-2, -1))
    return ppm - (0.5 - (point - 1) / count) * width_hz / carrier_mhz
