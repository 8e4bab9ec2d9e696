"""Reads numbers as people write them, with either decimal mark and with their thousands set apart."""

import math
import re

from firmware_bridge.errors import InputError

# What a spreadsheet, in any language, or a program writes in place of a value.
NO_VALUE = re.compile(r"(?i:nan|-?inf(?:inity)?|n/a|null)|NA|#(?:N/[A-Z]+|NV|[¡¿]?[A-Z][\w/]*[!?])")
AMBIGUOUS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([,.'’ \xa0\u2009\u202f])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")


def parse_number(cell: str, where: str, decimal: str = "") -> float:
    """A finite number. Whether 1,000 is one or a thousand is settled by `decimal`, the mark used around it."""
    if not decimal and "," in cell and AMBIGUOUS.fullmatch(cell):
        raise ambiguous(cell, where)
    value = to_number(cell, decimal or ".")
    if value is None:
        raise InputError(
            f"{where}: {cell[:40]!r} is not a number" if cell else f"{where}: the cell is empty; fill it in"
        )
    return value


def to_number(cell: str, decimal: str = ".") -> float | None:
    if (grouped := _GROUPED.fullmatch(cell)) and not (grouped[1] == decimal and AMBIGUOUS.fullmatch(cell)):
        cell = cell.replace(grouped[1], "")
    try:
        value = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return value if math.isfinite(value) and "_" not in cell else None


def decimal_mark(cell: str) -> str:
    """The decimal mark that this cell shows its writer to use, if it shows one."""
    marks = re.findall("[.,]", cell)
    if not marks or AMBIGUOUS.fullmatch(cell) or to_number(cell) is None:
        return ""
    return marks[-1] if marks.count(marks[-1]) == 1 else ",."[marks[-1] == ","]


def ambiguous(cell: str, where: str) -> InputError:
    whole, part = re.split("[.,]", cell)
    return InputError(
        f"{where}: {cell!r} may have a decimal mark or one for thousands; write {whole}.{part}0 or {whole}{part}"
    )
