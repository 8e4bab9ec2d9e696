"""Recorded series give the values that they were made with."""

import numpy as np
import pytest

from controller.fids.series import fit_series
from controller.fids.windows import Window
from firmware_bridge.errors import InputError

STEPS = np.arange(1, 9)
NUTATION = np.sin(2 * np.pi * 20e3 * 8e-6 * STEPS)
RECOVERY = 1 - 1.9 * np.exp(-0.5 * STEPS / 1.2)
DECAY = np.exp(-0.1 * STEPS / 0.4)
VALUES = {"nutation": 20e3, "recovery": 1.2, "decay": 0.4}
CPMG = {"PULPROG": "<cpmg>", "P": "(0..2)\n0 10 20", "D": f"(0..20)\n{'0 ' * 20}0.00049"}


def rows(recorder, sizes):
    return np.array([recorder.points(count=500, signal=1e6 * size) for size in sizes])


@pytest.mark.parametrize(
    ("kind", "sizes", "writer", "options"),
    [
        ("nutation", NUTATION, "bruker_series", {"P": "(0..1)\n3 8", "INP": "(0..1)\n0 8"}),
        ("nutation", NUTATION, "bruker_series", {"lists": {"vplist": "8\n16u\n24u\n32\n0.04m\n48\n56\n64\n72\n"}}),
        ("recovery", RECOVERY, "bruker_series", {"lists": {"vdlist": "500m\r\n1s\r\n1.5\n2\n2500ms\n3\n3,5\n4\n\n"}}),
        ("decay", DECAY, "bruker_series", {"lists": {"vclist": "\n".join(map(str, 100 * STEPS))}, **CPMG}),
        ("nutation", NUTATION, "varian", {"array": "pw", "pw": 8 * STEPS}),
        ("recovery", RECOVERY, "varian", {"array": "d2", "d2": 0.5 * STEPS}),
        ("recovery", RECOVERY, "prospa", {"nrSteps": 8, "minDelay": 500, "maxDelay": 4000, "delaySpacing": '"lin"'}),
    ],
)
def test_each_vendors_times(recorder, kind, sizes, writer, options):
    fitted = fit_series(kind, getattr(recorder, writer)(rows(recorder, sizes), **options))
    assert getattr(fitted, {"nutation": "nutation_hz", "recovery": "t1_s", "decay": "t2_s"}[kind]) == pytest.approx(
        VALUES[kind], rel=0.01
    )
    assert not fitted.flags


def test_a_train_of_short_echoes(recorder):
    echoes = np.outer(np.exp(-np.arange(1, 201) * 0.005 / 0.4), np.hanning(16) * np.exp(1j))
    folder = recorder.prospa(echoes, nrEchoes=200, echoTime=5000)
    assert fit_series("decay", folder).t2_s == pytest.approx(0.4, rel=1e-4)


def test_jcamp_pages(recorder):
    path = recorder.jcamp(recorder.points(count=500))
    head = path.read_text().partition("##NTUPLES")[0].replace("NMR FID", "NDNMRFID")
    pages = "".join(
        f"##PAGE= T1={0.5 * step}\n##DATATABLE= (T2++({symbol}..{symbol})), PROFILE\n0 {' '.join(map(str, part))}\n"
        for step, row in zip(STEPS, rows(recorder, RECOVERY), strict=True)
        for symbol, part in {"R": row.real, "I": row.imag}.items()
    )
    path.write_text(
        f"{head}##ORIGIN= Nanalysis\n##NUMDIM= 2\n##$PLOTTYPE= P2D\n##SYMBOL= T1, T2, R, I\n##VAR_DIM= 8, 500\n"
        f"##UNITS= SECONDS, SECONDS\n##FIRST= 0.5, 0\n##LAST= 4, 0.2495\n##FACTOR= 1, 1, 1, 1\n{pages}##END=\n"
    )
    assert fit_series("recovery", path).t1_s == pytest.approx(1.2, rel=0.01)


def test_a_window_chooses_the_line_and_a_stopped_series_is_cut(recorder):
    time_s = np.arange(2000) / recorder.width_hz
    lines = np.exp(np.outer([2j * np.pi * 500 - 10, 2j * np.pi * -300 - 10], time_s))
    sizes = np.column_stack([2e6 * DECAY, 1e6 * DECAY**2])
    folder = recorder.bruker_series(np.pad(sizes @ lines, ((0, 3), (0, 0))))
    for window, t2_s in [(None, 0.4), (Window(1.8, 2.2), 0.2)]:
        assert fit_series("decay", folder, window, "0.1:0.8").t2_s == pytest.approx(t2_s, rel=0.02)
    for window, times_s, message in [
        (None, None, "--times-s"),
        (None, "1,2", "8 rows"),
        (Window(90, 91), "1:2", "spans"),
    ]:
        with pytest.raises(InputError, match=message):
            fit_series("decay", folder, window, times_s)


