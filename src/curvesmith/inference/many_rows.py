"""Make a fit's estimate, which never looks at the user's rows again.

It holds a copy of them if they are few enough. Of more it holds a sample, which as a rule says all
that they would. Where a glance shows that it might not, everything is worked out at once, in
further passes over all the rows, and remembered.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from curvesmith.data.block import Block, join
from curvesmith.data.census import Census
from curvesmith.data.rows import Rows
from curvesmith.data.schema import Schema
from curvesmith.fitting.plan import Plan
from curvesmith.inference.assumptions import series_column
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.intervals.profile import lopsided
from curvesmith.inference.live import LiveEstimate
from curvesmith.inference.saved import Remembered, SavedEstimate
from curvesmith.io.table import place_array
from curvesmith.kernels.arrays import Indices, Vector
from curvesmith.kernels.examine.residuals import MOSTLY_DISTINCT
from curvesmith.kernels.linalg.lengths import lengths
from curvesmith.models.curves import Curve
from curvesmith.solvers.medians import median
from curvesmith.solvers.problem import Solution
from curvesmith.tolerances import EXACT_FIT

MOST_HELD_ROWS, MOST_HELD_CELLS = 2**17, 2**21
LAST_DIGITS = 1e-15
GLANCE = 7  # at every so many of the sampled rows
FARTHEST = 12  # standard deviations: rows further out along a column are too rare to be sampled
LIKE_ALL = 1.15  # how far the sample's mean square, or its mean weight, may be from that of all
FEWEST_INFORMING = 100  # sampled rows, in effect, for each direction
STRAIGHT = 0.03  # how far a curve may bend within two standard errors, as a share of them
RARE, MOST_RARE = 30, 5000  # times the usual leverage; and rows
WINDOWS, WINDOW_ROWS = 10, 1000
FEWEST_TIMES = 30  # different values of x, for the windows to stand for all the rows
TIED_PAIRS = 2000  # that are compared
CLOSE_PAIRS = np.array([30, 100, 300, 1000])  # how many are judged together
CLEARLY_ALIKE = 2.8  # standard errors, which cost one clean fit in a hundred a further pass
PROFILED_LEVELS = (0.95, 0.999)


def held_rows(rows: Rows, census: Census, kept: Block) -> Block:
    """A copy of all the rows if they are few enough, and else those that are kept."""
    if not len(kept) < census.used <= _most_held(kept):
        return kept
    blocks = list(rows.map(_itself))
    return join(blocks) if len(blocks) > 1 else blocks[0].copy()


def _most_held(kept: Block) -> int:
    return min(MOST_HELD_ROWS, MOST_HELD_CELLS // (len(kept.x) + 1))


def _itself(block: Block) -> Block:
    return block


def estimate_of(
    plan: Plan,
    solution: Solution,
    schema: Schema,
    census: Census,
    kept: Block,
    source: str,
    rows: Rows,
    held: Block | None = None,
) -> Estimate:
    """`held` saves a pass where several models share the rows."""
    solution = _without_rounding(solution, census)
    held = held_rows(rows, census, kept) if held is None else held
    live = LiveEstimate(plan, solution, schema, census, kept, source, held)
    if len(held) == census.used:
        return live
    windows = _windows(live)
    may_mislead = windows is not None or _needs_all_rows(live)
    if not may_mislead and plan.errors not in ("robust", "cluster"):
        return live
    if windows is not None:
        stretches = join(list(rows.map(partial(_within, *windows))))
        if len(np.unique(stretches.x[windows[0]])) >= FEWEST_TIMES:
            held = _numbered_along(stretches, *windows)
    elif plan.errors == "auto":
        held = _with_rare_rows(live, rows)
    notes = None if may_mislead else live.notes
    live = replace(live, at_hand=held, passable=rows)
    profiled = lopsided(live.witness, live.uncertainty) if live.has_profiles else ()
    remembered = Remembered.of(live, profiled, PROFILED_LEVELS, notes)
    return SavedEstimate(plan, solution, schema, census, kept, source, remembered)


def _without_rounding(solution: Solution, census: Census) -> Solution:
    """Residuals no larger than y's own last digits are not scatter, and the fit is exact."""
    if solution.squares > EXACT_FIT * solution.total_squares or solution.loss.known_dispersion:
        return solution
    last_digit = LAST_DIGITS * np.abs(census.bounds[:, -1]).max()
    is_exact = solution.squares <= solution.total_weight * last_digit**2
    return replace(solution, cost=0.0, squares=0.0) if is_exact else solution


@np.errstate(all="ignore")
def _needs_all_rows(live: LiveEstimate) -> bool:
    solution, census, curve = live.solution, live.census, live.curve
    x = live.kept.x[:, ::GLANCE]
    if (np.abs(census.bounds[:, :-1] - x.mean(axis=1)) > FARTHEST * x.std(axis=1)).any():
        return True
    block = live.problem.rows.whole()
    fitted, share = curve.values(block.x), len(block) / census.used
    misses = block.y - live.model.to_mean(fitted)
    weighted = misses * block.weight if len(block.weight) else misses
    ratios = [
        np.einsum("i,i", weighted, misses) / solution.squares if live.loss.information else share,
        block.weight.sum() / solution.total_weight if len(block.weight) else share,
    ]
    is_exact = not live.witness.spreads[0, 0] > EXACT_FIT * solution.total_squares
    if not is_exact and not all(1 / LIKE_ALL < ratio / share < LIKE_ALL for ratio in ratios):
        return True
    return live.model.linear is None and not is_exact and _is_curved_or_narrow(live, block, fitted)


