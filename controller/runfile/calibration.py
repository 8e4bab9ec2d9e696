"""A calibration, and how it turns a reading into a concentration."""

import math
import warnings
from datetime import datetime, timedelta
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import AwareDatetime, Field, model_validator

from controller.results.flags import in_order, is_valid
from controller.results.result import Result
from controller.runfile.method_names import DESIGNED
from controller.runfile.scope import RunScope, Scope
from firmware_bridge.errors import InputError, SpincountWarning
from firmware_bridge.settings import Settings, Stored

MAX_STANDARDS = 200
VALID_DAYS = 30.0
LOD_SIGMAS, LOQ_SIGMAS = 3.3, 10.0
NORMAL_95 = 1.959964
# So that a sample as strong as the last standard is not flagged for its noise.
RANGE_MARGIN = 0.1


class Standard(Settings):
    """A known concentration, and what was read of it: mM on the rig's own scale, or an area per scan and gain."""

    file: str
    concentration_mM: float = Field(ge=0, le=1e6)
    reading: float = Field(ge=-1e100, le=1e100)
    std_error: float = Field(ge=1e-100, le=1e100)
    measured: AwareDatetime | None = None
    gain: float | None = None


class Prediction(NamedTuple):
    """A concentration, and the standard errors that make up its own."""

    concentration_mM: float
    noise_mM: float  # of the sample's reading
    line_mM: float  # of the fitted line, there
    scatter_mM: float  # from one sample to the next, as the standards showed it
    half_interval_mM: float  # of the 95% prediction interval

    @property
    def std_error_mM(self) -> float:
        return math.hypot(self.noise_mM, self.line_mM, self.scatter_mM)

    @property
    def interval_mM(self) -> tuple[float, float]:
        return self.concentration_mM - self.half_interval_mM, self.concentration_mM + self.half_interval_mM


def _from_version_1(calibration: dict[str, Any]) -> dict[str, Any]:
    scope = calibration["scope"]
    if scope.get("sample", {}).get("enrichment") and scope["sample"]["nucleus"] == "13C":
        message = (
            "this calibration took 13C's abundance as 1.11%, not 1.07%, so new runs read 3.6% low; calibrate again"
        )
        warnings.warn(message, SpincountWarning, stacklevel=2)
    return calibration | {"scope": scope | ({"simulated": scope["backend"] == "sim"} if "backend" in scope else {})}