def test_the_command_fits_a_table_and_doubts_the_wrong_curve(spincount, tmp_path):
    table = tmp_path / "echoes.csv"
    np.savetxt(table, np.column_stack([0.1 * STEPS, DECAY]), delimiter=";", header="Time (s);Amplitude")
    outcome = spincount("fit", "decay", table, "--json", "--plot", tmp_path / "t2.png")
    assert (outcome.status, outcome.result["t2_s"]) == (0, pytest.approx(0.4))
    assert (tmp_path / "t2.png").read_bytes().startswith(b"\x89PNG")
    np.savetxt(table, np.column_stack([STEPS, NUTATION]), delimiter=",", header="time_s,amplitude")
    outcome = spincount("fit", "decay", table, "--json")
    assert (outcome.status, outcome.result["valid"]) == (1, False)


def test_a_sample_comes_from_the_strongest_row(spincount, recorder, tmp_path):
    folder = recorder.varian(rows(recorder, NUTATION), array="pw", pw=8 * STEPS)
    outcome = spincount("sample", "from-fid", folder, "--out", tmp_path / "s.toml", "--json")
    assert "strongest row, 8" in outcome.err
    assert [line["hz"] for line in outcome.result["lines"]] == pytest.approx(recorder.offset_hz, abs=0.1)
    assert "--row" in spincount("export-fid", folder, "--to", tmp_path / "row.dx").err


def test_the_public_series(public):
    assert fit_series("nutation", public / "series/nutation_19f_659").nutation_hz == pytest.approx(1010.6, abs=5.7)
    assert fit_series("recovery", public / "series/inversion_recovery_1h_15").t1_s == pytest.approx(2.21, rel=0.05)


@pytest.mark.parametrize("header", ["Time (ms),Amplitude (a.u.)", "time,amplitude\nms,V"])
def test_a_table_may_be_in_milliseconds(tmp_path, header):
    table = np.column_stack([100 * STEPS, DECAY])
    np.savetxt(tmp_path / "echoes.csv", table, delimiter=",", header=header, comments="")
    assert fit_series("decay", tmp_path / "echoes.csv").t2_s == pytest.approx(0.4)


@pytest.mark.parametrize("window", [(1.7, 2.3), (1.95, 2.05), (1.9, 3.0), (1.0, 2.6)])
@pytest.mark.parametrize("phase", [0, 1.2])
def test_a_solvent_does_not_lend_its_t1(recorder, window, phase):
    delays_s, time_s = np.geomspace(0.02, 12, 9), np.arange(2000) / recorder.width_hz
    lines = np.exp(np.outer([2j * np.pi * -300 - 8, 2j * np.pi * -170 - 5], time_s))
    sizes = (1 - 2 * np.exp(-delays_s[:, None] / [0.7, 3.2])) * [1e5, 5e6 * np.exp(1j * phase)]
    noise = 300 * np.random.default_rng(0).normal(size=(9, 4000)).view(complex)
    folder = recorder.bruker_series(sizes @ lines + noise, {"vdlist": "\n".join(map(str, delays_s))})
    fitted = fit_series("recovery", folder, Window(*window))
    assert (fitted.t1_s, fitted.flags) == (pytest.approx(0.7, rel=0.01), [])


def test_only_a_sample_file_needs_a_known_nucleus(spincount, recorder, tmp_path):
    lists = {"vdlist": "\n".join(map(str, 0.5 * STEPS))}
    folder = recorder.bruker_series(rows(recorder, RECOVERY), lists, NUC1="<133Cs>")
    assert fit_series("recovery", folder).t1_s == pytest.approx(1.2, rel=0.01)
    outcome = spincount("sample", "from-fid", folder, "--out", tmp_path / "s.toml")
    assert outcome.status == 2 and "133Cs" in outcome.err


def test_a_minispec_decay_is_in_milliseconds(tmp_path):
    np.savetxt(tmp_path / "a.dps", np.column_stack([STEPS - 1, 100 * STEPS, DECAY]), "%g", "\t", "\r\n")
    assert fit_series("decay", tmp_path / "a.dps").t2_s == pytest.approx(0.4, rel=1e-4)


@pytest.mark.parametrize("step", [0.1, 100])
def test_a_mouse_decay_takes_its_unit_from_the_echo_time(tmp_path, step):
    table = tmp_path / "data-100um.dat"
    np.savetxt(table, np.column_stack([step * STEPS, 0 * DECAY, -DECAY]), "%g", "\t")
    with pytest.raises(InputError, match="no header"):
        fit_series("decay", table)
    (tmp_path / "acqu.par").write_text("echoTime = 100000\n")
    assert [fit_series("decay", path).t2_s for path in (table, tmp_path)] == pytest.approx([0.4, 0.4], rel=1e-4)
    (tmp_path / "acqu.par").write_text("echoTime = 30000\n")
    with pytest.raises(InputError, match="echoTime"):
        fit_series("decay", table)


def test_public_t1_beside_water_is_topspins(public):
    fitted = fit_series("recovery", public / "relaxation/inversionRecovery2D.zip", Window(3.1057, 3.2061))
    assert (fitted.t1_s, fitted.flags) == (pytest.approx(1.260, rel=0.03), [])


def test_public_decays_open_as_they_are(public):
    assert fit_series("decay", public / "relaxation/mouse").t2_s == pytest.approx(17.5e-3, abs=0.1e-3)
    fitted = fit_series("decay", public / "relaxation/cpmg.dps")
    assert fitted.valid and len(fitted.components) > 2 and fitted.times_s[-1] == pytest.approx(2.122, abs=1e-3)
