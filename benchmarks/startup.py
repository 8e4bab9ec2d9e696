"""A warm `spincount measure --seconds 1` against a bare import of the libraries that it cannot do without."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from benchmarks._timing import SPINCOUNT, median_seconds

COMMANDS = {
    "measure --seconds 1": [*SPINCOUNT, "measure", "--seconds", "1"],
    "import spincount": [sys.executable, "-c", "import spincount"],
    "bare import": [sys.executable, "-c", "import numpy, numba, h5py, onnxruntime, pydantic"],
}

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # warm means that Python's bytecode is kept too
with tempfile.TemporaryDirectory() as os.environ["SPINCOUNT_HOME"]:
    rivals = [partial(subprocess.run, command, check=True, capture_output=True) for command in COMMANDS.values()]
    *ours_s, peer_s = median_seconds(*rivals, rounds=15)
for name, seconds in zip(COMMANDS, ours_s, strict=False):
    print(f"{name} {seconds:.2f} s, bare import {peer_s:.2f} s: ratio {seconds / peer_s:.2f}")
