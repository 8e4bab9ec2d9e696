"""Listing, reanalysis, reports and a batch's CSV."""

import base64
import csv
import hashlib
import math
import re
from datetime import UTC, datetime
from html.parser import HTMLParser
from pathlib import Path
from unittest.mock import Mock

import h5py
import pytest

from controller.records import listing
from controller.records.budget import budget_of
from controller.records.listing import list_runs
from controller.records.report import report_html
from controller.results.flags import FLAGS
from controller.results.wording import with_error
from controller.runfile.reader import open_run
from sim.sample import PRESETS


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += re.sub(r"\s+", " ", data)


@pytest.fixture
def measure(spincount):
    return lambda *options: spincount("measure", "--seconds", 0.5, "--seed", 1, "--json", *options).result


def forget_result(path):
    with h5py.File(path, "r+") as file:
        file["result"][()] = b""
        del file["digest"]


def test_runs_are_listed_newest_first_and_filtered(spincount, stored, header):
    water = header.sample.model_copy(update={"name": "Tap Water"})
    stored("a", started=datetime(2025, 3, 3, 12, tzinfo=UTC), sample=water, result={"valid": True, "flags": []})
    stored("b", started=datetime(2025, 1, 1, 12, tzinfo=UTC), method="ernst")
    forget_result(stored("c", started=datetime(2025, 2, 2, 12, tzinfo=UTC)))
    for options, names in {
        "": "acb",
        "--limit 2": "ac",
        "--sample water": "a",
        "--method ERN --limit 1": "b",
        "--rig bench": "",
        "--state valid": "a",
        "--state unfinished": "c",
        "--flag no_excitation": "b",
        "--since 2025-01-20": "ac",
        "--since 2025-01-20 --until 2025-03-03T12:00:00Z": "c",
    }.items():
        assert "".join(run["name"] for run in spincount("runs", "--json", *options.split()).results) == names
    for options, cause in {"--flag drifted": "drift,", "nowhere": "no such", "--since 0001-01-01": "too far"}.items():
        outcome = spincount("runs", *options.split())
        assert outcome.status == 2 and cause in outcome.err


def test_a_listing_opens_only_what_changed(stored, home, monkeypatch):
    paths = [stored(name) for name in "abc"]
    first = list_runs()
    monkeypatch.setattr(listing, "summarise_run", opened := Mock(wraps=listing.summarise_run))
    assert list_runs() == first and not opened.called
    paths[0].unlink()
    paths[1].write_text("gone")
    assert [run.state for run in list_runs()] == ["unreadable", "invalid"] and opened.call_count == 1
    (index,) = (home / "cache").iterdir()
    index.write_text("{")
    assert len(list_runs()) == 2


