"""The calibration file: JSON."""

import json
from pathlib import Path

from controller.files.kinds import Kind
from controller.files.outputs import saving
from controller.runfile.calibration import Calibration
from firmware_bridge.errors import InputError
from firmware_bridge.settings import read_text, validate

FORMAT = "spincount-calibration"
CALIBRATION = Kind("a calibration", (".json",))
MAX_CALIBRATION_BYTES = 4 << 20


def save_calibration(calibration: Calibration, path: Path) -> None:
    """Never over another file: earlier results may rest on it."""
    text = json.dumps({"format": FORMAT} | calibration.model_dump(mode="json"), indent=1)
    with saving(path, CALIBRATION) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def load_calibration(path: Path) -> Calibration:
    text = read_text(path, MAX_CALIBRATION_BYTES)
    try:
        values = json.loads(text)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict) or values.pop("format", None) != FORMAT:
        raise InputError(f"{path}: damaged, or not a calibration; give the file that `spincount calibrate --out` wrote")
    return validate(Calibration, values, str(path))
