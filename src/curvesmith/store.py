"""Saved models: versioned JSON that holds no rows.

The file keeps the curve as it was fitted, to every digit, so a loaded model predicts exactly as
the original did. A checksum over the content tells a damaged file from a whole one.
"""

import json
import math
import os
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import numpy as np

from curvesmith.data.block import UNWEIGHTED, Block
from curvesmith.data.census import Census
from curvesmith.data.schema import Role, Schema, Variable
from curvesmith.errors import InputError, Note
from curvesmith.files import PathLike, replacing
from curvesmith.fitting.plan import Plan
from curvesmith.inference.covariance.uncertainty import Uncertainty
from curvesmith.inference.covariance.weight_profile import WeightProfile
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.saved import SAVED_LEVEL, Remembered, SavedEstimate
from curvesmith.io.cells.zones import UNRECORDED
from curvesmith.kernels.arrays import Matrix
from curvesmith.kernels.linalg.terms import count_terms
from curvesmith.losses import Loss, named_loss
from curvesmith.models.build import build_model
from curvesmith.models.curves import Curve, FormulaCurve, LinearCurve
from curvesmith.models.formula_model import FormulaModel
from curvesmith.models.parameters import Parameters
from curvesmith.models.weighting import Weighting
from curvesmith.solvers.problem import Alternative, Solution

FORMAT = "curvesmith model"
VERSION = 2
LARGEST_FILE = 2**28
SOLUTION_NUMBERS = ("cost", "squares", "total_squares", "total_weight")


def save(estimate: Estimate, path: PathLike) -> None:
    content = _plain(_content(estimate))
    document = {"format": FORMAT, "version": VERSION, **content, "checksum": checksum(content)}
    with replacing(path) as file:
        file.write(json.dumps(document, indent=1, allow_nan=False).encode() + b"\n")


def load(path: PathLike) -> Estimate:
    name = os.fspath(path)
    try:
        with Path(path).expanduser().open("rb") as file:
            document = json.loads(file.read(LARGEST_FILE))
        kind, version = document.pop("format"), document.pop("version")
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        kind = version = None
    if kind != FORMAT or type(version) is not int:
        raise InputError(
            f"{name} is not a saved model, or it is damaged. Use a file written by --save or "
            "Fit.save."
        )
    if version > VERSION:
        raise InputError(
            f"{name} has format version {version}, and is from a newer curvesmith. Upgrade to "
            "open it."
        )
    try:
        if version < 1 or document.pop("checksum") != checksum(document):
            raise ValueError("the checksum does not match")
        for migrate in MIGRATIONS[version - 1 :]:
            document = migrate(document)
        return _estimate(document)
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise InputError(
            f"{name} is damaged or was edited ({error}). Restore it, or fit and save the model "
            "again."
        ) from error


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """It named the loss, and kept what the loss had learnt from the rows beside the name."""
    loss = named_loss(content["loss"])
    loss = loss.with_sigma() if content["weighting"] and content["weighting"]["is_sigma"] else loss
    learnt = {"delta": content["bend"], "link": "logit", "null_cost": content["null_cost"]}
    return content | {
        "loss": {name: learnt.get(name, value) for name, value in loss.settings.items()},
        "size": None,
        "empty_rows": 0,
        "rows_excluded": 0,
        "predictors": [
            each | {"zone": each["origin"] and UNRECORDED} for each in content["predictors"]
        ],
        "response": content["response"] | {"zone": None},
        "alternatives": [],
        "uncertainty": content["uncertainty"] | {"df": content["uncertainty"]["freedom"]},
    }


MIGRATIONS = (_from_version_1,)  # each gives the next version's content


def checksum(content: dict[str, Any]) -> str:
    import hashlib

    # Other JSON tools may reorder keys, and write 1.0 as 1.
    canonical = json.dumps(json.loads(json.dumps(content), parse_int=float), sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()


def _plain(value: Any) -> Any:
    """JSON's own types. Infinity, which it lacks, becomes text that `float` reads back."""
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, float):
        return value + 0.0 if math.isfinite(value) else str(value)
    return value


def _content(estimate: Estimate) -> dict[str, Any]:
    model = estimate.model
    solution = estimate.solution
    curve = estimate.curve
    schema = estimate.schema
    weighting = estimate.plan.weighting
    profiled = model.free if estimate.has_profiles(SAVED_LEVEL) else ()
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
        "predictors": [_variable(each) for each in schema.predictors],
        "response": _variable(schema.response),
        "size": schema.size and {"name": schema.size.name, "text": schema.size.text},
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
        "notes": [astuple(note) for note in estimate.notes],
        "intervals": {name: estimate.profile(name, SAVED_LEVEL) for name in profiled},
        "uncertainty": estimate.uncertainty._asdict(),
        "log_weights": estimate.log_weights,
        "weight_profile": estimate.weight_profile and estimate.weight_profile._asdict(),
        "directions": curve.directions,
        "terms": terms,
    }


def _variable(variable: Variable) -> dict[str, Any]:
    return variable._asdict() | {
        "origin": None if variable.origin is None else str(variable.origin)
    }


def _estimate(content: dict[str, Any]) -> Estimate:
    schema = Schema(
        tuple(map(_read_variable, content["predictors"])),
        _read_variable(content["response"]),
        size=content["size"] and Role(str(content["size"]["name"]), str(content["size"]["text"])),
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
    )
    curve = _read_curve(replace(model, origin=float(content["origin"])), params, content)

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
        _read_remembered(content, len(curve.directions)),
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


def _read_remembered(content: dict[str, Any], rank: int) -> Remembered:
    given, weights = content["uncertainty"], content["weight_profile"]
    mixing = (
        _array(given["mixing"], len(given["mixing"]), rank)
        if isinstance(given["mixing"], list)
        else _optional(given["mixing"])
    )
    return Remembered(
        Uncertainty(
            str(given["method"]),
            mixing,
            *(float(given[name]) for name in ("df", "noise", "noise_centre")),
        ),
        tuple(Note(str(code), str(message)) for code, message in content["notes"]),
        _optional(content["log_weights"]),
        weights
        and WeightProfile(
            float(weights["low"]),
            float(weights["high"]),
            bool(weights["is_geometric"]),
            np.array(weights["variances"], float),
        ),
        _pairs(content["intervals"]),
    )


def _pairs(content: dict[str, Any]) -> dict[str, tuple[float, float]]:
    return {name: (float(low), float(high)) for name, (low, high) in content.items()}


def _array(values: Any, rows: int, columns: int) -> Matrix:
    """Kernels do not check their indices, so every shape is checked here."""
    return np.array(values, np.float64).reshape(rows, columns)


def _optional(value: Any) -> float | None:
    return None if value is None else float(value)
