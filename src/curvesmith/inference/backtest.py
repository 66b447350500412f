"""How far a model's forecasts of its own rows miss, from ever later origins."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from curvesmith.data.rows import MemoryRows
from curvesmith.errors import FitError, InputError
from curvesmith.fitting import single
from curvesmith.inference.assumptions import series_column
from curvesmith.inference.witness import Witness
from curvesmith.kernels.arrays import Columns, Vector
from curvesmith.kernels.linalg.lengths import lengths

ORIGINS, KNOTS = 10, 8
FEWEST_ROWS, MOST_ROWS = 8, 2000
DF = 8.0  # the origins overlap, so they are worth only a few independent trials
RANKED_HORIZON = 0.3  # of the data's span
# A series whose backtests miss by this many times what the textbook expects has refuted it.
REFUTING_RATIO = 2.2


class Backtest(NamedTuple):
    column: int
    horizons: Vector
    errors: Vector  # the root mean square at each, which never falls

    def at(self, x: Columns, low: Vector, high: Vector) -> Vector:
        """Zero within the data. Beyond the longest horizon, the error grows in proportion."""
        along, column = x[self.column], self.column
        ahead = np.maximum(along - high[column], low[column] - along)
        errors = np.interp(ahead, self.horizons, self.errors)
        return np.where(ahead > 0, errors * np.maximum(ahead / self.horizons[-1], 1), 0.0)


class Trials(NamedTuple):
    backtest: Backtest
    error: float  # the mean size of a miss, which ranks models
    ratio: float  # the typical miss over the textbook's standard error for it


@np.errstate(all="ignore")  # a curve that fits half of the rows may overflow on the rest
def run_backtests(witness: Witness) -> Trials | None:
    """None unless the rows are a series, and the model can be fitted to its earlier half."""
    column, curve = series_column(witness.schema), witness.solution.curve
    rows = witness.at_hand
    if column is None or len(rows) < max(FEWEST_ROWS, len(curve.params) + 3):
        return None
    order = np.argsort(rows.x[column])
    rows = rows.take(order[:: -(len(order) // MOST_ROWS + 1)][::-1])
    along, count = rows.x[column], len(rows)
    if np.mean(np.diff(along) > 0) < 0.5:
        return None
    seen = witness.evidence_of(rows).block
    plan, model = replace(witness.plan, solver=None).warm_from(curve), curve.model
    if plan.reweights:  # those of the whole fit serve, and save settling them at each origin
        plan, rows = replace(plan, weighting=None), rows.having(weight=seen.weight)
    first = max(count // 2, len(curve.params) + 1)
    levels = np.convolve(np.abs(seen.y), np.ones(count // 10 + 1))[:count]
    parts = []
    for origin in np.unique(np.linspace(first, count - 1, ORIGINS).astype(int)).tolist():
        try:
            past = single.solve(plan, MemoryRows([rows.take(slice(origin))]))
        except (InputError, FitError):
            continue
        x = rows.x[:, origin:]
        misses = np.abs(seen.y[origin:] - model.to_mean(past.curve.values(x)))
        noise = np.sqrt(past.squares / max(origin - past.rank, 1))
        expected = noise * np.hypot(
            lengths(past.curve.sensitivities(x)), seen.weights[origin:] ** -0.5
        )
        # A series that has grown since the origin will miss by as much more.
        growth = max(levels[-1] / levels[origin - 1], 1) if seen.y.min() > 0 else 1
        parts.append([along[origin:] - along[origin - 1], misses * growth, misses / expected])
    if not parts or not np.isfinite((trials := np.hstack(parts))[1]).all():
        return None
    ahead, misses, ratios = trials[:, np.argsort(trials[0], kind="stable")]
    groups = np.array_split(np.arange(len(ahead)), min(KNOTS, len(ahead) // 3 + 1))
    horizons = np.array([ahead[each].mean() for each in groups])
    errors = np.maximum.accumulate([np.sqrt(np.mean(misses[each] ** 2)) for each in groups])
    is_ranked = ahead <= max(RANKED_HORIZON * (along[-1] - along[0]), ahead[0])
    backtest = Backtest(column, horizons, _concave(horizons, errors))
    return Trials(backtest, float(misses[is_ranked].mean()), float(np.median(ratios)))


def _concave(horizons: Vector, errors: Vector) -> Vector:
    """Raised to every chord. So few trials are often lucky at the middle horizons: a miss that
    took long to build up in them could begin at once."""
    raised = errors.copy()
    for first, last in combinations(range(len(errors)), 2):
        ends, between = [first, last], slice(first + 1, last)
        chord = np.interp(horizons[between], horizons[ends], errors[ends])
        raised[between] = np.maximum(raised[between], chord)
    return raised
