"""An estimate as the content of a saved model, and back."""

from dataclasses import astuple, replace
from typing import Any

import numpy as np

from curvesmith.data.block import SIGMA_X, UNWEIGHTED, Block
from curvesmith.data.census import Census
from curvesmith.data.schema import Role, Schema, Variable
from curvesmith.errors import Note
from curvesmith.fitting.plan import Plan
from curvesmith.inference.backtest import Backtest
from curvesmith.inference.covariance.scatter import FITTED, Course, Scatter
from curvesmith.inference.covariance.uncertainty import Uncertainty
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.saved import Remembered, SavedEstimate
from curvesmith.inference.spacing import Spacing
from curvesmith.kernels.arrays import Matrix
from curvesmith.kernels.linalg.terms import count_terms
from curvesmith.losses import Loss, named_loss
from curvesmith.models.build import build_model
from curvesmith.models.curves import Curve, FormulaCurve, LinearCurve
from curvesmith.models.formula_model import FormulaModel
from curvesmith.models.function import FunctionModel
from curvesmith.models.parameters import Parameters
from curvesmith.models.weighting import Weighting
from curvesmith.solvers.problem import Alternative, Solution

SOLUTION_NUMBERS = ("cost", "squares", "total_squares", "total_weight")


def content_of(estimate: Estimate) -> dict[str, Any]:
    model = estimate.model
    if isinstance(model, FunctionModel):
        model.refuse("A saved model holds a formula and never code")
    solution = estimate.solution
    curve = estimate.curve
    schema = estimate.schema
    weighting = estimate.plan.weighting
    remembered = Remembered.of(estimate, model.free)
    terms = (
        {"frame": curve.frame, "high": curve.combination.real, "low": curve.combination.imag}
        if isinstance(curve, LinearCurve)
        else None
    )
    return {
        "model": model.name,
        "params": estimate.params,
        "fixed": [name for name, _ in model.fixed],
        "bounds": dict(estimate.plan.parameters.bounds),
        "origin": model.origin,
        "layout": model.layout,
        "effective_parameters": solution.effective_parameters,
        "span": model.span,
        "predictors": [_variable(each) for each in schema.predictors],
        "response": _variable(schema.response),
        "size": schema.size and {"name": schema.size.name, "text": schema.size.text},
        "sigma_x": schema.sigma_x and schema.sigma_x.text,
        "loss": estimate.loss.settings,
        "weighting": weighting
        and {
            "text": weighting.text,
            "is_sigma": weighting.is_sigma,
            "is_formula": weighting.is_formula,
        },
        "solver": solution.method,
        **{name: getattr(solution, name) for name in SOLUTION_NUMBERS},
        "empty_rows": solution.empty_rows,
        "converged": solution.converged,
        "unidentified": solution.unidentified,
        "alternatives": [each._asdict() for each in solution.alternatives],
        "rows_used": estimate.census.used,
        "rows_skipped": estimate.census.skipped,
        "rows_excluded": estimate.census.excluded,
        "x_ranges": estimate.census.bounds[:, :-1],
        "y_span": np.ptp(estimate.census.bounds[:, -1]),
        **remembered._replace(notes=tuple(map(astuple, remembered.notes)))._asdict(),  # type: ignore[arg-type]
        "directions": curve.directions,
        "terms": terms,
    }


def _variable(variable: Variable) -> dict[str, Any]:
    return variable._asdict() | {
        "origin": None if variable.origin is None else str(variable.origin)
    }


