"""The grid solver as users ask for it: its ranges, and what it says about the point it found."""

import math
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from curvesmith.errors import InputError, Note
from curvesmith.models.parameters import check_names
from curvesmith.solvers import dispatch
from curvesmith.solvers.problem import Problem, Solution, listed
from curvesmith.solvers.teaching.grid_axis import GridAxis, given_axis
from curvesmith.solvers.teaching.reduced import like_exact, measured_against

Range = tuple[float, float, float]


@dataclass(frozen=True)
class Grid:
    """Search a grid: (low, high, step) for each parameter by name, or one such range for all.

    Both ends are included. Of equal points the first wins, as in nested loops over the ranges in
    the order given. With no ranges, the search chooses its own and zooms in.
    """

    ranges: Mapping[str, Range] | Range | None = None
    others: Range | None = None  # for the parameters that `ranges` does not name

    @np.errstate(all="ignore")  # a formula need not have a value at every point
    def solve(self, problem: Problem) -> Solution:
        from curvesmith.solvers.teaching.grid_search import GridSearch, refuse_if_too_large

        has_ranges = bool(self.ranges or self.others)
        if problem.bounds or (problem.start and has_ranges):
            raise InputError(
                "A grid's ranges are its bounds and it needs no start. Give ranges, or use "
                "another solver."
            )
        names = problem.model.free
        axes = self._axes(problem) if has_ranges else None
        points = math.prod(axis.size for axis in axes.values()) if axes else 0
        refuse_if_too_large(problem, points)
        best = dispatch.solve(problem)
        problem = like_exact(problem, best)
        # Past the end of a mean's range, a cost must still say how far off it is.
        bounded = problem.loss.off_boundary(len(problem.rows)) or problem.loss
        search = GridSearch(replace(problem, loss=bounded), best)
        if axes is None:
            point, method = search.zoom(), "grid search, zooming in"
        else:
            indices = search.best_of(
                [axes[name] for name in names], [names.index(name) for name in axes]
            )
            point = np.array(
                [axes[name].at(index) for name, index in zip(names, indices, strict=True)]
            )
            method = f"grid search of {points:,} points"
        solution = measured_against(problem, best, search.objective, point, method)
        solution.trace = search.trace()
        answer = f"The exact answer is {listed(names, best.curve.params)}"
        if axes is not None:
            edges = [
                name
                for name, index in zip(names, indices, strict=True)
                if axes[name].size > 1 and index in (0, axes[name].size - 1)
            ]
            solution.converged |= best.converged and not edges
            ends = {name: (axis.at(0), axis.at(axis.size - 1)) for name, axis in axes.items()}
            solution.trace = replace(solution.trace, ranges=ends, edges=tuple(edges))
            for name in edges:
                at = names.index(name)
                advice = _widening(name, axes[name], point[at], best.curve.params[at])
                solution.notes += (Note("grid-edge", f"{advice} {answer}."),)
        elif best.converged and not solution.converged:
            message = (
                f"Zooming in stopped {solution.cost - best.cost:.3g} above the least cost. "
                f"{answer}. Give ranges around that, or use the default solver."
            )
            solution.notes += (Note("not-converged", message),)
        return solution

    def _axes(self, problem: Problem) -> dict[str, GridAxis]:
        names = problem.model.free
        named, others = (
            (self.ranges, self.others)
            if isinstance(self.ranges, Mapping)
            else ({}, self.ranges or self.others)
        )
        ranges = {**named, **{name: others for name in names if others and name not in named}}
        check_names(ranges, names, "The grid")
        if missing := [name for name in names if name not in ranges]:
            raise InputError(
                f"The grid has no range for {', '.join(missing)}. Give one for each parameter, or "
                "fix the others."
            )
        return {name: given_axis(name, limits) for name, limits in ranges.items()}


def _widening(name: str, axis: GridAxis, found: float, exact: float) -> str:
    """With a range on the same grid that has room beyond both the best point and the optimum."""
    step, margin = axis.stride / axis.divisor, max(axis.size // 10, 2)
    places = [(value - axis.at(0)) / step for value in (found, exact) if math.isfinite(value)]
    first = min(math.floor(min(places)) - margin, 0) if min(places) <= 0 else 0
    last = axis.size - 1
    wider = math.ceil(max(places)) + margin if max(places) > last - 0.5 else last
    return (
        f"The best point has {name} = {found:g}, on the edge of the range searched, "
        f"{axis.at(0):g} to {axis.at(last):g}. Widen the range for {name}, as with "
        f"--grid {shlex.quote(f'{name}={axis.at(first):.15g}:{axis.at(wider):.15g}:{step:.15g}')}."
    )
