"""The table that gives each loss its search, for a model that is not linear."""

from collections.abc import Callable
from dataclasses import replace

from curvesmith.kernels.arrays import Indices
from curvesmith.losses import Huber, Loss, Quantile, Squared
from curvesmith.models.function import FunctionModel
from curvesmith.models.peaks import PeakModel
from curvesmith.solvers import from_start
from curvesmith.solvers.batch import Batch
from curvesmith.solvers.newton import huber
from curvesmith.solvers.nonlinear import global_search, reweighted, search, settled
from curvesmith.solvers.nonlinear.global_search import Method, Polish
from curvesmith.solvers.peaks import solve as peaks
from curvesmith.solvers.problem import Problem, Solution
from curvesmith.solvers.quantile import linearised

CLEARLY_BETTER = 16  # an F ratio of four standard errors, which overrules a convention

METHODS: dict[type[Loss], Method] = {
    Squared: Method(search.search, reweighted.polish, settled.as_found, settled.solve_groups),
    Quantile: Method(linearised.search, linearised.polish),
    Huber: Method(linearised.search, huber.polish),
    Loss: Method(reweighted.search, reweighted.polish),
}
# The models that do not take the global search.
OWN_SOLVERS: dict[type, Callable[[Problem, Polish], Solution]] = {
    PeakModel: peaks.solve,
    FunctionModel: from_start.solve,
}


def solve(problem: Problem) -> Solution:
    model, method = problem.model, problem.loss.choose(METHODS)
    if own := OWN_SOLVERS.get(type(model)):
        return own(problem, method.polish)
    solution = global_search.solve(problem, method)
    if (rule := model.traits.conventional_bounds) is None or problem.is_warm:
        return solution
    narrower = rule(dict(model.fixed) | dict(zip(model.free, solution.curve.params, strict=True)))
    if not narrower or not narrower.keys() <= set(model.free) - problem.bounds.keys():
        return solution
    narrowed = replace(problem, bounds={**problem.bounds, **narrower}, start={})
    usual, df = global_search.solve(narrowed, method), len(problem.rows) - len(model.free)
    return solution if df * (usual.cost - solution.cost) > CLEARLY_BETTER * solution.cost else usual


def solve_groups(problem: Problem, ends: Indices) -> Batch | None:
    solver = problem.loss.choose(METHODS).groups
    return None if solver is None or type(problem.model) in OWN_SOLVERS else solver(problem, ends)
