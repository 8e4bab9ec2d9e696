"""The instrument's state, posted in a small file that a reader can never block."""

import os
import time
import zlib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from controller.acquisition.live import Live
from controller.files.outputs import home
from controller.results.result import Result


class Status(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    state: Literal["idle", "measuring", "fault"] = "idle"
    ticks: int = 0
    missed_ticks: int = 0
    result: Result | None = None


def shared_status_file() -> Path:
    """Where every measurement of this user posts, and `spincount serve` reads."""
    return home() / "status"


def post_status(status_file: Path, status: Status, live: Live | None = None) -> None:
    """Writes in place, which spares an SD card; the checksum shows a reader a half-written line."""
    body = f"{os.getpid()}\t{status.model_dump_json()}\t{live.model_dump_json() if live else ''}".encode()
    try:
        status_file.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(status_file, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(b"%08x %s\n" % (zlib.crc32(body), body))
    except OSError:
        pass  # a status that cannot be shown is no reason to lose a run


def read_status_file(status_file: Path) -> tuple[Status, Live | None]:
    """Idle if nothing was posted; a fault if the process that was measuring has died."""
    for _ in range(5):
        try:
            checksum, _space, body = status_file.read_bytes().partition(b"\n")[0].partition(b" ")
            if checksum == b"%08x" % zlib.crc32(body):
                return _parse(body)
        except (OSError, ValueError):  # none yet, or one of another release
            break
        time.sleep(0.002)  # for a writer that was interrupted
    return Status(), None


def _parse(body: bytes) -> tuple[Status, Live | None]:
    pid, status_json, live_json = body.split(b"\t")
    status = Status.model_validate_json(status_json)
    if status.state == "measuring" and not _alive(int(pid)):
        status = status.model_copy(update={"state": "fault"})
    return status, Live.model_validate_json(live_json) if live_json else None


def _alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def read_status(status_file: Path) -> Status:
    return read_status_file(status_file)[0]
