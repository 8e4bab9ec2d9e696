"""Writes an FID as JCAMP-DX."""

import re
from collections.abc import Iterator
from datetime import UTC
from pathlib import Path

import numpy as np

from controller.fids.fid import Fid
from controller.files.kinds import Kind
from controller.files.outputs import saving

_JCAMP = Kind("a JCAMP-DX file", (".dx", ".jdx", ".jcamp"))  # never replaced, as it may be the recording itself
_VALUES_A_LINE = 3  # within the standard's 80 characters


def write_jcamp(fid: Fid, target: Path) -> None:
    """Uncompressed NTUPLES in Bruker's quadrature sense, with the filter's delay already removed."""
    with saving(target, _JCAMP) as scratch, scratch.open("w", encoding="ascii") as file:
        for label, value in _header(fid).items():
            if value is not None:
                file.write(f"##{label}= {value}\n")
        for page, (symbol, values) in enumerate({"R": fid.points.real, "I": fid.points.imag}.items(), 1):
            file.write(f"##PAGE= N={page}\n##DATA TABLE= (X++({symbol}..{symbol})), XYDATA\n")
            file.writelines(_table(values, fid.start_dwells))
        file.write("##END NTUPLES= NMR FID\n##END=\n")


def _header(fid: Fid) -> dict[str, object]:
    count, dwell_s, points = len(fid.points), 1 / fid.spectral_width_hz, fid.points
    # Complex points have their carrier in the middle of the band.
    carrier_mhz = 1e-6 * fid.centre_hz + (0 if fid.direct else fid.spectrometer_mhz)
    carrier_ppm = None if fid.carrier_ppm is None else float(fid.ppm(np.zeros(1))[0])
    edge_ppm = None if carrier_ppm is None else carrier_ppm + fid.spectral_width_hz / 2 / carrier_mhz

    def ends(index: int) -> str:
        point = points[index]
        return f"{(index + fid.start_dwells) * dwell_s!r}, {point.real:.10g}, {point.imag:.10g}"

    return {
        "TITLE": _plain(fid.path.resolve().name),
        "JCAMP-DX": "5.01",
        "DATA TYPE": "NMR FID",
        "DATA CLASS": "NTUPLES",
        "ORIGIN": "spincount",
        "OWNER": "unknown",
        "LONG DATE": fid.acquired and f"{fid.acquired.astimezone(UTC):%Y/%m/%d %H:%M:%S%z}",
        ".OBSERVE FREQUENCY": carrier_mhz,
        ".OBSERVE NUCLEUS": f"^{fid.nucleus}",
        ".ACQUISITION MODE": "SIMULTANEOUS",
        ".AVERAGES": fid.scans or fid.unscaled_scans,
        ".PULSE SEQUENCE": fid.sequence and _plain(fid.sequence),
        ".SHIFT REFERENCE": None if edge_ppm is None else f"INTERNAL, unknown, 1, {edge_ppm:.8f}",
        "$SFO1": carrier_mhz,
        "$SF": None if carrier_ppm is None else carrier_mhz / (1 + 1e-6 * carrier_ppm),
        "$SW_h": fid.spectral_width_hz,
        "$NS": fid.scans,
        "$RG": fid.gain,
        "NTUPLES": "NMR FID",
        "VAR_NAME": "TIME, FID/REAL, FID/IMAG",
        "SYMBOL": "X, R, I",
        "VAR_TYPE": "INDEPENDENT, DEPENDENT, DEPENDENT",
        "VAR_FORM": "AFFN, AFFN, AFFN",
        "VAR_DIM": f"{count}, {count}, {count}",
        "UNITS": "SECONDS, ARBITRARY UNITS, ARBITRARY UNITS",
        "FACTOR": f"{dwell_s!r}, 1, 1",
        "FIRST": ends(0),
        "LAST": ends(count - 1),
    }


def _plain(text: str) -> str:
    """Without what would start a label, a comment or a line."""
    return re.sub(r"[^ -~]|[#$]", "_", text)[:60]


def _table(values: np.ndarray, start_dwells: float) -> Iterator[str]:
    for at in range(0, len(values), _VALUES_A_LINE):
        cells = " ".join(f"{value:.10g}" for value in values[at : at + _VALUES_A_LINE])
        yield f"{at + start_dwells:.10g} {cells}\n"
