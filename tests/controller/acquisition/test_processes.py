"""What needs real processes: pacing, signals and the status server."""

import json
import signal
import socket
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from controller.runfile.reader import open_run


def get(url, **headers):
    with urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=60) as reply:
        return reply.read()


def served_by(process):
    return next(line for line in process.stderr if line.startswith("status:")).split()[-1].removesuffix("/status")


def await_progress(process):
    assert any(line.startswith("measuring") for line in process.stderr)


def test_a_paced_run_reports_latency_and_stays_right(spincount):
    result = spincount("measure", "--realtime", "--seconds", 0.5, "--seed", 3, "--json").result
    assert 0 < result["latency_us"]["p50"] <= result["latency_us"]["p99_9"] <= result["latency_us"]["worst"]
    assert abs(result["concentration_mM"] - 57) < 5 * result["std_error_mM"]
    with open_run(Path(result["run_file"])) as run:
        (rows,) = run.blocks()
    assert len(rows) == 2500 and rows["missed"].sum() == result["missed_ticks"]
    assert not rows["drive"][rows["missed"] == 1].any()


def test_a_paced_run_refuses_an_unwritable_output(spincount):
    outcome = spincount("measure", "--realtime", "--out", "/dev/null/run.h5")
    assert outcome.status == 2 and "cannot be written" in outcome.err


@pytest.mark.parametrize("pacing", [[], ["--realtime"]])
def test_status_is_served_during_a_run_and_ctrl_c_keeps_it(launch, pacing):
    process = launch("measure", "--seconds", 36_000, "--serve", 0, "--json", *pacing)
    url = served_by(process)
    await_progress(process)
    status = json.loads(get(f"{url}/status"))
    assert status["state"] == "measuring" and status["ticks"] == status["result"]["ticks"] > 0
    process.send_signal(signal.SIGINT)
    out, err = process.communicate()
    result = json.loads(out)
    assert "interrupted" in result["flags"] and "Traceback" not in err
    with open_run(Path(result["run_file"])) as run:
        assert run.ticks == result["ticks"] >= status["ticks"]


def test_serve_follows_the_measurements_of_its_home(launch, spincount, tmp_path):
    url = served_by(launch("serve", "--port", 0))
    assert json.loads(get(f"{url}/status")) == {"state": "idle", "ticks": 0, "missed_ticks": 0, "result": None}
    assert json.loads(get(f"{url}/healthz")) == {"ok": True}
    with pytest.raises(urllib.error.HTTPError, match="400") as refused:
        get(f"{url}/status", Host="elsewhere.example")
    refused.value.close()

    result = spincount("measure", "--seconds", 0.1, "--json").result
    assert json.loads(get(f"{url}/status"))["result"] == result

    killed = launch("measure", "--seconds", 36_000, "--realtime", "--out", tmp_path / "killed.h5")
    await_progress(killed)
    killed.kill()
    killed.communicate()  # ends when the recorder has closed the file
    assert json.loads(get(f"{url}/status"))["state"] == "fault"
    with open_run(tmp_path / "killed.h5") as run:
        assert run.ticks > 0 and not run.result.valid


def test_a_port_in_use_is_named(spincount):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = spincount("measure", "--serve", taken.getsockname()[1])
    assert outcome.status == 2 and "choose another port" in outcome.err
