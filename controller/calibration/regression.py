"""Fits a calibration's line to its standards."""

import math
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
from scipy import optimize, special

from controller.runfile.calibration import LOD_SIGMAS, NORMAL_95, VALID_DAYS, Calibration, Standard
from controller.runfile.scope import Scope
from firmware_bridge.errors import InputError, SpincountWarning
from firmware_bridge.settings import validate

_LARGE_SCATTER = 0.1


def fit_calibration(
    standards: Sequence[Standard], scope: Scope, source: str, through_zero: bool = False, valid_days: float = VALID_DAYS
) -> Calibration:
    """Weighted least squares. Each standard's variance is its noise, plus a scatter in proportion to concentration.

    The scatter is the least that brings χ² down to the degrees of freedom: Paule and Mandel's estimator.
    """
    known_mM, readings, errors = np.array([(one.concentration_mM, one.reading, one.std_error) for one in standards]).T
    _require_a_line(known_mM, through_zero, source)
    # Below the weakest standard nothing shows that the scatter goes on shrinking.
    lowest_mM = known_mM[known_mM > 0].min()
    reach_mM = np.maximum(known_mM, lowest_mM)
    dof = len(standards) - (1 if through_zero else 2)

    def fit(scatter_per_mM: float) -> tuple[float, float, float, float]:
        weights = 1 / (errors**2 + (scatter_per_mM * reach_mM) ** 2)
        centre_mM, level = (0, 0) if through_zero else np.average([known_mM, readings], axis=1, weights=weights)
        spread = weights @ (known_mM - centre_mM) ** 2
        slope = weights @ ((known_mM - centre_mM) * (readings - level)) / spread
        intercept = level - slope * centre_mM
        return slope, intercept, spread**-0.5, weights @ (readings - intercept - slope * known_mM) ** 2

    scatter_per_mM = 0.0
    if dof and fit(0)[3] > dof:
        ample = 2 * np.linalg.norm(readings / reach_mM)  # even a line at zero then has χ² under 1
        scatter_per_mM = ample * optimize.brentq(lambda share: fit(share * ample)[3] - dof, 0, 1, xtol=1e-15)
    slope, intercept, slope_error, _ = fit(scatter_per_mM)
    if not slope > LOD_SIGMAS * slope_error:
        raise InputError(
            f"{source}: the reading does not clearly rise with concentration (slope {slope:.3g} ± {slope_error:.2g}); "
            "check each concentration_mM and any --window, or use stronger standards or longer runs"
        )
    weakest_error = math.sqrt(np.mean(errors[known_mM == known_mM.min()] ** 2))
    values = {
        "created": datetime.now(UTC),
        "valid_days": valid_days,
        "scope": scope,
        "through_zero": through_zero,
        "slope": slope,
        "intercept": intercept,
        "scatter": scatter_per_mM / slope,
        "student_95": special.stdtrit(dof, 0.975) if dof else NORMAL_95,
        "blank_sigma": math.hypot(weakest_error, scatter_per_mM * lowest_mM),
        "standards": standards,
    }
    calibration = validate(Calibration, values, source)
    _warn_of_weakness(calibration, source)
    return calibration


def _require_a_line(known_mM: np.ndarray, through_zero: bool, source: str) -> None:
    if not known_mM.any():
        raise InputError(f"{source}: concentration_mM: every standard is a blank; add one that holds the analyte")
    if not through_zero and np.ptp(known_mM) == 0:
        raise InputError(
            f"{source}: concentration_mM: a line needs two different concentrations, and there is only "
            f"{known_mM[0]:g} mM; add a standard or a blank, or give --through-zero"
        )


def _warn_of_weakness(calibration: Calibration, source: str) -> None:
    notes = []
    if not calibration.degrees_of_freedom:
        notes.append("no standard is left over to test the line, so error bars hold noise alone; add one")
    if calibration.scatter > _LARGE_SCATTER:
        notes.append(f"the standards scatter by {calibration.scatter:.0%}; look in the residuals for a wrong one")
    if len(gains := sorted({one.gain for one in calibration.standards if one.gain})) > 1:
        notes.append(
            f"the receiver gains differ ({gains[0]:g} to {gains[-1]:g}). Areas are divided by them, "
            "but gain steps are only nominal; record all standards at one gain"
        )
    for note in notes:
        warnings.warn(f"{source}: {note}", SpincountWarning, stacklevel=3)
