"""The description of a sample: its nucleus and lines."""

import warnings
from bisect import bisect
from collections import Counter
from itertools import accumulate
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field

from firmware_bridge.errors import SpincountWarning
from firmware_bridge.rig import Rig
from firmware_bridge.settings import Settings, Stored, load_toml
from sim.nuclei import NUCLEI, nucleus_name

PRESETS = Path(__file__).parent / "samples"
MAX_LINES = 1000


class Line(Settings):
    """One resonance. Its weight is in atoms per molecule."""

    ppm: float = Field(ge=-1e5, le=1e5)
    weight: float = Field(gt=0, le=1e6)
    t1_s: float = Field(ge=1e-4, le=1e3)
    t2_s: float = Field(ge=1e-5, le=1e3)


class Fitted(Settings):
    """By how much a tune-up has already changed the lines' relaxation times."""

    t1_scale: float = Field(ge=1e-3, le=1e3)
    t2_scale: float = Field(ge=1e-3, le=1e3)


class Sample(Stored):
    """What is in the tube, apart from how much of it. `samples/caffeine-13c.toml` explains each key."""

    format_version: Literal[1] = 1
    name: str = Field(min_length=1, max_length=200)
    nucleus: Annotated[str, AfterValidator(nucleus_name)]
    enrichment: float | None = Field(None, gt=0, le=1)  # the nucleus's share of the element, if not the natural one
    lines: tuple[Line, ...] = Field(min_length=1, max_length=MAX_LINES)
    fitted: Fitted | None = None

    def refitted(self, fitted: Fitted | None) -> Self:
        """With relaxation times that are those scales of the ones first listed; with None, the listed ones."""
        if fitted == self.fitted:
            return self
        old, new = (scales or Fitted(t1_scale=1, t2_scale=1) for scales in (self.fitted, fitted))
        t1_scale, t2_scale = new.t1_scale / old.t1_scale, new.t2_scale / old.t2_scale
        lines = (
            line.model_copy(update={"t1_s": line.t1_s * t1_scale, "t2_s": line.t2_s * t2_scale}) for line in self.lines
        )
        return self.model_copy(update={"lines": tuple(lines), "fitted": fitted})

    def thinned(self, most: int) -> Self:
        """At most that many lines, taken at even steps of the atoms along the spectrum, that stand for all of them."""
        if len(self.lines) <= most:
            return self
        lines = sorted(self.lines, key=lambda line: line.ppm)
        edges, share = list(accumulate(line.weight for line in lines)), self.atoms / most
        taken = Counter(bisect(edges, (step + 0.5) * share) for step in range(most))
        kept = (lines[index].model_copy(update={"weight": count * share}) for index, count in taken.items())
        return self.model_copy(update={"lines": tuple(kept)})

    @property
    def atoms(self) -> float:
        """Atoms of the element per molecule: the signal of 1 mM when fully transverse."""
        return sum(line.weight for line in self.lines)

    @property
    def element_g_per_mol(self) -> float:
        nucleus = NUCLEI[self.nucleus]
        if self.enrichment is None or nucleus.abundance == 1:
            return nucleus.element_g_per_mol
        # Each of these elements has one other common isotope, which enrichment displaces.
        heavier = 1 if nucleus.mass_number > nucleus.element_g_per_mol else -1
        return nucleus.element_g_per_mol + heavier * (self.enrichment - nucleus.abundance)


def load_sample(name_or_path: str | Path = "caffeine-13c", rig: Rig | None = None) -> Sample:
    """A preset or a TOML file. If `rig` was tuned on a sample of that name, it has the relaxation times found then."""
    sample = load_toml(Sample, name_or_path, PRESETS)
    for number, line in enumerate(sample.lines, 1):
        if line.t2_s > line.t1_s:
            message = (
                f"{name_or_path}, line #{number}: t2_s: a T2 of {line.t2_s:g} s is above T1, {line.t1_s:g} s, which "
                "hardly any real sample has. Check that the two are not exchanged, and are in seconds"
            )
            warnings.warn(message, SpincountWarning, stacklevel=2)
            break
    if rig and rig.tuning.sample == sample.name and not sample.fitted:
        return sample.refitted(Fitted(t1_scale=rig.tuning.t1_scale, t2_scale=rig.tuning.t2_scale))
    return sample
