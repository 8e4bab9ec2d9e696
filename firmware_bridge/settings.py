"""Reads what users type, TOML files and KEY=VALUE pairs, into checked models."""

import difflib
import math
import re
import tomllib
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from charset_normalizer import from_bytes
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from firmware_bridge.errors import InputError, SpincountWarning

MAX_TOML_BYTES = 1 << 20
# The first encoding that decodes it wins. Left to judge which text looks more like prose, the library garbles "0°C".
_DECODING: dict[str, Any] = {
    "cp_isolation": ["utf_8", "utf_16", "cp1252"],
    "preemptive_behaviour": False,
    "threshold": math.inf,
    "steps": 1,
    "chunk_size": 1,
}


class Settings(BaseModel):
    """A frozen model whose keys may be typed in any letter case, and that refuses unknown ones."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        known = {name.lower(): name for name in cls.model_fields}
        matched = {}
        for key, value in given.items():
            name = known.get(str(key).lower())
            if name is None:
                close = difflib.get_close_matches(str(key).lower(), known, n=1)
                fix = f"did you mean '{known[close[0]]}'?" if close else f"the keys are {', '.join(known.values())}"
                raise ValueError(f"unknown key '{key}'; {fix}")
            if name in matched:
                raise ValueError(f"'{name}' is given twice; keep one")
            if isinstance(value, bool) and cls.model_fields[name].annotation is not bool:
                raise ValueError(f"'{name}' cannot be true or false")
            matched[name] = value
        return matched


class Stored(Settings):
    """Something that users keep. Its `format_version` defaults to today's, and every earlier one is upgraded to that.

    To change a format, raise that default and add the step from the version before to UPGRADES.
    """

    UPGRADES: ClassVar[Mapping[int, Callable[[dict[str, Any]], dict[str, Any]]]] = {}

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, given: Any) -> Any:
        keys = [key for key in given if str(key).lower() == "format_version"] if isinstance(given, Mapping) else []
        if not keys or type(found := given[keys[0]]) is not int or found < 1:
            return given
        current, values = cls.model_fields["format_version"].default, dict(given)
        if found > current:
            raise ValueError(too_new(found))
        try:
            for version in range(found, current):
                values = cls.UPGRADES[version](values)
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"damaged, as it is not laid out like version {found} ({error!r:.100})") from None
        return values | {keys[0]: current}


def too_new(format_version: int) -> str:
    return f"format_version {format_version} is from a newer spincount; upgrade to open it"


Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], values: Mapping[str, Any], source: str) -> Model:
    """Builds `model`, or raises an InputError that names `source` and the faulty fields."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors()[:5]:
            where = " ".join(f"#{part + 1}" if isinstance(part, int) else part for part in fault["loc"])
            what = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "missing":
                what = "missing; add it"
            elif isinstance(fault["input"], str | int | float):
                what += f" (got {fault['input']!r:.60})"
            faults.append(f"{where}: {what}" if where else what)
        raise InputError(f"{source}: {'; '.join(faults)}") from None


def read_text(path: Path, max_bytes: int) -> str:
    """The text of a user's file, in an encoding that Excel or Notepad writes. It is refused unread past `max_bytes`."""
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(raw) > max_bytes:
        raise InputError(f"{path}: larger than the limit of {max_bytes >> 20} MiB")
    text = from_bytes(raw, **_DECODING).best()
    if text is None:
        raise InputError(f"{path}: not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return str(text)


def load_toml(
    model: type[Model],
    name_or_path: str | Path,
    presets: Path,
    complete: Callable[[dict[str, Any], Path], dict[str, Any]] | None = None,
) -> Model:
    """Loads the preset of that name from the folder `presets`, or else the file at that path.

    `complete` adds to its values what they only name.
    """
    shipped = {path.stem: path for path in sorted(presets.glob("*.toml"))}
    path = shipped.get(str(name_or_path).lower(), Path(name_or_path))
    if not path.exists():
        kind = model.__name__.lower()
        raise InputError(f"no {kind} '{name_or_path}': give a TOML file, or one of {', '.join(shipped)}")
    text = read_text(path, MAX_TOML_BYTES)
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}{_syntax_hint(text, str(error))}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: a value is nested too deeply or is too long") from None
    if "name" not in map(str.lower, values):
        values["name"] = path.stem
    return validate(model, complete(values, path) if complete else values, str(path))


def _syntax_hint(text: str, message: str) -> str:
    at = re.search(r"line (\d+)", message)
    line = text.split("\n")[int(at[1]) - 1].strip() if at else text.strip().rpartition("\n")[2]
    if re.search(r"=\s*-?\d+,\d", line):
        return f". Write a decimal point, not a comma, in {line[:80]!r}"
    return f". Write key = value, with text in straight quotes, or start a comment with #, in {line[:80]!r}"


def parse_pairs(pairs: Iterable[str], option: str) -> dict[str, str]:
    """The KEY=VALUE arguments of a repeatable option; the last of a key wins, with a warning."""
    values: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"{option} {pair}: write it as KEY=VALUE")
        name, value = key.strip().lower(), value.strip()
        if values.get(name, value) != value:
            message = f"{option} {key.strip()} is given as {values[name]} and as {value}; only the last is used"
            warnings.warn(message, SpincountWarning, stacklevel=2)
        values[name] = value
    return values
