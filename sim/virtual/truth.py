"""What the simulator really holds. The controller never reads it."""

from collections.abc import Iterable

from pydantic import Field

from firmware_bridge.rig import Rig
from firmware_bridge.settings import parse_pairs, validate
from sim.model import Conditions, line_frequencies_hz
from sim.sample import Sample, load_sample


class Truth(Conditions):
    concentration_mM: float = Field(57.0, ge=0, le=1e6)
    drift_hz_per_s: float = Field(0.0, ge=-1e3, le=1e3)
    step_hz: float = Field(0.0, ge=-1e5, le=1e5)  # a sudden change of the field,
    step_s: float = Field(0.0, ge=0)  # and when it comes
    mains_error_hz: float = Field(0.02, ge=-5, le=5)  # a grid is never quite at its nominal frequency
    swap_channels: bool = False  # the x and y leads are the wrong way round
    sample: str | None = None  # a name or file, if not the controller's

    def held(self, rig: Rig, assumed: Sample) -> Sample:
        """The sample that is really in the tube."""
        sample = load_sample(self.sample) if self.sample else assumed
        line_frequencies_hz(rig.untuned, sample)
        return sample


def parse_truth(pairs: Iterable[str]) -> Truth:
    """The truth from `--truth KEY=VALUE` arguments."""
    return validate(Truth, parse_pairs(pairs, "--truth"), "--truth")
