"""What keeps start-up short, and what a first run says. benchmarks/startup.py does the timing."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from scipy.special import chdtri

from controller.estimators.diagnostics import CHANCE, chi_squared_limit
from policies.card import read_card
from policies.dense import lift, pack
from policies.loading import SHIPPED
from policies.onnx_file import read_shipped

SLOW = {"fastapi", "matplotlib", "nmrglue", "onnx", "pypulseq", "pyvisa", "torch"}
SLOW |= {"scipy.optimize", "scipy.signal", "scipy.special"}
MEASURE = "from controller.cli import app; app(['measure', '--seconds', '0.1'], standalone_mode=False)"
COMPILES = """
import logging
import numba
from controller.acquisition.logs import start_logging
from firmware_bridge.compiled import tick_function

start_logging(logging.INFO)
numba.njit(lambda: 0)()  # a user's own function, compiled every time

@tick_function
def double(x):
    return 2 * x

double(1), double(1.0)
"""


def python(*arguments, **environment):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize(
    ("program", "unwanted"),
    [(MEASURE, SLOW), ("import spincount", SLOW | {"h5py", "numba", "onnxruntime", "scipy", "typer"})],
    ids=["measure", "import"],
)
def test_slow_libraries_are_not_imported(program, unwanted):
    imported = python("-c", f"{program}; import sys; print(*sys.modules)").stdout.splitlines()[-1].split()
    assert "numpy" in imported and not unwanted.intersection(imported)


def test_only_a_first_run_says_that_it_compiles(tmp_path):
    script = tmp_path / "compiles.py"
    script.write_text(COMPILES)
    settings = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(SHIPPED.parents[1])}
    cold, warm = (python(script, **settings).stderr for _ in range(2))
    assert cold.count("note: compiling") == 1 and "only the first time" in cold
    assert warm == ""


def test_the_chi_squared_limit_is_scipys():
    dofs = range(1, 200)
    assert list(map(chi_squared_limit, dofs)) == pytest.approx(chdtri(dofs, CHANCE), rel=1e-12)


@pytest.mark.parametrize("path", sorted(SHIPPED.rglob("*.onnx")), ids=lambda path: str(path.relative_to(SHIPPED)))
def test_a_shipped_policy_reads_the_same_without_onnx(path):
    ours, theirs = read_shipped(path.read_bytes()), onnx.load(path)
    onnx.checker.check_model(theirs)
    assert read_card(ours, "") == read_card(theirs, "")
    for tensor in theirs.graph.initializer:  # in this form onnx decodes the weights too
        tensor.float_data.extend(onnx.numpy_helper.to_array(tensor).ravel())
        tensor.ClearField("raw_data")
    np.testing.assert_equal(pack(lift(ours.graph)), pack(lift(theirs.graph)))
