"""A measurement's result."""

from collections.abc import Iterable, Sized
from itertools import combinations
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveFloat, model_validator

from controller.results.flags import advice_for, advice_lines
from controller.results.outcome import Outcome
from controller.results.wording import labelled_lines, with_error

_DEPARTURES = {
    "t1_up_20_percent": "T1 +20%",
    "t2_up_20_percent": "T2 +20%",
    "drive_up_2_percent": "drive +2%",
    "offset_3_hz": "offset 3 Hz",
    "phase_5_deg": "phase 5°",
}
_STRONG_CORRELATION, _MOST_PAIRS = 0.5, 6
_FITTED = {
    "t1_s": ("T1", " s"),
    "t2_s": ("T2", " s"),
    "b1_scale": ("drive", ""),
    "offset_hz": ("offset", " Hz"),
    "phase_deg": ("phase", "°"),
}


class Latency(BaseModel):
    """From a sample to the command that answers it, in µs."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    p50: float
    p99_9: float
    worst: float


class Lock(BaseModel):
    """The field as a regulated run last found it. Errors are offsets from resonance."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    regulator: str
    state: Literal["searching", "locked", "lost"]
    error_hz: float
    std_error_hz: float
    mean_abs_error_hz: float
    trim_hz: float
    trim_range_hz: float


class Component(Outcome):
    """A compound, or a region. A region's concentration is of atoms."""

    name: str
    concentration_mM: float
    std_error_mM: float
    atoms_mM: float
    fitted: dict[str, float] = {}
    fitted_std_error: dict[str, float] = {}
    prior_only: list[str] = []  # those of `fitted` of which the run said next to nothing

    def _describe(self) -> str:
        return f"{self.name}: {with_error(self.concentration_mM, self.std_error_mM)} mM"

    def fitted_words(self, names: Iterable[str]) -> str:
        return ", ".join(
            f"{label} only its prior"
            if name in self.prior_only
            else f"{label} {with_error(self.fitted[name], self.fitted_std_error[name])}{unit}"
            for name in names
            if name in self.fitted and name in self.fitted_std_error
            for label, unit in [_FITTED[name]]
        )


class Stray(Outcome):
    """Atoms that no analyte lists."""

    ppm: tuple[float, float]
    atoms_mM: float
    moves_mM: float  # what they add to the result's concentration

    def _describe(self) -> str:
        low, high = (f"{ppm:z.1f}" for ppm in self.ppm)
        place = f"at {low} ppm" if low == high else f"from {low} to {high} ppm"
        return f"{_rough(self.atoms_mM)} mM of atoms {place} (adds {_rough(self.moves_mM)} mM)"


