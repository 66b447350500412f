"""A Python function that is no formula: walk downhill from the user's start."""

from dataclasses import replace

import numpy as np

from curvesmith.data.rows import MemoryRows
from curvesmith.errors import FitError, InputError
from curvesmith.models.function import FunctionModel, suited_to
from curvesmith.solvers.measure import measure
from curvesmith.solvers.nonlinear.global_search import Polish
from curvesmith.solvers.objective import Objective
from curvesmith.solvers.problem import NOT_CONVERGED, Problem, Solution
from curvesmith.solvers.sample_size import require_enough_rows

METHOD = "finite differences, from the start"
MOST_ROWS = 2**22
# An integrator's own error can stop a walk. It has arrived if so few standard errors are left.
NEAR_ENOUGH = 0.05


@np.errstate(all="ignore")  # trial points may overflow, and are then refused
def solve(problem: Problem, polish: Polish) -> Solution:
    require_enough_rows(problem)
    model, start = problem.model, problem.clipped(problem.starting_point(np.nan))
    assert isinstance(model, FunctionModel)
    if missing := [name for name in model.free if name not in problem.start]:
        model.refuse(f"Give a start for {', '.join(missing)}. Only a formula needs none")
    if len(problem.rows) > MOST_ROWS:
        model.refuse(f"More than {MOST_ROWS:,} rows need a formula")
    block = problem.rows.whole()
    try:
        model = model if problem.is_warm else suited_to(model, start, block.x)
        values = model.at_any_rows(start, block.x)
    except Exception as error:
        raise InputError(
            f"{model.name} fails at the start, with {type(error).__name__}: {error}. It is called "
            "with an array of x, and a number for each parameter."
        ) from error
    if not np.isfinite(values).all():
        row = block.places[int(np.isfinite(values).argmin())]
        raise FitError(f"At the start, {model.name} has no value for row {row}. Give another.")
    problem = replace(problem, model=model, rows=MemoryRows([block]))
    objective = Objective.of(problem, block.y[0])
    best = polish(objective, start, block)
    if not problem.is_warm and model.only_x is None:  # a flat start hides how rows hang together
        model = suited_to(replace(model, first_x=None), best.point, block.x)
        objective = replace(objective, model=model)
        best = polish(objective, best.point, block)
    measured = measure(objective.under(best.evaluation.loss), best.point, best.evaluation)
    evaluation, directions, *_ = measured.information
    left = np.hypot.reduce(directions @ (evaluation.gradient / evaluation.units), initial=0)
    noise = (objective.loss.known_dispersion or evaluation.spreads[0] / len(block)) ** 0.5
    converged = best.converged or bool(left / (2 * evaluation.loss.unit_cost) < NEAR_ENOUGH * noise)
    solution = measured.of_formula(model, METHOD, converged)
    solution.notes += best.notes + (NOT_CONVERGED,) * (not converged)
    return solution
