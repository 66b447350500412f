"""A formula made ready for the search kernel, which fits all of its parameters or only some."""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import Block
from curvesmith.formula.assemble import Assembler, assemble
from curvesmith.formula.calculus import derivative
from curvesmith.formula.stable import stabilised
from curvesmith.formula.tree import Node, factors, parameter, variables, walk
from curvesmith.kernels.arrays import Columns, Indices, Matrix, Vector
from curvesmith.kernels.evaluate.machine import (
    FIRST,
    OPERATION,
    PARAMETER,
    TARGET,
    THIRD,
    Program,
    evaluate,
)
from curvesmith.kernels.optimise import draws
from curvesmith.kernels.optimise import multistart as kernels
from curvesmith.kernels.optimise.multistart import Effort, Hints
from curvesmith.kernels.optimise.projection import Subproblem
from curvesmith.models.catalogue import NamedCurve
from curvesmith.models.formula_model import FormulaModel
from curvesmith.solvers.nonlinear.starts import plan_draws
from curvesmith.solvers.nonlinear.structure import offset_of, structure_of, without_log
from curvesmith.solvers.nonlinear.switches import Switch, switches_of
from curvesmith.threads import interruptibly

SEED = 0  # no answer should depend on it, which the benchmark of hard problems checks
SEEDS_APART = 1_000_003
FINAL_STEPS = 400
LOCAL = Effort(draws=1, steps=FINAL_STEPS, patience=0, chains=0, final_steps=FINAL_STEPS)
UNPOLISHED = Effort(draws=200, steps=0, patience=0, chains=4, final_steps=0)
NO_HINTS = Hints(np.ones(1), np.empty(0, np.int64))
SAMPLE_ROWS, SAMPLE_ROWS_PER_PARAMETER = 4096, 64
# Where this many parameters must all be sought together, each row of the sample costs much more.
TANGLED_PARAMETERS, TANGLED_ROWS = 5, 1024
LONG_WORK = 10**4  # rounds times rows times parameters, from which a search can take a while
MOST_SUBPROBLEMS_KEPT = 512

Limits = tuple[Vector, Vector]


class Found(NamedTuple):
    point: Vector
    cost: float

    def by_cost(self) -> float:
        return self.cost


