"""Missed deadlines of the daemon's paced runs, alone and with twenty pages and a stalled client, taken in turn.

Also what the daemon costs while idle, and how long a stop takes.
"""

import os
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

import httpx
import numpy as np

from benchmarks._timing import start
from controller.daemon.access import load_token
from controller.runfile.reader import open_run

ROUNDS, SECONDS, IDLE_S = 4, 5, 10
PAGES, PAGE_POLL_S = 20, 0.25


def follow_as_a_page(url: httpx.URL, closed: threading.Event) -> None:
    """Makes the page's requests. Its drawing would be done on another machine."""
    with httpx.Client(base_url=url, timeout=60, trust_env=False) as page:
        for path in ("/", "/instrument", "/runs?limit=10"):
            page.get(path).raise_for_status()
        while not closed.wait(PAGE_POLL_S):
            page.get("/live").raise_for_status()


@contextmanager
def audience(url: httpx.URL) -> Iterator[None]:
    with ExitStack() as stack:
        stalled = stack.enter_context(socket.socket())
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        stalled.connect((url.host, url.port))
        stalled.sendall(b"GET /stream HTTP/1.1\r\nHost: localhost\r\n\r\n")
        closed = threading.Event()
        for _ in range(PAGES):
            page = threading.Thread(target=follow_as_a_page, args=(url, closed))
            page.start()
            stack.callback(page.join)
        stack.callback(closed.set)
        yield


def result_of(daemon: httpx.Client, job: dict) -> dict:
    while job["state"] in ("waiting", "running"):
        time.sleep(1)
        job = daemon.get(f"/measurements/{job['id']}").json()
    if job["problem"]:
        raise SystemExit(job["problem"])
    return job["result"]


def run(daemon: httpx.Client, watched: bool) -> tuple[float, ...]:
    with audience(daemon.base_url) if watched else nullcontext():
        result = result_of(daemon, daemon.post("/measurements", json={"seconds": SECONDS}).json())
    with open_run(Path(result["run_file"])) as stored:
        unrecorded = SECONDS * 5000 - sum(int(block["valid"].sum()) for block in stored.blocks())
    return result["missed_ticks"], unrecorded, *result["latency_us"].values()


def idle_share(daemon: httpx.Client) -> float:
    def used_s() -> float:
        return float(daemon.get("/metrics").text.partition("\nprocess_cpu_seconds_total ")[2].split()[0])

    before_s = used_s()
    time.sleep(IDLE_S)
    return (used_s() - before_s) / IDLE_S


def stop_s(daemon: httpx.Client) -> float:
    """From the request to the last write of the run file, which comes after the coil is zeroed."""
    with audience(daemon.base_url):
        job = daemon.post("/measurements", json={"seconds": 600}).json()
        while not daemon.get("/status").json()["ticks"]:
            time.sleep(0.1)
        began_s = time.time()
        daemon.post("/stop")
        return Path(result_of(daemon, job)["run_file"]).stat().st_mtime - began_s


with tempfile.TemporaryDirectory() as os.environ["SPINCOUNT_HOME"], start("serve", "--port", 0) as process:
    try:
        address = (
            next(line for line in process.stderr if line.startswith("status:")).split()[-1].removesuffix("/status")
        )
        headers = {"Authorization": f"Bearer {load_token()}"}
        with httpx.Client(base_url=address, headers=headers, timeout=60, trust_env=False) as client:
            print(f"   idle: {idle_share(client):.1%} of a core")
            figures = np.array([[run(client, watched) for watched in (False, True)] for _ in range(ROUNDS)])
            stopped_s = stop_s(client)
    finally:
        process.terminate()
for name, (missed, unrecorded, p50, p99_9, worst) in zip(("alone", "watched"), figures.transpose(1, 2, 0), strict=True):
    print(f"{name:>7}: missed {missed.astype(int).tolist()} of {SECONDS * 5000} ticks a run,", end=" ")
    print(f"{unrecorded.sum():.0f} not recorded;", end=" ")
    print(f"latency p50 {np.median(p50):.1f} µs, p99.9 {np.median(p99_9):.0f} µs, worst {worst.max():.0f} µs")
print(f"   stop: the run file was closed {stopped_s * 1e3:.0f} ms after the request")
