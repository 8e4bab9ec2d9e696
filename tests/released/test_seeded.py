"""A seeded command gives the numbers that the release gave."""

import pytest

from tests.released.records import record, replay

GAVE = record("seeded.json")


@pytest.mark.parametrize("name", GAVE)
def test_a_seeded_command_gives_what_it_gave(spincount, lab, name):
    assert replay(spincount, GAVE[name]) == []
