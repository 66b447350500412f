"""From `where` and `exclude` to the sieve that a table's rows go through.

As in SQL, a comparison with a missing value is neither true nor false, and so is its negation.
Only a row whose whole test is true is used.
"""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from curvesmith.data.inputs import find_if_there
from curvesmith.errors import InputError
from curvesmith.formula.assemble import function_of_data
from curvesmith.formula.calculus import bind, expand
from curvesmith.formula.condition import COMPARISONS, parse_condition
from curvesmith.formula.functions import CONSTANTS
from curvesmith.formula.parse import parse
from curvesmith.formula.tree import Node, leaves
from curvesmith.io import Column, Kind, Labels, Table, as_column
from curvesmith.io.cells.numbers import parse_numeral
from curvesmith.io.cells.zones import on_clock_of, zone_of
from curvesmith.io.names import is_position, listed
from curvesmith.io.sieve import Mask, Sieve

_OPERATORS = dict(
    zip(
        COMPARISONS,
        (operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt),
        strict=True,
    )
)

# Each takes the sieve's columns. A test gives the rows where it is true, and where it is false.
_Values = Callable[[Sequence[Column]], Any]
_Test = Callable[[Sequence[Column]], tuple[Mask, Mask]]


def make_sieve(
    where: Any, exclude: Any, table: Table | None, roles: Mapping[str, str]
) -> Sieve | None:
    """`roles` gives the columns that the names x and y stand for, where none is called so."""
    if where is None and exclude is None:
        return None
    rows = _row_numbers(exclude)
    if where is None or table is None:
        return Sieve(rows) if len(rows) else None
    if not isinstance(where, str):
        raise InputError(
            "where must be text, such as \"conc < 20 and plate == 'A'\". To leave rows out by "
            "their numbers, give exclude."
        )
    binder = _Binder(table, roles)
    test = binder.test(parse_condition(where))
    if not binder.wanted:
        raise InputError(
            f"The condition {where!r} names no column. They are {listed(table.names)}."
        )
    return Sieve(rows, where, binder.wanted, partial(_passes, test))


def _row_numbers(exclude: Any) -> np.ndarray[Any, np.dtype[np.int64]]:
    given = () if exclude is None else exclude
    rows = np.array(list(given) if isinstance(given, Iterable) else [given], object)
    if not all(
        isinstance(row, int | np.integer) and not isinstance(row, bool) and 0 < row < 2**63
        for row in rows
    ):
        raise InputError(
            "exclude takes the numbers of rows, from 1, as notes give them: exclude=[15, 16]. "
            "To choose rows by their values, give where."
        )
    return np.array(sorted(set(rows)), np.int64)


class _Operand(NamedTuple):
    text: str
    # A column's kind, "label" for what was quoted, or "number" for a formula.
    kind: Kind | str
    column: str | None = None


