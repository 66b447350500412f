"""The examples in the manual run, its links lead somewhere, and it keeps up with the product."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import curvesmith as cs
from curvesmith.cli import run
from curvesmith.formula.functions import FUNCTIONS
from curvesmith.models.catalogue import CURVES

ROOT = Path(__file__).resolve().parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "examples" / "README.md", *MANUAL]
CODE = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def read(path):
    return (ROOT / path).read_text("utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", CODE.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, names = read(page), {}
    for language, code in CODE.findall(text):
        if language == "python":
            exec(code, names)
        # `open` would run until it was interrupted.
        for line in re.findall(r"(?:^|bin/)curvesmith (?!open)(.*)", code, re.MULTILINE):
            assert language != "sh" or run(shlex.split(line, comments=True)) == 0, line
    for line in re.findall(r"`curvesmith (fit examples/.*?)`", text):
        assert run(shlex.split(line)) == 0, line


@each_page
def test_links_and_pictures_resolve(page):
    for path, anchor in re.findall(r'(?:\]\(|src=")([^)#:"]*)#?([\w-]*)[)"]', read(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert [page.name for page in MANUAL if f"(docs/{page.name})" not in read("README.md")] == []


def test_the_checks_run_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*", read("README.md"), re.MULTILINE)
    assert command in read(".ci/run")


def test_the_changelog_has_this_version():
    assert f"\n## {cs.__version__}\n" in read("CHANGELOG.md")


def test_the_manual_lists_every_curve_and_function():
    text = read("docs/models.md")
    assert all(f"`{curve.formula}`" in text for curve in CURVES.values())
    assert FUNCTIONS.keys() <= set(re.findall(r"\w+", text))
