"""A log is read the same however it was saved, and its faults are handled or refused by name."""

import warnings
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from controller.regulator_training import log_reading
from controller.regulator_training.log_reading import choose_roles, read_log
from firmware_bridge.errors import InputError, SpincountWarning
from policies.regulators.log import PRESETS

MAGNET = PRESETS["magnet"]
HEADER = ",".join(["time_s", *MAGNET.columns])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("logs") / "log.csv"


def write(path, steps, header=HEADER, time=lambda step: step / 15):
    """Each row holds its step's number."""
    path.write_text("\n".join([header, *(f"{time(step)}" + f",{step}" * 6 for step in steps)]))
    return path


@given(
    rows=arrays(float, st.tuples(st.integers(2, 8), st.just(6)), elements=st.floats(-1e9, 1e9)),
    preset=st.sampled_from(sorted(PRESETS)),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,"]),
    order=st.permutations(range(7)),
    title=st.sampled_from(["", "\ufeff", "Magnet 2, night of 3 May\n\n"]),
    case=st.sampled_from([str, str.upper, str.lower]),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
)
def test_any_way_of_saving_gives_the_same_log(path, rows, preset, marks, order, title, case, ending):
    roles = PRESETS[preset]
    numbers = [
        [repr(value).replace(".", marks[1]) for value in (at / 15, *row)] for at, row in enumerate(rows.tolist())
    ]
    lines = [[case(name) for name in ("time_s", *roles.columns)], *numbers]
    path.write_bytes((title + ending.join(marks[0].join(cells[at] for at in order) for cells in lines)).encode())
    log = read_log(path, roles)
    assert (log.rows == rows).all() and log.follows[1:].all() and log.step_s == pytest.approx(1 / 15)


@given(
    dropped=st.sets(st.integers(0, 59), max_size=12), doubled=st.lists(st.integers(0, 59)), newest_first=st.booleans()
)
def test_gaps_are_marked_and_repeats_dropped(path, dropped, doubled, newest_first):
    steps = sorted((step for step in [*range(60), *doubled] if step not in dropped), reverse=newest_first)
    with warnings.catch_warnings(action="ignore", category=SpincountWarning):
        log = read_log(write(path, steps), MAGNET)
    kept = sorted(set(steps))
    assert log.rows[:, 1].tolist() == kept
    assert log.follows.tolist() == [step - 1 in kept for step in kept]
    assert log.rows[log.unbroken(5), 1].tolist() == [step for step in kept if set(range(step - 5, step)) <= set(kept)]


@given(st.text('0123456789,,,;.-:e"n\n\n\0 ', max_size=120))
def test_any_text_is_read_or_refused(path, text):
    path.write_text(f"{HEADER}\n0,1,2,3,4,5,6\n{text}")
    with warnings.catch_warnings(action="ignore", category=SpincountWarning):
        try:
            log = read_log(path, MAGNET)
        except InputError as error:
            assert str(path) in str(error)
        else:
            assert np.isfinite(log.rows).all() and log.step_s > 0


def test_two_logs_joined_are_not_interleaved(path):
    log = read_log(write(path, range(20), time=lambda step: step % 10 / 15), MAGNET)
    assert log.rows[:, 0].tolist() == list(range(20)) and np.flatnonzero(~log.follows).tolist() == [0, 10]


def test_dates_are_times_and_no_time_is_warned_of(path):
    start = datetime(2020, 3, 10, 23, 59, 59)
    write(path, [0, 1, 2, 30, 31], HEADER.replace("time_s", "Timestamp"), lambda step: start + timedelta(0, step / 15))
    assert read_log(path, MAGNET).follows.tolist() == [False, True, True, False, True]
    with pytest.warns(SpincountWarning, match="no column time_s"):
        assert read_log(write(path, [0, 1, 30], HEADER.replace("time_s", "cycle")), MAGNET).follows[1:].all()
    assert not read_log(write(path, [0, 1, 2, 30], HEADER.replace("time_s", "t")), MAGNET, "t").follows[-1]


@pytest.mark.parametrize("cell", ["", "NaN"])
def test_an_unread_cell_makes_a_gap(path, cell):
    path.write_text(write(path, range(9)).read_text().replace(",4\n", f",{cell}\n"))
    with pytest.warns(SpincountWarning, match="1 rows with an empty cell, most often in column 'load_a'"):
        assert read_log(path, MAGNET).follows.tolist() == [False, True, True, True, False, True, True, True]


@pytest.mark.parametrize(("preset", "name"), [(key, name) for key, roles in PRESETS.items() for name in roles.columns])
def test_a_missing_column_is_named(path, preset, name):
    write(path, range(5), ",".join(["time_s", *PRESETS[preset].columns]).replace(name, "other"))
    with pytest.raises(InputError, match=f"{path}.*column '{name}'"):
        read_log(path, PRESETS[preset])


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        (lambda step: step // 15, "repeated times"),
        (lambda _: 0, "same in every row"),
        (lambda _: "03/10/2020 14:05", "line 2: time_s.*not a time"),
        (lambda step: "inf" if step == 3 else step, "line 5: time_s.*not a number"),
        (lambda _: 1e300, "beyond the limit"),
    ],
)
def test_useless_times_are_refused(path, time, cause):
    with pytest.raises(InputError, match=cause):
        read_log(write(path, range(60), time=time), MAGNET)


def test_the_limit_of_rows(path, monkeypatch):
    monkeypatch.setattr(log_reading, "MAX_ROWS", 10)
    with pytest.raises(InputError, match="limit of 10 rows"):
        read_log(write(path, range(11)), MAGNET)


def test_roles():
    assert choose_roles("Booster", None, "miss", ["none"]).columns == ("B:VIMIN", "miss")
    with pytest.raises(InputError, match="'load_a' has two roles"):
        choose_roles("magnet", "load_a", None, None)
    with pytest.raises(InputError, match="magnet, booster"):
        choose_roles("linac", None, None, None)
