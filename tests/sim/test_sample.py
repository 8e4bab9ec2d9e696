"""Sample files of regions and of analytes."""

import pytest
import tomli_w
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from firmware_bridge import InputError
from sim import load_sample
from sim.sample import MAX_ANALYTES, MAX_REGIONS, Sample

REGION = {"name": "alkyl", "ppm": [0, 45], "t1_s": [0.2, 4], "t2_s": [0.03, 1]}
LINE = {"ppm": 1.0, "weight": 1.0, "t1_s": 1.0, "t2_s": 0.5}


def written(path, **values):
    path.parent.mkdir(exist_ok=True)
    path.write_text(tomli_w.dumps({"format_version": 2, "name": path.stem, "nucleus": "13C"} | values))
    return path


@pytest.mark.parametrize(
    ("preset", "names"),
    [
        ("any-carbon", ["carbon"]),
        ("soil-carbon", ["alkyl", "O-alkyl", "aromatic", "carbonyl"]),
        ("soil-phosphorus", ["orthophosphate", "monoesters", "diesters", "pyrophosphate"]),
        ("oil-and-water", ["oil", "water"]),
    ],
)
def test_the_presets_have_their_regions(preset, names):
    assert [region.name for region in load_sample(preset).regions] == names


def test_a_mixture_finds_files_from_its_own_folder_and_is_stored_whole(tmp_path):
    written(tmp_path / "lab/one.toml", lines=[LINE])
    written(tmp_path / "lab/inner.toml", analytes=["one.toml", "Caffeine-13C"])
    sample = load_sample(written(tmp_path / "tube.toml", analytes=["lab/inner.toml", "any-carbon"]))
    assert [one.name for one in sample.components] == ["one", "caffeine-13c", "carbon"]
    assert Sample.model_validate_json(sample.model_dump_json()) == sample


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({}, "give lines, or regions, or analytes"),
        ({"lines": [LINE], "regions": [REGION]}, "only one of those keys"),
        ({"regions": [REGION, REGION | {"name": "ALKYL"}]}, "named 'alkyl'"),
        ({"regions": [REGION | {"t2_s": [5, 6]}]}, "every t2_s is above every t1_s"),
        ({"regions": [REGION | {"t1_s": [0.001, 50]}]}, "narrow them"),
        ({"regions": [REGION | {"ppm": [1]}]}, "ppm"),
        ({"regions": [REGION | {"name": str(n)} for n in range(MAX_REGIONS + 1)]}, str(MAX_REGIONS)),
        ({"analytes": ["caffeine-13c"] * (MAX_ANALYTES + 1)}, f"limit of {MAX_ANALYTES}"),
        ({"analytes": ["tube.toml"] * 16}, "is one in itself"),
        ({"analytes": ["missing.toml"]}, "missing.toml"),
        ({"analytes": ["water"]}, "counts only 13C"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, values, words):
    with pytest.raises(InputError, match=words):
        load_sample(written(tmp_path / "tube.toml", **values))


RANGES = st.lists(st.floats(-1, 200) | st.floats(), min_size=2, max_size=2)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(ppm=RANGES, t1_s=RANGES | st.just([4, 0.2]), t2_s=RANGES | st.just([1, 0.03]))
def test_any_ranges_are_refused_or_hold_real_lines(tmp_path, ppm, t1_s, t2_s):
    try:
        sample = load_sample(
            written(tmp_path / "any.toml", regions=[REGION | {"ppm": ppm, "t1_s": t1_s, "t2_s": t2_s}])
        )
    except InputError as error:
        assert "any.toml" in str(error)
    else:
        assert sample.regions[0].ppm == (min(ppm), max(ppm))
        assert all(0 < line.t2_s <= line.t1_s for line in sample.stand_in.lines)
