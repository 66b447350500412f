"""Carry out a plan for all groups together, with some parameters in common."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.grouped import GroupedRows
from curvesmith.data.rows import MemoryRows
from curvesmith.data.schema import Schema
from curvesmith.errors import FitError, InputError
from curvesmith.fitting import reweighting, single
from curvesmith.fitting.groups import GroupSolutions
from curvesmith.fitting.plan import Plan
from curvesmith.kernels.arrays import Matrix
from curvesmith.models.curves import FormulaCurve
from curvesmith.models.flexible import SHAPED_BY_ROWS
from curvesmith.models.function import FunctionModel
from curvesmith.models.parameters import check_names
from curvesmith.solvers.anchoring import is_far
from curvesmith.solvers.nonlinear import recentre
from curvesmith.solvers.orthogonal import Orthogonal
from curvesmith.solvers.problem import NOT_CONVERGED, Problem, Solution, unidentified_note
from curvesmith.solvers.shared.joint import Joint, minimise_in_stages
from curvesmith.solvers.shared.measure import JointSolution, measure
from curvesmith.solvers.shared.search import search, with_scale
from curvesmith.tolerances import SAFE_SIZE

MOST_ROWS = 20_000_000  # they are all held in memory
SETTLED_MEAN = 1e-7  # the relative change in fitted y at which weights that depend on it stay


class SharedSolutions(GroupSolutions):
    """`groups` has the number of each group that takes part, by its row in the joint solution."""

    def __init__(
        self, plan_for: Callable[[Schema], Plan], rows: GroupedRows, shared: Collection[str]
    ) -> None:
        free = plan_for(rows.schema).model.free
        check_names(shared, free, "share")
        self.shared = tuple(name for name in free if name in shared)
        super().__init__(plan_for, rows)

    def solve_all(self) -> None:
        plan, rows = self.plan, self.rows
        _check(plan, int(rows.sizes.sum()))
        needed = len(plan.model.free) - len(self.shared)
        for group in np.flatnonzero(rows.sizes < needed).tolist():
            self.errors.setdefault(
                group,
                f"It has fewer rows than its {needed} own parameters. Add rows, or share more.",
            )
        is_taken = ~np.isin(np.arange(len(rows.keys)), list(self.errors))
        if not is_taken.any():
            raise InputError(f"No group can be fitted. {next(iter(self.errors.values()))}")
        self.groups, self.place_of = np.flatnonzero(is_taken), is_taken.cumsum() - 1
        block = rows.block(range(len(rows.keys)))
        if not is_taken.all():
            block = block.take(np.flatnonzero(np.repeat(is_taken, rows.sizes)))
        self.given = MemoryRows([block])
        if (refusal := single.refusal_of_yes_or_no(plan)) and single.is_yes_or_no(self.given):
            raise InputError(refusal)
        loss = plan.loss.for_response(self.given, plan.model.response)
        self._plan = replace(plan, loss=loss)
        self.solution = self._solved()
        self._move_near(*block.bounds[:, 0])

    def _move_near(self, low: float, high: float) -> None:
        """Measure x from nearby, if its distance from zero has driven a parameter out of range."""
        sizes, model = np.abs(np.median(self.solution.points, axis=0)), self.plan.model
        is_extreme = (sizes > SAFE_SIZE) | ((sizes < 1 / SAFE_SIZE) & (sizes > 0))
        if not (is_extreme.any() and is_far(low, high)):
            return
        moved = recentre.moved_near(
            self._plan.problem(self.given, reweighting.unit_mean), low, high
        )
        if moved is None or is_extreme[self.solution.joint.is_shared].any():
            raise FitError(
                f"x lies so far from zero that {model.free[is_extreme.argmax()]} is out of range. "
                f"Measure x from nearby, as in (x - {low:g})."
            )
        self.plan, self._plan = (
            replace(each, model=moved.model) for each in (self.plan, self._plan)
        )
        self.solution = self._solved()

    def _solved(self) -> JointSolution:
        first = replace(self._plan, weighting=None) if self._plan.reweights else self._plan
        joint = self._joint(problem := first.problem(self.given), self.shared)
        best = search(problem, joint)
        if not joint.loss.information:
            joint, best = with_scale(joint, best.points)
        for _ in range(reweighting.MOST_REWEIGHTINGS if self._plan.reweights else 0):
            before = joint.model.to_response(joint.values(best.points))
            weighted = self._plan.problem(self.given, lambda _, mean=before: mean)  # type: ignore[misc]
            joint, best = with_scale(replace(joint, block=weighted.rows.whole()), best.points)
            after = joint.model.to_response(joint.values(best.points))
            if np.allclose(after, before, rtol=SETTLED_MEAN, atol=0):
                break
        else:
            if self._plan.reweights:
                raise FitError(reweighting.WEIGHTS_UNSETTLED.message)
        return measure(joint, best)

    def sharing(self, shared: Collection[str], known: Matrix) -> JointSolution:
        """With others in common, but the same weights and scale, so that the costs compare."""
        own = self.solution.joint
        problem = replace(
            self._plan.problem(self.given, reweighting.unit_mean), rows=MemoryRows([own.block])
        )
        joint = replace(own, factors=self._factors(shared))
        best = search(problem, joint, known)
        return measure(joint, minimise_in_stages(joint, best.points))

    def _joint(self, problem: Problem, shared: Collection[str]) -> Joint:
        model, block = problem.model, problem.rows.whole()
        if not model.traits.allows_negative_x and block.x[0].min() < 0:
            raise InputError(
                f"A {model.name} curve needs x of zero or more, but x reaches "
                f"{block.x[0].min():g}. If x holds logarithms, give the plain values."
            )
        ends = np.append(0, self.rows.sizes[self.groups].cumsum())
        joint = Joint(model, problem.loss, block, ends, *problem.limits(), self._factors(shared))
        if isinstance(model, FunctionModel):
            first = joint.blocks[0]
            model = single.solve(self._plan, MemoryRows([first])).curve.model
            assert isinstance(model, FunctionModel)
            if model.only_x is not None and not all(
                np.array_equal(each.x, first.x) for each in joint.blocks
            ):
                model.refuse("Its value at one row depends on the others, and groups differ in x")
        return replace(joint, model=model)

    def _factors(self, shared: Collection[str]) -> Matrix:
        return np.tile(
            [float(name in shared) for name in self.plan.model.free], (len(self.groups), 1)
        )

    @property
    def cost(self) -> float:
        return self.solution.cost

    def doubted(self) -> list[int]:
        is_doubted = self.solution.is_flat.any(axis=1) | ~self.solution.is_converged
        return self.groups[is_doubted].tolist()  # type: ignore[no-any-return]

    def alone(self, group: int) -> Block:
        """A group's rows as they were given."""
        return self.rows.block(range(group, group + 1))

    def __getitem__(self, group: int) -> Solution:
        whole, at = self.solution, int(self.place_of[group])
        model, loss, directions = whole.joint.model, whole.joint.loss, whole.directions[at]
        with suppress(InputError, FitError):  # a likelihood's constants belong to these rows alone
            loss = loss.for_response(MemoryRows([whole.joint.blocks[at]]), model.response)
        flat = tuple(
            name for name, is_flat in zip(model.free, whole.is_flat[at], strict=True) if is_flat
        )
        squares, total_squares, total_weight = whole.spreads[at].tolist()
        converged = bool(whole.is_converged[at])
        notes = unidentified_note(flat, "Share or fix a parameter, or measure over a wider range.")
        return Solution(
            FormulaCurve(model, whole.points[at], directions[directions.any(axis=1)]),
            loss,
            f"{len(self.groups):,} groups together, sharing {', '.join(self.shared) or 'nothing'}",
            float(whole.costs[at]),
            squares,
            total_squares,
            total_weight,
            converged=converged,
            notes=notes + (NOT_CONVERGED,) * (not converged),
            unidentified=flat,
            effective_parameters=float(whole.ranks[at]),
        )


def _check(plan: Plan, rows: int) -> None:
    if not isinstance(plan.solver, Orthogonal | None):
        raise InputError("Groups are fitted together only by the default solver. Leave solver out.")
    if plan.model.name in SHAPED_BY_ROWS or not plan.model.free:
        raise InputError(
            f"The model {plan.model.name!r} has no parameters that groups could have in common. "
            "Use a named curve or a formula."
        )
    if rows > MOST_ROWS:
        raise InputError(
            f"Groups that are fitted together may have {MOST_ROWS:,} rows in all, and these have "
            f"{rows:,}. Fit some of them, and fix the common values for the rest."
        )
