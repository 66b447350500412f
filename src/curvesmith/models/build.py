"""From what the user typed to a model."""

import re
from collections.abc import Collection
from dataclasses import replace as changed
from functools import lru_cache
from itertools import product

from curvesmith.errors import InputError
from curvesmith.formula.calculus import bind
from curvesmith.formula.functions import CONSTANTS, FUNCTIONS
from curvesmith.formula.links import IDENTITY
from curvesmith.formula.parse import parse, quoted
from curvesmith.formula.tree import addends, call, data, leaves, number, parameter, power, sum_of
from curvesmith.formula.wilkinson import has_tilde
from curvesmith.models.catalogue import CURVES, FLEXIBLE, POLYNOMIAL, REGRESSIONS
from curvesmith.models.declared import declared_model, is_declared
from curvesmith.models.design import MOST_COLUMNS, design_model
from curvesmith.models.flexible import MOST_BREAKS, SHAPED_BY_ROWS, Layout, piecewise
from curvesmith.models.formula_model import RESPONSE, FormulaModel
from curvesmith.models.indicators import with_indicators
from curvesmith.models.linear_form import HIGHEST_DEGREE
from curvesmith.models.parameters import check_names
from curvesmith.models.peaks import PEAKS, PeakModel, peak_model, peaks_name

MOST_NONLINEAR_PARAMETERS = 50


@lru_cache(maxsize=256)
def model_name(text: str) -> str | None:
    """The catalogue's name for a model, or None if the text is a formula."""
    name = text.strip().lower()
    if name in CURVES or name in REGRESSIONS or name in SHAPED_BY_ROWS:
        return name
    if match := re.fullmatch(r"poly\s*:\s*(.*)", name):
        if not re.fullmatch("[0-9]{1,9}", match[1]) or int(match[1]) > HIGHEST_DEGREE:
            raise InputError(
                f"In {text!r}, give a whole degree of at most {HIGHEST_DEGREE}, as in poly:4."
            )
        return f"poly:{int(match[1])}"
    if is_declared(text):
        return text.strip()
    if peaks := peaks_name(name):
        return peaks
    if match := re.fullmatch(r"piecewise\s*(?::\s*(.*))?", name):
        if not re.fullmatch("[0-9]{1,9}", match[1] or "") or not 0 < int(match[1]) <= MOST_BREAKS:
            raise InputError(f"In {text!r}, give 1 to {MOST_BREAKS} breaks, as in piecewise:2.")
        return f"piecewise:{int(match[1])}"
    if has_tilde(name):
        return None
    import difflib

    names = [*CURVES, *POLYNOMIAL, *PEAKS, *FLEXIBLE, *REGRESSIONS]
    close = difflib.get_close_matches(name, names, n=1, cutoff=0.75) if len(name) < 30 else []
    if re.fullmatch(r"\w{2,}|" + (r"[\w -]+" if close else ""), name) and not re.fullmatch(
        r"x\d*", name
    ):
        raise InputError(
            f"There is no model {text!r}. {f'Did you mean {close[0]!r}? ' if close else ''}"
            f"Type a formula such as 'a*exp(b*x) + c', or one of {', '.join(names)}."
        )
    return None


@lru_cache(maxsize=256)
def build_model(
    text: str,
    columns: tuple[str, ...],
    response: str,
    fixed: tuple[tuple[str, float], ...] = (),
    link: str = IDENTITY,
    baselines: tuple[tuple[str, str], ...] = (),
    layout: Layout = (),
) -> FormulaModel:
    """The model for the given predictors and response, with some parameters held at values.

    `baselines` has each category, with the one of its labels that has no column.
    """
    if len(columns) > MOST_COLUMNS:
        raise InputError(f"There are {len(columns):,} predictors; the limit is {MOST_COLUMNS:,}.")
    name = model_name(text)
    if name is None:
        make = design_model if has_tilde(text) else _typed
        model = make(text.strip(), columns, response, dict(baselines))
        _check_left_side(model)
    elif is_declared(name):
        model = declared_model(name, len(columns), response)
    else:
        model = _named(name, columns, response, layout)
    return constrained(model, fixed, link)


def constrained(
    model: FormulaModel, fixed: tuple[tuple[str, float], ...], link: str
) -> FormulaModel:
    """With some parameters held at values, and a link to its mean."""
    check_names(dict(fixed), model.parameters, "fix")
    if link != IDENTITY and model.left != RESPONSE:
        raise InputError("The link already transforms the mean, so the left side must be plain y.")
    model = changed(model, fixed=fixed, link=link)
    if len(model.free) > MOST_NONLINEAR_PARAMETERS and not (
        model.linear or isinstance(model, PeakModel)
    ):
        raise InputError(
            f"The formula has {len(model.free)} parameters; the limit for a nonlinear one is "
            f"{MOST_NONLINEAR_PARAMETERS}. Fix some of them."
        )
    return model


