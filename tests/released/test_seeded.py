"""A seeded command gives the numbers that the release gave."""

import pytest

from sim.nuclei import NUCLEI
from tests.released.records import record, replay

GAVE = record("seeded.json")


@pytest.mark.parametrize("name", GAVE)
def test_a_seeded_command_gives_what_it_gave(spincount, lab, name, monkeypatch):
    if name == "plan-from-a-coil":  # the release had this constant wrong, and the noise of a coil follows from it
        monkeypatch.setitem(NUCLEI, "13C", NUCLEI["13C"]._replace(abundance=0.0111))
    assert replay(spincount, GAVE[name]) == []
