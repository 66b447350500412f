"""Other optima that are worth knowing: twins of the same curve, and fits that make more sense."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from curvesmith.data.block import Block
from curvesmith.errors import Note
from curvesmith.formula.assemble import assemble
from curvesmith.formula.tree import has, walk
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate.machine import evaluate
from curvesmith.solvers.nonlinear.conventions import conventional, meant_start
from curvesmith.solvers.nonlinear.multistart import LOCAL, SearchPlan
from curvesmith.solvers.nonlinear.symmetries import symmetries_of
from curvesmith.solvers.problem import Alternative, Problem, Solution

SAME_CURVE = 1e-18  # the sum of squared differences, over that of the values
DISTINCT = 1e-4  # the relative difference in some parameter that makes another solution
MOST_TWINS = 4
RESCALING = LOCAL._replace(draws=8, steps=40, chains=3)
# A dearer fit is worth having if it costs at most this many times as much, and gives up at most
# this share of what the cheapest explains.
MOST_DEARER, MOST_GIVEN_UP = 10.0, 0.2

TWIN, RESTRAINED, CHEAPER = "twin", "restrained", "cheaper"
_REASONS = {
    TWIN: "Other values give exactly the same curve, so the data cannot choose between them",
    RESTRAINED: "This fit has like terms of opposite sign, or a centre outside the data. The best "
    "fit without that costs {cost:.6g} in place of {own:.6g}",
    CHEAPER: "A fit that changes a sign or puts a centre outside the data costs {cost:.6g} in "
    "place of {own:.6g}",
}
_REMEDIES = {
    TWIN: "To get them, give them as start.",
    RESTRAINED: "To get it, bound the signs and the centres, or give these values as start.",
    CHEAPER: "To get it, give these values as start.",
}


def with_notes(solution: Solution) -> Solution:
    for params, cost, reason in solution.alternatives:
        values = ", ".join(f"{name} = {params[name]:.6g}" for name in solution.curve.model.free)
        cause = _REASONS[reason].format(cost=cost, own=solution.cost)
        solution.notes += (Note("several-solutions", f"{cause}: {values}. {_REMEDIES[reason]}"),)
    return solution


def alternative(problem: Problem, point: Vector, cost: float, reason: str) -> Alternative:
    model = problem.model
    values = dict(zip(model.free, point.tolist(), strict=True)) | dict(model.fixed)
    return Alternative({name: values[name] for name in model.parameters}, cost, reason)


def twins_in_order(
    problem: Problem, plan: SearchPlan, sample: Block, point: Vector
) -> list[Vector]:
    """The point and its twins: nearest the start first, or else with the fewest negative values."""
    points = [point]
    for each in points:
        for twin in _twins(problem, plan, sample, each):
            is_new = not any(np.allclose(twin, known, rtol=DISTINCT, atol=0) for known in points)
            points += [twin] * (is_new and len(points) < MOST_TWINS)
    if len(points) == 1:
        return points
    start = meant_start(problem)
    # In a*(exp(-b*x) - exp(-c*x))/(c - b), the differences show which way round was meant.
    differences = [
        node
        for node in walk(plan.expanded)
        if node.op == "-" and all(has(side, "parameter") for side in node.args)
    ]
    program = assemble([differences], plan.columns, plan.names)

    def oddness(each: Vector) -> tuple[float, int, int, list[float]]:
        distance = np.nansum(np.abs(each - start) / (np.abs(each) + np.abs(start)))
        negative = (evaluate(program, each, sample.x) < 0).mean(axis=1) > 0.5
        return round(distance, 6), int((each < 0).sum()), int(negative.sum()), each.tolist()

    return sorted(points, key=oddness)


def _twins(problem: Problem, plan: SearchPlan, sample: Block, point: Vector) -> Iterator[Vector]:
    twins, inner = symmetries_of(plan).twins, plan.inside_log[0] if plan.inside_log else plan
    if not twins:
        return
    exact = sample.having(y=inner.values(point, sample.x), weight=np.empty(0))
    for order, signs, scale in twins:
        part, effort = inner.subproblem(scale, inner.linear), RESCALING if scale else LOCAL
        found, misfit = inner.run(problem.limits(), exact, point[order] * signs, effort, part=part)
        if misfit <= SAME_CURVE * (exact.y @ exact.y) and (problem.clipped(found) == found).all():
            yield conventional(problem, found)


def is_odd(plan: SearchPlan, points: Matrix, lows: Matrix, highs: Matrix) -> Any:
    """Whether like terms have mixed signs, or a centre is outside the data's range of each column.

    It takes one point, or one for each group.
    """
    odd = has_left_data(plan, points, lows, highs)
    for places in symmetries_of(plan).alike:
        odd = odd | (
            (points[..., places] > 0).any(axis=-1) & (points[..., places] < 0).any(axis=-1)
        )
    return odd


def has_left_data(plan: SearchPlan, points: Matrix, lows: Matrix, highs: Matrix) -> Any:
    left = np.False_
    for at, column in symmetries_of(plan).centres:
        left = left | (points[..., at] < lows[column]) | (points[..., at] > highs[column])
    return left


def restrained(problem: Problem, plan: SearchPlan, sample: Block, point: Vector) -> Problem | None:
    """The problem with like terms held to the sign that prevails, and centres within the data."""
    symmetries, (low, high) = symmetries_of(plan), problem.limits()
    inner = plan.inside_log[0] if plan.inside_log else plan
    effects = (
        np.nan_to_num(np.abs(evaluate(inner.slope_program, point, sample.x)[:-1])) @ sample.weights
    )
    for places in symmetries.alike:
        values = point[[*places]]
        net = values @ effects[[*places]] if places[0] in inner.linear else 0  # breaks a tie
        if (np.sign(values).sum() or net) >= 0:
            low[[*places]] = np.maximum(low[[*places]], 0)
        else:
            high[[*places]] = np.minimum(high[[*places]], 0)
    for flip in symmetries.flips:  # or a width could carry the sign in its term's place
        if high[flip.leader] > 0:
            low[flip.leader] = max(low[flip.leader], 0)
    for at, column in symmetries.centres:
        low[at], high[at] = (
            max(low[at], sample.bounds[0, column]),
            min(high[at], sample.bounds[1, column]),
        )
    if not (low < high).all():
        return None
    bounds = dict(zip(plan.names, zip(low.tolist(), high.tolist(), strict=True), strict=True))
    return replace(problem, bounds=bounds).starting_at(np.clip(point, low, high))


def is_comparable(dearer: Solution, cheapest: Solution) -> bool:
    """Whether the data leave room for preferring a fit that costs more."""
    explained = max(cheapest.total_squares - cheapest.squares, 0)
    return (
        dearer.cost <= MOST_DEARER * cheapest.cost
        and dearer.squares - cheapest.squares <= MOST_GIVEN_UP * explained
    )