def _rough(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"


class Raw(Outcome):
    """The components on the rig's own scale, from which another calibration can start."""

    concentrations_mM: list[float]
    std_errors_mM: list[float]
    correlations: list[list[float]]
    atoms_std_error_mM: float
    slope: PositiveFloat  # by which the result's strays have been divided


class Result(Outcome):
    """The estimate so far, or the final one. The concentrations are null if nothing was excited."""

    concentration_mM: float | None
    std_error_mM: float | None
    atoms_mM: float | None
    element: str
    element_mg_per_l: float | None
    valid: bool
    flags: list[str]
    peak_signal: float
    instrument_seconds: float
    ticks: int
    missed_ticks: int
    lost_samples: int
    run_file: str
    sample: str
    method: str
    simulated: bool
    seed: int | None
    sensitivity: dict[str, float]
    matrix: str
    fitted: dict[str, float]
    fitted_std_error: dict[str, float]
    latency_us: Latency | None
    fault: str | None
    lock: Lock | None = None
    analyte: str | None = None  # the first, whose concentration leads
    atoms_std_error_mM: float | None = None
    components: list[Component] = []
    correlations: list[list[float]] = []  # of the components' errors
    prior_only: list[str] = []
    tolerance: float | None = None  # the most by which any line of the regions is miscounted, as a share
    unassigned: list[Stray] = []  # found in the run
    not_excluded: list[Stray] = []  # the most that could be there unseen, where that would matter
    assumed: list[str] = []  # in sentences
    # Null without a calibration.
    raw_concentration_mM: float | None = None
    raw_std_error_mM: float | None = None
    interval_mM: tuple[float, float] | None = None  # the 95% prediction interval
    lod_mM: float | None = None
    raw: Raw | None = None

    @model_validator(mode="after")
    def _has_each_component_throughout(self) -> Self:
        lists: list[Sized] = [self.correlations, *self.correlations]
        if raw := self.raw:
            lists += [raw.concentrations_mM, raw.std_errors_mM, raw.correlations, *raw.correlations]
        if any(len(values) != len(self.components) for values in lists):
            raise ValueError("its correlations or raw readings are not those of its components")
        return self

    @property
    def raw_reading(self) -> tuple[float | None, float | None]:
        """The concentration and its standard error on the rig's own scale."""
        if self.raw_concentration_mM is None:
            return self.concentration_mM, self.std_error_mM
        return self.raw_concentration_mM, self.raw_std_error_mM

    @property
    def options(self) -> list[str]:
        """Those that were on, of the ones that advice can name."""
        return [f"--matrix {self.matrix}", f"--method {self.method}", *["--regulate"] * bool(self.lock)]

    @property
    def advice(self) -> dict[str, str]:
        return advice_for(self.flags, self.options)

    @property
    def findings(self) -> dict[str, list[str]]:
        """What qualifies the components, in words, under each heading that has any."""
        pairs = sorted(
            (
                (self.correlations[row][column], one.name, other.name)
                for (row, one), (column, other) in combinations(enumerate(self.components), 2)
            ),
            key=lambda pair: -abs(pair[0]),
        )
        findings = {
            "Errors linked": [
                f"{one} and {other}: correlation {correlation:+.2f}"
                for correlation, one, other in pairs[:_MOST_PAIRS]
                if abs(correlation) > _STRONG_CORRELATION
            ],
            "Unassigned": [f"about {stray}" for stray in self.unassigned],
            "Not ruled out": [f"up to {stray}" for stray in self.not_excluded],
            "Assumed": self.assumed,
        }
        return {heading: lines for heading, lines in findings.items() if lines}

    def component_rows(self) -> list[tuple[str, str]]:
        """None for a lone component, which the headline gives."""
        return [
            (
                one.name,
                f"{with_error(one.concentration_mM, one.std_error_mM)} mM"
                + (f"; {one.fitted_words(['t1_s', 't2_s'])}" if one.fitted else ""),
            )
            for one in self.components * (len(self.components) > 1)
        ]

    def finding_rows(self) -> list[tuple[str, str]]:
        return [(heading * (not at), line) for heading, lines in self.findings.items() for at, line in enumerate(lines)]

    def _describe(self) -> str:
        title = f"{self.analyte or self.sample}{' (simulated)' * self.simulated}"
        rows, several = [], len(self.components) > 1
        if self.concentration_mM is None or self.std_error_mM is None:
            headline = f"{title}: no concentration"
        else:
            headline = f"{title}: {with_error(self.concentration_mM, self.std_error_mM)} mM"
            atoms = with_error(self.atoms_mM or 0, self.atoms_std_error_mM or 0)
            rows.append(
                (
                    "All atoms" if several else "Atoms",
                    f"{atoms} mM, or {self.element_mg_per_l:.6g} mg/L of {self.element}",
                )
            )
        rows += self.component_rows()
        if self.interval_mM and self.raw_concentration_mM is not None and self.raw_std_error_mM is not None:
            rows.append(("95% interval", "{:.5g} to {:.5g} mM".format(*self.interval_mM)))
            reading = with_error(self.raw_concentration_mM, self.raw_std_error_mM)
            rows.append(("Calibrated", f"from a reading of {reading}; detection limit {self.lod_mM:.2g} mM"))
        rows.append(("Instrument time", f"{self.instrument_seconds:g} s by {self.method}"))
        rows.append(("Ticks", f"{self.ticks}, {self.missed_ticks} missed, {self.lost_samples} lost"))
        if latency := self.latency_us:
            rows.append(("Latency", f"p50 {latency.p50:g} µs, p99.9 {latency.p99_9:g} µs, worst {latency.worst:g} µs"))
        if self.sensitivity:
            moves = (f"{change:+.1%} for {_DEPARTURES[name]}" for name, change in self.sensitivity.items())
            rows.append(("Would move by", ", ".join(moves)))
        if first := next((component for component in self.components if component.fitted), None):
            rows.append(("Fitted", first.fitted_words(list(_FITTED)[2 * several :])))
        if lock := self.lock:
            trim = f"trim {lock.trim_hz:+.1f} of ±{lock.trim_range_hz:.0f} Hz"
            offset = f"offset {with_error(lock.error_hz, lock.std_error_hz)} Hz"
            rows.append(("Field", f"{lock.state}, by {lock.regulator}; {offset}, {trim}"))
        rows += self.finding_rows()
        rows.append(("Run file", self.run_file))
        return "\n".join(
            [
                headline + ("" if self.valid else "  NOT VALID"),
                *labelled_lines(rows),
                *advice_lines(self.flags, self.options),
            ]
        )
