"""The examples in the manual run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from curvesmith.cli import run
from curvesmith.formula.functions import FUNCTIONS
from curvesmith.models.catalogue import CURVES

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run_and_links_resolve(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "docs").mkdir()
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(code, names)
        for line in re.findall(r"(?:^|bin/)curvesmith (.*)", code, re.MULTILINE):
            assert language != "sh" or run(shlex.split(line, comments=True)) == 0, line
    for line in re.findall(r"`curvesmith (fit examples/.*?)`", text):
        assert run(shlex.split(line)) == 0, line
    for target in re.findall(r"\]\(([^)#:]+)[#)]", text):
        assert (page.parent / target).exists(), target


def test_the_manual_lists_every_curve_and_function():
    text = (ROOT / "docs" / "models.md").read_text("utf-8")
    assert all(f"`{curve.formula}`" in text for curve in CURVES.values())
    assert FUNCTIONS.keys() <= set(re.findall(r"\w+", text))
