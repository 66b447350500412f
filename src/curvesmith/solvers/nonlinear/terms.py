"""The search for a sum of many peaks, decays or waves, a term at a time.

A *chain* adds the terms one by one, each where the others miss most. It then tries moves that no
walk downhill could make: take a term out and put it elsewhere, or spend it on splitting another.
Chains start afresh until several have ended at the best cost, or one has left only noise.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import combinations, count

import numpy as np

from curvesmith.data.block import Block
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.kernels.evaluate.machine import evaluate
from curvesmith.kernels.optimise.multistart import Effort, Hints
from curvesmith.progress import advance
from curvesmith.solvers.nonlinear import breaks, multistart
from curvesmith.solvers.nonlinear.misses import Misses, hints_from
from curvesmith.solvers.nonlinear.multistart import LOCAL, NO_HINTS, Found, Limits, SearchPlan
from curvesmith.solvers.nonlinear.structure import Term
from curvesmith.tolerances import EXACT_FIT

ANY_VALUES = Effort(draws=1, steps=0, patience=0, chains=0, final_steps=0)
PLACING = Effort(draws=20, steps=5, patience=0, chains=1, final_steps=0, tolerance=1e-3)
PLACING_FIRST = PLACING._replace(steps=15, patience=3)  # with the shared parameters
SETTLING = Effort(draws=1, steps=6, patience=0, chains=0, final_steps=0, tolerance=1e-3)
RACING = SETTLING._replace(steps=60, tolerance=1e-6)
AT_ONCE = RACING._replace(draws=48)
WAVE_DRAWS = 48

PROGRESS = 1e-4  # the share of the cost that a move must gain, to count as one
MOVES_PER_TERM, MOST_MOVES_PER_TERM = 5, 60  # without progress, and in all
# The chains that end a search by agreeing, or by finding nothing new. Where rows times the square
# of the nonlinear parameters is small, more are affordable.
QUICK_CHAINS, SLOW_CHAINS, QUICK_WORK = (5, 12), (3, 7), 1e5
CANCELLING = 30.0  # a term this many times larger than y is mostly undone by another
NEIGHBOURS = 6  # among many peaks, only this many are walked when one has moved
# A term is beyond doubt if the fit without it is worse by this many variances of the noise.
BEYOND_DOUBT = 200.0
ROWS_PER_PARAMETER = 10  # fewer cannot show that residuals are noise
FEWEST_ROWS = 400
CONFIRMING_MOVES = 2  # for a fit that is beyond doubt
SPLIT_BY = 0.4  # the share of its own length by which each half of a split term changes


class _State:
    """A point with all its terms in place, and what the moves want to know of it."""

    def __init__(self, search: "TermSearch", found: Found) -> None:
        self.search, self.found, self.point, self.cost = search, found, *found

    @cached_property
    def residuals(self) -> Vector:
        return self.search.residuals(self.point)

    @cached_property
    def hints(self) -> Hints:
        return self.search.hints(self.residuals)

    @cached_property
    def slopes(self) -> Matrix:
        plan, block = self.search.plan, self.search.block
        slopes = evaluate(plan.slope_program, self.point, block.x)[:-1]
        return np.where(np.isfinite(slopes), slopes, 0.0)

    def contribution(self, term: Term) -> Vector:
        return self.point[[*term.linear]] @ self.slopes[[*term.linear]]

    @cached_property
    def worths(self) -> Vector:
        """For each term, how much the cost would rise if the other columns had to replace it."""
        plan, roots = self.search.plan, np.sqrt(self.search.block.weights)
        columns = self.slopes[[*plan.linear]] * roots
        sizes = np.abs(columns).max(axis=1) + np.finfo(float).tiny
        columns /= sizes[:, np.newaxis]
        normal = columns @ columns.T
        normal += np.diag(1e-12 * normal.diagonal() + 1e-100)  # so that repeats have an inverse
        each = np.zeros(len(self.point))
        each[[*plan.linear]] = (self.point[[*plan.linear]] * sizes) ** 2 / np.linalg.inv(
            normal
        ).diagonal()
        return np.array([each[[*term.linear]].sum() for term in self.search.terms])

    @property
    def wastes_a_term(self) -> bool:
        block = self.search.block
        largest = max(block.weights @ self.contribution(term) ** 2 for term in self.search.terms)
        is_idle = self.worths.min() < PROGRESS * self.cost
        return bool(is_idle or largest > CANCELLING**2 * (block.weights @ block.y**2))

    @cached_property
    def is_beyond_doubt(self) -> bool:
        """Whether it leaves only noise, and needs every term to do so."""
        block = self.search.block
        if self.cost <= EXACT_FIT * (block.weights @ block.y**2):
            return True
        return (
            len(block) >= ROWS_PER_PARAMETER * len(self.point)
            and self.worths.min() > BEYOND_DOUBT * self.cost / len(block)
            and Misses.of_rows(self.residuals, block.weights).are_noise
        )


class TermSearch:
    def __init__(self, plan: SearchPlan, limits: Limits, block: Block, cycles: Vector) -> None:
        """The rows are sorted."""
        self.plan, self.limits, self.block, self.cycles = plan, limits, block, cycles
        self.hints = partial(hints_from, plan, block, cycles)
        self.terms, self.shared = plan.structure.terms, plan.structure.shared
        self.random, self.seeds = np.random.default_rng(multistart.SEED), count()

    def residuals(self, point: Vector) -> Vector:
        residuals = self.block.y - self.plan.values(point, self.block.x)
        return np.where(np.isfinite(residuals), residuals, 0.0)

    def best(self, start: Vector) -> Found:
        """A start that is given begins the first chain, and so wins any tie."""
        is_quick = len(self.block) * len(self.plan.nonlinear) ** 2 < QUICK_WORK
        enough_agreeing, enough_stale = QUICK_CHAINS if is_quick else SLOW_CHAINS
        is_given = not np.isnan(start[[*self.plan.nonlinear]]).all()
        best, agreeing, stale = Found(start, np.inf), 0, 0
        for chain in range(3 * enough_stale):
            advance("Searching", max(agreeing / enough_agreeing, stale / enough_stale))
            if chain == 0 and is_given:
                first = self._started(start)
            elif chain == 0:
                first = self._built_on_fewer_rows()
            elif chain % 3 == 2 and len(self.terms) <= 2 * NEIGHBOURS:
                first = self._run(start * np.nan, AT_ONCE, self.hints(self.block.y))
            else:
                first = self._built()
            stale += 1
            if first.cost < np.inf:
                state = self._rearranged(_State(self, first), best.cost)
                if state.cost < best.cost * (1 - PROGRESS):
                    best, agreeing, stale = state.found, 0, 0
                    # Unlike terms can share the same features out in several ways.
                    if state.is_beyond_doubt and len({term.shape for term in self.terms}) == 1:
                        break
                # Many roads lead to a fit that wastes a term, so their meeting proves little.
                agreeing += state.cost < best.cost * (1 + PROGRESS) and not state.wastes_a_term
            if agreeing >= enough_agreeing or stale >= enough_stale:
                break
        return self._run(best.point, LOCAL) if best.cost < np.inf else best

    def _run(
        self,
        point: Vector,
        effort: Effort,
        hints: Hints = NO_HINTS,
        walked: Sequence[int] | None = None,
        present: Sequence[Term] = (),
        y: Vector | None = None,
    ) -> Found:
        """Of all parameters, or else of those `walked` and of the linear ones that are present."""
        plan, part = self.plan, None
        if walked is not None:
            solved = [*plan.structure.base, *(index for term in present for index in term.linear)]
            part = plan.subproblem(sorted(walked), sorted(solved))
        block = self.block if y is None else self.block.having(y=y)
        return plan.run(self.limits, block, point, effort, hints, next(self.seeds), part)

    def _walked(
        self,
        point: Vector,
        present: Sequence[Term],
        moved: Sequence[Term],
        effort: Effort,
        rival: float = np.inf,
    ) -> Found:
        """Downhill with the terms that are present, of which some have just moved."""
        near = list(present)
        if (
            moved
            and len(present) > 2 * NEIGHBOURS
            and all(term.centre for term in (*present, *moved))
        ):
            centres = [
                point[[term.centre[0] for term in each if term.centre]] for each in (present, moved)
            ]
            order = np.abs(centres[0] - centres[1][:, np.newaxis]).argsort(axis=1)
            near = [present[index] for index in np.unique(order[:, :NEIGHBOURS])]
        walked = [*self.shared, *(index for term in near for index in term.nonlinear)]
        return self._run(point, effort, NO_HINTS._replace(rival=rival), walked, present)

    def _placed(
        self,
        point: Vector,
        term: Term,
        present: Sequence[Term],
        hints: Hints,
        effort: Effort,
        y: Vector | None = None,
    ) -> Found:
        """With one term drawn afresh, beside the others that are present, which stay."""
        walked = [*term.nonlinear, *(self.shared if effort.patience else ())]
        point = point.copy()
        point[walked] = np.nan
        if term.has_waves:
            hints, effort = (
                hints._replace(anchors=NO_HINTS.anchors),
                effort._replace(draws=WAVE_DRAWS),
            )
        return self._run(point, effort, hints, walked, [*present, term], y)

    def _with(
        self, found: Found, present: list[Term], added: Sequence[Term], rival: float, effort: Effort
    ) -> Found:
        """With the missing terms put in one by one."""
        for term in added:
            if not found.cost < np.inf:
                break
            hints = self.hints(self.residuals(found.point))
            placing = PLACING_FIRST if self.shared and not present else effort
            found = self._placed(found.point, term, present, hints, placing)
            present = [*present, term]
            if found.cost < np.inf and len(present) < len(self.terms):
                found = self._walked(found.point, present, [term], SETTLING)
        if not found.cost < np.inf:
            return found
        return self._walked(found.point, self.terms, added, RACING, rival)

    def _built(self) -> Found:
        found = self._run(np.full(len(self.plan.names), np.nan), ANY_VALUES)
        found.point[[*self.plan.linear]] = 0
        order = [self.terms[index] for index in self.random.permutation(len(self.terms))]
        bare = self._run(found.point, ANY_VALUES, walked=())
        found = self._with(bare, [], order, np.inf, self._placing())
        return self._run(found.point, RACING) if found.cost < np.inf else found

    def _started(self, start: Vector) -> Found:
        """With what the start leaves open drawn a term at a time, about any centre it gives."""
        found = self._run(start, ANY_VALUES)
        open_terms = [term for term in self.terms if np.isnan(start[[*term.nonlinear]]).any()]
        if not (open_terms and found.cost < np.inf):
            return self._run(start, AT_ONCE)
        present = [term for term in self.terms if term not in open_terms]
        found.point[[index for term in open_terms for index in term.linear]] = 0
        for term in [each for each in open_terms if not np.isnan(start[[*each.nonlinear]]).all()]:
            point, hints = found.point.copy(), self.hints(self.residuals(found.point))
            point[[*term.nonlinear]] = start[[*term.nonlinear]]
            if term.centre and not np.isnan(centre := start[term.centre[0]]):
                hints = hints._replace(
                    anchors=np.abs(self.block.x[term.centre[1]] - centre).argmin(keepdims=True)
                )
            present.append(term)
            found = self._run(point, PLACING._replace(chains=0), hints, term.nonlinear, present)
            if not found.cost < np.inf:
                return found
        found = self._with(
            found, present, [term for term in self.terms if term not in present], np.inf, PLACING
        )
        return self._run(found.point, RACING) if found.cost < np.inf else found

    def _built_on_fewer_rows(self) -> Found:
        """Most features show on a fraction of the rows, where every move is that much quicker."""
        stride = len(self.block) // max(FEWEST_ROWS, 2 * ROWS_PER_PARAMETER * len(self.plan.names))
        if stride < 2 or self.plan.has_waves:
            return self._built()
        fewer = TermSearch(
            self.plan,
            self.limits,
            self.block.take(np.arange(0, len(self.block), stride)),
            self.cycles,
        )
        found = fewer._built()
        if found.cost < np.inf:
            found = self._run(fewer._rearranged(_State(fewer, found), np.inf).point, RACING)
        return found

    def _placing(self) -> Effort:
        """Always taking the best of many draws would always lead to the same place."""
        return (
            PLACING
            if self.random.random() < 0.5
            else PLACING._replace(chains=0, draws=int(self.random.integers(2, 20)))
        )

    def _rearranged(self, state: _State, record: float) -> _State:
        stale, size = 0, len(self.terms)
        for _ in range(MOST_MOVES_PER_TERM * size):
            is_known = abs(state.cost - record) < PROGRESS * state.cost
            if is_known or stale >= (
                CONFIRMING_MOVES if state.is_beyond_doubt else MOVES_PER_TERM * size + 6
            ):
                break
            other = self._moved(state)
            stale = 0 if other.cost < state.cost * (1 - PROGRESS) else stale + 1
            if not stale:
                state = _State(self, other)
        for other in self._exchanges(state):
            if other.cost < state.cost * (1 - PROGRESS):
                state = _State(self, other)
        if self.plan.switches:
            return _State(self, breaks.placed(self.plan, self.limits, self.block, state.found))
        return state

    def _exchanges(self, state: _State) -> Iterator[Found]:
        """Terms of different shapes may each have taken the other's feature."""
        for a, b in combinations(self.terms, 2):
            if a.shape != b.shape and a.centre and b.centre:
                point = state.point.copy()
                same_size = len(a.nonlinear) == len(b.nonlinear)
                places = [a.nonlinear, b.nonlinear] if same_size else [a.centre[:1], b.centre[:1]]
                point[places] = point[places[::-1]]
                yield self._walked(
                    np.clip(point, *self.limits), self.terms, [a, b], RACING, state.cost
                )

    def _moved(self, state: _State) -> Found:
        """The end of a walk from a random move, mostly of one of the terms that are worth least."""
        ranked = [self.terms[index] for index in np.argsort(state.worths)]
        spare = ranked[min(self.random.geometric(0.5), len(ranked)) - 1]
        choice = self.random.random()
        if choice < 0.25 and (
            like := [t for t in ranked if t.shape == spare.shape and t is not spare]
        ):
            return self._split(state, like[self.random.integers(len(like))], spare)
        if choice < 0.5:
            others = [term for term in self.terms if term is not spare]
            y = self.block.y - state.contribution(spare)
            found = self._placed(state.point, spare, others, state.hints, self._placing(), y)
        elif choice < 0.6 and self.shared:
            point = state.point.copy()
            point[self.random.choice(self.shared)] = np.nan
            found = self._run(
                point, PLACING._replace(chains=0, draws=4), state.hints, self.shared, self.terms
            )
        else:
            return self._replaced(
                state, spare if choice < 0.75 else ranked[self.random.integers(len(ranked))]
            )
        if not found.cost < np.inf:
            return found
        return self._walked(found.point, self.terms, [spare], RACING, state.cost)

    def _replaced(self, state: _State, term: Term) -> Found:
        """Take out a term or two, let the others close the gap, and put them back."""
        taken = [term]
        if (
            second := self.terms[self.random.integers(len(self.terms))]
        ) is not term and self.random.random() < 0.4:
            taken.append(second)
        present, point = [each for each in self.terms if each not in taken], state.point.copy()
        point[[index for each in taken for index in each.linear]] = 0
        found = self._walked(point, present, taken, SETTLING)
        return self._with(found, present, taken, state.cost, self._placing())

    def _split(self, state: _State, term: Term, spare: Term) -> Found:
        """The spare becomes a copy of the term, and the two move apart in one parameter."""
        point, weights = state.point.copy(), self.block.weights
        own, copied = [*term.nonlinear, *term.linear], [*spare.nonlinear, *spare.linear]
        point[copied] = point[own]
        index = int(self.random.integers(len(term.nonlinear)))
        if term.centre and self.random.random() < 0.5:
            index = own.index(term.centre[0])
        step = SPLIT_BY * np.sqrt(
            weights @ state.contribution(term) ** 2 / (weights @ state.slopes[own[index]] ** 2)
        )
        if not step < np.inf:
            return Found(point, np.inf)
        if not (term.centre and own[index] == term.centre[0]):
            step = min(step, abs(point[own[index]]) / 2)  # a width or a rate keeps its sign
        point[[own[index], copied[index]]] += (-step, step)
        return self._walked(np.clip(point, *self.limits), self.terms, [term], RACING, state.cost)
