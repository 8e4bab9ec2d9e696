"""A calibration, in words and as JSON."""

from pathlib import Path

from controller.results.outcome import Outcome
from controller.results.wording import labelled_lines
from controller.runfile.calibration import Calibration, Standard


class FittedStandard(Standard):
    residual_mM: float
    interval_mM: tuple[float, float]


class Calibrated(Outcome):
    slope: float
    intercept: float
    lod_mM: float
    loq_mM: float
    scatter: float
    degrees_of_freedom: int
    range_mM: tuple[float, float]
    valid_days: float
    measured: str
    standards: list[FittedStandard]
    calibration_file: str
    plot: str


def summarise_calibration(calibration: Calibration, path: Path, plot: Path) -> Calibrated:
    standards = []
    for standard in calibration.standards:
        prediction = calibration.predict(standard.reading, standard.std_error)
        residual_mM = prediction.concentration_mM - standard.concentration_mM
        standards.append(FittedStandard(**dict(standard), residual_mM=residual_mM, interval_mM=prediction.interval_mM))
    figures = ("slope", "intercept", "lod_mM", "loq_mM", "scatter", "degrees_of_freedom", "range_mM", "valid_days")
    intercept = "through zero" if calibration.through_zero else f"intercept {calibration.intercept:.3g}"
    dof = calibration.degrees_of_freedom
    scatter = f"{calibration.scatter:.2%} beyond noise, on {dof} degree{'s' * (dof > 1)} of freedom"
    rows = [
        ("Line", f"slope {calibration.slope:.6g} per mM, {intercept}"),
        ("Scatter", scatter if dof else "unknown"),
        ("LOD, LOQ", f"{calibration.lod_mM:.2g} mM, {calibration.loq_mM:.2g} mM"),
        ("Measured", f"{calibration.measured:%Y-%m-%d}, good for {calibration.valid_days:g} days"),
        *((f"{one.concentration_mM:g} mM", f"residual {one.residual_mM:+.2g} mM  {one.file}") for one in standards),
        ("Written", f"{path}, {plot}"),
    ]
    return Calibrated(
        **{name: getattr(calibration, name) for name in figures},
        measured=calibration.measured.isoformat(),
        standards=standards,
        calibration_file=str(path),
        plot=str(plot),
    ).shown_as("\n".join([calibration.scope.title, *labelled_lines(rows)]), plot)
