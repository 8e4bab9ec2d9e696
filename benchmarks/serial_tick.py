"""The host's work for one serial feedback tick against one plain `InferenceSession.run`.

The real loop, policies and backend run on a pty. The clock stops only while the scripted board takes its turn, so
policy, limits, encoding, decoding and the three system calls all count, and waiting does not.
"""

import select
import time
from contextlib import closing

import numpy as np

from benchmarks._timing import median_seconds, plain_inferences
from controller.methods.choose import choose_method
from firmware_bridge import load_rig
from firmware_bridge.backend import RunRequest
from firmware_bridge.board.backend import SerialBackend
from firmware_bridge.board.protocol import Arm, Drive, Fate, Sample
from firmware_bridge.loop import Loop, ring_ticks
from firmware_bridge.ring import new_ring
from sim import load_sample
from tests.firmware_bridge.board.scripted import ScriptedBoard

TICKS, ROUNDS = 5000, 7


class TimedBackend(SerialBackend):
    def __init__(self, board: ScriptedBoard) -> None:
        super().__init__(rig, board.port)
        self.board, self.codes, self.work_s = board, {}, []
        self.readings = np.random.default_rng(0).integers(-3000, 3000, (TICKS, 2)).tolist()

    def exchange(self, commanded: int, wanted: int) -> None:
        if wanted == 1:
            super().exchange(commanded, 0)
            self.session = self.board.until(Arm)[0].session & 0xFF
            self.play(0)
        else:
            super().exchange(commanded, wanted)
            self.work_s.append(time.perf_counter() - self.began_s)
        if wanted < TICKS:
            self.play(wanted)
        self.began_s = time.perf_counter()

    def play(self, tick: int) -> None:
        while tick not in self.codes:
            for drive in self.board.until(Drive):
                self.codes.update(enumerate((code for code, _ in drive.commands), drive.first_tick))
            self.board.heard.clear()
        self.board.say(Sample(tick, self.session, self.codes[tick], *self.readings[tick], Fate.APPLIED))
        select.select([self.board.near], [], [])


def median_tick_s() -> float:
    board = ScriptedBoard()
    with closing(TimedBackend(board)) as backend:
        with board.answering():
            pace = backend.prepare(RunRequest(TICKS, feedback=True))
        ring = new_ring(ring_ticks(pace))
        loop = Loop(rig, method.bind(ring), backend.exchange, pace, ring, TICKS)
        backend.start(ring)
        loop.run()
    board.unplug()
    assert ring["valid"].sum() == TICKS
    return float(np.median(backend.work_s))


rig = load_rig("pico")
method, peer = choose_method("policies", rig, load_sample()), plain_inferences(TICKS)
rounds = [(median_tick_s(), median_seconds(peer, rounds=1)[0] / TICKS) for _ in range(ROUNDS)]
ours_s, peer_s = np.median(rounds, axis=0)
print(f"serial tick {ours_s * 1e6:.1f} µs, inference {peer_s * 1e6:.1f} µs: ratio {ours_s / peer_s:.2f}")
