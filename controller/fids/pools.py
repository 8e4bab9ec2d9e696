"""Splits a decay or a recovery into pools, each with its own time constant, and judges the fit against the noise."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.figure import Figure
from scipy import optimize, stats

from controller.fids.curves import Curve, draw_curve

MAX_POOLS = 6
_CHANCE = 1e-3  # that noise alone earns a further term, or fails a right curve
# Amplitudes are in units of the largest. No instrument is so steady that a term which mends less than this, as a root
# sum of squares, says anything of the sample.
_LEAST_GAIN = 0.02
# A root mean square residual that is no poor fit however low the noise: of an echo train, and of separate scans.
_STEADY_TRAIN, _STEADY_SCANS = 0.002, 0.03
_POOR_RATIO = 1.25
_MANY_POINTS = 20  # enough for their own scatter to give the noise
_MINOR_SHARE = 0.1
_STARTS = 12


@dataclass(frozen=True)
class Pools:
    """From the fastest to the slowest. An error is infinite where the points do not determine the value."""

    times_s: list[float]
    errors_s: list[float]
    shares: list[float]
    share_errors: list[float]
    offset: float | None  # the constant under a decay, if it needs one
    model: Callable[[np.ndarray], np.ndarray]
    squares: float  # the residuals' sum of squares
    dof: int
    noise: float | None = None
    poor: bool | None = None  # None where the noise is not known

    @property
    def residual(self) -> float:
        return float(np.sqrt(self.squares / self.dof))

    @property
    def worst_error(self) -> float:
        """The largest relative error of a time. A minor pool's counts for less, in step with its share."""
        errors = np.divide(self.errors_s, self.times_s)
        return float(np.max(errors * np.clip(np.divide(self.shares, _MINOR_SHARE), 0.2, 1)))

    def lines(self, name: str) -> list[str]:
        return [
            f"{name} = {time_s:.4g} ± {error_s:.2g} s: {100 * share:.1f} ± {100 * error:.2g}%"
            for time_s, error_s, share, error in zip(
                self.times_s, self.errors_s, self.shares, self.share_errors, strict=True
            )
        ]