class SearchPlan:
    """How to search an expanded formula. It holds nothing of the data."""

    def __init__(
        self, expanded: Node, names: Sequence[str], columns: int, traits: NamedCurve
    ) -> None:
        self.expanded, self.names, self.columns, self.traits = expanded, names, columns, traits
        self.structure = structure = structure_of(expanded, names)
        self.linear, self.nonlinear = structure.linear, structure.nonlinear
        self.amplitudes = np.array(structure.amplitudes, np.int64)
        self.has_waves = bool(structure.wave_columns)
        linear = [names[index] for index in self.linear]
        self.heuristics = plan_draws(expanded, names, linear, columns, traits.positive)
        table = self.heuristics.table
        self._divisors = set(table[table[:, draws.DIVIDES] > 0, draws.PARAMETER].tolist())
        self._rates = set(table[table[:, draws.KIND] == draws.RATE, draws.PARAMETER].tolist())
        self._matched = set(table[table[:, draws.KIND] == draws.MATCH, draws.PARAMETER].tolist())
        self.switches: list[Switch] = switches_of(expanded, names, linear, columns)

        self.curve = stabilised(expanded)
        self._outputs = [derivative(self.curve, parameter(name)) for name in names]
        self._outputs.append(offset_of(self.curve, linear))
        assembler = Assembler(columns, names)
        assembler.hoist(self._outputs, free_of="parameter")
        assembler.segment([self._outputs[index] for index in (*self.linear, -1)])
        assembler.segment([self._outputs[index] for index in self.nonlinear])
        self._program = assembler.program(self._outputs)
        self._needs = _lines_needed(self._program)
        self._subproblems: dict[tuple[tuple[int, ...], ...], Subproblem] = {}
        self.whole = self.subproblem(self.nonlinear, self.linear)

    @cached_property
    def is_by_terms(self) -> bool:
        """Whether it is best built up and rearranged a term at a time."""
        return len(self.structure.terms) > 1 and (len(self.nonlinear) > 2 or self.has_waves)

    @cached_property
    def sample_rows(self) -> int:
        size = len(self.nonlinear)
        is_tangled = size >= TANGLED_PARAMETERS and not (self.is_by_terms or self.switches)
        return max(TANGLED_ROWS if is_tangled else SAMPLE_ROWS, SAMPLE_ROWS_PER_PARAMETER * size)

    @cached_property
    def has_one_feature(self) -> bool:
        """Whether it is at most one smooth bend, peak or wave on a constant."""
        terms, base = self.structure.terms, self.structure.base
        return (
            len(self.nonlinear) <= 2
            and len(terms) + bool(self.structure.shared) <= 1
            and not any(self._variables[index] for index in base if terms or self._variables[-1])
            and not self.switches
        )

    @cached_property
    def inside_log(self) -> "tuple[SearchPlan, float] | None":
        """For c*log(u): the plan for u, which has the same parameters, and c."""
        if (found := without_log(self.expanded)) is None:
            return None
        return SearchPlan(found[0], self.names, self.columns, self.traits), found[1]

    def effort(self, is_constrained: bool) -> Effort:
        """For a search of all parameters at once, with or without bounds or fixed values."""
        size = len(self.nonlinear)
        if not size:
            return LOCAL
        if self.traits.is_monotone and not is_constrained:
            return Effort(
                10, 25, patience=0, chains=10, final_steps=FINAL_STEPS, witnesses=1 + size
            )
        if size == len(self.switches):  # exact scans will follow
            return Effort(8, 6, patience=0, chains=3 * size, final_steps=0)
        count, patience = 64 if self.has_waves else 16, min(3 * size, 24) * (size > 1)
        if size == 2 and not self.has_one_feature:  # two terms mostly need to change places
            return Effort(count, 40, patience=2, chains=24, final_steps=FINAL_STEPS)
        witnesses = (8 if self.has_waves else 16) * (self.has_one_feature and not is_constrained)
        chains = 8 if size > 1 else 20
        return Effort(count, 40, patience, chains, FINAL_STEPS, witnesses=witnesses)

    def subproblem(self, walked: Sequence[int], solved: Sequence[int]) -> Subproblem:
        """With only the instructions that these nonlinear and linear parameters need."""
        key = tuple(walked), tuple(solved)
        if (known := self._subproblems.get(key)) is None:
            if len(self._subproblems) > MOST_SUBPROBLEMS_KEPT:
                self._subproblems.clear()
            known = self._subproblems[key] = self._restricted(*key)
        return known

    def _restricted(self, walked: tuple[int, ...], solved: tuple[int, ...]) -> Subproblem:
        program, changing = self._program, {parameter(self.names[index]) for index in walked}
        moving = [i for i in (*solved, -1) if not changing.isdisjoint(self._variables[i])]
        steady = [i for i in (*solved, -1) if i not in moving]
        places = [index for index in (*walked, *steady, *moving) if index >= 0]
        segments = []
        for segment, outputs in (
            (0, [*places, -1]),
            (1, steady),
            (1, [*moving, *walked]),
            (2, [*walked]),
        ):
            lines = slice(*program.cuts[segment : segment + 2])
            segments.append(program.code[lines][self._needs[outputs, lines].any(axis=0)])
        code, cuts = np.concatenate(segments), np.cumsum([0, *map(len, segments)])
        restricted = program._replace(code=code, cuts=cuts, outputs=program.outputs[[*places, -1]])
        return Subproblem(
            _with_fewest_registers(restricted, self.columns),
            np.array(places, np.int64),
            len(walked),
            len(walked) + sum(index >= 0 for index in steady),
            -1 in moving,
            np.array([row for row, at in enumerate(walked) if at in self._divisors], np.int64),
            np.array([row for row, at in enumerate(walked) if at in self._rates], np.int64),
            np.array([at in self._matched for at in walked], np.int64),
        )

    @cached_property
    def _variables(self) -> list[frozenset[Node]]:
        return [variables(output) for output in self._outputs]

    @cached_property
    def _value_program(self) -> Program:
        return assemble([[self.curve]], self.columns, self.names)

    @cached_property
    def slope_program(self) -> Program:
        """The derivative by each parameter, and then the part that no linear one multiplies."""
        return self._program._replace(cuts=np.append(0, self._program.cuts))

    def divides_by(self, at: int) -> bool:
        return parameter(self.names[at]) in self._denominators

    @cached_property
    def _denominators(self) -> set[Node]:
        quotients = (node for node in walk(self.expanded) if node.op == "/")
        parts = (part for node in quotients for part in factors(node.args[1]))
        return {part.args[0] if part.op == "^" else part for part in parts}

    def values(self, point: Vector, x: Columns) -> Vector:
        return evaluate(self._value_program, point, x)[0]  # type: ignore[no-any-return]

    def run_groups(
        self,
        limits: Limits,
        block: Block,
        ends: Indices,
        starts: Matrix,
        effort: Effort,
        hints: Hints = NO_HINTS,
        seed: int = 0,
        part: Subproblem | None = None,
    ) -> tuple[Matrix, Vector, NDArray[np.bool_]]:
        """For each group of rows, the best point, its cost, and whether scouts found it clear."""
        points = starts.copy()
        search = partial(
            kernels.search, part or self.whole, self.heuristics, effort, hints, *limits,
            SEED * SEEDS_APART + seed, block.x, block.y, block.weight, ends, points,
        )  # fmt: skip
        is_long = effort.patience and effort.patience * len(block) * len(self.names) > LONG_WORK
        costs, are_clear = interruptibly(search) if is_long else search()
        return points, costs, are_clear > 0

    def run(
        self,
        limits: Limits,
        block: Block,
        start: Vector,
        effort: Effort,
        hints: Hints = NO_HINTS,
        seed: int = 0,
        part: Subproblem | None = None,
    ) -> Found:
        """The best point and its sum of squares. Where `start` is NaN, a value is drawn."""
        ends, starts = np.array([0, len(block)]), start[np.newaxis]
        points, costs, _ = self.run_groups(limits, block, ends, starts, effort, hints, seed, part)
        return Found(points[0], float(costs[0]))


