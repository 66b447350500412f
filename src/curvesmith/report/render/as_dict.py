"""A fit as plain data that strict JSON can hold: no NaN, no infinity, and dates in ISO form."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from curvesmith.data.schema import Schema
from curvesmith.inference.peaks import peaks_of
from curvesmith.inference.summary import Quantity, Summary
from curvesmith.report.equations.equation import equation
from curvesmith.report.summary.records import GroupTable
from curvesmith.solvers.teaching.trace import Trace


def as_dict(summary: Summary) -> dict[str, Any]:
    estimate, parameters = summary.estimate, summary.parameters
    solution = estimate.solution
    schema = estimate.schema
    weighting = estimate.plan.weighting
    measured, (first, *_) = summary.measures, schema.predictors
    result: dict[str, Any] = {
        "model": estimate.model.name,
        "equation": equation(estimate, "text"),
        "x": [each.name for each in schema.predictors],
        "y": schema.response.name,
        "loss": estimate.loss.name,
        "solver": solution.method,
        "params": estimate.params,
        "stderr": estimate.stderr,
        "p_values": estimate.p_values,
        "error_method": estimate.uncertainty.kind,
        "stderr_method": estimate.uncertainty.method,
        "level": summary.level,
        "intervals": {each.name: each.interval for each in parameters},
        "interval_method": summary.interval_method,
        "derived": [
            *map(_derived, [*summary.yearly, *summary.ratios, *summary.derived]),
            *(_derived(each, first.decode) for each in summary.landmarks),
        ],
        "cost": solution.cost,
        **{name: measure.value for name, measure in measured.items()},
        "absent": {name: measure.reason for name, measure in measured.items() if measure.reason},
        "origin": estimate.origin,
        "rows_used": estimate.census.used,
        "rows_skipped": estimate.census.skipped,
        "rows_excluded": estimate.census.excluded,
        "converged": solution.converged,
        "alternatives": [each._asdict() for each in solution.alternatives],
        "notes": [{"code": note.code, "message": note.message} for note in summary.notes],
    }
    if estimate.source:
        result["read"] = estimate.source
    if weighting:
        result["sigma" if weighting.is_sigma else "weights"] = weighting.text
    if schema.sigma_x:
        result["sigma_x"] = schema.sigma_x.text
    if schema.size:
        result[schema.size.name] = schema.size.text
    if test := summary.overall_test:
        result["overall_test"] = test._asdict()
    if summary.terms is not None:
        result["anova"] = [{"term": term, **each._asdict()} for term, each in summary.terms.items()]
    if score := summary.score:
        confusion = {"confusion": score.confusion} if score.confusion else {}
        result["score"] = {"rows": score.rows, **score.measures, **confusion}
    if solution.effective_parameters:
        result["effective_parameters"] = solution.effective_parameters
    if schema.baselines:
        result["baselines"] = schema.baselines
    result |= estimate.loss.details(schema)
    if calibration := summary.calibration:
        result["unknowns"] = [each._asdict() for each in calibration.unknowns]
        result["standards"] = [each._asdict() for each in calibration.standards]
        result["limits"] = calibration.limits and calibration.limits._asdict()
    if peaks := peaks_of(estimate):
        result["peaks"] = [each._asdict() for each in peaks]
    if solution.exact:
        exact = dict(zip(estimate.model.free, solution.exact.curve.params.tolist(), strict=True))
        result["exact"] = {"params": exact, "cost": solution.exact.cost}
    if solution.trace and solution.trace.runs:
        result["rates"] = [
            {
                "rate": run.rate,
                "diverged": run.diverged,
                "params": run[-1].params,
                "loss": run[-1].loss,
            }
            for run in solution.trace.runs
        ]
    for name, rows in (("predictions", summary.predictions), ("forecast", summary.forecast)):
        if rows:
            result[name] = [each._asdict() | {"x": decoded(schema, each.x)} for each in rows]
    if summary.inversions:
        result["inversions"] = [
            {
                "y": y,
                "solutions": [
                    {
                        key: None if value is None else first.decode(value)
                        for key, value in each._asdict().items()
                    }
                    for each in crossings
                ],
            }
            for y, crossings in summary.inversions
        ]
    return strict(result)  # type: ignore[no-any-return]


def _derived(quantity: Quantity, decode: Callable[[float], Any] = float) -> dict[str, Any]:
    name, value, stderr, interval, kind = quantity
    places = [decode(x) if math.isfinite(x) else None for x in (value, *(interval or ()))]
    return {
        "name": name,
        "kind": kind,
        "value": places[0],
        "stderr": stderr,
        "interval": places[1:] or None,
    }


def groups_as_dict(record: GroupTable) -> dict[str, Any]:
    rows = zip(*record.columns.values(), strict=True)
    groups = [dict(zip(record.columns, row, strict=True)) for row in rows]
    estimates = record.estimates
    return {
        "model": estimates.plan.model.name,
        "by": list(estimates.rows.by) if len(estimates.rows.by) > 1 else estimates.by,
        "read": estimates.source,
        "rows_excluded": int(estimates.rows.excluded.sum()),
        "groups": strict(groups),
        "shared": list(estimates.solved.shared),
        "cost": strict(estimates.solved.cost),
        "same": strict({names: test._asdict() for names, test in record.tests.items()}),
        "unknowns": strict(
            [
                {"group": key, **each._asdict()}
                for key, own in record.unknowns.items()
                for each in own
            ]
        ),
        "ratios": strict([each._asdict() for each in record.ratios]),
    }


def trace_as_list(trace: Trace) -> list[dict[str, Any]]:
    return [
        strict(step._asdict() | {"update": step.update and step.update._asdict()}) for step in trace
    ]


def decoded(schema: Schema, encoded: Sequence[float]) -> Any:
    """A row of encoded predictors as the user gave it: a value, or several by name."""
    values: dict[str, Any] = {}
    remaining = iter(encoded)
    for predictor in schema.predictors:
        own = [next(remaining) for _ in predictor.encoded_names]
        if any(map(math.isnan, own)):
            values[predictor.name] = None
        elif predictor.levels:
            values[predictor.name] = predictor.levels[own.index(1) + 1 if 1 in own else 0]
        else:
            values[predictor.name] = predictor.decode(own[0])
    return values if len(values) > 1 else values.popitem()[1]


def strict(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: strict(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [strict(each) for each in value]
    if isinstance(value, datetime):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