class Calibration(Stored):
    """reading = intercept + slope × concentration. docs/reference/calibration.md explains each key."""

    UPGRADES: ClassVar = {1: _from_version_1}

    format_version: Literal[2] = 2
    created: AwareDatetime
    valid_days: float = Field(VALID_DAYS, gt=0, le=36500)
    scope: Scope = Field(discriminator="kind")
    through_zero: bool
    slope: float = Field(ge=1e-100, le=1e100)
    intercept: float = Field(ge=-1e100, le=1e100)
    scatter: float = Field(ge=0, le=1e6)  # beyond the standards' noise, as a share of the concentration
    student_95: float = Field(ge=1, le=100)  # the coverage factor of that scatter
    blank_sigma: float = Field(gt=0, le=1e100)  # the standard deviation of a blank's reading
    standards: tuple[Standard, ...] = Field(min_length=1, max_length=MAX_STANDARDS)

    @model_validator(mode="after")
    def _fixes_a_line(self) -> Self:
        if len({standard.concentration_mM for standard in self.standards} | ({0} if self.through_zero else set())) < 2:
            raise ValueError("standards: too few concentrations for a line; calibrate again")
        return self

    @property
    def hashes(self) -> dict[str, str]:
        """Of the method that measured the standards."""
        return self.scope.hashes if isinstance(self.scope, RunScope) else {}

    @property
    def lod_mM(self) -> float:
        return LOD_SIGMAS * self.blank_sigma / self.slope

    @property
    def loq_mM(self) -> float:
        return LOQ_SIGMAS * self.blank_sigma / self.slope

    @property
    def range_mM(self) -> tuple[float, float]:
        known_mM = [standard.concentration_mM for standard in self.standards]
        return min(known_mM), max(known_mM)

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.standards) - (1 if self.through_zero else 2)

    @property
    def measured(self) -> datetime:
        """When the oldest standard was: fitting old files again does not make a calibration fresh."""
        return min(standard.measured or self.created for standard in self.standards)

    def require(self, scope: Scope, source: str) -> None:
        """Refuses readings on another scale. `source` names the calibration or the reading in the message.

        The standards' design may be lost with a cache. Replay reads any drive on one scale, so another is only flagged.
        """
        if isinstance(scope, RunScope) and scope.method in (*DESIGNED, "adaptive"):
            scope = scope.model_copy(update={"hashes": self.hashes})
        if difference := self.scope.difference(scope):
            raise InputError(
                f"{source}: the calibration is for {difference}; measure as its standards were, or calibrate again"
            )

    def predict(self, reading: float, std_error: float) -> Prediction:
        concentration_mM = (reading - self.intercept) / self.slope
        lowest_mM = min(standard.concentration_mM for standard in self.standards if standard.concentration_mM)
        known_mM = [standard.concentration_mM for standard in self.standards]
        noises = [(standard.std_error / self.slope) ** 2 for standard in self.standards]
        scatters = [(self.scatter * max(known, lowest_mM)) ** 2 for known in known_mM]
        shares = self._influences([1 / sum(pair) for pair in zip(noises, scatters, strict=True)], concentration_mM)
        line_noise, line_scatter = (
            sum(share**2 * variance for share, variance in zip(shares, variances, strict=True))
            for variances in (noises, scatters)
        )
        noise_mM, scatter_mM = std_error / self.slope, self.scatter * max(concentration_mM, lowest_mM)
        # Noise is known from thousands of points; the scatter only from a few standards.
        half_interval_mM = math.hypot(
            NORMAL_95 * math.sqrt(noise_mM**2 + line_noise), self.student_95 * math.sqrt(scatter_mM**2 + line_scatter)
        )
        line_mM = math.sqrt(line_noise + line_scatter)
        return Prediction(concentration_mM, noise_mM, line_mM, scatter_mM, half_interval_mM)

    def _influences(self, weights: list[float], at_mM: float) -> list[float]:
        """How far the line moves at `at_mM` when each standard's reading moves by 1."""
        pairs = [(weight, standard.concentration_mM) for weight, standard in zip(weights, self.standards, strict=True)]
        level = 0.0 if self.through_zero else 1 / sum(weights)
        centre_mM = level * sum(weight * known for weight, known in pairs)
        spread = sum(weight * (known - centre_mM) ** 2 for weight, known in pairs)
        return [weight * (level + (at_mM - centre_mM) * (known - centre_mM) / spread) for weight, known in pairs]

    def flags(self, prediction: Prediction, when: datetime) -> list[str]:
        """What qualifies a sample that was measured at `when`."""
        value_mM, (low_mM, high_mM) = prediction.concentration_mM, self.range_mM
        detected = value_mM >= max(self.lod_mM, LOD_SIGMAS * math.hypot(prediction.noise_mM, self._blank_line_mM))
        inside = low_mM * (1 - RANGE_MARGIN) <= value_mM <= high_mM * (1 + RANGE_MARGIN)
        raised = {
            "below_detection_limit": not detected,
            "below_quantitation_limit": detected and value_mM < self.loq_mM,
            "extrapolated": detected and not inside,
            "negative": prediction.interval_mM[1] < -self.loq_mM - 3 * prediction.std_error_mM,
            "stale_calibration": abs(when - self.measured) > timedelta(days=self.valid_days),
            "few_standards": self.degrees_of_freedom == 0,
        }
        return [flag for flag, is_raised in raised.items() if is_raised]

    @property
    def _blank_line_mM(self) -> float:
        return self.predict(self.intercept, 0).line_mM

    def apply(self, result: Result, scope: RunScope, when: datetime) -> Result:
        """`result` on the standards' scale. One that is already on a calibration's starts again from its reading."""
        flags = {flag for flag in result.flags if flag not in _OWN_FLAGS}
        reading, std_error = result.raw_reading
        if reading is None or std_error is None:
            return result.model_copy(update={"flags": in_order(flags)})
        prediction = self.predict(reading, std_error)
        flags.update(self.flags(prediction, when), ["method_changed"] * (scope.hashes != self.hashes))
        atoms_mM = prediction.concentration_mM * scope.sample.atoms
        return result.model_copy(
            update={
                "concentration_mM": prediction.concentration_mM,
                "std_error_mM": prediction.std_error_mM,
                "atoms_mM": atoms_mM,
                "element_mg_per_l": atoms_mM * scope.sample.element_g_per_mol,
                "raw_concentration_mM": reading,
                "raw_std_error_mM": std_error,
                "interval_mM": prediction.interval_mM,
                "lod_mM": self.lod_mM,
                "flags": in_order(flags),
                "valid": is_valid(flags),
            }
        )


_OWN_FLAGS = {
    *("uncalibrated", "below_detection_limit", "below_quantitation_limit", "extrapolated", "negative"),
    *("stale_calibration", "method_changed", "few_standards", "gain_other_nucleus"),
}
