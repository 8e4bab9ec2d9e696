"""Splits a text file into its heading and its columns of numbers, where no column need have a name."""

import csv
import io
import itertools
import re
from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from controller.fids.fid import MAX_POINTS, MIN_POINTS
from controller.files.tables import MAX_LINE_CHARACTERS, MAX_TITLE_LINES, parse_number
from firmware_bridge.errors import InputError
from firmware_bridge.settings import read_text

MAX_BYTES = 48 << 20
MAX_LINES = 2 * MAX_POINTS + MAX_TITLE_LINES
MAX_COLUMNS = 8
_BLANK = " \t\r\n\xa0,;|\"'"
_NUMBER_FIRST = re.compile(rf"[{_BLANK}(]*[-+−]?[.,]?\d[-+−\d.eEij)]*(?:[{_BLANK}]|$)")
_NO_VALUE = re.compile(r"nan|-?inf(?:inity)?|n/a|#[A-Z/0]{3,5}[!?]|#N/A", re.IGNORECASE)
_COMPLEX = re.compile(r"\(?([-+]?[\d.,]+(?:[eE][-+]?\d+)?) ?\+?([-+]) ?([\d.,]+(?:[eE][-+]?\d+)?)[ij]\)?")


class Columns(NamedTuple):
    heading: list[str]  # the lines above the numbers
    names: list[str]  # the last of those, if it has a cell for each column
    values: np.ndarray
    lines: np.ndarray  # the line number of each row
    maybe_decimals: bool  # whether the two columns could as well be one, with decimal commas


def read_columns(path: Path) -> Columns:
    lines = _lines(path)
    top = list(itertools.islice(lines, MAX_TITLE_LINES + MIN_POINTS))
    # A title may be a date or a number, so the rows start where several in succession are numbers.
    numeric = [bool(_NUMBER_FIRST.match(line)) for _, line in top]
    start = next((at for at in range(min(len(top) - 7, MAX_TITLE_LINES)) if all(numeric[at : at + 8])), None)
    if start is None:
        raise InputError(
            f"{path}: no rows of numbers start in its first {MAX_TITLE_LINES} lines; give an FID with a point a line"
        )
    body = [line for (_, line), is_numeric in zip(top[start:], numeric[start:], strict=True) if is_numeric][2:]
    separator = _separator(body)
    width = len(_cells(body[-1], separator))
    if not 0 < width <= MAX_COLUMNS:
        raise InputError(f"{path}: {width} columns; give one FID, with a point a line")
    while len(_cells(top[start][1], separator)) == 1 < width:
        start += 1
    # A faulty row among the first few is not a title.
    while start and _is_row(_cells(top[start - 1][1], separator), width):
        start -= 1
    heading = [line for _, line in top[:start]]
    header = heading[-1].lstrip("#% ") if heading else ""
    names = _cells(header, separator)
    if len(names) != width:
        names = re.findall(r"[^\s,;(\[]+(?:\s*[(\[][^)\]]*[)\]])?", header)
    # A column of words is a remark.
    kept = [at for at in range(width) if any(_holds_number(_cells(line, separator)[at : at + 1]) for line in body)]
    names = [names[at] for at in kept] if len(names) == width else []
    if not kept:
        raise InputError(f"{path}, line {top[start][0]}: no column of numbers; separate them by commas or semicolons")
    values, numbers = array("d"), array("q")
    for number, line in itertools.chain(top[start:], lines):
        if line.startswith(("#", "%")) and not _NO_VALUE.match(line):
            continue
        cells, where = _cells(line, separator), f"{path}, line {number}"
        if not kept[-1] < len(cells) <= width:
            raise InputError(
                f"{where}: {len(cells)} cells where other rows have {width}; mend or delete the row, and with decimal "
                "commas separate the columns by semicolons"
            )
        values.extend(parse_number(cells[at], where) for at in kept)
        numbers.append(number)
    maybe_decimals = all(re.fullmatch(r"-?\d+,\d+", line) for line in body)
    return Columns(heading, names, np.reshape(values, (-1, len(kept))), np.array(numbers), maybe_decimals)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    text = read_text(path, MAX_BYTES)
    if max(text.count("\n"), text.count("\r")) > MAX_LINES:
        raise InputError(f"{path}: more than the limit of {MAX_LINES} lines; give a single 1D FID")
    # Read again from its bytes, since StringIO would take four for each character.
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8"), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(f"{path}, line {number}: longer than {MAX_LINE_CHARACTERS} characters; put a point a line")
        if line.strip(_BLANK):
            yield number, line.strip()


def _separator(rows: list[str]) -> str:
    marks = [mark for mark in ";\t|" if all(mark in row for row in rows)]
    spaced = all(re.search(r'[\d)"] +[-+−.\d("]', row) for row in rows)
    return marks[0] if marks else " " if spaced else ","


def _holds_number(cells: list[str]) -> bool:
    return any(_NUMBER_FIRST.match(cell) or _NO_VALUE.fullmatch(cell) for cell in cells)


def _is_row(cells: list[str], width: int) -> bool:
    """Two cells with a number only in the second are a key and its value."""
    numeric = [bool(_NUMBER_FIRST.fullmatch(cell) or _NO_VALUE.fullmatch(cell)) for cell in cells]
    return len(cells) == width and (numeric[0] or sum(numeric) > 1)


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if '"' in line else None
    cells = [cell.strip() for cell in cells or line.split(separator if separator != " " else None)]
    while cells and not cells[-1]:
        cells.pop()
    if cells and len(cells[-1]) < 100 and (parts := _COMPLEX.fullmatch(cells[-1])):
        cells[-1:] = parts[1], parts[2] + parts[3]
    return cells
