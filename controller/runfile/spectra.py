"""The curves that a run's pictures show, as its file keeps them."""

from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from firmware_bridge.settings import Settings

MAX_POINTS, MAX_T2S, MAX_STEPS = 2000, 100, 999
_Number = Annotated[float, Field(ge=-1e30, le=1e30)]
_Short = Annotated[_Number, AfterValidator(lambda value: float(f"{value:.4g}"))]
_Bars = Annotated[list[tuple[Annotated[_Short, Field(ge=1e-12)], _Short]], Field(max_length=MAX_T2S)]


class Curve(Settings):
    """Heights in whole steps, which are finer than a picture shows and take little room."""

    step_mM: _Number
    steps: list[Annotated[int, Field(ge=-MAX_STEPS, le=MAX_STEPS)]] = Field(min_length=2, max_length=MAX_POINTS)

    @classmethod
    def of(cls, heights_mM: np.ndarray) -> Self:
        step_mM = float(np.abs(heights_mM).max()) / MAX_STEPS or 1.0
        return cls(step_mM=step_mM, steps=np.rint(heights_mM / step_mM).astype(int).tolist())

    @property
    def heights_mM(self) -> np.ndarray:
        return self.step_mM * np.array(self.steps)


class Curves(Settings):
    """In mM of atoms on the rig's own scale. `fits` and `t2_s` have an entry for each component, in their order."""

    ppm: tuple[_Number, _Number]  # of the first point and the last; the others are evenly spaced
    phased: bool  # the curves are the absorption; otherwise they are magnitudes
    readings: Curve
    residual: Curve
    fits: list[Curve]
    t2_s: list[_Bars]  # T2s, and the atoms at each

    @model_validator(mode="after")
    def _are_of_one_length(self) -> Self:
        if any(len(curve.steps) != len(self.readings.steps) for curve in (self.residual, *self.fits)):
            raise ValueError("its spectra differ in length")
        return self
