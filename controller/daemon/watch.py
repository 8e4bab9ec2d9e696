"""The instrument's whole state, worked out once for all who watch it."""

import asyncio
import time
from collections.abc import AsyncIterator
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from controller.acquisition.live import Live
from controller.acquisition.recorder import PUBLISH_EVERY_S
from controller.acquisition.status import Status, read_status_file
from controller.daemon.jobs import Job, Queue

MAX_STREAMS = 32
HEARTBEAT_S = 5.0


class Snapshot(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    status: Status
    live: Live | None
    advice: dict[str, str]  # for each flag of the result
    components: list[tuple[str, str]] = []  # each one's name, and its amount in words
    findings: dict[str, list[str]] = {}  # what was assumed, left unassigned or not ruled out
    queue: list[Job]  # the running job, and those that wait
    problem: str | None  # why the state is a fault


class Watch:
    """Follows `status_file`, and gives the daemon's own measurement precedence over any other that posts there."""

    def __init__(self, status_file: Path, queue: Queue | None) -> None:
        self.status_file, self._queue = status_file, queue
        self.streams = 0
        self.closing = False
        self._json, self._stale_at_s = b"", 0.0

    def snapshot(self) -> Snapshot:
        jobs = self._queue.jobs() if self._queue else []
        pending = [job for job in jobs if not job.ended]
        if self._queue and pending:
            running = pending[0].state == "running"
            status, live = read_status_file(self._queue.status_file) if running else (Status(), None)
            status = status.model_copy(update={"state": "measuring"})  # it may still be starting, or resting
        else:
            status, live = read_status_file(self.status_file)
        problem = status.result.fault if status.result else None
        if status.state == "fault" and not problem:
            problem = "the measuring process died"
        if self._queue and not pending and (failure := self._queue.failure_since(self._posted_at_s())):
            # It failed before it had a run to show, so the status file's is an earlier one.
            status, live, problem = Status(state="fault"), None, failure
        result = status.result
        return Snapshot(
            status=status,
            live=live,
            advice=result.advice if result else {},
            components=result.component_rows() if result else [],
            findings=result.findings if result else {},
            queue=pending,
            problem=problem,
        )

    def json(self) -> bytes:
        if (now_s := time.monotonic()) >= self._stale_at_s:
            self._json, self._stale_at_s = self.snapshot().model_dump_json().encode(), now_s + PUBLISH_EVERY_S / 2
        return self._json

    def refresh(self) -> None:
        self._stale_at_s = 0.0

    async def events(self) -> AsyncIterator[bytes]:
        """Server-sent events. Nothing is kept for a slow reader: it gets the latest state when it is ready."""
        sent, heartbeat_at_s = b"", 0.0
        while not self.closing:
            if (latest := self.json()) != sent or time.monotonic() >= heartbeat_at_s:
                sent, heartbeat_at_s = latest, time.monotonic() + HEARTBEAT_S
                yield b"data: %s\n\n" % latest
            await asyncio.sleep(PUBLISH_EVERY_S - time.monotonic() % PUBLISH_EVERY_S)  # all streams wake together

    def _posted_at_s(self) -> float:
        try:
            return self.status_file.stat().st_mtime
        except OSError:
            return 0.0