def _named(name: str, columns: tuple[str, ...], response: str, layout: Layout) -> FormulaModel:
    if name in REGRESSIONS:
        if len({"intercept", *columns}) <= len(columns):
            raise InputError(
                "Each parameter is named after its column, so the columns must differ from each "
                "other and from 'intercept'. Drop or rename one."
            )
        terms = [call("*", parameter(column), data(index)) for index, column in enumerate(columns)]
        return FormulaModel(name, sum_of([parameter("intercept"), *terms]), columns, response)
    if len(columns) != 1:
        raise InputError(
            f"The model {name!r} takes one x, but {len(columns)} are given. Give one, or use the "
            "model 'linear' or a formula."
        )
    if name in CURVES:
        return FormulaModel(name, bind(parse(CURVES[name].formula).right, {"x": 0}), ("x",))
    if peaks_name(name):
        return peak_model(name)
    if name in SHAPED_BY_ROWS:
        return FormulaModel(name, SHAPED_BY_ROWS[name](layout), ("x",), layout=layout)
    if name.startswith("piecewise:"):
        return FormulaModel(name, piecewise(int(name.partition(":")[2])), ("x",))
    degree = int(name.removeprefix("poly:"))
    terms = [call("*", parameter(f"c{k}"), power(data(0), number(k))) for k in range(1, degree + 1)]
    return FormulaModel(name, sum_of([parameter("c0"), *terms]), ("x",))


def column_symbols(used: Collection[str], columns: tuple[str, ...]) -> tuple[str, ...]:
    """What a formula that uses these names calls each column: by its name, or x, or x1, x2, ..."""
    aliases = [f"x{place}" for place in range(1, len(columns) + 1)]
    if len(columns) == 1 and not (columns == ("x",) and "x1" in used and "x" not in used):
        aliases = ["x"]
    return tuple(
        alias if alias in used and alias not in columns else column
        for alias, column in zip(aliases, columns, strict=True)
    )


def _typed(
    text: str, columns: tuple[str, ...], response: str, baselines: dict[str, str]
) -> FormulaModel:
    left, right = parse(text)
    right = with_indicators(right, columns, baselines)
    used = leaves(right, "name")
    symbols = column_symbols(used, columns)
    for symbol, column in zip(symbols, columns, strict=True):
        if symbol != column and column in used:
            raise InputError(
                f"{symbol} and {column} both name the column {column!r}. Use one of them, and if "
                f"{column} is meant as a parameter, rename it."
            )
    positions = {name: index for names in (columns, symbols) for index, name in enumerate(names)}
    left_names = (
        [name for name in leaves(left, "name") if name not in CONSTANTS or name == response]
        if left
        else [response if "y" in positions else "y"]
    )
    if left and (len(left_names) != 1 or left_names[0] in positions):
        raise InputError(
            "The left side must name the response and nothing else, as in y = ... or log(y) = ..."
        )
    for name in used:
        if name in (response, left_names[0], "y") and name not in positions:
            raise InputError(
                f"The response {name!r} is on the right side too. Solve the formula for it."
            )
        if name == "x" and name not in positions:
            raise InputError(
                "There are several predictors, so x is ambiguous. Use their names: "
                f"{_listed(columns)}."
            )
        if name in FUNCTIONS and not FUNCTIONS[name].is_also_a_name and name not in positions:
            raise InputError(f"{name} is a function, so write {name}(...).")
    model = FormulaModel(
        text,
        bind(right, positions),
        symbols,
        left_names[0],
        bind(left, {left_names[0]: 0}) if left else RESPONSE,
    )
    _refuse_run_together(model, columns)
    if model.parameters and not leaves(model.right, "data"):
        raise InputError(
            f"The formula uses no data column: {_listed(model.parameters)} would all be "
            "parameters. Write the predictor as "
            f"{_listed(dict.fromkeys(('x', *columns) if len(columns) == 1 else columns))}; names "
            "match with their case."
        )
    return model


def _check_left_side(model: FormulaModel) -> None:
    if model.undone_left is None:
        raise InputError(
            "The left side cannot be solved for the response. Use a transform such as log(y), "
            "sqrt(y) or 1/y."
        )


def _refuse_run_together(model: FormulaModel, columns: tuple[str, ...]) -> None:
    """In y = mx + b, the mx is a product, though it reads as a name."""
    has_data = bool(leaves(model.right, "data"))
    alone = {each.value for each in addends(model.right) if each.op == "parameter"}
    for name, symbol in product(
        model.parameters, ("x", *columns) if len(columns) == 1 else columns
    ):
        is_suspect = not has_data or (name in alone and len(alone) > 1)
        if is_suspect and name[1:] == symbol and name[0].isalpha():
            raise InputError(
                f"{name} is read as one parameter's name. To multiply, write "
                f"{name[0]}*{quoted(symbol)}."
            )


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(quoted, names))
