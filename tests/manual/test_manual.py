"""The manual's examples run, and its links lead somewhere. docs/README.md states the conventions."""

import ast
import io
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest
import typer.main

from controller.cli import app

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
NUMBER = re.compile(r"(?<![\w.])[-+]?\d+(?:\.\d+)?")


class Block(NamedTuple):
    language: str
    text: str

    @property
    def runs(self):
        return self.language in ("sh", "python") and not re.match(r"# Not run in CI: \w.*\.\n", self.text)

    @property
    def lines(self):
        return [line for line in self.text.replace("\\\n", " ").splitlines() if shlex.split(line, comments=True)]


def blocks(page):
    return [Block(language, textwrap.dedent(text)) for _, language, text in FENCE.findall(page.read_text("utf-8"))]


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def shell(line):
    return subprocess.run(line, shell=True, check=True, capture_output=True, text=True).stdout


def run_line(line, spincount, monkeypatch):
    """Gives what it printed. spincount runs in this process, and anything else in a shell."""
    feeder, _, command = line.rpartition(" | ")
    program, *words = shlex.split(command, comments=True)
    if program != "spincount":
        return shell(line)
    monkeypatch.setattr(sys, "stdin", io.StringIO(shell(feeder) if feeder else ""))
    outcome = spincount(*(one for word in words for one in (sorted(Path().glob(word)) if "*" in word else [word])))
    expected = re.search(r"# exits with (\d)$", line)
    assert outcome.status == (int(expected[1]) if expected else 0), f"{line}\n{outcome.out}{outcome.err}"
    return outcome.out


def agrees(shown, printed):
    if NUMBER.sub("#", shown).split() != NUMBER.sub("#", printed).split():
        return False
    return all(
        float(theirs)
        == pytest.approx(float(ours), rel=0.02, abs=2 * 10 ** -len(ours.partition(".")[2]) * ("." in ours))
        for ours, theirs in zip(NUMBER.findall(shown), NUMBER.findall(printed), strict=True)
    )


@each([page for page in PAGES if any(block.runs for block in blocks(page))])
def test_the_examples_run(page, spincount, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(DOCS / "examples", tmp_path / "examples"))
    names, printed = {"__name__": "__main__"}, ""
    for block in blocks(page):
        if block.runs and block.language == "sh":
            printed = "".join(run_line(line, spincount, monkeypatch) for line in block.lines)
        elif block.runs:
            exec(compile(block.text, f"an example of {page.name}", "exec"), names)
            printed = capsys.readouterr().out
        elif block.language == "toml" and (name := re.match(r"# (\S+\.toml)\n", block.text)):
            Path(name[1]).write_text(block.text, "utf-8")
        elif block.language == "output":
            for shown in block.text.splitlines():
                assert any(agrees(shown, line) for line in printed.splitlines()), f"{shown}\nis not in\n{printed}"


@cache
def commands():
    return typer.main.get_command(app)


def unknown_words(words):
    """Of those that follow `spincount`. `a|b` stands for either command."""
    command = commands()
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        names, *words = words
        if unknown := [name for name in names.split("|") if name not in command.commands]:
            return unknown
        command = command.commands[names.split("|")[0]]
    flags = {"--help", *(flag for one in command.params for flag in (*one.opts, *one.secondary_opts))}
    return [flag for flag in re.findall(r"(?<![\w-])--[\w-]+", " ".join(words)) if flag not in flags]


@each(PAGES)
def test_every_command_and_flag_exists(page):
    lines = re.findall(r"`(spincount [^`]+)`", prose(page))
    for block in blocks(page):
        assert block.language in {"sh", "python", "output", "toml", "ini", "text"}, block.text
        lines += block.lines if block.language == "sh" else []
        if block.language == "python":
            ast.parse(block.text)
    for line in lines:
        if call := re.search(r"(?:^|\| |&& |/bin/)spincount ([^#]+)", line):
            assert not unknown_words(call[1].split()), line


def test_mistakes_would_be_noticed():
    assert unknown_words(["measure", "--second", "1", "--json"]) == ["--second"]
    assert unknown_words(["board", "emulator"]) == ["emulator"]
    assert agrees("23.22 ± 0.23 mM", "23.21 ± 0.24 mM")
    assert not agrees("23.22 ± 0.23 mM", "25.00 ± 0.23 mM")
    assert not agrees("23.22 ± 0.23 mM", "23.22 ± 0.23 mM  NOT VALID")


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@each(PAGES)
def test_links_and_pictures_resolve(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target


def test_the_index_lists_every_page_and_every_picture_is_shown():
    index = DOCS / "README.md"
    assert set(PAGES[1:]) - {target for target, _ in links(index)} == {index}
    assert set((DOCS / "figures").iterdir()) <= {target for page in PAGES for target, _ in links(page)}


def test_the_source_names_only_pages_that_exist():
    for package in ("controller", "firmware_bridge", "policies", "sim", "spincount"):
        for source in (path for path in (ROOT / package).rglob("*") if path.suffix in (".py", ".c", ".h", ".toml")):
            for name in re.findall(r"docs/[\w/-]+\.md", source.read_text("utf-8")):
                assert (ROOT / name).is_file(), source
