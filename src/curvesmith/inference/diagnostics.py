"""The checks behind notes. Each must be both unlikely by chance and large enough to matter."""

from collections.abc import Mapping

import numpy as np

from curvesmith.data.block import place_array
from curvesmith.data.census import Census
from curvesmith.errors import Note
from curvesmith.formula.tree import Node, walk
from curvesmith.inference.distributions import NORMAL, f_tail, t_critical
from curvesmith.inference.evidence import Evidence
from curvesmith.kernels.arrays import Indices, Matrix, Vector
from curvesmith.kernels.evaluate.loss import loss_parts
from curvesmith.losses import Loss
from curvesmith.models.model import Model
from curvesmith.solvers.problem import Solution

FALSE_ALARMS = 0.01  # for each check
LEAST_PATTERN = 0.02  # of the residuals' variance
LEAST_CORRELATION = 0.25
LEAST_COOKS_DISTANCE = 0.3
PLATEAU_GAP = 0.2  # of the curve's height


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
    return (Note("rows-skipped", message),)


def formula_notes(model: Model) -> tuple[Note, ...]:
    """In a*x^4 + b*x^3 + c*x^2 + d*x + e, the e is hardly meant as 2.718."""
    e = Node("constant", (), "e")
    if not any(e in node.args[node.op == "^" :] for node in walk(model.right)):
        return ()
    return (
        Note(
            "constant-e",
            (
                "In a formula, e is the constant 2.718..., and it was not fitted. If you meant a "
                "parameter, rename it."
            ),
        ),
    )


def plateau_notes(model: Model, params: Mapping[str, float], fitted: Vector) -> tuple[Note, ...]:
    notes = []
    for name in model.named.plateaus if model.named else ():
        gaps = np.abs(fitted - params[name])
        if name in model.free and gaps.min() > PLATEAU_GAP * gaps.max():
            message = (
                f"The data never reach the plateau: {name} is {params[name]:.4g}, but within them "
                f"the curve gets only to {fitted[gaps.argmin()]:.4g}. So {name}, and what depends "
                f"on it, is an extrapolation. Measure further out, or fix {name} if it is known."
            )
            notes.append(Note("plateau-not-reached", message))
    return tuple(notes)


def check_residuals(
    loss: Loss, solution: Solution, evidence: Evidence, place_word: str
) -> tuple[Note, ...]:
    block = evidence.block
    if (
        len(block) - len(evidence.sensitivities) < 3
        or solution.squares <= 1e-20 * solution.total_squares
        or not solution.cost
    ):
        return ()
    # Each row's score, in the units in which the directions are orthonormal.
    with np.errstate(all="ignore"):
        _, slopes, curvatures, misses = loss_parts(
            loss.bent(solution.bend).rule, block.y, evidence.fitted, block.weights
        )
    roots = np.sqrt(
        np.maximum(curvatures, 1e-4 * block.weights) if solution.null_cost else block.weights
    )
    scores = np.where(np.abs(misses) > 1e-13 * np.abs(block.y), slopes / roots, 0.0)
    if not scores.any():
        return ()
    basis = _orthonormal(evidence.sensitivities * roots)
    scores /= np.abs(scores).max()
    along = block.x[0] if len(block.x) == 1 else evidence.fitted
    # In rows that were sorted by y, neighbours are alike whatever the noise.
    is_sorted_by_y = _is_sorted(block.y) and not _is_sorted(along)
    is_followed = np.diff(place_array(block.places)) == 1
    neighbours = np.flatnonzero(is_followed & (not is_sorted_by_y))
    notes = _pattern_and_correlation(
        scores - basis @ scores @ basis, basis, along, roots, neighbours
    )
    return notes + (_influence(scores, basis, evidence, place_word) if loss.is_squared else ())


def _is_sorted(values: Vector) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _orthonormal(columns: Matrix, least: float = 1e-10) -> Matrix:
    if not len(columns):
        return columns
    _, strengths, axes = np.linalg.svd(columns, full_matrices=False)
    return axes[strengths > least * strengths[0]]  # type: ignore[no-any-return]


