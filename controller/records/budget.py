"""The parts of a result's uncertainty."""

from typing import NamedTuple

from controller.results.result import Result
from controller.runfile.calibration import NORMAL_95, Calibration


class Term(NamedTuple):
    source: str
    basis: str
    std_error_mM: float


class Budget(NamedTuple):
    """The terms are independent, and add in quadrature to the result's standard error."""

    terms: list[Term]
    std_error_mM: float
    expanded_mM: float  # half the 95% interval

    def share(self, term: Term) -> float:
        """Of the variance."""
        return min(term.std_error_mM / self.std_error_mM, 1) ** 2 if self.std_error_mM else 0.0


def budget_of(result: Result, calibration: Calibration | None) -> Budget | None:
    """None if the run gave no concentration."""
    reading, std_error = result.raw_reading
    if reading is None or std_error is None or result.concentration_mM is None:
        return None
    source, basis = (
        ("Noise and sample matrix", "The fit's residual, with T1, T2, drive, offset and phase fitted too")
        if result.matrix == "unknown"
        else ("Noise", "The residual of the fit to the readings")
    )
    if calibration is None or result.raw_concentration_mM is None:
        return Budget([Term(source, basis, std_error)], std_error, NORMAL_95 * std_error)
    prediction = calibration.predict(reading, std_error)
    standards = len(calibration.standards)
    scatter = (
        f"The standards' residuals beyond their noise: {calibration.scatter:.2%}"
        if calibration.degrees_of_freedom
        else "Not known: too few standards"
    )
    terms = [
        Term(source, basis, prediction.noise_mM),
        Term("Calibration line", f"Weighted fit to {standards} standard{'s' * (standards > 1)}", prediction.line_mM),
        Term("Scatter between specimens", scatter, prediction.scatter_mM),
    ]
    return Budget(terms, prediction.std_error_mM, prediction.half_interval_mM)
