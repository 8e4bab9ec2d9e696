"""From a log to a surrogate, and from that to a regulator, in one folder. Both need the [train] extra."""

import secrets
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

from pydantic import ConfigDict

from controller.files.learning_curves import save_curves
from controller.files.outputs import refuse_existing, writing
from controller.regulator_training.log_reading import read_log
from controller.results.outcome import Outcome
from policies.regulators.learned import MODEL_FILE, RegulatorCard
from policies.regulators.log import Roles
from policies.training.progress import ProgressLines
from policies.training.recipes import require_extra

if TYPE_CHECKING:
    from policies.training.regulator.surrogate import SurrogateCard


class FittedSurrogate(Outcome):
    """It also has the keys of the surrogate's card, whose own class needs torch."""

    model_config = ConfigDict(extra="allow")

    folder: str


class TrainedRegulator(RegulatorCard, Outcome):
    folder: str


def fit_folder(
    path: Path, roles: Roles, time: str | None, folder: Path, batches: int | None, seed: int | None
) -> FittedSurrogate:
    require_extra()
    from policies.training.regulator.fitting import fit_surrogate
    from policies.training.regulator.surrogate import SURROGATE_FILE, save_surrogate

    for name in (SURROGATE_FILE, MODEL_FILE):
        refuse_existing(folder / name)
    log = read_log(path, roles, time)
    with writing(folder / SURROGATE_FILE):
        TemporaryFile(dir=folder).close()
    surrogate = fit_surrogate(log, str(path), secrets.randbits(32) if seed is None else seed, ProgressLines(), batches)
    refuse_existing(folder / SURROGATE_FILE)  # one may have arrived meanwhile
    save_surrogate(surrogate, folder)
    return FittedSurrogate(folder=str(folder), **surrogate.card.model_dump()).shown_as(
        _describe_surrogate(surrogate.card)
    )


def train_folder(
    folder: Path, out: Path, algorithm: str, steps: int | None, seed: int | None, resume: bool
) -> TrainedRegulator:
    """Trains on the surrogate in `folder`, and leaves the regulator and its learning curve in `out`."""
    require_extra()
    from policies.training.regulator.agent import train_regulator

    card, curve = train_regulator(folder, out, algorithm, steps, seed, resume, ProgressLines())
    save_curves({"regulator": {f"{algorithm}-{card.seed}": curve}}, out)
    return TrainedRegulator(folder=str(out), **dict(card)).shown_as(_describe_regulator(card, out))


def _describe_surrogate(card: "SurrogateCard") -> str:
    rms, mean = card.held_out_rms_error, card.held_out_mean_abs_error
    titles = {"lstm": "LSTM surrogate", "linear": "linear model", "same_as_last": "same as last step"}
    return "\n".join(
        [
            f"{card.rows:,} rows, {card.step_s:.3g} s apart, with {card.gaps} gaps.",
            f"Error in the next {card.roles.error}, on {card.held_out_steps:,} steps of the log's last fifth:",
            *(f"  {title:<18} {rms[name]:9.3g} rms {mean[name]:9.3g} mean absolute" for name, title in titles.items()),
        ]
    )


def _describe_regulator(card: RegulatorCard, out: Path) -> str:
    return (
        f"{out / MODEL_FILE}: mean |{card.roles.error}| {card.figures['surrogate_mean_abs_error']:.3g} on the "
        f"surrogate, where the log had {card.figures['logged_mean_abs_error']:.3g} (seed {card.seed})"
    )
