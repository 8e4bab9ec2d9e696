"""The components of many results, as columns of a spreadsheet."""

from collections.abc import Sequence

from controller.files.text import as_text, printable
from controller.results.result import Component

_KEYS = ("concentration_mM", "std_error_mM")


def component_cells(results: Sequence[Sequence[Component]]) -> tuple[list[str], list[list[float | None]]]:
    """The headings, and each result's cells. A component has columns if some result has it beside another."""
    names = dict.fromkeys(one.name for components in results if len(components) > 1 for one in components)
    by_name = [{one.name: one for one in components} for components in results]
    return (
        [as_text(printable(f"{name}.{key}")) for name in names for key in _KEYS],
        [[getattr(own.get(name), key, None) for name in names for key in _KEYS] for own in by_name],
    )
