"""What the board says of itself and its link. It is never armed."""

from collections.abc import Iterator
from contextlib import closing

from controller.acquisition.realtime import real_time
from controller.doctor import Finding, judge
from firmware_bridge.board import faults, terms
from firmware_bridge.board.link import Link
from firmware_bridge.board.protocol import VERSION
from firmware_bridge.errors import InputError, InstrumentFault
from firmware_bridge.rig import Rig

_UPDATE = "update it: run `spincount firmware --out spincount.uf2`, plug the Pico in with BOOTSEL held, and copy that"


def check_board(port: str, rig: Rig, feedback: bool) -> Iterator[Finding]:
    try:
        terms.arming(rig, session=1)
    except InputError as error:
        yield Finding("rig", "problem", str(error))
    try:
        with closing(Link(port)) as link:
            state = link.hello()
            current, detail = state.version == VERSION, f"protocol version {state.version}"
            detail += "" if current else ", which leaves the pre-polariser's heat limit to the host alone"
            yield judge("firmware", current, detail, _UPDATE, "warning")
            if state.interlock_open:
                yield Finding("interlock", "problem", str(faults.stopped(port, state._replace(fault=0))))
            elif state.fault:
                yield Finding("firmware", "warning", f"last time, {faults.stopped(port, state)}")
            detail = f"the board has dropped {state.bad_frames} damaged frames"
            yield judge("link", not state.bad_frames, detail, "shorten the cable, and check its ground", "warning")
            with real_time():
                round_trip_us = link.round_trip_us()
        terms.pace(rig, round_trip_us, feedback)
        yield Finding("link", "ok", f"the round trip is {round_trip_us:.0f} µs")
    except (InputError, InstrumentFault) as error:
        yield Finding("link", "problem", str(error))
