"""The table that gives each model and loss the solver that finds its true optimum."""

from collections.abc import Callable

from curvesmith.errors import Note
from curvesmith.kernels.evaluate.loss import HUBER, HUBER_OF_SIGMAS, LOG_LOSS, PINBALL, SQUARED
from curvesmith.solvers.linear import bounded, least_squares
from curvesmith.solvers.newton import glm, huber
from curvesmith.solvers.nonlinear import global_search
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.solvers.quantile import screening

FOR_LINEAR_MODELS: dict[int, Callable[[Problem], Solution]] = {
    SQUARED: least_squares.solve,
    PINBALL: screening.solve,
    HUBER: huber.solve,
    HUBER_OF_SIGMAS: huber.solve,
    LOG_LOSS: glm.solve,
}


def solve(problem: Problem) -> Solution:
    if problem.model.linear is None:
        solution = global_search.solve(problem)
    elif problem.bounds:
        solution = bounded.solve(problem, FOR_LINEAR_MODELS[problem.loss.rule.kind])
    else:
        solution = FOR_LINEAR_MODELS[problem.loss.rule.kind](problem)
    for name, limits in problem.bounds.items():
        if (value := solution.curve.params[problem.model.free.index(name)]) in limits:
            message = (
                f"{name} is at its bound of {value:g}, so its error and interval mean little. "
                f"Widen the bound, or fix {name} there."
            )
            solution.notes += (Note("at-bound", message),)
    return solution
