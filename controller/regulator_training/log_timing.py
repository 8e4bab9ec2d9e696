"""Puts a log's rows in steps: it drops those that repeat a time or lack a value, and marks the gaps."""

import warnings

import numpy as np

from firmware_bridge.errors import InputError, SpincountWarning
from policies.regulators.log import Log, Roles

_MAX_CLASHING = 0.1  # the share of rows that may repeat a time with other values
_JITTER = 0.5  # of a step


def in_steps(table: np.ndarray, roles: Roles, source: str) -> Log:
    """`table` holds the time, then `roles.columns`. A clock that is set back makes a gap, like one that leaps."""
    unread = np.isnan(table)
    if not (whole := ~unread.any(axis=1)).all():
        worst = ("time", *roles.columns)[unread.sum(axis=0).argmax()]
        _warn(f"{source}: left out {(~whole).sum()} rows with an empty cell, most often in column '{worst}'")
    # From all the times, as a column that is empty in every other row must not double the step.
    leaps_s = np.diff(table[~unread[:, 0], 0])
    if not leaps_s.any():
        raise InputError(f"{source}: its time is the same in every row; give each row its own, in seconds")
    step_s = float(np.median(leaps_s[leaps_s != 0]))
    table = table[whole][:: 1 if step_s > 0 else -1]
    repeated = np.flatnonzero(np.diff(table[:, 0]) == 0) + 1
    if (table[repeated] != table[repeated - 1]).any(axis=1).sum() > _MAX_CLASHING * len(table):
        raise InputError(
            f"{source}: {len(repeated)} of {len(table)} rows have repeated times; write the time with more digits"
        )
    if len(repeated):
        _warn(f"{source}: left out {len(repeated)} rows with a repeated time")
        table = np.delete(table, repeated, axis=0)
    leaps_s = np.diff(table[:, 0], prepend=-np.inf)
    follows = np.abs(leaps_s / abs(step_s) - 1) < _JITTER
    if not follows.any():
        raise InputError(f"{source}: gaps or empty cells leave no two rows one step apart; fill in every column")
    return Log(roles, float(leaps_s[follows].mean()), np.ascontiguousarray(table[:, 1:]), follows)


def _warn(message: str) -> None:
    warnings.warn(message, SpincountWarning, stacklevel=3)
