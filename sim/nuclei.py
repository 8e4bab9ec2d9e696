"""The nuclei that a sample can name."""

import re
from typing import NamedTuple


class Nucleus(NamedTuple):
    gamma_mhz_per_t: float  # gamma / 2 pi of the bare nucleus
    spin: float
    abundance: float  # its natural share of the element's atoms
    element: str
    element_g_per_mol: float  # at natural abundance
    mass_number: int


NUCLEI = {
    "1H": Nucleus(42.57748, 1 / 2, 0.99985, "H", 1.008, 1),
    "2H": Nucleus(6.53590, 1, 0.00015, "H", 1.008, 2),
    "7Li": Nucleus(16.54828, 3 / 2, 0.9241, "Li", 6.94, 7),
    "13C": Nucleus(10.70840, 1 / 2, 0.0107, "C", 12.011, 13),
    "15N": Nucleus(-4.31727, 1 / 2, 0.00366, "N", 14.007, 15),
    "19F": Nucleus(40.07758, 1 / 2, 1.0, "F", 18.998, 19),
    "23Na": Nucleus(11.26884, 3 / 2, 1.0, "Na", 22.990, 23),
    "27Al": Nucleus(11.10309, 5 / 2, 1.0, "Al", 26.982, 27),
    "31P": Nucleus(17.25145, 1 / 2, 1.0, "P", 30.974, 31),
}


def nucleus_name(text: str) -> str:
    """The table's spelling of `13C`, `c13`, `C-13`, `^13C` or `<13C>`."""
    name = "".join(re.findall(r"\d", text)) + "".join(re.findall(r"[A-Za-z]", text)).capitalize()
    if name not in NUCLEI:
        raise ValueError(f"unknown nucleus; choose from {', '.join(NUCLEI)}")
    return name
