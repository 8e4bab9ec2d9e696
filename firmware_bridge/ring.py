"""The ring of ticks that a method, the limits, a backend and the recorder all work on."""

import numpy as np

from firmware_bridge.field import SENSORS

TICK = np.dtype(
    [
        # Written by the method, and then by the limits.
        ("command", np.float32),
        ("phase", np.uint8),  # an index into the method's phase names
        ("limited", np.uint8),  # the limits changed the command
        ("polarise", np.uint8),  # asks for the pre-polarising field during the tick
        ("trim", np.float32),  # asks for this share, -1…1, of the trim coil's range
        # Written by the backend.
        ("polarised", np.uint8),  # the pre-polarising field really was on
        ("lost", np.uint8),  # the link lost the reading, so it is not valid; the drive is known all the same
        ("valid", np.uint8),  # mx and my are a true reading; both are 0 otherwise
        ("missed", np.uint8),  # the command came too late, or never
        ("drive", np.float32),  # what was really applied during the tick
        ("mx", np.float32),  # read at the end of the tick
        ("my", np.float32),
        ("temperature_k", np.float32),
        ("sensors", np.float32, len(SENSORS)),  # of a simulated magnet; otherwise 0
        ("latency_us", np.float32),  # from the sample that allowed this command to its hand-over; NaN if not timed
    ],
    align=True,
)


def new_ring(ticks: int) -> np.ndarray:
    """A ring of at least `ticks` rows. Its length is a power of two: tick n is row `n & (len(ring) - 1)`."""
    return np.zeros(1 << (ticks - 1).bit_length(), TICK)


def read_span(ring: np.ndarray, start: int, stop: int) -> np.ndarray:
    """A copy of the ticks from `start` up to `stop`, which are no more than the ring holds."""
    rows = ring.view(f"V{ring.itemsize}")  # copied whole, and not field by field
    first, count = start & (len(ring) - 1), max(stop - start, 0)
    return np.concatenate([rows[first : first + count], rows[: max(first + count - len(ring), 0)]]).view(ring.dtype)
