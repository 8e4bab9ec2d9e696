"""Loads and checks all that a measurement's description names, before any device is opened."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from controller.acquisition.backends import choose_backend
from controller.acquisition.goal import Goal, choose_goal
from controller.acquisition.options import Matrix, Measurement, Subject, described
from controller.methods import Method
from controller.methods.choose import choose_method
from controller.runfile.calibration import Calibration
from controller.runfile.calibration_file import load_calibration
from controller.runfile.header import Header
from controller.runfile.scope import RunScope
from firmware_bridge.backend import Connector
from firmware_bridge.rig import Rig, load_rig
from policies.regulators import Regulator
from sim.sample import Sample, load_sample


@dataclass(frozen=True)
class Setup:
    """What the runs of a series share."""

    rig: Rig
    sample: Sample
    method: Method
    goal: Goal
    connector: Connector
    matrix: Matrix = "known"
    calibration: Calibration | None = None
    regulator: Regulator | None = None

    def header(self, seed: int | None = None) -> Header:
        capabilities = self.connector.capabilities
        return Header(
            rig=self.rig,
            sample=self.sample,
            backend=self.connector.name,
            capabilities=capabilities,
            method=self.method.name,
            matrix=self.matrix,
            calibration=self.calibration,
            regulator=self.regulator.name if self.regulator else None,
            phases=self.method.phases,
            hashes=dict(self.method.hashes),
            seed=seed if capabilities.simulated else None,
        )

    @property
    def scope(self) -> RunScope:
        return self.header().scope


def load_subject(options: Subject) -> tuple[Rig, Sample]:
    rig = load_rig(options["rig"], {key.lower(): value for key, value in (options["set"] or {}).items()})
    return rig, load_sample(options["sample"], rig)


def choose_setup(**given: Unpack[Measurement]) -> Setup:
    """A calibration that was made for another setup is refused."""
    options = described(**given)
    goal = choose_goal(options["seconds"], options["precision"], options["max_seconds"])
    calibration = load_calibration(Path(options["calibration"])) if options["calibration"] else None
    rig, sample = load_subject(options)
    connector = choose_backend(options["backend"], rig, sample, options["truth"], options["realtime"])
    hashes = calibration.hashes if calibration else None
    method = choose_method(str(options["method"]), rig, sample, options["matrix"], goal.seconds, hashes)
    named = options["regulator"] or ("best" if options["regulate"] else None)  # naming one is asking for it
    regulator = None
    if named:
        from policies.regulators.loading import load_regulator  # it imports onnx, which is slow

        regulator = load_regulator(str(named), rig, sample)
    setup = Setup(rig, sample, method, goal, connector, options["matrix"], calibration, regulator)
    if calibration:
        calibration.require(setup.scope, str(options["calibration"]))
    return setup
