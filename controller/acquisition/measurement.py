"""One run from end to end: backend, loop, recorder, result."""

import gc
import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from threading import Event

from controller.acquisition.ownership import stoppable
from controller.acquisition.realtime import real_time, refusal_note
from controller.acquisition.recorder import Recorder, Recording
from controller.acquisition.remote_recorder import RemoteRecorder
from controller.methods import Method
from controller.methods.adaptive import Adaptive
from controller.results.result import Result
from firmware_bridge.backend import REST_T1, Backend, RunRequest
from firmware_bridge.errors import InputError, InstrumentFault
from firmware_bridge.loop import LONG_BLOCK_TICKS, MAX_BLOCK_TICKS, Loop, ring_ticks
from firmware_bridge.ring import new_ring

_log = logging.getLogger(__name__)


def measure(backend: Backend, method: Method, recording: Recording, stop: Event) -> Result:
    """Runs the method until its goal or `stop`. However it ends, the coil is zeroed first and the ticks are kept."""
    rig = recording.header.rig
    ticks = round(recording.goal.seconds / rig.tick_s)
    if ticks < 1:
        raise InputError(f"{recording.goal.seconds:g} s is shorter than the rig's tick of {rig.tick_s:g} s")
    with stoppable(recording.status_files), closing(backend):
        rest_s = REST_T1 * max(line.t1_s for line in recording.header.sample.stand_in.lines)
        try:
            trim = recording.regulation.first_trim if recording.regulation else None
            pace = backend.prepare(
                RunRequest(ticks, method.feedback, rest_s, stop, trim, recording.header.period_ticks)
            )
        except InterruptedError:
            return Recorder(recording, new_ring(1)).finish(0, True, None, backend.traffic())
        except InstrumentFault as error:
            return Recorder(recording, new_ring(1)).finish(0, False, str(error), backend.traffic())
        _log.debug("running up to %d ticks at %s, into %s", ticks, pace, recording.path)
        fixed = recording.header.period_ticks and not recording.goal.precision
        block_ticks = LONG_BLOCK_TICKS if fixed else MAX_BLOCK_TICKS
        recorder = (RemoteRecorder if pace.clocked else Recorder)(recording, new_ring(ring_ticks(pace, block_ticks)))
        loop, interrupted, fault = None, False, None
        try:
            method = replace(method, words=recorder.plan) if isinstance(method, Adaptive) else method
            loop = Loop(rig, method.bind(recorder.ring), backend.exchange, pace, recorder.ring, ticks)
            with _undisturbed(pace.clocked):
                backend.start(recorder.ring)
                loop.run(
                    recorder.record, stop, recorder.trim if recording.regulation else None, block_ticks=block_ticks
                )
        except InterruptedError:
            interrupted = True
        except InstrumentFault as error:
            fault = str(error)
        except BaseException as error:
            fault = repr(error)
            raise
        finally:
            try:
                backend.close()
            except InstrumentFault as error:  # an output that would not switch off
                fault = str(error)
            finally:
                result = recorder.finish(loop.received if loop else 0, interrupted, fault, backend.traffic())
    _log.debug("ended after %d ticks, with the flags %s", result.ticks, result.flags)
    return result


@contextmanager
def _undisturbed(clocked: bool) -> Iterator[None]:
    """Keeps other work away from a clocked loop."""
    with ExitStack() as stack:
        if clocked:
            gc.freeze()  # a sweep of the objects that already exist would take many ticks
            stack.callback(gc.unfreeze)
            if refused := stack.enter_context(real_time()):
                _log.info("note: %s", refusal_note(refused))
        yield
