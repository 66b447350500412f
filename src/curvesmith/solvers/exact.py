"""The table that gives each model and loss the solver that finds its true optimum."""

from collections.abc import Callable

from curvesmith.errors import Note
from curvesmith.kernels.loss import HUBER, HUBER_OF_SIGMAS, LOG_LOSS, PINBALL, SQUARED
from curvesmith.solvers import bounded, huber, least_squares, logit, nonlinear, pinball
from curvesmith.solvers.problem import Problem, Solution

FOR_LINEAR_MODELS: dict[int, Callable[[Problem], Solution]] = {
    SQUARED: least_squares.solve,
    PINBALL: pinball.solve,
    HUBER: huber.solve,
    HUBER_OF_SIGMAS: huber.solve,
    LOG_LOSS: logit.solve,
}


def solve(problem: Problem) -> Solution:
    if problem.model.linear is None:
        solution = nonlinear.solve(problem)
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
