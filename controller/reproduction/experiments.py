"""The paper's three experiments, as noisy simulated scans."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Self, cast

import numpy as np

from controller.design.pulses import best_peak_burst, nominal_burst
from controller.evaluation.scoring import DILUTION_SERIES_MM
from firmware_bridge.rig import Rig
from policies.card import Role
from policies.decision import Frozen
from policies.dense import forward
from policies.evaluation import JUDGED_TICKS
from policies.loading import check_policy
from policies.observation import MAX_TRAINED_DWELL_TICKS
from policies.training.batch import Batch
from policies.training.recipes import frozen
from policies.training.spin_sets import varied_samples
from sim.model import spins_of
from sim.sample import Sample

SCANS, MAP_SCANS = 5, 50
CYCLING_TICKS = 6000
BASELINES = {"nominal one-pulse": nominal_burst, "best-tuned one-pulse": best_peak_burst}
_NEVER = 2**62


class Models(NamedTuple):
    chirps: dict[str, list[Frozen]]  # by recipe or algorithm, one for each seed
    lead: Frozen  # the chirp that the others follow
    spoils: dict[str, Frozen]  # by algorithm
    toggles: dict[str, Frozen]

    @classmethod
    def of(cls, files: Mapping[str, bytes], lead: str) -> Self:
        """From ONNX files named ROLE-KIND-SEED."""
        models = cls({}, frozen(check_policy(files[lead], "chirp", lead), lead), {}, {})
        for name, file in files.items():
            role, kind, _ = name.split("-")
            network = frozen(check_policy(file, cast(Role, role), name), name)
            if role == "chirp":
                models.chirps.setdefault(kind, []).append(network)
            else:
                (models.spoils if role == "spoil" else models.toggles)[kind] = network
        return models


class Scans(NamedTuple):
    """Each array is [tick, scan]."""

    reading: np.ndarray
    amplitude: np.ndarray  # noise-free |Mxy| / M0
    drive: np.ndarray
    phase: np.ndarray


class Experiments(NamedTuple):
    dilutions: dict[str, list[Scans]]  # for each seed, SCANS scans of each of DILUTION_SERIES_MM
    spoils: dict[str, Scans]  # JUDGED_TICKS of the chirp, then as many of a spoil or of "no pulse"
    cycles: dict[str, Scans]


def run_experiments(models: Models, rig: Rig, sample: Sample) -> Experiments:
    """Rivals meet the same spin sets and noise, which no training has seen."""

    def scan(concentrations_mM: np.ndarray, ticks: int, act: Act, scales: np.ndarray = models.lead.scales) -> Scans:
        rng = np.random.default_rng([2**63, len(concentrations_mM)])
        spins = [spins_of(rig, varied) for varied in varied_samples(sample, len(concentrations_mM), rng)]
        batch, rows = Batch(rig, sample, spins, concentrations_mM, scales.tolist(), rng), []
        for tick in range(ticks):
            act(batch, tick)
            row = batch.latest()
            amplitude = np.sqrt(batch.power) / sample.atoms
            rows.append((row["mx"] + 1j * row["my"], amplitude, row["command"], batch.memories["phase"].copy()))
        return Scans(*map(np.array, zip(*rows, strict=True)))

    series, strongest = np.repeat(DILUTION_SERIES_MM, SCANS), np.full(MAP_SCANS, max(DILUTION_SERIES_MM))
    dilutions = {
        kind: [scan(series, JUDGED_TICKS, _chirping(chirp)) for chirp in chirps]
        for kind, chirps in models.chirps.items()
    }
    dilutions |= {name: [scan(series, JUDGED_TICKS, _playing(burst(rig, sample)))] for name, burst in BASELINES.items()}
    spoils = {
        kind: scan(strongest, 2 * JUDGED_TICKS, _spoiling(models.lead, spoil))
        for kind, spoil in {**models.spoils, "no pulse": None}.items()
    }
    cycles = {
        kind: scan(strongest, CYCLING_TICKS, _toggling(models.lead, models.spoils["ppo"], toggle), toggle.scales)
        for kind, toggle in models.toggles.items()
    }
    toggled = np.diff(cycles["ppo"].phase, axis=0, prepend=0) != 0
    cycles["chirp alone"] = scan(strongest, CYCLING_TICKS, _chirping(models.lead))
    cycles["chirp, maximum reset"] = scan(strongest, CYCLING_TICKS, _chirping(models.lead, toggled))
    return Experiments(dilutions, spoils, cycles)


Act = Callable[[Batch, int], None]  # plays one tick


def _tick(batch: Batch, chirp: Frozen, spoil: Frozen, logits: np.ndarray | float, max_dwell_ticks: int) -> None:
    ones = np.ones(len(batch.power), int)
    batch.play(chirp, spoil, logits * ones, ones, max_dwell_ticks)


def _playing(burst: np.ndarray) -> Act:
    return lambda batch, tick: batch.drive(np.full(len(batch.power), burst[tick] if tick < len(burst) else 0.0))


def _chirping(chirp: Frozen, resets: np.ndarray | None = None) -> Act:
    def act(batch: Batch, tick: int) -> None:
        if resets is not None:
            batch.memories["peak"][resets[tick]] = 0
        _tick(batch, chirp, chirp, 0, _NEVER)

    return act


def _spoiling(chirp: Frozen, spoil: Frozen | None) -> Act:
    def act(batch: Batch, tick: int) -> None:
        if spoil is None and tick >= JUDGED_TICKS:
            batch.drive(np.zeros(len(batch.power)))
        else:
            _tick(batch, chirp, spoil or chirp, tick == JUDGED_TICKS, _NEVER)

    return act


def _toggling(chirp: Frozen, spoil: Frozen, toggle: Frozen) -> Act:
    def act(batch: Batch, _: int) -> None:
        logits = np.array([forward(toggle.network, inputs) for inputs in batch.inputs])
        _tick(batch, chirp, spoil, logits, MAX_TRAINED_DWELL_TICKS)

    return act


def running_maxima(seeds: list[Scans]) -> np.ndarray:
    """The largest reading, as [concentration, seed and scan]."""
    return np.hstack([np.abs(scans.reading).max(axis=0).reshape(-1, SCANS) for scans in seeds])


def windows(scans: Scans) -> np.ndarray:
    """The amplitude in stretches that hold a whole cycle of the slowest toggle, as [window, tick, scan]."""
    return scans.amplitude.reshape(-1, 2 * MAX_TRAINED_DWELL_TICKS, MAP_SCANS)
