"""Latency percentiles of a run of any length, in constant memory."""

import numpy as np

from controller.results.result import Latency

# From 0.1 µs to 100 s, 1% apart.
_EDGES_US = np.geomspace(0.1, 1e8, 2084)


class LatencyHistogram:
    def __init__(self) -> None:
        self._counts = np.zeros(len(_EDGES_US), np.int64)
        self._worst_us = 0.0

    def add(self, latencies_us: np.ndarray) -> None:
        timed = latencies_us[~np.isnan(latencies_us)]
        if len(timed):
            self._counts += np.bincount(np.searchsorted(_EDGES_US[:-1], timed), minlength=len(_EDGES_US))
            self._worst_us = max(self._worst_us, float(timed.max()))

    def summary(self) -> Latency | None:
        """None if no tick was timed. Percentiles are rounded up, by at most 1%."""
        if not self._counts.any():
            return None
        below = np.cumsum(self._counts)
        p50, p99_9 = _EDGES_US[np.searchsorted(below, below[-1] * np.array([0.5, 0.999]))].clip(max=self._worst_us)
        return Latency(p50=round(p50, 1), p99_9=round(p99_9, 1), worst=round(self._worst_us, 1))
