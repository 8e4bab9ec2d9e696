"""A strict SCPI instrument: a table of settings, a table of actions and an error queue."""

from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

Parser = Callable[[str], Any]
_QUEUE_LENGTH = 20


class Refusal(Exception):
    """Its text goes to the error queue."""


OUT_OF_RANGE, ILLEGAL, CONFLICT = (
    '-222,"Data out of range"',
    '-224,"Illegal parameter value"',
    '-221,"Settings conflict"',
)


def number(low: float, high: float) -> Parser:
    def parse(text: str) -> float:
        if not low <= float(text) <= high:
            raise Refusal(OUT_OF_RANGE)
        return float(text)

    return parse


def word(*choices: str) -> Parser:
    def parse(text: str) -> str:
        if text not in choices:
            raise Refusal(ILLEGAL)
        return text

    return parse


def switch(text: str) -> bool:
    return word("0", "1", "OFF", "ON")(text) in ("1", "ON")


class Device:
    """Knows only the short form of each header, and one command a line."""

    IDENTITY: ClassVar[str]
    TERMINATION = b"\n"
    SETTINGS: ClassVar[Mapping[str, tuple[Any, Parser]]] = {}  # each header's value after a reset, and its parser

    def __init__(self) -> None:
        self.errors: deque[str] = deque()
        self.block = b""  # the binary argument of the current command
        self.actions: dict[str, Callable[[str], str | bytes | None]] = {
            "*IDN?": lambda _: self.IDENTITY,
            "*RST": lambda _: self.reset(),
            "*CLS": lambda _: self.errors.clear(),
            "*WAI": lambda _: None,
            "*OPC?": lambda _: "1",
            "SYST:ERR?": lambda _: self.errors.popleft() if self.errors else '+0,"No error"',
        }
        # Faults for tests. Each replaces the next command with its header, once.
        self.upsets: dict[str, Callable[[str], str | bytes | None]] = {}
        self.reset()

    def reset(self) -> None:
        self.values = {header: value for header, (value, _) in self.SETTINGS.items()}

    def set(self, header: str, value: Any) -> None:
        self.values[header] = value

    def answer(self, command: str, block: bytes = b"") -> bytes:
        header, _, argument = command.strip().upper().removeprefix(":").partition(" ")
        self.block, reply = block, None
        try:
            if action := self.upsets.pop(header, None) or self.actions.get(header):
                reply = action(argument)
            elif header in self.SETTINGS:
                self.set(header, self.SETTINGS[header][1](argument))
            else:
                raise Refusal('-113,"Undefined header"')
        except (Refusal, ValueError) as error:
            if len(self.errors) < _QUEUE_LENGTH:
                self.errors.append(str(error) if isinstance(error, Refusal) else '-104,"Data type error"')
        if reply is None:
            return b""
        return (reply.encode() if isinstance(reply, str) else b"#9%09d%b" % (len(reply), reply)) + self.TERMINATION
