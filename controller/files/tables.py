"""Reads tables as people save them: any separator and letter case, decimal commas, titles and empty rows."""

import csv
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from firmware_bridge.errors import InputError

MAX_TABLE_BYTES = 512 << 20
MAX_LINE_CHARACTERS = 1 << 16
MAX_TITLE_LINES = 100
_SEPARATORS = ",;\t|"


def read_rows(
    path: Path, columns: Sequence[str], max_rows: int, optional: Sequence[str] = ()
) -> Iterator[tuple[int, list[str]]]:
    """The line number and the cells of `columns`, for each row below the header that is not empty or a comment.

    The cells of `optional` follow, and are empty if the table has no such column.
    """
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_TABLE_BYTES >> 20} MiB")
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from _rows(
                _bounded(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), path), path, columns, max_rows, optional
            )
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as CSV in UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV table ({error}); check its quotation marks") from None


def _bounded(lines: Iterator[str], path: Path) -> Iterator[str]:
    for line in lines:
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError(f"{path}: a line is longer than the limit of {MAX_LINE_CHARACTERS} characters")
        yield line


def _rows(
    lines: Iterator[str], path: Path, columns: Sequence[str], max_rows: int, optional: Sequence[str]
) -> Iterator[tuple[int, list[str]]]:
    header_line, separator, names = _find_header(lines, path, columns)
    places = [
        names.index(name) if name in names else MAX_LINE_CHARACTERS for name in map(_column_name, [*columns, *optional])
    ]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    count = 0
    for cells in reader:
        line = header_line + reader.line_num
        if not "".join(cells).strip() or cells[0].startswith("#"):
            continue
        if "".join(cells[len(names) :]).strip():
            raise InputError(
                f"{path}, line {line}: {len(cells)} cells under a header of {len(names)}; "
                "with decimal commas, separate the columns by semicolons"
            )
        count += 1
        if count > max_rows:
            raise InputError(f"{path}: more than the limit of {max_rows} rows")
        yield line, [cells[place].strip() if place < len(cells) else "" for place in places]
    if not count:
        raise InputError(f"{path}: no rows below the header")


def _find_header(lines: Iterator[str], path: Path, columns: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header's line number, separator and names. Leaves `lines` at the first row below it."""
    wanted = [_column_name(column) for column in columns]
    for number, line in enumerate(itertools.islice(lines, MAX_TITLE_LINES), 1):
        # A lone column has no separator, and its commas are decimal ones: so the comma loses a tie.
        for separator in sorted(_SEPARATORS, key=lambda mark: (-line.count(mark), mark == ",")):
            names = [_column_name(cell) for cell in next(csv.reader([line], delimiter=separator), [])]
            if all(name in names for name in wanted):
                if twice := [name for name in wanted if names.count(name) > 1]:
                    raise InputError(f"{path}, line {number}: two columns are named '{twice[0]}'; keep one")
                return number, separator, names
    raise InputError(
        f"{path}: no header with the column{'s' * (len(columns) > 1)} {', '.join(map(repr, columns))} in the first "
        f"{MAX_TITLE_LINES} lines; add one, with commas, semicolons or tabs between the columns"
    )


def _column_name(cell: str) -> str:
    """`Concentration (mM)` and `concentration_mM` are the same column. The devices `B:VIMIN` and `B_VIMIN` are not."""
    return "_".join(re.findall(r"[^\W_]+(?::[^\W_]+)*", cell.lower()))


def parse_number(cell: str, where: str) -> float:
    """A finite number, written with a decimal point or a decimal comma."""
    try:
        value = float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or "_" in cell:
        raise InputError(
            f"{where}: {cell[:40]!r} is not a number" if cell else f"{where}: the cell is empty; fill it in"
        )
    return value
