"""The checks behind notes, for one fit or for a batch of groups at once.

Each must be both unlikely by chance and large enough to matter.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.census import Census
from curvesmith.errors import Note
from curvesmith.formula.tree import Node, walk
from curvesmith.inference.distributions import NORMAL
from curvesmith.inference.evidence import Evidence
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate import residuals
from curvesmith.losses import Loss
from curvesmith.models.formula_model import FormulaModel
from curvesmith.tolerances import EXACT_FIT, ROUNDING

FALSE_ALARMS = 0.01  # for each check
LEAST_PATTERN = 0.02  # of the residuals' variance
LEAST_CORRELATION = 0.25
SOLE_LEVERAGE = 0.9999
PLATEAU_GAP = 0.2  # of the curve's height
SKIPPED = "rows-skipped"
CONSTANT_E = Note(
    "constant-e",
    "In a formula, e is the constant 2.718..., and it was not fitted. If you meant a parameter, "
    "rename it.",
)
PATTERN = (
    "The residuals follow a pattern, so the model misses some of the data's shape. Look at the "
    "plot, and try another model or `compare`."
)


class Finding(NamedTuple):
    """A note that some groups get. Its words are made only when they are wanted."""

    code: str
    is_found: NDArray[np.bool_]
    message: Callable[[int], str]


def skipped_note(census: Census, place_word: str, is_weighted: bool) -> tuple[Note, ...]:
    if not census.skipped:
        return ()
    is_one, places = census.skipped == 1, ", ".join(map(str, census.first_skipped))
    more = census.skipped - len(census.first_skipped)
    where = (
        f": {place_word}{'' if is_one else 's'} {places}{f' and {more:,} more' if more else ''}"
        if places
        else ""
    )
    message = (
        f"{census.skipped:,} {'row was' if is_one else 'rows were'} skipped for a missing value"
        f"{' or a weight of zero' if is_weighted else ''}{where}. Fill in the values to use them."
    )
    return (Note(SKIPPED, message),)


def formula_notes(model: FormulaModel) -> tuple[Note, ...]:
    """In a*x^4 + b*x^3 + c*x^2 + d*x + e, the e is hardly meant as 2.718."""
    e = Node("constant", (), "e")
    return (CONSTANT_E,) * any(e in node.args[node.op == "^" :] for node in walk(model.right))


def findings(
    model: FormulaModel,
    loss: Loss,
    params: Matrix,
    spreads: Matrix,
    evidence: Evidence,
    place_word: str,
) -> Iterator[Finding]:
    """`params` and `spreads` have a row for each group, as in a `Batch`."""
    for name in model.traits.plateaus:
        if name in model.free:
            yield _plateau(name, params[:, model.free.index(name)], evidence)
    found = _examined(loss, evidence).T
    has_scatter = spreads[:, 0] > EXACT_FIT * spreads[:, 1]
    has_pattern = (found[residuals.PATTERN_CHANCE] < FALSE_ALARMS) & (
        found[residuals.PATTERN_SHARE] > LEAST_PATTERN
    )
    yield Finding("residual-pattern", has_scatter & has_pattern, lambda _: PATTERN)
    if len(evidence.block.x) == 1:
        shared = np.where(
            has_pattern, found[residuals.CORRELATION_LEFT], found[residuals.CORRELATION]
        )
        is_unlikely = shared * np.sqrt(found[residuals.PAIRS]) > -NORMAL.inv_cdf(FALSE_ALARMS)
        is_found = has_scatter & is_unlikely & (shared > LEAST_CORRELATION)
        yield Finding("autocorrelation", is_found, partial(_correlated, shared, evidence))
    if loss.minds_outliers and len(evidence.block) == evidence.all_rows:
        is_sole = (found[residuals.LEVERAGE] > SOLE_LEVERAGE) & (len(evidence.block.x) == 1)
        is_sole &= np.diff(evidence.ends) >= 4 * len(evidence.sensitivities)
        is_found = has_scatter & (is_sole | (found[residuals.COOKS_CHANCE] < FALSE_ALARMS))
        words = partial(_influential, found, is_sole, evidence, place_word)
        yield Finding("influential-row", is_found, words)


@np.errstate(all="ignore")
def _examined(loss: Loss, evidence: Evidence) -> Matrix:
    block, fitted = evidence.block, evidence.fitted
    scores, roots = loss.scores(block.y, fitted, block.weights)
    # On a row that the curve runs through, a robust loss would give rounding a full score.
    scores[np.abs(evidence.residuals) <= 10 * ROUNDING * np.abs(block.y)] = 0
    along = block.x[0] if len(block.x) == 1 else fitted
    order = residuals.order_within(along, evidence.ends)
    return residuals.examine(scores, roots, evidence.sensitivities, along, order, evidence.ends)


def _plateau(name: str, heights: Vector, evidence: Evidence) -> Finding:
    ends = evidence.ends
    gaps = np.abs(evidence.fitted - np.repeat(heights, np.diff(ends)))
    nearest, farthest = (each.reduceat(gaps, ends[:-1]) for each in (np.minimum, np.maximum))

    def message(group: int) -> str:
        reached = evidence.fitted[ends[group] + gaps[ends[group] : ends[group + 1]].argmin()]
        return (
            f"The data never reach the plateau: {name} is {heights[group]:.4g}, but within them "
            f"the curve gets only to {reached:.4g}. So {name}, and what depends on it, is an "
            f"extrapolation. Measure further out, or fix {name} if it is known."
        )

    return Finding("plateau-not-reached", nearest > PLATEAU_GAP * farthest, message)


def _correlated(correlations: Vector, evidence: Evidence, group: int) -> str:
    correlation = correlations[group]
    factor = ((1 + correlation) / max(1 - correlation, 1 / np.diff(evidence.ends)[group])) ** 0.5
    return (
        f"Neighbouring rows have similar residuals (autocorrelation {correlation:.2f}), so "
        f"errors and bands are too narrow, by a factor of about {factor:.1f}. Model the cycle "
        "or drift, or average neighbouring rows."
    )


def _influential(
    found: Matrix, is_sole: Any, evidence: Evidence, place_word: str, group: int
) -> str:
    row = found[residuals.LEVERAGE_ROW if is_sole[group] else residuals.COOKS_ROW, group]
    cause = (
        "lies so far from the others that it alone sets part of the curve"
        if is_sole[group]
        else "does not follow the others, and moves the answer (Cook's distance "
        f"{found[residuals.COOKS_DISTANCE, group]:.2g})"
    )
    return (
        f"{place_word.capitalize()} {evidence.block.places[int(row)]} {cause}. Check it, or use "
        "the huber or absolute loss."
    )
