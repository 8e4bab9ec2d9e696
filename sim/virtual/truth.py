"""What the simulator really holds. The controller never reads it."""

import warnings
from collections.abc import Iterable

from pydantic import Field

from firmware_bridge.errors import SpincountWarning
from firmware_bridge.rig import Rig
from firmware_bridge.settings import parse_pairs, validate
from sim.model import Conditions, grid_sizes, line_frequencies_hz, out_of_band, with_carrier
from sim.sample import Sample, load_sample


class Truth(Conditions):
    concentration_mM: float = Field(57.0, ge=0, le=1e6)
    drift_hz_per_s: float = Field(0.0, ge=-1e3, le=1e3)
    step_hz: float = Field(0.0, ge=-1e5, le=1e5)  # a sudden change of the field,
    step_s: float = Field(0.0, ge=0)  # and when it comes
    mains_error_hz: float = Field(0.02, ge=-5, le=5)  # a grid is never quite at its nominal frequency
    swap_channels: bool = False  # the x and y leads are the wrong way round
    sample: str | None = None  # a name or file, if not the controller's

    def held(self, rig: Rig, assumed: Sample) -> tuple[Rig, Sample, "Truth"]:
        """The rig as the controller sets it for `assumed`, the sample that is really in the tube, and its truth."""
        rig, sample = with_carrier(rig, assumed), load_sample(self.sample) if self.sample else assumed
        if out_of_band(rig, assumed, sample):
            return rig, assumed, self.model_copy(update={"concentration_mM": 0.0})
        line_frequencies_hz(rig.untuned, sample)
        listed = sample.refitted(None)
        grid_sizes(rig, listed, self.t2_scale)
        if any(self.t1_scale / self.t2_scale < line.t2_s / line.t1_s <= 1 for line in listed.lines):
            message = "--truth: t1_scale and t2_scale put T2 above T1, which hardly any real sample has"
            warnings.warn(message, SpincountWarning, stacklevel=2)
        return rig, sample, self


def parse_truth(pairs: Iterable[str]) -> Truth:
    """The truth from `--truth KEY=VALUE` arguments."""
    return validate(Truth, parse_pairs(pairs, "--truth"), "--truth")
