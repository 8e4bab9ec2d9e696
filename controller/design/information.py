"""What a periodic drive tells of the concentration, in the long run: the Cramér–Rao bound."""

import math

import numpy as np
from scipy.optimize import brentq

from controller.estimators.sums import WINDOW_S, Sums
from firmware_bridge.dead_time import heard_in_loop
from firmware_bridge.rig import Rig
from sim.ascent import Score
from sim.gradient import Response
from sim.matrix import NUDGE, PRIORS, curvature, models_around
from sim.model import dephasing_s, grid_sizes, spins_of
from sim.sample import Sample
from sim.spins import steady_signal

# With an unknown matrix the priors help less as the precision gets finer. Designs are for this one.
DESIGN_PRECISION = 0.01
_HOPELESS_RATE = 1e-7
# A drive is judged on part of a sample that is larger than this. A measurement always replays all of it.
_ISOCHROMATS, _FEWEST_LINES = 8192, 8
_NOMINAL = np.zeros(len(PRIORS))


def relative_variance(products: np.ndarray) -> float:
    """Of the concentration, from the products of the signal and its derivatives in units of the noise."""
    if products[0, 0].real <= 0:
        return math.inf
    return float(1 / products[0, 0].real if len(products) == 1 else _influence(products)[0][0])


def _influence(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The concentration's row of the covariance, and that row as coefficients of the columns."""
    hessian, jacobian = curvature(products, 1, _NOMINAL, 1)
    row = np.linalg.solve(hessian, np.eye(len(hessian))[0])
    return row, jacobian @ row


def with_derivatives(signals: np.ndarray) -> np.ndarray:
    """The first model's signal, and the derivatives that the others give."""
    return np.vstack([signals[0], (signals[1:] - signals[0]) / NUDGE])


def _ticks_needed(products: np.ndarray) -> float:
    """To DESIGN_PRECISION, when M0 equals the noise of a tick; at most that of a hopeless design."""

    def excess(log_ticks: float) -> float:
        return math.log(relative_variance(products * math.exp(log_ticks)) / DESIGN_PRECISION**2)

    most = math.log(1 / (_HOPELESS_RATE * DESIGN_PRECISION**2))
    return math.exp(most if excess(most) >= 0 else brentq(excess, 0, most, xtol=1e-9))


class Information:
    """Rates are the η that would give the same precision, in the same time, with the matrix known."""

    def __init__(self, rig: Rig, sample: Sample, matrix: str) -> None:
        sample = sample.thinned(max(int(_ISOCHROMATS / grid_sizes(rig, sample).mean()), _FEWEST_LINES))
        self.rig, self.sample = rig, sample
        self._models = [spins_of(rig, sample)] if matrix == "known" else models_around(rig, sample, _NOMINAL)
        self._window_ticks = round(WINDOW_S / rig.tick_s)

    def rate(self, levels: np.ndarray) -> float:
        columns = with_derivatives(np.array([steady_signal(model, levels) for model in self._models]))
        repeats = math.ceil(self._window_ticks / len(levels))
        sums = Sums(self.rig, len(columns))
        sums.add(np.tile(columns, repeats), np.tile(heard_in_loop(self.rig, levels), repeats).astype(float))
        products = sums.read()[0] / (repeats * len(levels) * self.sample.atoms**2)
        if products[0, 0].real < 1e-14:
            return 0.0
        ticks = _ticks_needed(products)
        return 1 / (ticks * relative_variance(products * ticks))

    def score(self, driven: np.ndarray, unit: float) -> Score:
        """The rate over `unit` and its gradient, for drives in the ticks `driven`. Of the mains it knows nothing."""
        horizon_ticks = round(4 * dephasing_s(self.rig, self.sample) / self.rig.tick_s) if self.rig.spread_hz else None
        responses = [Response(model, driven, horizon_ticks) for model in self._models]
        heard = heard_in_loop(self.rig, driven)
        per_tick = 1 / (len(driven) * self.sample.atoms**2)

        def score(drive: np.ndarray) -> tuple[float, np.ndarray]:
            signals, pullbacks = zip(*(response(drive, True) for response in responses), strict=True)
            columns = with_derivatives(np.array(signals)) * heard
            if len(driven) < self._window_ticks:  # a constant is taken for an offset
                columns -= columns.sum(axis=1, keepdims=True) * heard / heard.sum()
            products = columns.conj() @ columns.T * per_tick
            if len(columns) == 1:
                return products[0, 0].real / unit, pullbacks[0](2 * per_tick * columns[0]) / unit
            ticks = _ticks_needed(products)
            row, mix = _influence(products * ticks)
            # At a fixed precision, the rate follows the energy of this one combination of the columns.
            combined, rate = mix @ columns, 1 / (ticks * row[0] * unit)
            by_columns = np.outer(mix.conj(), combined) * (2 * rate / np.vdot(combined, combined).real)
            by_signals = np.vstack([by_columns[0] - by_columns[1:].sum(axis=0) / NUDGE, by_columns[1:] / NUDGE])
            return rate, np.sum([pull(by) for pull, by in zip(pullbacks, by_signals, strict=True)], axis=0)

        return score
