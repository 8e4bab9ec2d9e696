"""Splits a text file into its heading and its columns of numbers, where no column need have a name."""

import re
from array import array
from pathlib import Path
from typing import NamedTuple

import numpy as np

from controller.fids.fid import MAX_POINTS
from controller.files.numbers import NO_VALUE
from controller.files.sheet import BLANK, MAX_TITLE_LINES, Sheet, are_units, split_cells, split_names, split_quantity
from controller.files.units import bare_unit, base_of, size, split_unit
from firmware_bridge.errors import InputError

MAX_BYTES = 48 << 20
MAX_ROWS = 2 * MAX_POINTS + 2
MAX_COLUMNS = 8
_NUMBER_FIRST = re.compile(rf"[{BLANK}(]*[-+−]?[.,]?\d[-+−\d.eEij)]*(?:[{BLANK}]|$)")
_COMPLEX = re.compile(r"\(?([-+]?[\d.,]+(?:[eE][-+]?\d+)?) ?\+?([-+]) ?([\d.,]+(?:[eE][-+]?\d+)?)[ij]\)?")


class Columns(NamedTuple):
    heading: list[str]  # the lines above the numbers
    names: list[str]  # the last of those, if it has a cell for each column, with the units of a row under it
    values: np.ndarray
    lines: np.ndarray  # the line number of each row
    maybe_decimals: bool  # whether the two columns could as well be one, with decimal commas


def read_columns(path: Path) -> Columns:
    """A header is welcome, but not needed."""
    sheet = Sheet(path, MAX_BYTES)
    top = [(number, line.strip(" ")) for number, line in sheet.top]
    # A title may be a date or a number, so the rows start where several in succession are numbers.
    numeric = [bool(_NUMBER_FIRST.match(line)) for _, line in top]
    start = next((at for at in range(min(len(top) - 3, MAX_TITLE_LINES)) if all(numeric[at : at + 8])), None)
    if start is None:
        raise InputError(f"{path}: no rows of numbers start in its first {MAX_TITLE_LINES} lines; give a point a line")
    body = [line for (_, line), is_numeric in zip(top[start:], numeric[start:], strict=True) if is_numeric][2:]
    separator = sheet.separator = _separator(body)
    width = len(_cells(body[-1], separator))
    if not 0 < width <= MAX_COLUMNS:
        raise InputError(f"{path}: {width} columns; give one FID, with a point a line")
    while len(_cells(top[start][1], separator)) == 1 < width:
        start += 1
    # A faulty row among the first few is not a title.
    while start and _is_row(_cells(top[start - 1][1], separator), width):
        start -= 1
    heading = [line for _, line in top[:start]]
    names = _names(path, heading, separator, width)
    # A column of words is a remark.
    kept = [at for at in range(width) if any(_holds_number(_cells(line, separator)[at : at + 1]) for line in body)]
    units = [split_quantity(cell)[1] for cell in _cells(body[-1], separator)]
    if any(units):
        names = [
            _with_unit(path, *pair) for pair in zip(names if len(names) == width else [""] * width, units, strict=True)
        ]
    names = [names[at] for at in kept] if len(names) == width else []
    if not kept:
        raise InputError(f"{path}, line {top[start][0]}: no column of numbers; separate them by commas or semicolons")
    values, numbers = array("d"), array("q")
    sheet.start, sheet.texts = top[start][0] - 1, set(range(width)) - set(kept)
    for number, row in sheet.rows(MAX_ROWS):
        cells, where = _parts([cell.strip() for cell in row]), f"{path}, line {number}"
        if not kept[-1] < len(cells) <= width:
            raise InputError(
                f"{where}: {len(cells)} cells where other rows have {width}; mend or delete the row, and with decimal "
                "commas separate the columns by semicolons"
            )
        values.extend(sheet.number(cells[at].removesuffix(units[at]).rstrip(), where) for at in kept)
        numbers.append(number)
    maybe_decimals = all(re.fullmatch(r"-?\d+,\d+", line) for line in body)
    return Columns(heading, names, np.reshape(values, (-1, len(kept))), np.array(numbers), maybe_decimals)


def _names(path: Path, heading: list[str], separator: str, width: int) -> list[str]:
    def split(line: str) -> list[str]:
        cells = split_cells(line.lstrip("#% "), separator)
        return cells if len(cells) == width else split_names(line, " ")

    if len(heading) > 1 and len(names := split(heading[-2])) == width:
        below = split_cells(heading[-1].lstrip("#% "), separator)
        units = [bare_unit(cell) for cell in below] + [""] * (width - len(below))
        # The last line could also be a header under a title.
        timed = any(re.fullmatch("t|time", split_unit(name)[0], re.IGNORECASE) for name in names)
        if len(units) == width and are_units(below) and (timed or any(size(unit, "s") for unit in units)):
            return [_with_unit(path, name, unit) for name, unit in zip(names, units, strict=True)]
    return split(heading[-1]) if heading else []


def _with_unit(path: Path, name: str, unit: str) -> str:
    stem, own = split_unit(name)
    base = base_of(own)
    if own and unit and (size(own, base) != size(unit, base) if base else own != unit):
        raise InputError(f"{path}: {name[:40]!r} has the unit {unit[:40]!r} under it; correct one of them")
    return f"{stem} ({unit})" if unit else name


def _separator(rows: list[str]) -> str:
    marks = [mark for mark in ";\t|" if all(mark in row for row in rows)]
    spaced = all(re.search(r'[\d)"] +[-+−.\d("]', row) for row in rows)
    return marks[0] if marks else " " if spaced else ","


def _holds_number(cells: list[str]) -> bool:
    return any(_NUMBER_FIRST.match(cell) or NO_VALUE.fullmatch(cell) for cell in cells)


def _is_row(cells: list[str], width: int) -> bool:
    """Two cells with a number only in the second are a key and its value."""
    numeric = [bool(_NUMBER_FIRST.fullmatch(cell) or NO_VALUE.fullmatch(cell)) for cell in cells]
    return len(cells) == width and (numeric[0] or sum(numeric) > 1)


def _cells(line: str, separator: str) -> list[str]:
    return _parts(split_cells(line, separator))


def _parts(cells: list[str]) -> list[str]:
    """With a complex number as two."""
    while cells and not cells[-1]:
        cells.pop()
    if cells and len(cells[-1]) < 100 and (parts := _COMPLEX.fullmatch(cells[-1])):
        cells[-1:] = parts[1], parts[2] + parts[3]
    return cells