class _Binder:
    """Gives a condition's names their columns, and its labels the kind of those columns."""

    def __init__(self, table: Table, roles: Mapping[str, str]) -> None:
        self._table, self._roles = table, roles
        self.wanted: list[tuple[str, Kind]] = []

    def test(self, node: Node) -> _Test:
        if node.op not in COMPARISONS:
            return partial(_JOINTS[node.op], [self.test(each) for each in node.args])
        sides = [self._operand(each) for each in node.args]
        kinds = {side.kind for side in sides}
        is_word = any(side.kind == "label" and not parse_numeral(side.text) for side in sides)
        kind: Kind = (
            "date" if "date" in kinds else "text" if "text" in kinds or is_word else "number"
        )
        left, right = (self._values(side, kind) for side in sides)
        return partial(_compare, node.op, left, right)

    def _operand(self, node: Node) -> _Operand:
        text = node.value
        if node.op == "label":
            return _Operand(text, "label")
        column = None if parse_numeral(text) else self._column(text.strip("`"))
        return _Operand(text, self._table.kind(column) if column else "number", column)

    def _column(self, name: str) -> str | None:
        if name in self._table.names or is_position(name):
            return name if name in self._table.names else None
        return find_if_there(self._table, name) or self._roles.get(name)

    def _values(self, side: _Operand, kind: Kind) -> _Values:
        if side.column is not None:
            return operator.itemgetter(self._place(side.column, kind))
        is_literal = side.kind == "label" or side.text.lower() in ("true", "false")
        if not is_literal:
            tree = parse(side.text).right
            names = {name: self._column(name) for name in leaves(tree, "name")}
            if unknown := [
                name for name, found in names.items() if not found and name not in CONSTANTS
            ]:
                raise InputError(
                    f"The condition names {unknown[0]!r}, but the columns are "
                    f"{listed(self._table.names)}. If it is a label, put it in quotes."
                )
            if kind == "date" or (kind == "text" and tree.op != "number"):
                raise InputError(
                    f"The condition holds {'dates' if kind == 'date' else 'labels'} against "
                    f"{side.text}. Put a date or a label in quotes: '{side.text}'."
                )
            if tree.op != "number":
                return self._formula(tree, {name: found for name, found in names.items() if found})
        if kind == "text":
            return partial(_constant, side.text.strip())
        value: Any = as_column([side.text], "the condition", kind)
        if np.isnan(value[0]):
            raise InputError(
                f"Nothing equals the missing value {side.text!r}. Leave that test out."
            )
        # A plain float is compared in the column's own precision.
        return partial(_constant, value if kind == "date" else float(value[0]))

    def _formula(self, tree: Node, columns: Mapping[str, str]) -> _Values:
        bound = expand(bind(tree, {name: at for at, name in enumerate(columns)}))
        function = function_of_data([bound], len(columns))
        if not columns:
            return partial(_constant, float(function(np.empty((0, 1)))[0, 0]))
        return partial(
            _computed, function, [self._place(name, "number") for name in columns.values()]
        )

    def _place(self, column: str, kind: Kind) -> int:
        if (column, kind) not in self.wanted:
            self.wanted.append((column, kind))
        return self.wanted.index((column, kind))


def _constant(value: Any, columns: Sequence[Column]) -> Any:
    return value


def _computed(function: Callable[[Any], Any], places: list[int], columns: Sequence[Column]) -> Any:
    return function(np.array([columns[at] for at in places], np.float64))[0]


def _compare(
    symbol: str, left: _Values, right: _Values, columns: Sequence[Column]
) -> tuple[Mask, Mask]:
    first, second, compare = left(columns), right(columns), _OPERATORS[symbol]
    if isinstance(first, Labels) and isinstance(second, str):
        holds = np.array([*(compare(level, second) for level in first.levels), False])
        return holds[first.codes], ~holds[first.codes] & (first.codes >= 0)
    (first, has_first), (second, has_second) = _plain(first), _plain(second)
    # A date in the condition is on the column's own clock.
    if isinstance(first, np.ndarray) and first.dtype.kind == "M":
        zone = zone_of(first) or zone_of(second)
        first, second = (on_clock_of(zone, each, "the condition") for each in (first, second))
    is_known, holds = has_first & has_second, compare(first, second)
    return holds & is_known, ~np.asarray(holds) & is_known


def _plain(values: Any) -> tuple[Any, Any]:
    """Values that NumPy can compare, and which of them are there."""
    if isinstance(values, Labels):
        return np.array([*values.levels, ""])[values.codes], values.codes >= 0
    return values, values == values


def _all(tests: Sequence[_Test], columns: Sequence[Column]) -> tuple[Mask, Mask]:
    true, false = zip(*(test(columns) for test in tests), strict=True)
    return reduce(operator.and_, true), reduce(operator.or_, false)


def _any(tests: Sequence[_Test], columns: Sequence[Column]) -> tuple[Mask, Mask]:
    true, false = zip(*(test(columns) for test in tests), strict=True)
    return reduce(operator.or_, true), reduce(operator.and_, false)


def _none(tests: Sequence[_Test], columns: Sequence[Column]) -> tuple[Mask, Mask]:
    true, false = _any(tests, columns)
    return false, true


_JOINTS = {"and": _all, "or": _any, "not": _none}


def _passes(test: _Test, columns: Sequence[Column]) -> Mask:
    return np.asarray(test(columns)[0], bool)
