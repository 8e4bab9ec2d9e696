"""What a request may choose, and what only the daemon's command line may."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from controller.acquisition.goal import MAX_SECONDS, choose_goal
from controller.acquisition.options import Matrix, Measurement, described
from controller.acquisition.setup import Setup, choose_setup
from controller.methods.choose import shipped_methods
from controller.runfile.method_names import SHIPPED
from firmware_bridge.errors import InputError


class Order(BaseModel):
    """A measurement to make. The keys are the options of `spincount measure`."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    method: str | None = Field(None, max_length=255, examples=["one-pulse"])
    seconds: float | None = Field(None, gt=0, le=MAX_SECONDS)
    precision: float | None = Field(None, gt=0, lt=1)
    max_seconds: float | None = Field(None, gt=0, le=MAX_SECONDS)
    matrix: Matrix | None = None


class Description(BaseModel):
    """The instrument that a daemon serves. The first method and the matrix are an order's defaults."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    rig: str
    sample: str
    analytes: list[str]
    components: list[str]
    backend: str
    simulated: bool
    calibration: str | None
    methods: list[str]
    matrix: Matrix


@dataclass(frozen=True)
class Instrument:
    """The daemon's options. Every path and device is here; the files are read again for each measurement."""

    options: Measurement

    @cached_property
    def methods(self) -> dict[str, str]:
        """The names that an order may give, each with its `--method`. A calibration holds for one method only."""
        method = str(self.options["method"] or self.setup(Order()).method.name)
        own = method.lower() if method.lower() in SHIPPED else Path(method).resolve().name
        if self.options["calibration"]:
            return {own: method}
        usual = self.setup(Order())
        others = [
            name for name in shipped_methods(usual.rig) if name != "adaptive" or usual.connector.capabilities.streams
        ]
        return {own: method} | {name: name for name in others if name != own}

    def accept(self, order: Order) -> Order:
        """The order with its defaults filled in. Raises InputError."""
        choose_goal(order.seconds, order.precision, order.max_seconds)
        methods = self.methods
        method = next(iter(methods)) if order.method is None else order.method
        if method not in methods:
            raise InputError(f"no method {method!r} here: give one of {', '.join(methods)}")
        matrix = self.options["matrix"]
        if self.options["calibration"] and order.matrix not in (None, matrix):
            raise InputError(f"matrix: the calibration holds only with the matrix {matrix}")
        return order.model_copy(update={"method": method, "matrix": order.matrix or matrix})

    def setup(self, order: Order) -> Setup:
        method = {"method": self.methods[order.method]} if order.method else {}
        return choose_setup(**described(**{**self.options, **order.model_dump(exclude_none=True), **method}))

    def describe(self) -> Description:
        """Raises InputError if the options are wrong. No device is opened."""
        setup = self.setup(Order())
        return Description(
            rig=setup.rig.name,
            sample=setup.sample.name,
            analytes=[part.name for part in setup.sample.parts],
            components=[component.name for component in setup.sample.components],
            backend=setup.connector.name,
            simulated=setup.connector.capabilities.simulated,
            calibration=Path(self.options["calibration"]).name if self.options["calibration"] else None,
            methods=list(self.methods),
            matrix=setup.matrix,
        )
