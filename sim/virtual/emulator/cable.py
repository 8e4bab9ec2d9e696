"""The serial cable, and what can go wrong with it."""

import random
from collections import Counter

from firmware_bridge.board.protocol import MAX_FRAME_BYTES

_MAX_HELD_BYTES = 1 << 20


class Wire:
    """One direction. It passes whole frames, and may corrupt, drop or duplicate a share of them."""

    def __init__(self) -> None:
        self.plugged = True
        self.stalled_until_ns = 0
        self.harmed: Counter[str] = Counter()
        self._held = self._unfinished = b""
        self.damage()

    def damage(self, corrupt: float = 0, drop: float = 0, duplicate: float = 0, seed: int | str = 0) -> None:
        self._shares = {"corrupted": corrupt, "dropped": drop, "duplicated": duplicate}
        self._random = random.Random(seed) if corrupt or drop or duplicate else None

    def carry(self, data: bytes, now_ns: int) -> bytes:
        """What comes out of the far end now."""
        if not self.plugged:
            self._held = self._unfinished = b""
            return b""
        if self._random or self._unfinished:
            *frames, self._unfinished = (self._unfinished + data).split(b"\0")
            data = b"".join(self._harm(frame) + b"\0" for frame in frames)
            self._unfinished = self._unfinished[: MAX_FRAME_BYTES + 1]
        if now_ns < self.stalled_until_ns:
            self._held = (self._held + data)[:_MAX_HELD_BYTES]
            return b""
        data, self._held = self._held + data, b""
        return data

    def _harm(self, frame: bytes) -> bytes:
        if not frame or not self._random:
            return frame
        (harm,) = self._random.choices([*self._shares, ""], [*self._shares.values(), 1 - sum(self._shares.values())])
        if harm:
            self.harmed[harm] += 1
        if harm == "corrupted":
            damaged = bytearray(frame)
            damaged[self._random.randrange(len(frame))] ^= 1 << self._random.randrange(8)
            return bytes(damaged)
        return {"dropped": b"", "duplicated": frame + b"\0" + frame}.get(harm, frame)
