"""Fits nutation, recovery and decay curves, for a tune-up and for a recorded series alike.

Amplitudes are signed, or complex with one unknown phase. A fit always returns: its `std_error` says whether to believe
it, and is infinite where the points do not determine the value.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy import optimize

MIN_POINTS = 4
_MAX_GUESSES = 2000

# The columns whose weighted sum is the curve, from times in units of the longest and the parameters in that unit.
_Basis = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Curve:
    """A fitted value, with the points behind it. Call it with times in seconds for the fitted amplitudes."""

    name: str
    unit: str
    time_name: str
    value: float
    std_error: float
    times_s: np.ndarray
    amplitudes: np.ndarray  # real: complex ones are turned onto their common axis
    model: Callable[[np.ndarray], np.ndarray]

    def __call__(self, times_s: ArrayLike) -> np.ndarray:
        return self.model(np.atleast_1d(np.asarray(times_s, float)))

    @property
    def unexplained(self) -> float:
        """The share of the amplitudes' power that the curve leaves."""
        power = self.amplitudes @ self.amplitudes
        return float(np.sum((self.amplitudes - self(self.times_s)) ** 2) / power) if power else 1.0

    def __str__(self) -> str:
        return f"{self.name} = {self.value:.5g} ± {self.std_error:.2g} {self.unit}"


def fit_nutation(durations_s: ArrayLike, amplitudes: ArrayLike) -> Curve:
    """The frequency f, in Hz, of a sin(2πft) exp(−rt). The durations must step by less than half a turn."""
    times_s, values = _points(durations_s, amplitudes)
    step = np.median(np.diff(np.unique(times_s))) / times_s.max()
    turns = np.linspace(0.05, 0.5 / step, min(int(8 / step), _MAX_GUESSES), endpoint=False)
    guesses = np.array([(turn, rate) for turn in turns for rate in (0.1, 3.0)])

    def basis(time: np.ndarray, guess: np.ndarray) -> np.ndarray:
        return (np.sin(2 * np.pi * guess[0] * time) * np.exp(-guess[1] * time))[:, None]

    turn, error, model = _fit(basis, times_s, values, guesses, ([0, -1], [0.5 / step, 100]))
    return Curve("nutation", "Hz", "pulse length", turn / times_s.max(), error / times_s.max(), times_s, values, model)


def fit_recovery(delays_s: ArrayLike, amplitudes: ArrayLike) -> Curve:
    """T1, in s, of a + b exp(−t / T1): recovery from an inversion, perfect or not, or from saturation."""

    def basis(time: np.ndarray, guess: np.ndarray) -> np.ndarray:
        return np.column_stack([np.ones_like(time), np.exp(-time / np.exp(guess[0]))])

    return _fit_time_constant("T1", "delay", basis, *_points(delays_s, amplitudes, positive=np.argmax))


def fit_decay(times_s: ArrayLike, amplitudes: ArrayLike) -> Curve:
    """T2, in s, of a exp(−t / T2)."""

    def basis(time: np.ndarray, guess: np.ndarray) -> np.ndarray:
        return np.exp(-time / np.exp(guess[0]))[:, None]

    return _fit_time_constant("T2", "time", basis, *_points(times_s, amplitudes))


def draw_curve(axes: Axes, curve: Curve) -> None:
    """The points and the fitted curve, with the value as the title."""
    times_s = np.linspace(0, curve.times_s.max(), 1000)
    axes.axhline(0, color="0.85", linewidth=0.8)
    axes.plot(curve.times_s, curve.amplitudes, "o", color="0.3", markersize=4 if len(curve.times_s) < 100 else 1.5)
    axes.plot(times_s, curve(times_s), color="tab:red", linewidth=1)
    axes.set(title=str(curve), xlabel=f"{curve.time_name} (s)", ylabel="amplitude")


def _points(
    times_s: ArrayLike, amplitudes: ArrayLike, positive: Callable[[np.ndarray], np.intp] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Real arrays. Complex amplitudes have no sign of their own, so the one at `positive(times)` is made positive."""
    times, values = np.asarray(times_s, float), np.asarray(amplitudes)
    if times.shape != values.shape or len(np.unique(times)) < MIN_POINTS or times.min() < 0:
        raise ValueError(f"a curve needs one amplitude for each of at least {MIN_POINTS} different times from 0 up")
    if np.iscomplexobj(values):
        values = (values * np.exp(-0.5j * np.angle(values @ values))).real
        at = positive(times) if positive else np.where(times > 0, times, np.inf).argmin()
        values = values * np.copysign(1, values[at])
    return times, values.astype(float)


def _fit_time_constant(name: str, time_name: str, basis: _Basis, times_s: np.ndarray, values: np.ndarray) -> Curve:
    lowest, highest = np.log(times_s[times_s > 0].min() / times_s.max() / 20), np.log(1000)
    guesses = np.linspace(lowest, highest, 80)[1:-1, None]
    logarithm, relative_error, model = _fit(basis, times_s, values, guesses, ([lowest], [highest]))
    value_s = float(np.exp(logarithm) * times_s.max())
    return Curve(name, "s", time_name, value_s, value_s * relative_error, times_s, values, model)


def _fit(
    basis: _Basis, times_s: np.ndarray, values: np.ndarray, guesses: np.ndarray, bounds: tuple[list[float], list[float]]
) -> tuple[float, float, Callable[[np.ndarray], np.ndarray]]:
    """The first parameter, its standard error and the curve: least squares from the best of the guesses."""
    span_s, scale = times_s.max(), np.abs(values).max() or 1.0
    time, target = times_s / span_s, values / scale

    def weights_of(guess: np.ndarray) -> np.ndarray:
        return np.linalg.lstsq(basis(time, guess), target)[0]

    def residual(guess: np.ndarray) -> np.ndarray:
        return basis(time, guess) @ weights_of(guess) - target

    start = min(guesses, key=lambda guess: float(np.linalg.norm(residual(guess))))
    best = optimize.least_squares(residual, start, bounds=bounds, method="dogbox", gtol=1e-14)
    weights = weights_of(best.x)
    # The weights are solved for inside the residual, so its Jacobian already allows for their uncertainty.
    slope, others = best.jac[:, 0], best.jac[:, 1:]
    leverage = np.linalg.norm(slope - others @ np.linalg.lstsq(others, slope)[0])
    scatter = np.sqrt(2 * best.cost / (len(time) - len(best.x) - len(weights)))
    error = scatter / leverage if leverage > 1e-6 and not best.active_mask[0] else np.inf
    return float(best.x[0]), float(error), lambda at_s: scale * basis(at_s / span_s, best.x) @ weights
