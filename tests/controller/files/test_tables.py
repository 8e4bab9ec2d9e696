from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controller.methods import waveform
from controller.methods.waveform import read_drive_table
from firmware_bridge import InputError, load_rig

RIG = load_rig()


@given(
    values=st.lists(st.floats(-1, 1, width=32), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t"),
    decimal_comma=st.booleans(),
    alone=st.booleans(),
    title=st.sampled_from(["", "My drive, second try\n\n", "sep=;\n", "# made by hand\n"]),
    name=st.sampled_from(["drive", "DRIVE", " Drive ", '"drive"']),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_a_table_reads_alike_however_it_was_saved(
    tmp_path_factory, values, separator, decimal_comma, alone, title, name, ending
):
    cells = [repr(value).replace(".", "," if decimal_comma else ".") for value in values]
    if separator == "," and not alone:
        cells = [f'"{cell}"' for cell in cells]
    rows = (
        [name, *cells] if alone else [f"tick{separator}{name}", *(f"7{separator}{cell}" for cell in cells), separator]
    )
    path = tmp_path_factory.getbasetemp() / "drive.csv"
    path.write_bytes((title + ending.join(rows)).encode("utf-8-sig"))
    assert read_drive_table(path, RIG).tolist() == values


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("0.5\n0.2\n", "no header with the column 'drive'"),
        ("drive\n", "no rows"),
        ("drive\n0\n1.5\n", "line 3: drive: 1.5 is outside"),
        ("drive\nnan\n", "line 2: drive: 'nan' is not a number"),
        ("tick,drive\n1,\n", "line 2: drive: the cell is empty"),
        ("tick,drive\n1,0,5\n", "line 2: 3 cells under a header of 2"),
        ("drive;Drive\n0;1\n", "two columns"),
        ("drive\n" + "0\n" * 11, "limit of 10 rows"),
        pytest.param("drive\n" + "0" * 70_000, "line is longer", id="long"),
    ],
)
def test_a_mistake_is_named(tmp_path, monkeypatch, text, named):
    monkeypatch.setattr(waveform, "MAX_PERIOD_TICKS", 10)
    (tmp_path / "drive.csv").write_text(text)
    with pytest.raises(InputError, match=named):
        read_drive_table(tmp_path / "drive.csv", RIG)


@given(st.binary(max_size=40) | st.text('01.,;"-e\n\r\t\0', max_size=40).map(str.encode))
def test_any_bytes_give_a_drive_in_range_or_a_message(tmp_path_factory, body):
    path = tmp_path_factory.getbasetemp() / "noise.csv"
    path.write_bytes(b"drive\n" + body)
    with suppress(InputError):
        assert np.abs(read_drive_table(path, RIG)).max() <= 1
