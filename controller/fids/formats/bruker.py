"""Reads a Bruker experiment folder."""

import re
from pathlib import Path

import numpy as np
from nmrglue.fileio import bruker

from controller.fids.fid import MAX_DATA_BYTES, MAX_PARAMETER_BYTES, Fid, check_file_size, check_point_count, damaged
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
from sim.nuclei import NUCLEI

_MEMBERS = ("acqus", "fid", "ser")
_BYTES_BY_DTYPA = {0.0: 4, 2.0: 8}
_BLOCK_BYTES = 1024
_SECONDS_BY_SUFFIX = {"s": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9}
# Above the reach of permanent magnets, they are built for these proton frequencies.
_MAGNETS_MHZ = np.array([*range(100, 1350, 50), 220, 270, 360])


def recognises(path: Path) -> bool:
    return any((path / name).is_file() for name in _MEMBERS)


def read(folder: Path) -> Recording:
    acqus = read_blocks(folder / "acqus", MAX_PARAMETER_BYTES)[0]
    require_quadrature(acqus)
    carrier_mhz = acqus.number("$SFO1")
    width_hz = acqus.number("$SWH") if "$SWH" in acqus else acqus.number("$SW") * carrier_mhz
    skipped, start = filter_delay(acqus)
    series = (folder / "ser").exists() and not (folder / "fid").exists()
    rows = _read_rows(folder / ("ser" if series else "fid"), acqus, _row_count(folder) if series else 1)[:, skipped:]
    nucleus, reference_mhz = acqus.nucleus("$NUC1"), _processed_reference_mhz(folder)
    borrowed = _is_borrowed(nucleus, carrier_mhz, reference_mhz)
    first = Fid(
        path=folder,
        points=rows[0],
        nucleus="1H" if borrowed else nucleus,
        nucleus_assumed=borrowed,
        spectrometer_mhz=carrier_mhz,
        spectral_width_hz=width_hz,
        carrier_ppm=None if borrowed else carrier_shift_ppm(carrier_mhz, reference_mhz, acqus.number("$BF1", 0)),
        start_dwells=start,
        **conditions(acqus),
    )
    if not series:
        return Recording((first,))
    return Recording.of(first, rows, _pulses_s(folder, acqus, len(rows)), _delays_s(folder, acqus))


def _row_count(folder: Path) -> int:
    if not (folder / "acqu2s").exists() or (folder / "acqu3s").exists():
        raise InputError(f"{folder}: its ser needs acqu2s, and no acqu3s; give a whole 2D series or a 1D experiment")
    return int(read_blocks(folder / "acqu2s", MAX_PARAMETER_BYTES)[0].number("$TD"))


def _read_rows(path: Path, acqus: Labels, rows: int) -> np.ndarray:
    count = int(acqus.number("$TD")) // 2
    check_point_count(acqus.path, count, rows)
    check_file_size(path, MAX_DATA_BYTES)
    value_bytes = _BYTES_BY_DTYPA.get(acqus.number("$DTYPA", 0))
    if value_bytes is None:
        raise damaged(acqus.path, "##$DTYPA is neither 0 (int32) nor 2 (float64)")
    size, row_bytes = path.stat().st_size, 2 * count * value_bytes
    # Each row is padded to whole blocks, except by some converters.
    stride = row_bytes if rows == 1 or size == rows * row_bytes else row_bytes + -row_bytes % _BLOCK_BYTES
    if size < rows * stride or size % value_bytes:
        raise damaged(path, f"{size} bytes, where TD in acqus calls for {rows * stride}")
    with path.open("rb") as file:
        values = bruker.get_data(file, big=acqus.number("$BYTORDA") == 1, isfloat=value_bytes == 8)
    values = values[: rows * stride // value_bytes].reshape(rows, -1)[:, : 2 * count]
    return (values * stored_scale(acqus)).view(complex)


def _processed_reference_mhz(folder: Path) -> float:
    """SF of the lowest-numbered processing, where the operator's referencing is kept; 0 without one."""
    found = sorted(folder.glob("pdata/*/procs"), key=lambda procs: (len(procs.parent.name), procs.parent.name))
    return read_blocks(found[0], MAX_PARAMETER_BYTES)[0].number("$SF") if found else 0.0


def _is_borrowed(nucleus: str, carrier_mhz: float, reference_mhz: float) -> bool:
    """Whether a console drives protons in a small magnet through another nucleus's channel, and keeps that name.

    Then the named nucleus would need a magnet that nobody builds, and the reference belongs to the console's own.
    """
    if nucleus not in NUCLEI:
        return False
    proton_mhz = carrier_mhz * NUCLEI["1H"].gamma_mhz_per_t / abs(NUCLEI[nucleus].gamma_mhz_per_t)
    unbuilt = carrier_mhz < _MAGNETS_MHZ.min() < proton_mhz and np.abs(proton_mhz / _MAGNETS_MHZ - 1).min() > 0.01
    return bool(unbuilt and reference_mhz > 0 and carrier_shift_ppm(carrier_mhz, reference_mhz) is None)


def _pulses_s(folder: Path, acqus: Labels, rows: int) -> np.ndarray | None:
    """From vplist, or from the one pulse P that has an increment INP."""
    if (listed := _read_list(folder / "vplist", 1e-6)) is not None:
        return listed
    steps_us, starts_us = acqus.numbers("$INP"), acqus.numbers("$P")
    (stepped,) = np.nonzero(steps_us[: len(starts_us)])
    return 1e-6 * (starts_us[stepped] + steps_us[stepped] * np.arange(rows)) if len(stepped) == 1 else None


def _delays_s(folder: Path, acqus: Labels) -> np.ndarray | None:
    """From vdlist, or from the echo counts of Bruker's cpmg, whose loop is D20, P2, D20."""
    delays_s, pulses_us = acqus.numbers("$D"), acqus.numbers("$P")
    echoes = _read_list(folder / "vclist", 1) if acqus.text("$PULPROG").startswith("<cpmg") else None
    if echoes is not None and len(delays_s) > 20 and len(pulses_us) > 2:
        return echoes * (2 * delays_s[20] + 1e-6 * pulses_us[2])
    return _read_list(folder / "vdlist", 1)


def _read_list(path: Path, default_unit: float) -> np.ndarray | None:
    if not path.exists():
        return None
    check_file_size(path, MAX_PARAMETER_BYTES)
    words = re.findall(r"([^\ssmun]+) ?([smun]?)s?", path.read_text("latin-1"))
    values = [parse_number(number, str(path)) * _SECONDS_BY_SUFFIX.get(unit, default_unit) for number, unit in words]
    return np.array(values) if values else None
