"""Writes a sample as a commented TOML file."""

from collections.abc import Sequence

import tomli_w

from sim.sample import Sample

_KEYS = (
    "# ppm: chemical shift. weight: atoms per molecule.\n# t1_s, t2_s: longitudinal and transverse relaxation times."
)


def sample_toml(sample: Sample, notes: Sequence[str]) -> str:
    """The file's text, headed by a comment for each note."""
    # Escaped, so that a line break in a note cannot end its comment.
    comments = "".join(f"# {note.encode('unicode_escape').decode()}\n" for note in notes)
    lines = "\n".join(f"[[lines]]\n{tomli_w.dumps(line.model_dump())}" for line in sample.lines)
    return f"{comments}{tomli_w.dumps(sample.model_dump(exclude={'lines'}, exclude_none=True))}\n{_KEYS}\n{lines}"
