"""The fitted equation, in styles that each reproduce the curve when they are pasted."""

import keyword
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from curvesmith.data.schema import DAY, Schema, Variable
from curvesmith.errors import InputError
from curvesmith.formula.calculus import bind
from curvesmith.formula.links import IDENTITY
from curvesmith.formula.parse import parse, quoted
from curvesmith.formula.tree import Node, replace
from curvesmith.inference.estimate import Estimate
from curvesmith.models.formula_model import RESPONSE
from curvesmith.models.function import FunctionModel
from curvesmith.report.equations.c_style import C, c_comment, c_identifiers, c_string
from curvesmith.report.equations.latex_names import latex_name
from curvesmith.report.equations.notation import Excel, Latex, Notation, Python
from curvesmith.report.equations.overflow import capped, guarded
from curvesmith.report.equations.rounding import rounded_curve
from curvesmith.report.equations.tidying import tidy
from curvesmith.report.spelling import exactly, printable

# Spreadsheets count days from the first of these, but agree on dates only from the second.
_SERIAL_ZERO = np.datetime64("1899-12-30")
_FIRST_AGREED_DATE = np.datetime64("1900-03-01")


def equation(estimate: Estimate, style: str) -> str:
    if not isinstance(style, str) or style not in STYLES:
        raise InputError(f"There is no equation style {style!r}. Use one of {', '.join(STYLES)}.")
    if not isinstance(model := estimate.model, FunctionModel):
        return STYLES[style](estimate)
    if style not in styles_of(estimate):
        model.refuse(f"The {style} style needs a formula")
    values = (f"{name}={value:.10g}" for name, value in estimate.params.items())
    x = model.predictors[0] if len(model.predictors) == 1 else f"[{', '.join(model.predictors)}]"
    side = quoted(model.response) if model.link == IDENTITY else f"{model.link}(mean)"
    return f"{side} = {model.name.partition('(')[0]}({x}, {', '.join(values)})"


def styles_of(estimate: Estimate) -> Sequence[str]:
    """A Python function that is no formula can only be shown as a call."""
    return ("text", "python") if isinstance(estimate.model, FunctionModel) else tuple(STYLES)


def cells(schema: Schema) -> dict[str, str]:
    """The cell in which the Excel style expects each predictor."""
    return {each.name: f"{_letters(place)}2" for place, each in enumerate(schema.predictors)}


def cells_remark(schema: Schema) -> str:
    return ", ".join(f"{cell} holds {name}" for name, cell in cells(schema).items()) + "."


def _text(estimate: Estimate) -> str:
    model = estimate.model
    response, *columns = map(quoted, (model.response, *model.predictors))
    remarks = [f"{name} {remark}" for name, remark in _remarks(estimate, response, columns)]
    return _commented(_as_fitted(estimate, Notation([response]), Notation(columns)), remarks)


def _latex(estimate: Estimate) -> str:
    model = estimate.model
    response, *columns = map(latex_name, (model.response, *model.predictors))
    if outcome := estimate.loss.details(estimate.schema).get("modelled"):
        response = f"P({response} = {latex_name(outcome)})"
    remarks = (rf",\quad {name} \text{{ {since}}}" for name, since in _origins(estimate, columns))
    return _as_fitted(estimate, Latex([response]), Latex(columns)) + "".join(remarks)


def _python(estimate: Estimate) -> str:
    code, remarks = _assignment(estimate, Python, _identifiers, "({} == {!r})".format)
    return _commented(code, remarks)


def _c(estimate: Estimate) -> str:
    code, remarks = _assignment(
        estimate, C, c_identifiers, lambda name, label: f"(strcmp({name}, {c_string(label)}) == 0)"
    )
    return f"{code};{c_comment(remarks)}"


def _assignment(
    estimate: Estimate,
    notation: type[Notation],
    identify: Callable[[Sequence[str]], list[str]],
    indicator: Callable[[str, str], str],
) -> tuple[str, list[str]]:
    """In a programming language, with the remarks that belong in a comment."""
    model, predictors = estimate.model, estimate.schema.predictors
    has_categories = any(each.levels for each in predictors)
    names = [each.name for each in predictors] if has_categories else model.predictors
    *variables, response = identifiers = identify([*names, model.response])
    columns = [
        column
        for variable, predictor in zip(variables, predictors, strict=True)
        for column in [indicator(variable, level) for level in predictor.levels[1:]] or [variable]
    ]
    renamed = zip(identifiers, [*names, model.response], strict=True)
    remarks = [f"{identifier} is {name!r}" for identifier, name in renamed if identifier != name]
    remarks += [f"{name} {remark}" for name, remark in _remarks(estimate, response, columns)]
    return f"{response} = {notation(columns).write(_for_code(estimate))}", remarks


