"""Logs a training's progress, with the time left."""

import logging
import time
from datetime import timedelta

from policies.training.jobs import Progress

_log = logging.getLogger(__name__)
LINES_PER_STAGE = 20


class ProgressLines:
    """A line for each twentieth of a stage."""

    def __init__(self) -> None:
        self._stage = ""

    def __call__(self, progress: Progress) -> None:
        stage, steps, total_steps, mean_return = progress
        steps, now_s = min(steps, total_steps), time.monotonic()
        if stage != self._stage:  # a resumed stage does not start at 0
            self._stage, self._first_steps, self._first_s, self._shown = stage, steps, now_s, -1
        if (part := LINES_PER_STAGE * steps // total_steps) <= self._shown:
            return
        self._shown = part
        line = f"{stage}: {steps:,} of {total_steps:,} steps"
        if mean_return is not None:
            line += f", mean return {mean_return:.3f}"
        if self._first_steps < steps < total_steps:
            left_s = (now_s - self._first_s) * (total_steps - steps) / (steps - self._first_steps)
            line += f", {timedelta(seconds=round(left_s))} left"
        _log.info(line)
