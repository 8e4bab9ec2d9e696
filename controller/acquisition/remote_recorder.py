"""The recorder in another process, behind a shared ring, so that a clocked loop never waits for it."""

import logging
import mmap
import os
import tempfile
from contextlib import closing, suppress
from multiprocessing.connection import Connection

import numpy as np

from controller.acquisition.child import Child
from controller.acquisition.recorder import Recorder, Recording
from controller.methods.adaptive import PLAN_WORDS
from controller.results.result import Result
from firmware_bridge.errors import InputError, InstrumentFault
from firmware_bridge.loop import BACKLOG_TICKS
from firmware_bridge.ring import TICK
from sim.cores import one_core

# The recorder's words back to the loop, ahead of the ring.
_RECORDED, _ENOUGH, _TRIM = range(3)
_PLAN_OFFSET, _WORDS_BYTES = 64, 512
_LOST = "the recording process died. The run file keeps what it had written; look for its message above"


def _map(descriptor: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    memory = mmap.mmap(descriptor, 0)
    plan = np.frombuffer(memory, np.int64, PLAN_WORDS, _PLAN_OFFSET)
    return np.frombuffer(memory, np.float64, 3), plan, np.frombuffer(memory, TICK, offset=_WORDS_BYTES)


class RemoteRecorder:
    """Has the calls of a Recorder, and a shared copy of `ring` for the run to use."""

    def __init__(self, recording: Recording, ring: np.ndarray) -> None:
        in_memory = hasattr(os, "memfd_create")  # a page that is being written to disk would stall the loop
        with os.fdopen(os.memfd_create("ring"), "r+b") if in_memory else tempfile.TemporaryFile() as file:
            try:
                file.truncate(_WORDS_BYTES + ring.nbytes)
            except OSError as error:
                raise InputError(f"no room for a paced run's ring ({error.strerror}); raise ulimit -f") from None
            self._words, self.plan, self.ring = _map(file.fileno())
            self.ring[:] = ring  # touches every page now, and not during the run
            self._child = Child(_follow, recording, file.fileno(), descriptors=[file.fileno()])
        try:
            refusal = self._child.connection.recv()
        except (EOFError, OSError):
            refusal = InstrumentFault(_LOST)
        if refusal:
            self._child.close()
            raise refusal

    def trim(self) -> float:
        return float(self._words[_TRIM])

    def record(self, received: int) -> bool:
        if received - self._words[_RECORDED] > BACKLOG_TICKS:
            raise InstrumentFault("the recorder fell too far behind. Write to a faster disk, or reduce the host's load")
        try:
            # A message, and not a shared word: the system call also makes the ticks visible to the other core.
            self._child.connection.send(received)
        except OSError:
            raise InstrumentFault(_LOST) from None
        return bool(self._words[_ENOUGH])

    def finish(self, received: int, interrupted: bool, fault: str | None, traffic: str) -> Result:
        with closing(self._child) as child:
            try:
                child.connection.send((received, interrupted, fault, traffic))
                return child.connection.recv()
            except (EOFError, OSError):
                raise InstrumentFault(_LOST) from None


def _follow(loop: Connection, recording: Recording, descriptor: int) -> None:
    words, plan, ring = _map(descriptor)
    try:
        recorder = Recorder(recording, ring, plan)
    except InputError as refusal:
        loop.send(refusal)
        return
    try:
        words[_TRIM] = recorder.trim()
        loop.send(None)
        with one_core():
            while isinstance(message := loop.recv(), int):
                try:
                    enough = recorder.record(message)
                except Exception:  # now the run's fault; the ticks that are on their way are still stored
                    logging.getLogger(__name__).exception("the recorder failed")
                    enough = True
                if enough:
                    words[_ENOUGH] = 1
                words[_RECORDED], words[_TRIM] = message, recorder.trim()
    except (EOFError, ConnectionError):
        message = (int(words[_RECORDED]), True, "the measuring process died", "")
    result = recorder.finish(*message)
    with suppress(ConnectionError):
        loop.send(result)
