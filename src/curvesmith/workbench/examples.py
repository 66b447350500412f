"""The example files, each with a fit to start from."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

# A wheel has its own copy of the repository's folder.
_PACKAGED = Path(__file__).with_name("example_files")
FOLDER = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "examples"


class Example(NamedTuple):
    file: str
    title: str
    lesson: str
    model: str
    options: Mapping[str, list[str]]


EXAMPLES = (
    Example("cooling.csv", "A cooling cup", "Type your own formula", "a*exp(-x/tau) + room", {}),
    Example(
        "assay.csv",
        "Three assay plates",
        "Read an unknown off each curve",
        "4pl",
        {"--by": ["plate"], "--invert": ["1"]},
    ),
    Example(
        "members.csv", "A growing club", "Predict at a date", "line", {"--predict": ["2027-01-01"]}
    ),
    Example(
        "exam.csv",
        "Passing an exam",
        "The chance of a yes",
        "logit",
        {"-x": ["hours", "class"], "-y": ["passed"]},
    ),
    Example(
        "falling.csv",
        "Gradient descent",
        "Watch a line learn",
        "line",
        {"--solver": ["descent"], "--rate": ["0.04"], "--epochs": ["1000"]},
    ),
)
