"""No export loses another file or misnames its format, and no output that fails loses a run."""

import errno
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import spincount as api
from controller.calibration.chart import append_check, read_chart
from controller.files.kinds import Kind
from controller.files.outputs import saving
from firmware_bridge import InputError

FILES = Path(__file__).parents[2] / "released" / "files"
RUN = FILES / "runs" / "plain.h5"
EXPORTS = {
    "runs.csv": ["runs", RUN, "--to"],
    "ticks.csv": ["export", RUN, "--to"],
    "drive.csv": ["design", "--method", "ssfp", "--out"],
    "report.html": ["report", RUN, "--to"],
    "plot.png": ["plot", RUN, "--to"],
    "image.uf2": ["board", "firmware", "--out"],
}
KEPT = ["calibrations/fids.json", "tuned/rig.toml", "runs/standards.csv", "fids/unknown.csv"]


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_replaces_only_its_own_kind(spincount, tmp_path, name):
    command, target = EXPORTS[name], tmp_path / name
    for kept in KEPT[: 4 if name.endswith(".csv") else 1]:
        shutil.copy(FILES / kept, target)
        outcome = spincount(*command, target)
        assert outcome.status == 2 and "never overwritten" in outcome.err
        assert target.read_bytes() == (FILES / kept).read_bytes()
    target.unlink()
    assert [spincount(*command, target).status for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("suffix", [".svg", ".pdf"])
def test_a_plot_of_any_format_is_known_again(tmp_path, suffix):
    from matplotlib.figure import Figure

    from controller.files.figures import save_figure

    for _ in range(2):
        save_figure(Figure(), tmp_path / f"plot{suffix}")


@pytest.mark.parametrize(
    "command",
    [
        *(EXPORTS[name] for name in ("runs.csv", "ticks.csv", "drive.csv", "image.uf2")),
        ["measure", "--out"],
        ["export-fid", FILES / "fids" / "unknown.dx", "--to"],
        ["sample", "from-fid", FILES / "fids" / "unknown.dx", "--out"],
        ["calibrate", FILES / "runs" / "standards.csv", "--out"],
        ["quantify", RUN, "--calibration", FILES / "calibrations" / "policies.json", "--to"],
    ],
)
def test_no_format_is_written_under_the_suffix_of_another(spincount, tmp_path, command):
    outcome = spincount(*command, tmp_path / "out.XLSX")
    assert outcome.status == 2 and "not written as .XLSX" in outcome.err and not (tmp_path / "out.XLSX").exists()


@pytest.mark.parametrize("failing", [".toml", ".png"])
def test_a_full_disk_does_not_block_the_retry(spincount, tmp_path, monkeypatch, failing):
    def write(path, content):
        path.touch()
        if path.suffix == failing:
            raise OSError(errno.ENOSPC, "")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write)
        outcome = spincount("sample", "from-fid", FILES / "fids" / "unknown.dx", "--out", tmp_path / "new" / "a.toml")
    assert outcome.status == 2 and "free some space" in outcome.err and not list((tmp_path / "new").iterdir())


def test_a_file_is_synced_before_it_is_named_and_its_folder_after(tmp_path, monkeypatch):
    path, synced = tmp_path / "a.json", []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append((os.fstat(descriptor).st_ino, path.exists())))
    with saving(path, Kind("a test", (".json",))) as scratch:
        scratch.write_text("{}")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_a_check_that_does_not_fit_leaves_the_chart_readable(tmp_path):
    chart = Path(shutil.copy(next((FILES / "home" / "checks").iterdir()), tmp_path))
    checks, limits = read_chart(chart), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (chart.stat().st_size + 20, limits[1]))
    try:
        with pytest.raises(InputError, match="file size limit"):
            append_check(chart, checks[0])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read_chart(chart) == checks


def python(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], text=True, check=False, **options)


def measure(out, **streams):
    words = ("measure", "--seconds", 0.5, "--seed", 1, "--out", out)
    ended = python("-c", "from controller.cli import main; main()", *words, **streams)
    result = api.open_run(out).result
    assert result.ticks == 2500 and not result.fault
    return ended


def test_a_reader_that_has_gone_does_not_end_the_run(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as pipe:
        assert measure(tmp_path / "run.h5", stdout=pipe, stderr=pipe).returncode == 0


def test_a_full_output_is_named_and_a_full_log_is_ignored(tmp_path):
    with Path("/dev/full").open("w") as full:
        assert measure(tmp_path / "a.h5", stdout=subprocess.DEVNULL, stderr=full).returncode == 0
        ended = measure(tmp_path / "b.h5", stdout=full, stderr=subprocess.PIPE)
    assert ended.returncode == 2 and "standard output" in ended.stderr and "b.h5" in ended.stderr
    assert "Traceback" not in ended.stderr and "Exception" not in ended.stderr


@pytest.mark.parametrize("obstacle", ["no folder", "no room"])
def test_code_that_cannot_be_cached_still_runs(tmp_path, obstacle):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))" * (obstacle == "no room")
    (script := tmp_path / "script.py").write_text(
        "import logging\nlogging.basicConfig(level='INFO')\nfrom firmware_bridge.compiled import tick_function\n"
        f"@tick_function\ndef double(x):\n    return 2 * x\n{limit}\nprint(double(21))\n"
    )
    if obstacle == "no folder":
        (tmp_path / "__pycache__").touch()  # stops root too, which permissions do not
    homeless = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(script)) | {"NUMBA_CACHE_DIR": ""}
    ended = python(script, env=os.environ | homeless, capture_output=True)
    assert ended.stdout == "42\n" and ("NUMBA_CACHE_DIR" in ended.stderr) == (obstacle == "no folder")
    assert not list(tmp_path.rglob("*.nbi"))
