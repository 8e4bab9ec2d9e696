"""Gradient ascent on a periodic drive, within a rig's output limits."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from firmware_bridge.rig import Rig

# Takes a drive to a score of about 1, and its gradient.
Score = Callable[[np.ndarray], tuple[float, np.ndarray]]

_STIFFNESS = 200.0
# The gate sums heat over a little more than its window.
_HEAT_MARGIN = 0.97


def ascend(score: Score, start: np.ndarray, rig: Rig, iterations: int, free: np.ndarray | None = None) -> np.ndarray:
    """The best drive near `start` that the limits pass untouched. Only the ticks in `free` change."""
    free = np.arange(len(start)) if free is None else free
    drive = start.astype(float)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        drive[free] = values
        (gain, slope), (penalty, penalty_slope) = score(drive), _breach(drive, rig)
        return penalty - gain, (penalty_slope - slope)[free]

    bounds = [(-rig.max_amplitude, rig.max_amplitude)] * len(free)
    drive[free] = minimize(
        loss, drive[free], jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": iterations}
    ).x
    return within_limits(drive, rig)


def within_limits(drive: np.ndarray, rig: Rig) -> np.ndarray:
    """`drive`, scaled down just enough that the limits pass it in a loop."""
    demands = (
        np.abs(drive).max() / rig.max_amplitude,
        np.abs(_steps(drive)).max() / rig.max_step,
        np.sqrt(_heat(drive, rig)),
    )
    return drive / max(1, *demands)


def _steps(drive: np.ndarray) -> np.ndarray:
    return (drive - np.roll(drive, 1)) * (drive != 0)  # going to zero is always allowed


def _heat(drive: np.ndarray, rig: Rig) -> float:
    """As a share of what is allowed. A window takes whole periods, and at worst the hottest part of one more."""
    if rig.max_mean_square == 1:
        return 0.0
    window_ticks = max(1, round(rig.heat_window_s / rig.tick_s))
    periods, rest = divmod(window_ticks, len(drive))
    summed = np.cumsum(np.r_[0, drive, drive] ** 2)
    hottest = periods * summed[len(drive)] + (summed[rest:] - summed[: len(summed) - rest]).max()
    return hottest / (window_ticks * rig.max_mean_square * _HEAT_MARGIN)


def _breach(drive: np.ndarray, rig: Rig) -> tuple[float, np.ndarray]:
    """A smooth penalty for passing the step and heating limits, and its gradient."""
    steps = _steps(drive)
    over = np.sign(steps) * np.maximum(np.abs(steps) - rig.max_step, 0)
    penalty, slope = over @ over, 2 * (over - np.roll(over, -1))
    if (heat := _heat(drive, rig)) > 1:
        penalty += (heat - 1) ** 2
        slope += 4 * (heat - 1) * heat * drive / (drive @ drive)
    return _STIFFNESS * penalty, _STIFFNESS * slope