def _excel(estimate: Estimate) -> str:
    places = cells(estimate.schema)
    columns = [
        column
        for predictor in estimate.schema.predictors
        for column in _in_cell(predictor, places[predictor.name])
    ]
    return "=" + Excel(columns).write(capped(_for_code(estimate)))


STYLES: dict[str, Callable[[Estimate], str]] = {
    "text": _text,
    "python": _python,
    "excel": _excel,
    "latex": _latex,
    "c": _c,
}
STYLE_NAMES = {"python": "Python", "excel": "Excel", "latex": "LaTeX", "c": "C"}


def _as_fitted(estimate: Estimate, left: Notation, right: Notation) -> str:
    """With any transform of the response on the left side, where the user wrote it."""
    model = estimate.model
    curve = _curve(estimate) if model.link == IDENTITY else _solved(estimate, model.written)
    return f"{left.write(tidy(model.left))} = {right.write(curve)}"


def _curve(estimate: Estimate) -> Node:
    return tidy(rounded_curve(estimate, estimate.model.written))


def _solved(estimate: Estimate, written: Node) -> Node:
    """The response itself, with any transform undone."""
    assert estimate.model.undone_left is not None
    return tidy(replace(estimate.model.undone_left, {RESPONSE: rounded_curve(estimate, written)}))


def _for_code(estimate: Estimate) -> Node:
    if (formula := estimate.model.traits.for_code) is None:
        return _solved(estimate, guarded(estimate.model.written))
    return _solved(estimate, bind(parse(formula(estimate.params)).right, {"x": 0}))


def _origins(estimate: Estimate, columns: Sequence[str]) -> Iterator[tuple[str, str]]:
    named = dict(zip(estimate.schema.encoded_names, columns, strict=True))
    for predictor in estimate.schema.predictors:
        if predictor.origin is not None:
            moment = re.sub(
                r"(T00:00:00)?\.0+$", "", str(predictor.origin.astype("datetime64[us]"))
            )
            zone = "" if predictor.decode(0).tzinfo is None else " UTC"
            yield named[predictor.name], f"in days since {moment.replace('T', ' ')}{zone}"


def _remarks(estimate: Estimate, response: str, columns: Sequence[str]) -> list[tuple[str, str]]:
    remarks = list(_origins(estimate, columns))
    if meaning := estimate.loss.meaning(estimate.schema):
        remarks.append((response, f"is {meaning}"))
    return remarks


def _commented(code: str, remarks: Sequence[str]) -> str:
    return f"{code}  # {printable('; '.join(remarks))}" if remarks else code


def _identifiers(names: Sequence[str]) -> list[str]:
    """Distinct Python names, as like the given ones as they can be."""
    chosen: dict[str, None] = {}
    for name in names:
        word = unicodedata.normalize("NFKC", name)
        if not word.isidentifier():
            word = "_".join("".join(c if f"_{c}".isidentifier() else " " for c in word).split())
            word = word if word.isidentifier() else f"x_{word}"
        while word in chosen or word in ("np", "scipy") or keyword.iskeyword(word):
            word += "_"
        chosen[word] = None
    return list(chosen)


def _letters(column: int) -> str:
    earlier, last = divmod(column, 26)
    return (_letters(earlier - 1) if earlier else "") + chr(ord("A") + last)


def _in_cell(predictor: Variable, cell: str) -> list[str]:
    """A predictor's encoded columns, from a cell that holds it as the data did."""
    if predictor.levels:
        # TRIM also closes up the spaces inside a label, which must not make two labels one.
        labels = [re.sub(" +", " ", level) for level in predictor.levels]
        if len(set(labels)) < len(labels):
            labels = list(predictor.levels)
        else:
            cell = f"TRIM({cell})"
        escaped = (label.replace('"', '""') for label in labels[1:])
        return [f'EXACT({cell}, "{label}")' for label in escaped]
    if (origin := predictor.origin) is None:
        return [cell]
    if origin >= _FIRST_AGREED_DATE and origin == origin.astype("datetime64[D]"):
        day = predictor._replace(zone=None).decode(0)
        return [f"({cell} - DATE({day.year}, {day.month}, {day.day}))"]
    serial = float((origin - _SERIAL_ZERO) / DAY)
    return [f"({cell} {'+' if serial < 0 else '-'} {exactly(abs(serial))})"]
