import numpy as np
import pytest

from controller.acquisition.analysis import Analysis
from controller.runfile.header import Header
from controller.runfile.writer import RunWriter
from firmware_bridge.rig import load_rig
from firmware_bridge.ring import TICK
from sim.sample import load_sample


@pytest.fixture
def header():
    facts = {"backend": "sim", "method": "test", "phases": ("listen",), "hashes": {}, "seed": 1}
    return Header(rig=load_rig(), sample=load_sample(), capabilities={"simulated": True}, **facts)


@pytest.fixture
def stored(header, home):
    """Writes a run of silent ticks, with these changes to its header."""

    def write(name, ticks=10, result=None, **changes):
        path, changed = home / "runs" / f"{name}.h5", header.model_copy(update=changes)
        writer = RunWriter(path, changed)
        rows = np.zeros(ticks, TICK)
        rows["temperature_k"] = changed.rig.temperature_k
        writer.append_ticks(rows)
        writer.close(Analysis(changed, str(path)).result().model_copy(update=result or {}), "")
        return path

    return write
