"""The curves that a run's pictures show, as its file keeps them."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PositiveFloat, model_validator

MAX_POINTS, MAX_T2S = 2000, 100
_Height = Annotated[float, Field(ge=-1e30, le=1e30)]
_FOUR_DIGITS = PlainSerializer(lambda values: [float(f"{value:.4g}") for value in values])
_Curve = Annotated[list[_Height], Field(min_length=2, max_length=MAX_POINTS), _FOUR_DIGITS]
_Bars = Annotated[list[tuple[Annotated[PositiveFloat, Field(le=1e6)], _Height]], Field(max_length=MAX_T2S)]


class Curves(BaseModel):
    """In mM of atoms on the rig's own scale. `fits` and `t2_s` have an entry for each component, in their order."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    ppm: tuple[_Height, _Height]  # of the first point and the last; the others are evenly spaced
    phased: bool  # the curves are the absorption; otherwise they are magnitudes
    readings: _Curve
    residual: _Curve
    fits: list[_Curve]
    t2_s: list[_Bars]  # T2s, and the atoms at each

    @model_validator(mode="after")
    def _are_of_one_length(self) -> Self:
        if any(len(curve) != len(self.readings) for curve in (self.residual, *self.fits)):
            raise ValueError("its spectra differ in length")
        return self
