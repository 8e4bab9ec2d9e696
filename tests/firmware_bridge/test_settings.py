from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from firmware_bridge import InputError, Rig, load_rig
from firmware_bridge.rig import PRESETS
from firmware_bridge.settings import read_text

PAPER = (PRESETS / "paper.toml").read_text()


def test_a_file_from_windows_with_other_letter_case_is_the_same_rig(tmp_path):
    text = PAPER.replace("noise =", "Noise =").replace("tick_s", "TICK_S").replace("\n", "\r\n\r\n")
    (tmp_path / "rig.toml").write_text(text, encoding="utf-8-sig")
    assert load_rig(tmp_path / "rig.toml") == load_rig("PAPER")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("noize = 5", "rig.toml: unknown key 'noize'; did you mean 'noise'"),
        ("noise = 5,5", "decimal point"),
        ("My rig\nnoise = 5", "line 1.*start a comment with #"),
        ("noise = -1", "noise: .*greater than or equal to 0"),
        ("noise = nan", "noise: .*finite"),
        ("noise = true", "cannot be true or false"),
        ("noise = 1\nNOISE = 2", "given twice"),
        ("", "noise: missing"),
        ("noise = 1\nformat_version = 2", "format_version"),
        pytest.param("noise = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * (2 << 20), "limit of 1 MiB", id="large"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, named):
    (tmp_path / "rig.toml").write_text(text)
    with pytest.raises(InputError, match=named):
        load_rig(tmp_path / "rig.toml")


@given(st.integers(0, len(PAPER)), st.integers(0, 30), st.binary(max_size=12))
def test_any_damage_gives_a_rig_or_a_message(tmp_path_factory, at, cut, inserted):
    path = tmp_path_factory.getbasetemp() / "damaged.toml"
    path.write_bytes(PAPER.encode()[:at] + inserted + PAPER.encode()[at + cut :])
    with suppress(InputError):
        assert isinstance(load_rig(path), Rig)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be"])
def test_a_rig_opens_in_the_encodings_of_windows(tmp_path, encoding):
    mark = "\ufeff" * encoding.endswith("be")
    (tmp_path / "rig.toml").write_text(f'{mark}name = "Müller"\nnoise = 5  # µV at 25 °C', encoding=encoding)
    rig = load_rig(tmp_path / "rig.toml")
    assert (rig.name, rig.noise) == ("Müller", 5)


@settings(derandomize=True, deadline=None)
@given(st.text("01.,;#= \nCaéüµ°±²€–−水Ж", max_size=30), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
@example("0°C", "utf-8")
@example("MüllerMüller", "utf-8")
def test_unicode_is_never_taken_for_a_code_page(tmp_path_factory, text, encoding):
    path = tmp_path_factory.getbasetemp() / "text"
    path.write_bytes(text.encode(encoding))
    assert read_text(path, 1000) == text
