import shutil
from pathlib import Path

import polars as pl
import pytest

import curvesmith as cs
from curvesmith.kernels.compiler.checkout import compile_changed

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"


def pytest_sessionstart(session):
    """Compile changed kernels together, and not while a test is reading the output."""
    is_checkout = Path(cs.__file__).is_relative_to(session.config.rootpath / "src")
    if is_checkout and not hasattr(session.config, "workerinput"):
        compile_changed()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def reference():
    """The folder of public reference data, which is kept outside the repository."""
    if not REFERENCE.is_dir():
        pytest.skip("the public reference data is not at ../shared/reference")
    return REFERENCE


@pytest.fixture
def dnase(reference):
    return pl.read_csv(reference / "lab" / "dnase.csv")


@pytest.fixture
def dnase_run_1(dnase):
    return cs.fit("conc", "density", "4pl", data=dnase.filter(pl.col("Run") == 1))