@lru_cache(maxsize=128)
def plan_search(model: FormulaModel) -> SearchPlan:
    return SearchPlan(model.expanded, model.free, len(model.predictors), model.traits)


def _lines_needed(program: Program) -> NDArray[np.bool_]:
    """For each output, which instructions it depends on."""
    behind: dict[int, int] = {}  # for each register, a bit for each instruction
    for line, fields in enumerate(program.code.tolist()):
        operands = fields[FIRST : THIRD + 1] if fields[OPERATION] > PARAMETER else ()
        bits = 1 << line
        for register in operands:
            bits |= behind.get(register, 0)
        behind[fields[TARGET]] = bits
    size = len(program.code) // 8 + 1
    packed = b"".join(behind.get(each, 0).to_bytes(size, "little") for each in program.outputs)
    table = np.frombuffer(packed, np.uint8).reshape(-1, size)
    return np.unpackbits(table, axis=1, bitorder="little").astype(bool)


def _with_fewest_registers(program: Program, columns: int) -> Program:
    is_used = np.arange(program.registers) < columns
    is_used[program.code[:, TARGET]] = True
    renamed, code = is_used.cumsum() - 1, program.code.copy()
    takes_registers = code[:, OPERATION] > PARAMETER
    code[:, TARGET] = renamed[code[:, TARGET]]
    code[takes_registers, FIRST : THIRD + 1] = renamed[code[takes_registers, FIRST : THIRD + 1]]
    return program._replace(
        code=code, outputs=renamed[program.outputs], registers=int(is_used.sum())
    )
