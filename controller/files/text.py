"""Makes a stored name safe to show, on a terminal or in a spreadsheet."""

import re


def printable(text: str) -> str:
    """`text` with each character that a terminal or a layout would act on written as its escape."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def as_text(text: str) -> str:
    """`text` as a cell that a spreadsheet will not run as a formula."""
    text = re.sub(r";(?=[\s\"]*[=+@-])", ";'", text)  # where the decimal mark is a comma, a semicolon starts a cell
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")) else text