def test_a_batch_exports_as_csv(spincount, tmp_path):
    batch = spincount("measure", "--seconds", 0.1, "--repeat", 3, "--out", tmp_path / "b.h5", "--json").results
    assert spincount("runs", *(result["run_file"] for result in batch), "--to", tmp_path / "b.csv").status == 0
    rows = list(csv.DictReader((tmp_path / "b.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["run_file"], float(row["concentration_mM"]), row["valid"]) for row in reversed(rows)] == [
        (result["run_file"], result["concentration_mM"], "1") for result in batch
    ]


@pytest.mark.parametrize("options", [[], ["--matrix", "unknown"], ["--precision", 1e-9, "--max-seconds", 0.3]])
def test_reanalysis_repeats_the_result_exactly(spincount, options):
    first = spincount("measure", "--json", *options, *["--seconds", 0.6] * ("--precision" not in options)).result
    before = Path(first["run_file"]).read_bytes()
    assert spincount("reanalyse", first["run_file"], "--json").result == first
    assert Path(first["run_file"]).read_bytes() == before


def test_reanalysis_mends_a_wrong_assumption(spincount, measure, tmp_path):
    wrong = measure("--truth", "t2_scale=0.6")
    assert spincount("reanalyse", wrong["run_file"]).status == 1
    sample = tmp_path / "viscous.toml"
    sample.write_text((PRESETS / "caffeine-13c.toml").read_text().replace("t2_s = 0.5", "t2_s = 0.3"))
    for option in (("--matrix", "unknown"), ("--sample", sample)):
        right = spincount("reanalyse", wrong["run_file"], *option, "--json").result
        assert right["valid"] and abs(right["concentration_mM"] - 57) < 4 * right["std_error_mM"]


def test_a_report_stands_alone_and_says_what_to_do(spincount, measure):
    result = measure("--truth", "t2_scale=0.5")
    path = Path(result["run_file"])
    page = Page(Path(spincount("report", path, "--json").result["file"]).read_text())
    assert "NOT VALID" in page.text and "Simulated" in page.text and result["flags"]
    assert with_error(result["concentration_mM"], result["std_error_mM"]) in page.text
    assert all(FLAGS[flag].advice in page.text for flag in result["flags"])
    assert hashlib.sha256(path.read_bytes()).hexdigest() in page.text
    assert all(link.startswith("data:") for link in page.links)
    assert b"<svg" in base64.b64decode(page.links[-1].partition(",")[2])


def test_a_blank_is_reported_as_not_detected(measure):
    assert "Not detected" in report_html(Path(measure("--truth", "concentration_mM=0")["run_file"]))


def test_a_calibrated_run_has_its_line_in_the_budget(spincount, measure, tmp_path):
    rows = [
        f"{measure('--truth', f'concentration_mM={true}', '--seed', true)['run_file']},{stated}"
        for true, stated in ((10, 20), (20, 41), (40, 79), (60, 120))
    ]
    (tmp_path / "standards.csv").write_text("\n".join(["file,concentration_mM", *rows]))
    spincount("calibrate", tmp_path / "standards.csv", "--out", tmp_path / "line.json")
    result = measure("--calibration", tmp_path / "line.json")
    path = Path(result["run_file"])
    with open_run(path) as run:
        budget = budget_of(run.result, run.header.calibration, run.header.sample)
    assert math.hypot(*(term.std_error_mM for term in budget.terms)) == pytest.approx(result["std_error_mM"])
    assert all(term.std_error_mM > 0 for term in budget.terms)
    text = Page(report_html(path)).text
    assert "Scatter between specimens" in text and with_error(*run.result.raw_reading) in text
    assert spincount("reanalyse", path, "--json").result == result
    other = spincount("reanalyse", path, "--matrix", "unknown", "--json")
    assert "rig's own scale" in other.err and other.result["concentration_mM"] == pytest.approx(57, rel=0.02)


@pytest.mark.parametrize("ticks", [0, 300])
def test_a_killed_run_serves_every_command(spincount, stored, tmp_path, ticks):
    forget_result(path := stored("killed", ticks))
    for command in (["report"], ["plot"], ["export", "--to", tmp_path / "out.csv"]):
        assert spincount(*command, path).status == 0
    result = spincount("reanalyse", path, "--json").result
    assert result["ticks"] == ticks and "interrupted" in result["flags"]
    assert "Unfinished" in path.with_suffix(".html").read_text()


@pytest.mark.parametrize("name", ["<script>alert(1)</script>", "=1+1", r"$\frac$", "a;@b,\r=c {{ 1 }}"])
def test_a_name_stays_text(spincount, stored, header, tmp_path, name):
    named = {"sample": header.sample, "rig": header.rig}
    named = {key: model.model_copy(update={"name": name}) for key, model in named.items()}
    path = stored("=run", method=name, phases=(name,), hashes={name: name}, result={"fault": name}, **named)
    page = Page(report_html(path))
    assert "script" not in page.tags and page.text.count(name.replace("\r", r"\r")) >= 6
    assert spincount("plot", path).status == 0
    spincount("runs", "--to", tmp_path / "runs.csv")
    spincount("export", path, "--to", tmp_path / "ticks.csv")
    for file in ("runs.csv", "ticks.csv"):
        lines = (tmp_path / file).read_text().splitlines()
        cells = [cell for delimiter in ",;" for row in csv.reader(lines, delimiter=delimiter) for cell in row]
        assert any(name[:2] in cell for cell in cells) and not any(cell.startswith(("=", "@")) for cell in cells)
