"""Trains the paper's models, runs its experiments on them, and writes what came out."""

from dataclasses import replace
from pathlib import Path

from controller.design.library import design
from controller.files.figures import save_figure
from controller.files.learning_curves import save_curves
from controller.files.outputs import refuse_existing
from controller.reproduction import figures
from controller.reproduction.claims import Findings, judge
from controller.reproduction.experiments import Models, run_experiments
from firmware_bridge.rig import load_rig
from policies.training.jobs import Report, run_jobs
from policies.training.recipes import CHIRP_RECIPES, Job, require_extra
from policies.training.workspace import Workspace, save_whole
from sim.sample import load_sample

SEEDS = 5
QUICK_SEEDS, QUICK_STEPS = 2, 12_500


def reproduce_paper(
    out: Path,
    quick: bool,
    steps: int | None,
    preset: str,
    seed: int | None,
    resume: bool,
    scheduler: str | None,
    report: Report,
) -> Findings:
    rig, sample = load_rig("paper"), load_sample("caffeine-13c")
    steps = steps or (QUICK_STEPS if quick else None)
    chirp = Job("chirp", rig, sample, 0, steps, preset=preset, reward="paper")
    chirp.check()
    refuse_existing(out / "table.md")
    require_extra()
    workspace = Workspace(out, {"quick": quick, "steps": steps, "preset": preset}, seed, resume)
    chirp = replace(chirp, seed=workspace.seed)
    seeds = range(chirp.seed, chirp.seed + (QUICK_SEEDS if quick else SEEDS))
    pulse = design("one-pulse", rig, sample)
    curves: dict[str, dict[str, list[tuple[int, float]]]] = {}
    models: dict[str, bytes] = {}

    def stage(job: Job, rival: str, ppo_jobs: dict[str, Job] | None = None) -> None:
        """The tutorial's agent trains beside PPO, for the same reward. Its steps cost far more, so it takes fewer."""
        jobs = ppo_jobs or {f"{job.role}-ppo-{job.seed}": job}
        jobs[f"{job.role}-{rival}-{job.seed}"] = replace(
            job, algorithm=rival, preset="fast", steps=steps and max(1, steps // 10)
        )
        trained = run_jobs(job.role, jobs, workspace, scheduler, report)
        curves[job.role] = {name: one.curve for name, one in trained.items()}
        models.update({name: one.model for name, one in trained.items()})

    recipes = {
        f"chirp-{recipe}-{n}": replace(chirp, seed=n, recipe=recipe, demonstration=pulse)
        for recipe in CHIRP_RECIPES
        for n in seeds
    }
    stage(chirp, "ddpg", recipes)
    # As in the paper, the spoil and the toggle follow a cloned chirp: here the one with the highest return.
    lead = max(
        (f"chirp-cloning-{n}" for n in seeds), key=lambda name: [earned for _, earned in curves["chirp"][name][-1:]]
    )
    stage(replace(chirp, role="spoil", partners={"chirp": models[lead]}), "ddpg")
    spoil = models[f"spoil-ppo-{chirp.seed}"]
    stage(replace(chirp, role="toggle", partners={"chirp": models[lead], "spoil": spoil}), "ddqn")

    experiments = run_experiments(Models.of(models, lead), rig, sample)
    findings = judge(experiments, rig)
    for name, model in models.items():
        save_whole(out / "models" / f"{name}.onnx", model)
    save_curves(curves, out)
    for number, draw in enumerate((figures.peaks, figures.spoiling, figures.maps, figures.cycling), 1):
        save_figure(draw(experiments, rig), out / f"figure-{number}.png")
    save_whole(out / "table.md", findings.markdown().encode())
    workspace.clear()
    return findings
