"""`spincount train` and `spincount reproduce`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

from controller.acquisition.options import (
    File,
    Option,
    Seed,
    Subject,
)
from controller.commands.keywords import command
from controller.results.outcome import Outcome, Outcomes

if TYPE_CHECKING:
    from policies.card import Role

ROLES: dict[str, tuple[tuple["Role", ...], str]] = {
    "all": (("chirp", "spoil", "toggle"), "Trains the chirp, then the spoil, then the toggle."),
    "chirp": (("chirp",), "Trains the policy that raises the signal."),
    "spoil": (("spoil",), "Trains the policy that silences the signal after the folder's chirp."),
    "toggle": (("toggle",), "Trains the policy that switches between the folder's chirp and spoil."),
}
Steps = Annotated[int | None, Option("Training steps of each job.", "N", min=1)]
Preset = Annotated[str, Option("PPO's hyperparameters.", "fast|paper")]
Resume = Annotated[bool, Option("Go on from the checkpoints in --out.")]
Scheduler = Annotated[str | None, Option("Run the jobs on this Dask cluster.", "ADDRESS")]


class TrainedRoles(Outcome):
    folder: str
    trained: tuple[str, ...]
    seed: int


class TrainedAgent(Outcome):
    folder: str
    env: str
    seed: int


class Claimed(Outcome):
    claim: str
    ours: str
    held: bool


def trainer(name: str) -> Callable[..., TrainedRoles]:
    @command()
    def train(
        *,
        out: Annotated[File, Option("The policy folder. Missing roles get the shipped ones.", "DIR")],
        algorithm: Annotated[str, Option("The learning algorithm.", "ppo|ddpg|ddqn|grape")] = "ppo",
        steps: Steps = None,
        recipe: Annotated[str, Option("How the chirp learns.", "scratch|noise|cloning")] = "scratch",
        preset: Preset = "fast",
        reward: Annotated[str, Option("What the policies are rewarded for.", "shaped|paper")] = "shaped",
        seeds: Annotated[int, Option("Keep the best of N trainings.", "N", min=1, max=1000)] = 1,
        seed: Seed = None,
        resume: Resume = False,
        scheduler: Scheduler = None,
        **options: Unpack[Subject],
    ) -> TrainedRoles:
        from controller.acquisition.setup import load_subject
        from controller.design.library import design
        from controller.files.learning_curves import save_curves
        from policies.training.folder import Options, train_folder
        from policies.training.progress import ProgressLines

        rig, sample = load_subject(options, "training")
        outcome = train_folder(
            Path(out),
            roles,
            rig,
            sample,
            Options(algorithm.lower(), steps, recipe.lower(), preset.lower(), reward.lower(), seeds),
            seed=seed,
            demonstrate=lambda method: design(method, rig, sample),
            resume=resume,
            scheduler=scheduler,
            report=ProgressLines(),
        )
        save_curves(outcome.curves, Path(out))
        return TrainedRoles(folder=str(out), trained=roles, seed=outcome.seed).shown_as(f"Wrote {out}")

    roles, train.__doc__ = ROLES[name]
    return train


@command()
def gym(
    *,
    env: Annotated[str, Option("A Gymnasium task with a vector observation.", "ID")],
    out: Annotated[File, Option("The folder for policy.onnx.", "DIR")],
    algorithm: Annotated[str, Option("The learning algorithm.", "ppo|ddpg|ddqn")] = "ppo",
    steps: Steps = None,
    seed: Seed = None,
    resume: Resume = False,
) -> TrainedAgent:
    """Trains an agent on any Gymnasium task."""
    from controller.files.learning_curves import save_curves
    from policies.training.gym_folder import train_gym_folder
    from policies.training.progress import ProgressLines

    outcome = train_gym_folder(Path(out), env, algorithm.lower(), steps, seed, resume, ProgressLines())
    save_curves(outcome.curves, Path(out))
    return TrainedAgent(folder=str(out), env=env, seed=outcome.seed).shown_as(f"Wrote {out}")


@command()
def reproduce(
    *,
    out: Annotated[File, Option("The folder for the figures, the table and the models.", "DIR")],
    quick: Annotated[bool, Option("A short trial, whose figures mean little.")] = False,
    steps: Steps = None,
    preset: Preset = "fast",
    seed: Seed = 0,
    resume: Resume = False,
    scheduler: Scheduler = None,
) -> Outcomes[Claimed]:
    """Repeats the paper's experiments, and puts each of its claims beside our figure. Needs the 'train' extra."""
    from controller.reproduction.study import reproduce_paper
    from policies.training.progress import ProgressLines

    findings = reproduce_paper(Path(out), quick, steps, preset.lower(), seed, resume, scheduler, ProgressLines())
    return Outcomes((Claimed(**claim._asdict()) for claim in findings.claims), findings.markdown())
