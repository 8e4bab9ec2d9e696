"""A simulated Rigol DS1054Z."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np

from sim.virtual.scpi.device import CONFLICT, ILLEGAL, OUT_OF_RANGE, Device, Refusal, number, switch, word

Input = Callable[[np.ndarray], np.ndarray]  # volts, from the seconds since the trigger

_CHANNELS = ("CHAN1", "CHAN2", "CHAN3", "CHAN4")
_CLOCK_ERROR = 20e-6  # against the generator's


def _dial(low: float, high: float, text: str) -> float:
    value = number(low, high)(text)
    if f"{value:e}"[:8] not in ("1.000000", "2.000000", "5.000000"):
        raise Refusal(ILLEGAL)
    return value


class Scope(Device):
    """Its time passes a step with each query of its status."""

    IDENTITY = "RIGOL TECHNOLOGIES,DS1054Z,SIMULATED,1.0"
    SETTINGS: ClassVar[dict[str, Any]] = {
        f"{channel}:{header}": setting
        for channel in _CHANNELS
        for header, setting in {
            "DISP": (channel == "CHAN1", switch),
            "PROB": (10.0, partial(_dial, 0.01, 1000)),
            "COUP": ("DC", word("DC")),
            "BWL": ("OFF", word("OFF", "20M")),
            "SCAL": (1.0, partial(_dial, 1e-3, 10)),
            "OFFS": (0.0, number(0, 0)),
        }.items()
    } | {
        "ACQ:TYPE": ("NORM", word("NORM")),
        "ACQ:MDEP": (12_000, int),
        "TIM:SCAL": (1e-6, partial(_dial, 5e-9, 50)),
        "TIM:OFFS": (0.0, number(-300, 300)),
        "TRIG:MODE": ("EDGE", word("EDGE")),
        "TRIG:EDG:SOUR": ("CHAN1", word(*_CHANNELS)),
        "TRIG:EDG:SLOP": ("POS", word("POS")),
        "TRIG:EDG:LEV": (0.0, number(-5, 5)),
        "WAV:SOUR": ("CHAN1", word(*_CHANNELS)),
        "WAV:MODE": ("NORM", word("NORM", "RAW")),
        "WAV:FORM": ("BYTE", word("BYTE")),
        "WAV:STAR": (1, int),
        "WAV:STOP": (1200, int),
    }

    def __init__(self, random: np.random.Generator) -> None:
        super().__init__()
        self._random = random
        self.actions |= {
            "RUN": lambda _: self._become("AUTO"),
            "STOP": lambda _: self._become("STOP"),
            "SING": self._single,
            "TRIG:STAT?": lambda _: self._statuses.pop(0) if len(self._statuses) > 1 else self._statuses[0],
            "WAV:PRE?": self._preamble,
            "WAV:DATA?": self._data,
        }

    def reset(self) -> None:
        super().reset()
        self._become("AUTO")
        self._inputs: Mapping[str, Input] = {}

    def set(self, header: str, value: Any) -> None:
        if header == "ACQ:MDEP":
            shown = sum(self.values[f"{channel}:DISP"] for channel in _CHANNELS)
            if self._statuses == ["STOP"]:
                raise Refusal(CONFLICT)
            if value * (4 if shown > 2 else shown) not in (12_000, 120_000, 1_200_000, 12_000_000):
                raise Refusal(ILLEGAL)
        super().set(header, value)

    def offer(self, inputs: Mapping[str, Input]) -> None:
        """Captures the inputs if it is waiting, and its trigger's channel rises through the level at time 0."""
        source = inputs.get(self.values["TRIG:EDG:SOUR"], np.zeros_like)
        before_v, after_v = source(np.array([-1e-9, 1e-9]))
        if self._statuses == ["WAIT"] and before_v < self.values["TRIG:EDG:LEV"] < after_v:
            self._inputs, self._phase = inputs, self._random.random()
            self._become("TD", "STOP")

    def _become(self, *statuses: str) -> None:
        self._statuses = list(statuses)

    def _single(self, _: str) -> None:
        self._inputs = {}
        self._become("STOP", "RUN", "WAIT")  # the first is stale

    def _axes(self) -> tuple[float, float, float]:
        """The time of a point, that of the first, and the volts of a code."""
        values = self.values
        return (
            12 * values["TIM:SCAL"] / values["ACQ:MDEP"],
            values["TIM:OFFS"] - 6 * values["TIM:SCAL"],
            values[f"{values['WAV:SOUR']}:SCAL"] / 25,
        )

    def _preamble(self, _: str) -> str:
        point_s, first_s, code_v = self._axes()
        return f"0,2,{self.values['ACQ:MDEP']},1,{point_s:e},{first_s:e},0,{code_v:e},0,127"

    def _data(self, _: str) -> bytes:
        values = self.values
        channel, first, last = values["WAV:SOUR"], values["WAV:STAR"], values["WAV:STOP"]
        if not (self._inputs and self._statuses == ["STOP"] and values["WAV:MODE"] == "RAW"):
            self.errors.append(CONFLICT)
        elif not (values[f"{channel}:DISP"] and 1 <= first <= last <= min(values["ACQ:MDEP"], first + 249_999)):
            self.errors.append(OUT_OF_RANGE)
        else:
            point_s, first_s, code_v = self._axes()
            times_s = (first_s + (np.arange(first - 1, last) + self._phase) * point_s) * (1 + _CLOCK_ERROR)
            volts = self._inputs.get(channel, np.zeros_like)(times_s) * values[f"{channel}:PROB"]
            return np.clip(np.rint(volts / code_v) + 127, 0, 255).astype(np.uint8).tobytes()
        return b""
