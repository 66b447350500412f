"""The command's options as the page's fields. One that has no place here goes under "More"."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any

from curvesmith.io import ReadOptions
from curvesmith.losses import LOSSES
from curvesmith.report.scenes.options import PlotOptions
from curvesmith.report.summary.other_tables import named_models
from curvesmith.workbench.command import Option


def _flags(record: Any) -> list[str]:
    return ["--" + field.name.replace("_", "-") for field in fields(record)]


BY_PARAMETER = ("--fix", "--bound", "--start")  # which share a table, with a row for each
SECTIONS = {
    "Columns": ["-y", "-x", "--by", "--pool", "--each"],
    "Ask": ["--predict", "--invert", "--derive", "--forecast"],
    "Parameters": [*BY_PARAMETER],
    "Loss and weights": ["--loss", "--weights", "--sigma", "--link", "--trials", "--exposure"],
    "Statistics": ["--level", "--errors", "--category", "--anova"],
    "Rows": ["--where", "--exclude"],
    "Solver": ["--solver", "--rate", "--epochs", "--batch", "--seed", "--grid"],
    "Figure": [*_flags(PlotOptions), "--no-residuals"],
    "Reading the file": _flags(ReadOptions),
}
LABELS = {
    "-y": "y",
    "-x": "x",
    "--by": "Group by",
    "--pool": "The y columns are replicates",
    "--each": "Fit each y column apart",
    "--predict": "Predict at x",
    "--invert": "Find x at y",
    "--derive": "Work out",
    "--category": "As labels",
    "--anova": "Test each term",
    "--where": "Only rows where",
    "--exclude": "Leave out rows",
    "--xlabel": "x label",
    "--ylabel": "y label",
    "--xscale": "x scale",
    "--yscale": "y scale",
    "--no-residuals": "Hide the residuals",
}
EXAMPLES = {
    "--predict": "e.g. 2; 5",
    "--invert": "e.g. 1.5",
    "--derive": "e.g. half=log(2)/k",
    "--forecast": "steps ahead",
    "--errors": "auto",
    "--level": "0.95",
    "--weights": "e.g. 1/y^2",
    "--sigma": "column or number",
    "--where": "e.g. x < 20",
    "--exclude": "or click a point",
    "--rate": "e.g. 0.01; 0.05",
    "--epochs": "1000",
    "--batch": "all rows",
    "--seed": "0",
    "--grid": "e.g. -10:10:0.1",
    "--width": "7",
}
# These count only under one solver. Under another they are kept, but neither shown nor sent.
SOLVER_OF = dict.fromkeys(("--rate", "--epochs", "--batch", "--seed"), "descent") | {
    "--grid": "grid"
}


def sections(options: Sequence[Option]) -> list[dict[str, Any]]:
    left = {option.flag: option for option in options}
    placed = {
        title: [left.pop(flag) for flag in flags if flag in left]
        for title, flags in SECTIONS.items()
    }
    return [
        {"title": title, "fields": [_field(option) for option in own]}
        for title, own in {**placed, "More": list(left.values())}.items()
        if own
    ]


def _field(option: Option) -> dict[str, Any]:
    flag, takes = option.flag, option.metavar.removesuffix("...")
    choices = ["auto", *_losses()] if flag == "--loss" else takes.split("|") * ("|" in takes)
    kinds = {"": "switch", "COL": "columns"}
    return {
        "flag": flag,
        "label": LABELS.get(flag, flag.lstrip("-").replace("-", " ").capitalize()),
        "help": option.help,
        "kind": "parameters"
        if flag in BY_PARAMETER
        else kinds.get(takes, "choice" if choices else "text"),
        "choices": choices,
        "example": EXAMPLES.get(flag, ""),
        "repeats": takes != option.metavar,
        "isNumber": option.is_number,
        "solver": SOLVER_OF.get(flag),
    }


def _losses() -> Iterable[str]:
    """Without the other names that a loss goes by."""
    kinds = {type(make()): name for name, make in reversed(LOSSES.items())}
    return [*(name for name in LOSSES if name in kinds.values()), "quantile:0.9"]


def catalogue() -> list[dict[str, str]]:
    return [
        {
            "name": name,
            "model": name.replace(":N", ":2"),
            "formula": curve.formula,
            "purpose": curve.purpose,
        }
        for name, curve in named_models().items()
    ]
