"""From the text of options to the values that the library takes."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from curvesmith.data.schema import Schema
from curvesmith.errors import InputError
from curvesmith.files import destination, refuse_overwriting
from curvesmith.io.cells.raw import PLAIN_NUMBER
from curvesmith.io.opening import files_of
from curvesmith.solvers.teaching.descent import GradientDescent
from curvesmith.solvers.teaching.grid import Grid

_NOT_CSV = (".xlsx", ".xls", ".ods", ".parquet", ".gz")


def _numbers(
    text: str, count: int, option: str, form: str, blank: bool = False
) -> tuple[str, list[Any]]:
    """The name before the last =, which may be empty, and the numbers between colons after it."""
    name, _, rest = text.rpartition("=")
    try:
        numbers = [None if blank and not part.strip() else float(part) for part in rest.split(":")]
    except ValueError:
        numbers = []
    if len(numbers) != count or not (name or form.startswith("[")):
        raise InputError(f"{option} takes {form}, not {text!r}.")
    return name.strip(), numbers


def _by_name(pairs: Iterable[tuple[str, Any]], option: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if found.setdefault(name, value) != value:
            raise InputError(f"{option} gives {name or 'the others'} two values. Keep one.")
    return found


def values_by_name(texts: Iterable[str], option: str) -> dict[str, float]:
    pairs = (_numbers(text, 1, option, "NAME=VALUE") for text in texts)
    return _by_name(((name, value) for name, (value,) in pairs), option)


def bounds_by_name(texts: Iterable[str]) -> dict[str, Any]:
    pairs = (_numbers(text, 2, "--bound", "NAME=LOW:HIGH", blank=True) for text in texts)
    return _by_name(pairs, "--bound")


def choose_solver(
    name: str | None, grid: Sequence[str], rates: Sequence[float], **settings: int | None
) -> GradientDescent | Grid | str:
    """A solver's own options imply it. The `settings` are descent's others."""
    descent: dict[str, Any] = {key: value for key, value in settings.items() if value is not None}
    if rates:
        descent["rate"] = rates if len(rates) > 1 else rates[0]
    implied = {"descent"} if descent else set()
    asked = implied | ({"grid"} if grid else set()) | ({name} if name else set())
    if len(asked) > 1:
        raise InputError(
            "--rate, --epochs, --batch and --seed belong to --solver descent, and --grid to "
            "--solver grid. Choose one solver."
        )
    if implied:
        return GradientDescent(**descent)
    if grid:
        pairs = (_numbers(text, 3, "--grid", "[NAME=]LOW:HIGH:STEP") for text in grid)
        ranges = _by_name(((name, tuple(limits)) for name, limits in pairs), "--grid")
        return Grid(others=ranges.pop("", None), ranges=ranges)
    return name or "auto"


def new_values(texts: Sequence[str], schema: Schema) -> dict[str, list[Any]] | None:
    """Columns for `predict`, from values such as 8, 2030-01-01 or age=30,smoke=1."""
    if not texts:
        return None
    names = [each.name for each in schema.predictors]
    spelled = {name.strip().casefold(): name for name in names} | (
        {"x": names[0]} if len(names) == 1 else {}
    )
    # Names and labels may hold commas and equals signs themselves, so split only at known names.
    pattern = rf"(?:^|,)\s*({'|'.join(map(re.escape, sorted(spelled, key=len, reverse=True)))})\s*="
    rows = []
    for text in texts:
        before, *pairs = re.split(pattern, text, flags=re.IGNORECASE)
        row = {
            spelled[name.casefold()]: value.strip()
            for name, value in zip(pairs[::2], pairs[1::2], strict=True)
        }
        if len(names) == 1 and not pairs:
            row, before = {names[0]: text}, ""
        if before or len(row) != len(names) or not all(value.strip() for value in row.values()):
            raise InputError(
                f"Cannot predict at {text!r}. Give each predictor a value, as in "
                f"{','.join(f'{name}=...' for name in names)}."
            )
        rows.append(row)
    columns: dict[str, list[Any]] = {name: [row[name] for row in rows] for name in names}
    for each in schema.predictors:
        if each.kind == "number" and all(map(PLAIN_NUMBER.fullmatch, columns[each.name])):
            columns[each.name] = list(map(float, columns[each.name]))
    return columns


def check_outputs(file: str, **outputs: str | None) -> None:
    """Refuse, before any work, an output that would destroy the input or another output."""
    # The shell may have opened the file for us, as in `curvesmith fit - < data.csv`.
    inputs = ["/dev/stdin"] if file == "-" else files_of(file)
    written: dict[Path, str] = {}
    for option, text in outputs.items():
        if text is None:
            continue
        refuse_overwriting(text, inputs, f"--{option} ")
        path = destination(text)
        if isinstance(path, int):
            continue
        if not text or path.is_dir() or not path.parent.is_dir():
            raise InputError(
                f"--{option} {text} is not a file in a folder that exists. Choose another path."
            )
        if (other := written.setdefault(path, option)) != option:
            raise InputError(f"--{option} and --{other} name the same file. Give each its own.")
    if (plot := outputs.get("plot")) is not None:
        from curvesmith.report.render.plots import check_plot_path

        check_plot_path(plot)
    if Path(outputs.get("residuals") or "").suffix.lower() in _NOT_CSV:
        raise InputError(
            "--residuals writes CSV, which spreadsheets open. Give a name that ends in .csv."
        )
