"""Place steps and breaks exactly.

The cost jumps or bends wherever a switch passes a row, so a walk downhill cannot be trusted to
cross one. Every gap between rows is therefore costed, and walks are kept within one gap.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from curvesmith.data.block import Block, join
from curvesmith.errors import Note
from curvesmith.kernels.arrays import Vector
from curvesmith.kernels.evaluate.machine import evaluate
from curvesmith.kernels.optimise.gaps import costs_by_gap
from curvesmith.kernels.optimise.multistart import Effort
from curvesmith.solvers.iterate import Optimum
from curvesmith.solvers.nonlinear.multistart import NO_HINTS, Found, Limits, SearchPlan
from curvesmith.solvers.nonlinear.switches import Switch
from curvesmith.solvers.objective import Objective
from curvesmith.tolerances import SAME_COST

GAPS_TRIED = 3  # a scan costs each gap at its middle, which can misjudge close rivals
MOST_ROUNDS = 30
SHORT_WALK = Effort(draws=1, steps=12, patience=0, chains=0, final_steps=0, tolerance=1e-11)
ROWS_BESIDE = 4096  # on each side of a step, among which all the rows then place it
INDEPENDENT = 1e-10  # the least singular value of columns of unit length that counts


def placed(plan: SearchPlan, limits: Limits, block: Block, found: Found) -> Found:
    """Least squares with each switch in its best gap, given the others."""
    by_column = {
        column: block.take(np.argsort(block.x[column], kind="stable"))
        for column in {switch.column for switch in plan.switches}
    }
    distinct = [np.unique(block.x[switch.column]) for switch in plan.switches]

    def walked(point: Vector, rival: float) -> Found:
        low, high = narrowed = _within_gaps(plan, limits, point, distinct)
        hints = NO_HINTS._replace(rival=rival)
        return plan.run(narrowed, block, np.clip(point, low, high), SHORT_WALK, hints)

    best, settled = walked(found.point, np.inf), 0
    for turn in range(MOST_ROUNDS * len(distinct) if best.cost < np.inf else 0):
        switch, before = plan.switches[turn % len(distinct)], best
        for middle in _best_gaps(switch, limits, by_column[switch.column], before.point):
            point = before.point.copy()
            point[switch.place] = middle
            best = min(best, walked(point, best.cost), key=Found.by_cost)
        is_better = best.cost < before.cost * (1 - SAME_COST)
        if is_better and len(plan.nonlinear) > 1:  # the others may now want to follow it
            onward = plan.run(limits, block, best.point, SHORT_WALK)
            best = min(best, walked(onward.point, best.cost), key=Found.by_cost)
        settled = 0 if is_better else settled + 1
        if settled >= len(distinct):
            break
    return best if best.cost <= found.cost * (1 + SAME_COST) or _has_jumps(plan) else found


def _has_jumps(plan: SearchPlan) -> bool:
    return any(switch.may_jump for switch in plan.switches)


def _best_gaps(switch: Switch, limits: Limits, block: Block, point: Vector) -> Vector:
    """The middles of the most promising gaps in sorted rows."""
    x, roots, count = block.x[switch.column], np.sqrt(block.weights), len(switch.moving) + 1
    parts = evaluate(switch.program, point, block.x) * roots
    parts[~np.isfinite(parts)] = 0
    basis = _orthonormal(parts[4 * count :])
    sides = parts[: 4 * count].reshape(2, 2 * count, len(x))
    y = block.y * roots
    sides[:, count - 1] -= y - (basis @ y) @ basis
    middles = x[:-1] / 2 + x[1:] / 2
    costs = costs_by_gap(sides[0], sides[1], basis, middles - point[switch.place])
    low, high = (limit[switch.place] for limit in limits)
    gaps = np.flatnonzero((x[:-1] < x[1:]) & (x[1:] > low) & (x[:-1] < high) & (costs < np.inf))
    best = gaps[np.argpartition(costs[gaps], min(GAPS_TRIED, len(gaps)) - 1)] if len(gaps) else gaps
    return np.clip(middles[best[:GAPS_TRIED]], low, high)  # type: ignore[no-any-return]


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    basis = np.empty((0, rows.shape[1]))
    for row in rows:
        left = row - (basis @ row) @ basis
        left -= (basis @ left) @ basis
        if (length := np.sqrt(left @ left)) > INDEPENDENT * np.sqrt(row @ row):
            basis = np.concatenate([basis, left[np.newaxis] / length])
    return basis


def _gap(distinct: Vector, value: float) -> tuple[float, float]:
    """The neighbouring x values that a value lies between."""
    at = int(distinct.searchsorted(value))
    return distinct[at - 1] if at else -np.inf, distinct[at] if at < len(distinct) else np.inf


def _within_gaps(plan: SearchPlan, limits: Limits, point: Vector, distinct: list[Vector]) -> Limits:
    """Limits that keep each switch just inside its present gap, where its slope is one-sided."""
    low, high = limits[0].copy(), limits[1].copy()
    for switch, x in zip(plan.switches, distinct, strict=True):
        at, (before, after) = switch.place, _gap(x, point[switch.place])
        inside = np.nextafter([before, after], [after, before])
        low[at], high[at] = np.clip(inside, low[at], high[at])
    return low, high


def settled(
    plan: SearchPlan,
    objective: Objective,
    best: Optimum,
    polish: Callable[[Objective, Vector], Optimum],
) -> tuple[Optimum, dict[int, Note]]:
    """By any loss and on all rows: the optimum in the best gaps nearby, and notes on steps."""
    if not plan.switches or (len(objective.rows) > plan.sample_rows and not _has_jumps(plan)):
        return best, {}  # among so many rows, a break's bends are too slight to matter
    limits, is_first = (objective.low, objective.high), True
    for _ in range(MOST_ROUNDS):
        nearby = [_rows_beside(objective, each, best.point[each.place]) for each in plan.switches]
        distinct = [
            np.unique(rows.x[each.column]) for each, rows in zip(plan.switches, nearby, strict=True)
        ]
        before, starts = best, [best.point] if is_first else []
        for switch, rows, x in zip(plan.switches, nearby, distinct, strict=True):
            for value in _moves(switch, objective.under(best.evaluation.loss), rows, x, best.point):
                starts.append(
                    np.where(np.arange(len(best.point)) == switch.place, value, best.point)
                )
        for start in starts:
            low, high = _within_gaps(plan, limits, start, distinct)
            other = polish(replace(objective, low=low, high=high), np.clip(start, low, high))
            margin = SAME_COST if start is before.point else -SAME_COST
            best = other if other.misfit <= best.misfit * (1 + margin) else best
        if not best.misfit < before.misfit * (1 - SAME_COST):
            break
        is_first = False
    point, notes = best.point.copy(), {}
    for switch, x in zip(plan.switches, distinct, strict=True):
        at = switch.place
        gap = np.clip(_gap(x, point[at]), limits[0][at], limits[1][at])
        if switch.is_pure_step and np.isfinite(gap).all() and point[at] not in x:
            point[at], notes[at] = gap.mean(), _between_rows(plan.names[at], *gap)
    return best._replace(evaluation=best.evaluation._replace(point=point)), notes


def _between_rows(name: str, before: float, after: float) -> Note:
    return Note(
        "step-between-rows",
        f"The step fits equally well anywhere between {before:.15g} and {after:.15g}, so {name} is "
        "the middle and has no standard error. Measure between those to narrow it.",
    )


def _moves(
    switch: Switch, objective: Objective, rows: Block, x: Vector, point: Vector
) -> list[float]:
    """Other places worth a walk: across a row that it presses on, and a jump's best by the loss."""
    value, (before, after) = point[switch.place], _gap(x, point[switch.place])
    pressed = [(before, -np.inf), (after, np.inf)]
    moves = [
        np.nextafter(row, way)
        for row, way in pressed
        if abs(value - row) <= 2 * abs(np.spacing(row))
    ]
    if switch.may_jump and len(x) > 1:
        left, right = (
            objective.loss.parts(rows.y, side, rows.weights).cost
            for side in evaluate(switch.sides, point, rows.x)
        )
        by_x = np.bincount(x.searchsorted(rows.x[switch.column]), np.nan_to_num(left - right))
        gap = int(by_x.cumsum()[:-1].argmin())
        if x[gap] != before:
            moves.append(x[gap] / 2 + x[gap + 1] / 2)
    low, high = objective.low[switch.place], objective.high[switch.place]
    return [float(move) for move in moves if low <= move <= high]


def _rows_beside(objective: Objective, switch: Switch, value: float) -> Block:
    nearest = partial(_nearest, switch.column, value)
    return objective.rows.fold(nearest, lambda a, b: nearest(join([a, b])))


def _nearest(column: int, value: float, block: Block) -> Block:
    if len(block) <= 2 * ROWS_BESIDE:
        return block
    x, kept = block.x[column], []
    for side in (np.flatnonzero(x < value), np.flatnonzero(x >= value)):
        is_many = len(side) > ROWS_BESIDE
        order = np.argpartition(np.abs(x[side] - value), ROWS_BESIDE) if is_many else slice(None)
        kept.append(side[order][:ROWS_BESIDE])
    return block.take(np.concatenate(kept))