def _is_curved_or_narrow(live: LiveEstimate, block: Block, fitted: Vector) -> bool:
    """Whether few of the sampled rows inform some direction, or a profile would be lopsided."""
    curve, share = live.curve, len(block) / live.census.used
    roots = live.loss.scores(block.y, fitted, block.weights)[1]
    moves = curve.sensitivities(block.x) * roots
    squares = moves * moves
    totals = squares.sum(axis=1)
    if not ((totals > share / 2) & (totals**2 > FEWEST_INFORMING * (squares**2).sum(axis=1))).all():
        return True
    step = 2 * (live.loss.known_dispersion or live.solution.squares / live.census.used) ** 0.5
    x, some = block.x[:, ::GLANCE], slice(None, None, GLANCE)
    bends = [
        (live.model.values(curve.params + step * direction, x) - fitted[some]) * roots[some]
        - step * move[some]
        for direction, move in zip(curve.directions, moves, strict=True)
    ]
    return not (lengths(np.transpose(bends)) * (GLANCE / share) ** 0.5 < STRAIGHT * step).all()


def _with_rare_rows(live: LiveEstimate, rows: Rows) -> Block:
    """The sample, and the rows of highest leverage, whose scatter it could not show."""
    curve, count = live.curve, live.census.used
    typical = median(_leverages(curve, live.kept))
    rare = join(list(rows.map(partial(_rarest, curve, RARE * typical, MOST_RARE / count))))
    is_new = ~np.isin(place_array(rare.places), place_array(live.kept.places))
    both = join([live.kept, rare.take(np.flatnonzero(is_new))])
    return both.take(np.argsort(place_array(both.places)))  # their order may show a time


def _leverages(curve: Curve, block: Block) -> Vector:
    return lengths(curve.sensitivities(block.x)) ** 2 * block.weights


def _rarest(curve: Curve, least: float, share: float, block: Block) -> Block:
    leverages = _leverages(curve, block)
    rare = np.flatnonzero(leverages > least)
    return block.take(rare[np.argsort(-leverages[rare])[: int(share * len(block)) + 100]])


def _windows(live: LiveEstimate) -> tuple[int, Vector] | None:
    """Some stretches' edges, for a series whose sample holds no neighbours, or no whole times."""
    column, count = series_column(live.schema), live.census.used
    if column is None or live.plan.errors == "classical":
        return None
    (low, high), along = live.census.bounds[:, column].tolist(), live.kept.x[column]
    is_shuffled = median(np.abs(np.diff(along[:16]))) > 0.01 * (high - low)
    order = np.argsort(along) if is_shuffled else np.arange(len(along))
    gaps, size = np.diff(along[order]), WINDOW_ROWS
    steps_seen = int(np.count_nonzero(gaps))
    if FEWEST_TIMES <= steps_seen < MOSTLY_DISTINCT * len(gaps):
        size = _most_held(live.kept) // WINDOWS  # so that they hold enough times
        is_needed = live.plan.errors == "serial" or _tied_rows_are_alike(live, gaps, order)
    elif is_needed := is_shuffled and steps_seen >= FEWEST_TIMES:
        steps = (along[:16] - low) * ((count + live.census.skipped - 1) / (high - low))
        is_even = np.abs(steps - np.rint(steps)).max() <= 0.01
        is_needed = (
            is_even or live.plan.errors == "serial" or _close_rows_are_alike(live, gaps, order)
        )
    if not is_needed:
        return None
    firsts = np.linspace(0, 1 - size / count, WINDOWS)[:, np.newaxis]
    quantiles = np.sort(along)[:: len(along) // 100]
    shares = (firsts + np.array([0, size / count])).ravel()
    return column, np.interp(shares, np.linspace(0, 1, len(quantiles)), quantiles)


def _scores(live: LiveEstimate, rows: Indices) -> Vector:
    block = live.problem.rows.whole().take(rows)
    return live.witness.loss.scores(block.y, live.curve.values(block.x), block.weights)[0]


@np.errstate(all="ignore")
def _tied_rows_are_alike(live: LiveEstimate, gaps: Vector, order: Indices) -> bool:
    """Whether two sampled rows at one x tend to err in the same direction."""
    tied = np.flatnonzero(gaps == 0)
    tied = tied[:: len(tied) // TIED_PAIRS + 1]
    one, other = _scores(live, order[np.append(tied, tied + 1)]).reshape(2, -1)
    products = one / np.abs(one).max() * (other / np.abs(other).max())
    return bool(products.sum() > CLEARLY_ALIKE * np.sqrt((products**2).sum()))


@np.errstate(all="ignore")
def _close_rows_are_alike(live: LiveEstimate, gaps: Vector, order: Indices) -> bool:
    """Whether residuals differ less where two sampled rows happen to be all but neighbours."""
    changes = np.sqrt(np.abs(np.diff(_scores(live, order))))  # whose root no outlier rules
    closest = np.argpartition(gaps, CLOSE_PAIRS[-1])[: CLOSE_PAIRS[-1]]
    shortfalls = (changes.mean() - changes[closest[np.argsort(gaps[closest])]]).cumsum()
    chance_sizes = changes.std() * np.sqrt(CLOSE_PAIRS)
    return bool((shortfalls[CLOSE_PAIRS - 1] > CLEARLY_ALIKE * chance_sizes).any())


def _within(column: int, edges: Vector, block: Block) -> Block:
    return block.take(np.flatnonzero(np.searchsorted(edges, block.x[column], side="right") % 2))


def _numbered_along(block: Block, column: int, edges: Vector) -> Block:
    """In order, and numbered so that only the rows of one stretch follow each other."""
    block = block.take(np.argsort(block.x[column]))
    block.places = np.arange(len(block)) + np.searchsorted(edges, block.x[column], side="right")
    return block