def _pattern_and_correlation(
    scores: Vector, basis: Matrix, along: Vector, roots: Vector, neighbours: Indices
) -> tuple[Note, ...]:
    """Test whether a few slow waves along x explain the residuals, and what neighbours share."""
    distinct, ranks = np.unique(along, return_inverse=True)
    df = len(scores) - len(basis)
    known = len(basis) if len(basis) < 12 else 2
    count = min(known + min(max(df // 4, 1), 5), len(distinct))
    waves = np.cos(np.outer(np.arange(count), np.pi * (ranks + 0.5) / len(distinct))) * roots
    waves = _orthonormal(waves)
    _, strengths, axes = np.linalg.svd(waves - waves @ basis.T @ basis, full_matrices=False)
    pattern = axes[strengths > 0.5][: df - 2]
    rest = scores - pattern @ scores @ pattern
    explained = float(((pattern @ scores) ** 2).sum())
    unexplained = max(float(rest @ rest), 1e-300)

    correlation = _correlation(rest, neighbours)
    has_pattern = False
    if len(pattern) and explained > LEAST_PATTERN * (explained + unexplained):
        # Correlated noise makes slow waves by itself, so they must stand out from that.
        inflation = (1 + max(correlation, 0)) / max(1 - max(correlation, 0), 0.1)
        ratio = explained / len(pattern) / (unexplained / (df - len(pattern))) / inflation
        has_pattern = f_tail(ratio, len(pattern), df - len(pattern)) < FALSE_ALARMS
    correlation = correlation if has_pattern else _correlation(scores, neighbours)

    notes = []
    if has_pattern:
        message = (
            "The residuals follow a pattern, so the model misses some of the data's shape. Look "
            "at the plot, and try another model or `compare`."
        )
        notes.append(Note("residual-pattern", message))
    if correlation > LEAST_CORRELATION and correlation * len(neighbours) ** 0.5 > -NORMAL.inv_cdf(
        FALSE_ALARMS
    ):
        factor = ((1 + correlation) / max(1 - correlation, 1 / len(scores))) ** 0.5
        message = (
            f"Neighbouring rows have similar residuals (autocorrelation {correlation:.2f}), so "
            f"errors and bands are too narrow, by a factor of about {factor:.1f}. Model the cycle "
            "or drift, or average neighbouring rows."
        )
        notes.append(Note("autocorrelation", message))
    return tuple(notes)


def _correlation(values: Vector, neighbours: Indices) -> float:
    square = float(values @ values) / len(values)
    return (
        min(
            float(values[neighbours] @ values[neighbours + 1]) / (len(neighbours) + 1) / square, 1.0
        )
        if square
        else 0.0
    )


def _influence(
    scores: Vector, basis: Matrix, evidence: Evidence, place_word: str
) -> tuple[Note, ...]:
    """A row that the others would not predict and that pulls the curve, or that alone sets it."""
    size, count = basis.shape
    if count < evidence.all_rows or not size:
        return ()
    leverage, df = (basis**2).sum(axis=0), count - size
    if len(evidence.block.x) == 1 and count >= 4 * size and leverage.max() > 0.9999:
        row = leverage.argmax()
        cause = "lies so far from the others that it alone sets part of the curve"
    else:
        slack = np.maximum(1 - leverage, 1e-12)
        removed, whole = scores**2 / slack, float(scores @ scores)
        distances = removed / (whole / df) * leverage / slack / size
        surprises = removed * (df - 1) / np.maximum(whole - removed, 1e-300 + 1e-16 * whole)
        # Bonferroni's bound, since any of the rows could have been the odd one.
        unlikely = t_critical(1 - 2 * FALSE_ALARMS / count, df - 1) ** 2
        is_odd = (surprises > unlikely) & (distances > LEAST_COOKS_DISTANCE)
        if not is_odd.any():
            return ()
        row = np.where(is_odd, distances, 0).argmax()
        cause = (
            "does not follow the others, and moves the answer (Cook's distance "
            f"{distances[row]:.2g})"
        )
    message = (
        f"{place_word.capitalize()} {evidence.block.places[row]} {cause}. Check it, or use the "
        "huber or absolute loss."
    )
    return (Note("influential-row", message),)
