"""The `[visa]` table of a rig: where the instruments are, and how they are wired."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from firmware_bridge.settings import Settings

Address = Annotated[str, Field(max_length=200, pattern=r"^(?i:TCPIP|USB|GPIB|ASRL)[!-~]*::[!-~]+$")]

# The DS1000Z's 8 bits.
CODES_PER_DIV, RAIL_CODES = 25, 127
V_PER_DIV = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10)
# The E36312A's volts and amperes, by channel.
SUPPLY_RATINGS = {1: (6, 5), 2: (25, 1), 3: (25, 1)}
SOURCE_OHMS = 50


class Bench(Settings):
    """docs/how-to/use-bench-instruments.md explains each key."""

    generator: Address | None = None
    scope: Address | None = None
    supply: Address | None = None
    thermometer: Address | None = None
    timeout_s: float = Field(10.0, ge=0.1, le=120)

    drive_v: float = Field(1.0, ge=0.01, le=10)
    load_ohms: float | None = Field(None, ge=1, le=10_000)

    signal_v: float = Field(1e-3, ge=1e-15, le=1e6)
    scope_v_per_div: float = 0.1

    supply_feeds: Literal["field", "trim"] = "field"
    supply_channel: int = Field(1, ge=1, le=3)
    supply_a: float | None = Field(None, ge=0.001)
    supply_trim_a: float | None = Field(None, ge=1e-4)
    supply_max_v: float = Field(6.0, gt=0)
    supply_settle_s: float = Field(1.0, ge=0, le=3600)

    @field_validator("scope_v_per_div")
    @classmethod
    def _is_on_the_dial(cls, volts: float) -> float:
        if volts not in V_PER_DIV:
            raise ValueError(f"choose one of {', '.join(map(str, V_PER_DIV))}")
        return volts

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        addresses = [address for address in (self.generator, self.scope, self.supply, self.thermometer) if address]
        if len(set(addresses)) < len(addresses):
            raise ValueError("two instruments have the same address; give each its own")
        if self.load_ohms and self.drive_v > (most_v := 10 * self.load_ohms / (self.load_ohms + SOURCE_OHMS)):
            raise ValueError(f"the generator gives at most {most_v:.3g} V into load_ohms; lower drive_v")
        if self.supply and self.supply_a is None:
            raise ValueError("supply needs supply_a, the coil's current")
        if self.supply_trim_a and self.supply_trim_a > (self.supply_a or 0) - 0.001:
            raise ValueError("supply_trim_a must be below supply_a, as the supply gives current of one sign only")
        volts, amperes = SUPPLY_RATINGS[self.supply_channel]
        if self.supply_max_v > volts or (self.supply_a or 0) + (self.supply_trim_a or 0) > amperes:
            raise ValueError(
                f"supply channel {self.supply_channel} gives {volts} V and {amperes} A; lower supply_max_v or supply_a"
            )
        return self

    @property
    def quantum(self) -> float:
        """The signal of one code of the scope."""
        return self.scope_v_per_div / CODES_PER_DIV / self.signal_v

    @property
    def full_scale(self) -> float:
        """The signal at which the scope clips."""
        return RAIL_CODES * self.quantum
