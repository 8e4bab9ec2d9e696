"""A simulated Keysight E36312A, with the same coil on each channel."""

from functools import partial

from firmware_bridge.visa.bench import SUPPLY_RATINGS
from sim.virtual.scpi.device import Device, number, switch, word


def _channel(text: str) -> int:
    return int(word("(@1)", "(@2)", "(@3)")(text.strip())[2])


class Supply(Device):
    IDENTITY = "Keysight Technologies,E36312A,SIMULATED,1.0"

    def __init__(self) -> None:
        super().__init__()
        self.coil_ohms = 1.0
        self.actions |= {header: partial(self._set_channel, header) for header in ("VOLT", "CURR", "OUTP")} | {
            "OUTP?": lambda text: str(int(self.channels[_channel(text)]["OUTP"])),
            "MEAS:CURR?": lambda text: f"{self.current_a(_channel(text)):+.8E}",
        }

    def reset(self) -> None:
        self.channels = {channel: {"VOLT": 0.0, "CURR": 1.0, "OUTP": 0.0} for channel in SUPPLY_RATINGS}

    def current_a(self, channel: int) -> float:
        output = self.channels[channel]
        return output["OUTP"] * min(output["CURR"], output["VOLT"] / self.coil_ohms)

    def _set_channel(self, header: str, argument: str) -> None:
        value, where = argument.split(",")
        volts, amperes = SUPPLY_RATINGS[_channel(where)]
        parse = {"VOLT": number(0, volts), "CURR": number(0, amperes), "OUTP": switch}[header]
        self.channels[_channel(where)][header] = parse(value)
