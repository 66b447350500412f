"""Trees to programs for the register machine, with every repeated part computed once."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from curvesmith.formula.tree import ONE, Node, call, has, multiply
from curvesmith.kernels.arrays import Columns, Matrix
from curvesmith.kernels.evaluate.machine import OPERATIONS, UNIFORM, Program, evaluate

HIGHEST_MULTIPLIED_POWER = 1024
NO_VALUES = np.empty(0)


class _Instruction(NamedTuple):
    node: Node
    target: int
    operands: list[int]  # values or, for a leaf, its place among the numbers or the parameters


class Assembler:
    """Builds a program one segment at a time, from expanded trees."""

    def __init__(self, columns: int, parameters: Sequence[str]) -> None:
        self._parameters = {name: index for index, name in enumerate(parameters)}
        self._values = {Node("data", (), index): index for index in range(columns)}
        self._code: list[_Instruction] = []
        self._columns = columns
        self._numbers: list[float] = []
        self._cuts = [0]

    def segment(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._value(node)
        self._cuts.append(len(self._code))

    def hoist(self, nodes: Iterable[Node], free_of: str) -> None:
        """A segment with every part of the trees that holds no "data", or no "parameter"."""
        found, waiting = [], [lowered(node) for node in nodes]
        seen = set(waiting)
        while waiting:
            node = waiting.pop()
            if not has(node, free_of):
                found.append(node)
                continue
            fresh = [part for part in map(lowered, node.args) if part not in seen]
            seen.update(fresh)
            waiting += fresh
        self.segment(found)

    def program(self, outputs: Iterable[Node]) -> Program:
        results = [self._values[lowered(node)] for node in outputs]
        register = self._allocate(results)
        code = []
        for node, target, operands in self._code:
            sources = [register[value] for value in operands] if node.args else operands
            fields = OPERATIONS.index(node.op), register[target], *(sources * 3)[:3]
            code.append((*fields, not has(node, "data")))
        return Program(
            code=np.array(code, np.int64).reshape(-1, UNIFORM + 1),
            numbers=np.array(self._numbers, np.float64),
            cuts=np.array(self._cuts, np.int64),
            outputs=np.array([register[value] for value in results], np.int64),
            registers=max(register, default=-1) + 1,
        )

    def _allocate(self, results: Sequence[int]) -> list[int]:
        """A register for each value. Reusing them keeps a tile within the first cache.

        A segment may run again without those before it, so it frees only its own values.
        """
        last_use = {
            value: line
            for line, (node, _, operands) in enumerate(self._code)
            for value in (operands if node.args else ())
        } | dict.fromkeys(results, len(self._code))
        register, count = list(range(self._columns)), self._columns
        free: list[int] = []
        for first, stop in pairwise(self._cuts):
            for line in range(first, stop):
                free += [
                    register[value]
                    for value in set(self._code[line].operands)
                    if value >= self._columns + first and last_use.get(value) == line
                ]
                register.append(free.pop() if free else (count := count + 1) - 1)
        return register

    def _value(self, node: Node) -> int:
        node = lowered(node)
        if node not in self._values:
            if node.op == "number":
                operands = [len(self._numbers)]
                self._numbers.append(node.value)
            elif node.op == "parameter":
                operands = [self._parameters[node.value]]
            else:
                operands = [self._value(argument) for argument in node.args]
            self._values[node] = len(self._values)
            self._code.append(_Instruction(node, self._values[node], operands))
        return self._values[node]


def lowered(node: Node) -> Node:
    """A power as products and roots where it can be, which also lets its base be negative."""
    if node.op != "^":
        return node
    base, exponent = node.args
    if (
        exponent.op != "number"
        or 2 * exponent.value % 1
        or abs(exponent.value) > HIGHEST_MULTIPLIED_POWER
    ):
        return call("exp", call("*", exponent, call("log", base)))
    whole, half = divmod(abs(exponent.value), 1)
    result = multiply(_whole_power(base, int(whole)), call("sqrt", base) if half else ONE)
    return lowered(result) if exponent.value >= 0 else call("/", ONE, result)


def _whole_power(base: Node, exponent: int) -> Node:
    if exponent <= 1:
        return base if exponent else ONE
    return call("*", _whole_power(base, exponent // 2), _whole_power(base, (exponent + 1) // 2))


def assemble(
    segments: Sequence[Sequence[Node]], columns: int, parameters: Sequence[str] = ()
) -> Program:
    """A program whose first segment needs no data, followed by the given ones, its outputs."""
    outputs = [node for segment in segments for node in segment]
    assembler = Assembler(columns, parameters)
    assembler.hoist(outputs, free_of="data")
    for segment in segments:
        assembler.segment(segment)
    return assembler.program(outputs)


def function_of_data(nodes: Sequence[Node], columns: int) -> Callable[[Columns], Matrix]:
    """Evaluates expanded trees that have no parameters. It can be pickled."""
    return partial(_evaluate_data, assemble([nodes], columns))


def _evaluate_data(program: Program, x: Columns) -> Matrix:
    return evaluate(program, NO_VALUES, x)