def estimate_from(content: dict[str, Any]) -> Estimate:
    schema = Schema(
        tuple(map(_read_variable, content["predictors"])),
        _read_variable(content["response"]),
        size=content["size"] and Role(str(content["size"]["name"]), str(content["size"]["text"])),
        sigma_x=content["sigma_x"] and Role(SIGMA_X, str(content["sigma_x"])),
    )
    loss = _read_loss(content["loss"])
    columns = schema.encoded_names
    params = {name: float(value) for name, value in content["params"].items()}
    model = build_model(
        content["model"],
        columns,
        schema.response.name,
        tuple((name, params[name]) for name in content["fixed"]),
        loss.mean_link,
        tuple(schema.baselines.items()),
        tuple(map(float, content["layout"])),
    )
    span = content["span"] and (float(content["span"][0]), float(content["span"][1]))
    curve = _read_curve(replace(model, origin=float(content["origin"]), span=span), params, content)

    if weighting := content["weighting"]:
        weighting = Weighting(
            weighting["text"],
            loss.degree if weighting["is_sigma"] else 0,
            (*columns, schema.response.name) if weighting["is_formula"] else None,
        )
    solution = Solution(
        curve,
        loss,
        str(content["solver"]),
        **{name: float(content[name]) for name in SOLUTION_NUMBERS},  # type: ignore[arg-type]
        converged=bool(content["converged"]),
        unidentified=tuple(content["unidentified"]),
        alternatives=tuple(map(_read_alternative, content["alternatives"])),
        effective_parameters=_optional(content["effective_parameters"]),
        empty_rows=int(content["empty_rows"]),
    )
    bounds = np.column_stack(
        [_array(content["x_ranges"], 2, len(columns)), [0, float(content["y_span"])]]
    )
    return SavedEstimate(
        Plan(model, loss, weighting, parameters=Parameters(bounds=_pairs(content["bounds"]))),
        solution,
        schema,
        Census(
            int(content["rows_used"]),
            int(content["rows_skipped"]),
            (),
            bounds,
            int(content["rows_excluded"]),
        ),
        Block(np.empty((len(columns), 0)), np.empty(0), UNWEIGHTED, range(0)),
        "",
        _read_remembered(content, len(curve.directions), len(columns)),
    )


def _read_loss(settings: dict[str, Any]) -> Loss:
    loss = named_loss(settings["name"])
    usual = loss.settings
    return replace(loss, **{name: type(usual[name])(value) for name, value in settings.items()})


def _read_alternative(content: dict[str, Any]) -> Alternative:
    params = {name: float(value) for name, value in content["params"].items()}
    return Alternative(params, float(content["cost"]), str(content["reason"]))


def _read_variable(content: dict[str, Any]) -> Variable:
    origin = None if content["origin"] is None else np.datetime64(content["origin"], "us")
    return Variable(
        str(content["name"]),
        content["kind"],
        origin,
        tuple(map(str, content["levels"])),
        content["zone"] and str(content["zone"]),
    )


def _read_curve(model: FormulaModel, params: dict[str, float], content: dict[str, Any]) -> Curve:
    values = np.array([params[name] for name in model.free])
    rank = len(content["directions"])
    directions = _array(content["directions"], rank, len(values))
    if (terms := content["terms"]) is None or model.linear is None:
        return FormulaCurve(model, values, directions)
    degrees = model.linear.shape.degrees
    high, low = (_array(terms[part], rank + 1, count_terms(degrees)) for part in ("high", "low"))
    return LinearCurve(
        model,
        model.linear,
        _array(terms["frame"], 2, len(degrees) + 1),
        high + 1j * low,
        np.vstack([directions, values]),
    )


def _read_remembered(content: dict[str, Any], rank: int, columns: int) -> Remembered:
    errors, scatter = content["uncertainty"], content["scatter"]
    backtest, spacing = content["backtest"], content["spacing"]
    mixing, df = errors["mixing"], errors["df"]
    return Remembered(
        Uncertainty(
            str(errors["method"]),
            _array(mixing, len(mixing), rank) if isinstance(mixing, list) else _optional(mixing),
            _array(df, 1, len(mixing))[0] if isinstance(df, list) else float(df),
            str(errors["kind"]),
        ),
        Scatter(
            **{name: float(scatter[name]) for name in ("noise", "df", "centre", "skew")},
            weights=scatter["weights"] and _read_course(scatter["weights"], columns),
            courses=tuple(_read_course(each, columns) for each in scatter["courses"]),
        ),
        backtest
        and Backtest(
            range(columns)[backtest["column"]],
            *_array([backtest["horizons"], backtest["errors"]], 2, -1),
        ),
        spacing and Spacing(float(spacing["step"]), str(spacing["unit"])),
        tuple(Note(str(code), str(message)) for code, message in content["notes"]),
        _optional(content["log_weights"]),
        {name: _array(ends, 3, -1) for name, ends in content["profiles"].items()},
    )


def _read_course(content: dict[str, Any], columns: int) -> Course:
    knots, variances, doubts = _array([content[name] for name in Course._fields[1:4]], 3, -1)
    column = [*range(columns), FITTED][content["column"]]
    return Course(column, knots, variances, doubts, _array(content["slopes"], 1, 2)[0])


def _pairs(content: dict[str, Any]) -> dict[str, tuple[float, float]]:
    return {name: (float(low), float(high)) for name, (low, high) in content.items()}


def _array(values: Any, rows: int, columns: int) -> Matrix:
    """Kernels do not check their indices, so every shape is checked here."""
    return np.array(values, np.float64).reshape(rows, columns)


def _optional(value: Any) -> float | None:
    return None if value is None else float(value)