def most_pools(times_s: np.ndarray, recovery: bool) -> int:
    return min((len(np.unique(times_s)) - 1 - recovery) // 2, MAX_POOLS)


def fit_pools(single: Curve, recovery: bool, count: int | None = None, noise: float | None = None) -> Pools:
    """`count` pools, or else the fewest that no more improve on. `noise` is that of one point, if it is known."""
    # A recovery always has its constant; a decay is tried without one and with one.
    fits: dict[tuple[int, bool], Pools] = {}
    best = fits[1, recovery] = _fit(single, recovery, recovery, [single.value])
    for size in range(1, most_pools(single.times_s, recovery) + 1):
        if size > max(len(best.times_s) + 2, count or 0):
            break
        for constant in [True] if recovery else [False, True]:
            if (size, constant) in fits or 2 * size + constant >= len(np.unique(single.times_s)):
                continue
            known_s = fits[size - 1, constant].times_s if size > 1 else []
            fit = fits[size, constant] = _fit(single, recovery, constant, known_s, add=True)
            if _improves(fit, best, noise):
                best = fit
    chosen = fits.get((count, recovery or best.offset is not None), fits[count, recovery]) if count else best
    return _judged(single, chosen, noise, outdone=_improves(best, chosen, noise))


def draw_pools(figure: Figure, single: Curve, pools: Pools) -> None:
    """The points and the curve, over the residuals."""
    above, below = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    draw_curve(above, replace(single, model=pools.model))
    if len(pools.times_s) > 1:
        above.set_title("\n".join(pools.lines(single.name)), fontsize="medium")
    residuals = single.amplitudes - pools.model(single.times_s)
    below.axhline(0, color="tab:red", linewidth=1)
    below.plot(single.times_s, residuals, "o", color="0.3", markersize=4 if len(residuals) < 100 else 1)
    below.set(xlabel=above.get_xlabel(), ylabel="residual")
    above.set_xlabel("")


def _improves(fit: Pools, simpler: Pools, noise: float | None) -> bool:
    """The F test of the extra terms. Where the noise is known and explains the scatter, the χ² test."""
    terms, gain = simpler.dof - fit.dof, simpler.squares - fit.squares
    if terms <= 0 or gain < _LEAST_GAIN**2:
        return False
    if noise and fit.squares < noise**2 * stats.chi2.isf(0.05, fit.dof):
        return bool(gain > noise**2 * stats.chi2.isf(_CHANCE, terms))
    return bool(gain / terms > fit.residual**2 * stats.f.isf(_CHANCE, terms, fit.dof))


def _judged(single: Curve, pools: Pools, noise: float | None, outdone: bool) -> Pools:
    residuals = (single.amplitudes - pools.model(single.times_s))[np.argsort(single.times_s)]
    poor = None
    if len(residuals) >= _MANY_POINTS:
        # A wrong curve misses neighbouring points alike, so their differences hold only the noise (von Neumann's
        # ratio). A curve that misses by as much as the signal at every point would pass, and is left to the caller.
        noise = float(np.sqrt(np.mean(np.diff(residuals) ** 2) / 2))
        alike = 1 - noise**2 / (np.mean(residuals**2) or 1.0) > stats.norm.isf(_CHANCE) / np.sqrt(len(residuals))
        poor = bool(alike and pools.residual > max(_POOR_RATIO * noise, _STEADY_TRAIN))
        if not poor and noise > np.abs(pools.model(single.times_s)).max() / 4:
            poor = None
    elif noise:
        poor = pools.residual > max(noise * np.sqrt(stats.chi2.isf(_CHANCE, pools.dof) / pools.dof), _STEADY_SCANS)
    return replace(pools, noise=noise, poor=True if outdone else poor)


def _fit(single: Curve, recovery: bool, constant: bool, known_s: list[float], add: bool = False) -> Pools:
    """Least squares from those time constants, and if `add` is set one more. All pools have the sign of the whole."""
    times_s, values = single.times_s, single.amplitudes
    start, end = single(np.array([0, times_s.max()]))
    sign = np.copysign(1, start - end)
    # A pool that is gone by the second point would only mend the first, with any share at all.
    distinct_s = np.unique(times_s)
    shortest_s = distinct_s[1] / 2 if add and known_s else distinct_s[distinct_s > 0][0] / 20
    bounds = np.log([shortest_s, 1000 * distinct_s[-1]])

    def basis(at_s: np.ndarray, logs: np.ndarray) -> np.ndarray:
        return sign * np.exp(-at_s[:, None] / np.exp(logs))

    def solve(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns = basis(times_s, logs)
        columns, target = columns - constant * columns.mean(axis=0), values - constant * values.mean()
        sizes = optimize.nnls(columns, target, maxiter=1000)[0]
        return sizes, columns @ sizes - target

    def slopes_of(logs: np.ndarray) -> np.ndarray:
        """Kaufman's Jacobian: each pool's slope, less what the sizes and the constant can make up for."""
        columns, sizes = basis(times_s, logs), solve(logs)[0]
        slopes = columns * sizes * times_s[:, None] / np.exp(logs)
        free = np.hstack([columns[:, sizes > 0], np.ones((len(values), int(constant)))])
        return slopes - free @ np.linalg.lstsq(free, slopes)[0]

    guesses = [np.log(known_s)]
    if add:
        guesses = [np.log([*known_s, new_s]) for new_s in np.geomspace(2 * shortest_s, 2 * distinct_s[-1], _STARTS)]
        guesses += [np.log([*np.delete(known_s, n), old_s / 1.5, old_s * 1.5]) for n, old_s in enumerate(known_s)]
    guess = min((np.clip(guess, *bounds) for guess in guesses), key=lambda logs: float(np.linalg.norm(solve(logs)[1])))
    best = optimize.least_squares(lambda logs: solve(logs)[1], guess, slopes_of, bounds, gtol=1e-12, max_nfev=60)
    logs = np.sort(best.x)
    sizes, residuals = solve(logs)
    columns = basis(times_s, logs)
    level = constant * float(np.mean(values - columns @ sizes))
    squares, dof, count = float(residuals @ residuals), len(values) - 2 * len(logs) - constant, len(logs)

    # The covariance of the times' logarithms, the sizes and the constant together, since they trade off strongly.
    slopes = [columns * sizes * times_s[:, None] / np.exp(logs), columns, np.ones((len(values), int(constant)))]
    _, singular, axes = np.linalg.svd(np.hstack(slopes), full_matrices=False)
    spread = axes.T / np.maximum(singular, 1e-12) * max(np.sqrt(squares / dof), 1e-9)
    total = sizes.sum() or 1.0
    share_errors = np.linalg.norm((np.eye(count) - sizes[:, None] / total) / total @ spread[count : 2 * count], axis=1)
    loose = (sizes == 0) | (np.abs(logs[:, None] - bounds).min(axis=1) < 1e-3)
    return Pools(
        times_s=np.exp(logs).tolist(),
        errors_s=np.where(loose, np.inf, np.exp(logs) * np.linalg.norm(spread[:count], axis=1)).tolist(),
        shares=(sizes / total).tolist(),
        share_errors=np.where(share_errors < 10, share_errors, np.inf).tolist(),
        offset=level if constant and not recovery else None,
        model=lambda at_s: basis(at_s, logs) @ sizes + level,
        squares=squares,
        dof=dof,
    )
