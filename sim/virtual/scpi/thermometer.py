"""A simulated Lake Shore 211."""

from sim.virtual.scpi.device import Device


class Thermometer(Device):
    IDENTITY = "LSCI,MODEL211,SIMULATED,1.0"
    TERMINATION = b"\r\n"

    def __init__(self, temperature_k: float) -> None:
        super().__init__()
        self.temperature_k = temperature_k
        self.actions = {"*IDN?": self.actions["*IDN?"], "KRDG?": lambda _: f"{self.temperature_k:+.2f}"}
