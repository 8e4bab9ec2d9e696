"""Asks for each standard in turn, measures it, and lists it in a table of standards."""

import csv
import itertools
import sys
from collections.abc import Callable
from pathlib import Path

from controller.calibration.standards import COLUMNS, parse_concentration
from controller.files.kinds import csv_table
from controller.files.outputs import refuse_existing, saving
from controller.results.flags import OF_THE_SCALE, advice_lines, is_valid
from controller.results.result import Result
from controller.results.wording import with_error
from controller.runfile.calibration import MAX_STANDARDS
from firmware_bridge.errors import InputError, InstrumentFault

_STANDARDS = csv_table("a table of standards", ",".join(COLUMNS).encode())


def collect_standards(measure: Callable[[float, int], Result], table: Path) -> None:
    """`measure` takes a standard's concentration and a count of the runs so far.

    The table is saved after each standard, so that a fault or Ctrl-C loses none.
    """
    refuse_existing(table)
    rows: list[tuple[str, float]] = []
    _save(rows, table)  # a folder that cannot be written to shows before the coil is driven
    try:
        for runs in itertools.count():
            if len(rows) == MAX_STANDARDS or (concentration_mM := _ask(len(rows) + 1)) is None:
                break
            result = measure(concentration_mM, runs)
            if result.fault or "interrupted" in result.flags:
                raise InstrumentFault(result.fault or "the run was stopped, so no calibration was made")
            usable = is_valid({*result.flags} - OF_THE_SCALE)
            if usable and result.concentration_mM is not None and result.std_error_mM is not None:
                rows.append((result.run_file, concentration_mM))
                _save(rows, table)
                _say(f"It reads {with_error(result.concentration_mM, result.std_error_mM)}.")
            else:
                _say(
                    "\n".join(["This run is not valid, and is left out.", *advice_lines(result.flags, result.options)])
                )
    finally:
        if rows:
            _say(f"The standards are listed in {table}, which `spincount calibrate` can fit again.")
        else:
            table.unlink()
    if not rows:
        raise InputError("no standard was measured; type each one's concentration, or give STANDARDS.csv")


def _ask(number: int) -> float | None:
    while True:
        _say(f"Put in standard {number} and type its concentration in mM (0 for a blank, nothing to finish): ", end="")
        try:
            return parse_concentration(answer, "concentration") if (answer := input().strip()) else None
        except EOFError:
            return None
        except InputError as error:
            _say(str(error))


def _say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def _save(rows: list[tuple[str, float]], table: Path) -> None:
    with saving(table, _STANDARDS) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([COLUMNS, *rows])
