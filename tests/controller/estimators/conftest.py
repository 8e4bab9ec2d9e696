import pytest
import tomli_w

import spincount as api

PHYTATE = [(5.6, 1, 1, 0.1), (4.7, 2, 1, 0.1), (4.35, 2, 1, 0.1), (4.2, 1, 1, 0.1)]


@pytest.fixture
def compound(tmp_path):
    """Writes a sample file. Each line is its ppm, weight, T1 and T2."""

    def write(name, nucleus, lines):
        rows = [dict(zip(("ppm", "weight", "t1_s", "t2_s"), map(float, line), strict=True)) for line in lines]
        (path := tmp_path / f"{name}.toml").write_text(tomli_w.dumps({"name": name, "nucleus": nucleus, "lines": rows}))
        return str(path)

    return write


@pytest.fixture
def ortho(compound):
    return compound("ortho", "31P", [(6, 1, 2, 0.2)])


@pytest.fixture
def phytate(compound):
    return compound("phytate", "31P", PHYTATE)


@pytest.fixture
def benchtop():
    """Measures on the simulated benchtop rig."""

    def measure(noise, truth, seed=1, rig=None, **options):
        return api.measure(rig="benchtop", set={"noise": noise} | (rig or {}), truth=truth, seed=seed, **options)

    return measure


def within_error(found, truth_mM, sigmas=3.5):
    return abs(found.concentration_mM - truth_mM) < sigmas * found.std_error_mM
