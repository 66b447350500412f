"""The checks behind notes, for one fit or for a batch of groups at once.

Each must be both unlikely by chance and large enough to matter.
"""

import re
from collections.abc import Iterator

import numpy as np

from curvesmith.data.census import Census
from curvesmith.data.schema import Schema
from curvesmith.errors import Note
from curvesmith.fitting.plan import Plan
from curvesmith.formula.tree import Node, walk
from curvesmith.inference.assumptions import FALSE_ALARMS, Assumptions
from curvesmith.inference.departures import Finding, departures
from curvesmith.inference.distributions import upper_tail
from curvesmith.inference.evidence import Evidence
from curvesmith.inference.witness import Witness
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.examine import tile
from curvesmith.kernels.examine.shape import LEAST_DISTANCE
from curvesmith.losses import Loss
from curvesmith.models.formula_model import FormulaModel

SOLE_LEVERAGE = 0.9999
PLATEAU_GAP = 0.2  # of the curve's height
STEEP_HILL, LARGEST_LOG_DOSE, SMALLEST_LOG_STEP = 3.5, 12.5, 0.1
SKIPPED = "rows-skipped"
CONSTANT_E = Note(
    "constant-e",
    "In a formula, e is the constant 2.718..., and it was not fitted. If you meant a parameter, "
    "rename it.",
)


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


def residual_notes(witness: Witness) -> tuple[Note, ...]:
    """Those of a single fit. One that is no optimum has only those that explain its errors."""
    solution, evidence = witness.solution, witness.evidence
    params = solution.curve.params[np.newaxis]
    found = list(findings(witness.plan, witness.schema, params, evidence, witness.assumptions))
    if not solution.converged or solution.exact is not None:
        found = [each for each in found if each.changes_errors]
    elif witness.loss.minds_outliers and len(witness.rows) > len(witness.at_hand):
        found += _influential_among_many(witness)
    return tuple(Note(each.code, each.message(0)) for each in found if each.is_found[0])


def findings(
    plan: Plan, schema: Schema, params: Matrix, evidence: Evidence, assumptions: Assumptions
) -> Iterator[Finding]:
    """`params` has a row for each group."""
    model, found = plan.model, assumptions.found
    for name in model.traits.plateaus:
        if name in model.free:
            yield _plateau(name, params[:, model.free.index(name)], evidence)
    if model.traits.half_dose and not model.fixed:
        yield _log_doses(model, schema, params, evidence)
    yield from departures(plan.errors, schema, assumptions)
    if plan.loss.minds_outliers and evidence.is_whole:
        is_sole = (found[tile.LEVERAGE] > SOLE_LEVERAGE) & (len(evidence.block.x) == 1)
        is_sole &= evidence.sizes >= 4 * len(evidence.sensitivities)
        is_found = assumptions.has_scatter & (is_sole | (found[tile.COOKS_CHANCE] < FALSE_ALARMS))

        def message(group: int) -> str:
            row = found[tile.LEVERAGE_ROW if is_sole[group] else tile.COOKS_ROW, group]
            distance = None if is_sole[group] else found[tile.COOKS_DISTANCE, group]
            return _influential(schema, evidence.block.places[int(row)], distance)

        yield Finding("influential-row", is_found, message)


def _influential_among_many(witness: Witness) -> list[Finding]:
    """The same test as for few rows, by a pass."""
    size, variance = len(witness.solution.curve.directions), witness.solution.squares / witness.df
    pull, square, place = witness.fold(_strongest_pull, max)
    distance = pull / (variance * size) if size and variance else 0.0
    is_found = distance > LEAST_DISTANCE and witness.assumptions.has_scatter[0]
    is_found = (
        is_found and witness.count * upper_tail(square / variance, 1, witness.df) < FALSE_ALARMS
    )
    words = _influential(witness.schema, place, distance)
    return [Finding("influential-row", np.array([is_found]), lambda _: words)]


def _strongest_pull(loss: Loss, evidence: Evidence) -> tuple[float, float, int]:
    block, columns = evidence.block, evidence.sensitivities
    leverages = block.weights * np.einsum("ij,ij->j", columns, columns)
    slack = np.maximum(1 - leverages, tile.LEAST_SLACK)
    squares = block.weights * evidence.residuals**2 / slack
    row = int((pulls := squares * leverages / slack).argmax())
    return float(pulls[row]), float(squares[row]), int(block.places[row])


def _influential(schema: Schema, place: int, distance: float | None) -> str:
    cause = (
        "lies so far from the others that it alone sets part of the curve"
        if distance is None
        else f"does not follow the others, and moves the answer (Cook's distance {distance:.2g})"
    )
    return (
        f"{schema.place_word.capitalize()} {place} {cause}. Check it, or use the huber or "
        "absolute loss."
    )


@np.errstate(all="ignore")
def _log_doses(model: FormulaModel, schema: Schema, params: Matrix, evidence: Evidence) -> Finding:
    """Doses are spaced by ratio. Even steps up to about 12, and a very steep curve, are logs."""
    x, ends = evidence.block.x[0], evidence.ends
    name = schema.predictors[0].name
    is_named = bool(re.search(r"(?<![a-z])(log(?!ic|ist|ge)|lg\b|ln\b)", name, re.IGNORECASE))
    is_found = np.maximum.reduceat(x, ends[:-1]) <= LARGEST_LOG_DOSE
    is_found &= is_named | (np.abs(params[:, model.free.index("hill")]) > STEEP_HILL)
    for group in np.flatnonzero(is_found & (not is_named)):
        steps = np.diff(np.unique(x[ends[group] : ends[group + 1]]))
        is_found[group] = steps.min() >= SMALLEST_LOG_STEP and steps.max() < 1.5 * steps.min()
    message = (
        f"{name} looks like the logarithm of a dose, but {model.name} takes the dose itself, so "
        f"{model.traits.half_dose} and hill do not mean what they should. If it is, use 4pl-log."
    )
    return Finding("log-doses", is_found, lambda _: message)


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
