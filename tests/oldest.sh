#!/usr/bin/env bash
# Installs every runtime dependency at its lower bound, and runs the tests that use each of them.
# Usage: oldest.sh PYTHON FOLDER. PYTHON is 3.11, as the oldest releases have no wheels for the newest Pythons.
set -euo pipefail
"$1" -m venv --clear "$2"
bin=$2/bin
"$bin/python" - > "$2/oldest.txt" <<'END'
import pathlib, re, tomllib
for wanted in tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]["dependencies"]:
    print("==".join(re.match(r"([\w-]+)>=([\d.]+)", wanted).groups()))
END
"$bin/pip" install --quiet --no-compile --only-binary=:all: -c "$2/oldest.txt" -e . httpx hypothesis pytest pytest-xdist

# Old libraries call what their own, newer, dependencies have deprecated.
NUMBA_CACHE_DIR=$2/compiled "$bin/pytest" -n 2 -W ignore::DeprecationWarning \
    tests/test_internals.py tests/test_startup.py \
    tests/controller/daemon/test_{access,live,queue}.py \
    tests/controller/fids/test_{formats,from_fid}.py \
    tests/controller/methods/test_pulseq.py \
    tests/controller/records/test_records.py \
    tests/firmware_bridge/visa hil_tests/test_visa.py
