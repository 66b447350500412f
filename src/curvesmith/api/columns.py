"""Which columns of the user's data are x, y, the weights and the groups."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from curvesmith.api.sieve import make_sieve
from curvesmith.api.spec import FitSpec
from curvesmith.api.wide import as_list, find_columns, is_wide, responses_of, with_table
from curvesmith.api.wishes import Wishes
from curvesmith.data.discover import discover
from curvesmith.data.inputs import find_if_there, is_table
from curvesmith.data.schema import Provenance, Role, Schema, Variable
from curvesmith.data.source import Chunks, HeldChunks, StreamedChunks
from curvesmith.data.stacked import StackedTable
from curvesmith.errors import InputError
from curvesmith.formula.tree import leaves
from curvesmith.formula.wilkinson import has_tilde, parse_design, sides
from curvesmith.io import Chunk, Column, Table, as_column, kind_of, open_table
from curvesmith.io.sieve import require_met, unmet_among
from curvesmith.io.table import take
from curvesmith.models.build import model_name
from curvesmith.models.indicators import column_of


@dataclass(slots=True)
class Selection:
    """The chosen columns, not yet read. Without a table, `arrays` holds them in the same order."""

    predictors: tuple[Variable, ...]
    response: Variable
    table: Table | None
    arrays: tuple[Column, ...] = ()
    provenance: Provenance = Provenance()  # noqa: RUF009  (it is immutable)

    def read(
        self,
        weights: Role | None,
        size: Role | None,
        arrays: Mapping[str, Column],
        cluster: str,
        sigma_x: Role | None = None,
    ) -> tuple[Schema, Chunks]:
        """`arrays` holds the roles' columns that are not the table's."""
        table, sieve = self.table, self.provenance.sieve
        word = table.place_word if table else "row"
        schema = Schema(
            self.predictors,
            self.response,
            weights,
            size,
            word,
            self.provenance,
            self._clusters(cluster),
            sigma_x,
        )
        if table is not None and not table.fits_in_memory:
            if arrays:
                raise InputError(
                    f"Data this large is read in pieces, so {next(iter(arrays))} must be a column "
                    "or a formula."
                )
            chunks: Chunks = StreamedChunks(table, schema.wanted, sieve)
            return discover(schema, chunks), chunks
        if table is None:
            whole = Chunk(self.arrays, range(1, len(self.arrays[-1]) + 1))
            if sieve:
                require_met(unmet_among(sieve.rows, whole.places), word)
                whole = replace(whole, excluded=sieve.listed(whole.places))
        else:
            wanted = [each for each in schema.wanted if each[0] not in arrays]
            whole = next(table.chunks(wanted, sieve))
        for after, name in enumerate(reversed(schema.role_columns) if arrays else ()):
            if name in arrays:
                whole = with_column(
                    whole, schema, arrays[name], name, len(whole.columns) - after - bool(cluster)
                )
        chunks = HeldChunks(whole, len(self.predictors))
        return discover(schema, chunks), chunks

    def _clusters(self, name: str) -> Variable | None:
        if not name:
            return None
        if self.table is None:
            raise InputError(f"errors='cluster:{name}' names a column, so give the table as data=.")
        name = self.table.find(name)
        return Variable(name, self.table.kind(name))


def with_column(chunk: Chunk, schema: Schema, column: Column, what: str, at: int) -> Chunk:
    """`column` has a value for each of the user's rows, which all its y columns share."""
    copies = len(stack.columns) if (stack := schema.provenance.stack) else 1
    if len(column) * copies != len(chunk.places):
        raise InputError(
            f"There are {len(chunk.places) // copies:,} rows but {what} have {len(column):,} "
            "values. Give one for each row."
        )
    if copies > 1:
        column = take(column, np.repeat(np.arange(len(column)), copies))
    return replace(chunk, columns=(*chunk.columns[:at], column, *chunk.columns[at:]))


def select(
    spec: FitSpec, models: Sequence[str], takes_labels: bool, reserved: Sequence[Any]
) -> Selection:
    """The columns for the given models. Those `reserved` for other roles are never a default."""
    x, y, names = spec.x, spec.y, [model_name(model) for model in models]
    formulas = [model for model, name in zip(models, names, strict=True) if name is None]
    wishes = Wishes(formulas, names, takes_labels)
    if spec.data is None:
        if x is None or y is None or isinstance(x, str) or isinstance(y, str):
            raise InputError(
                "Give x and y as lists or arrays, or give data= with the names of its columns."
            )
        if spec.where is None and not spec.categories and not is_wide(y):
            selection = _from_arrays(x, y, wishes)
            if spec.exclude is not None:
                selection.provenance = Provenance(sieve=make_sieve(None, spec.exclude, None, {}))
            return selection
        spec = with_table(spec)
    table = wide = spec.table()
    taken = {find_if_there(table, name) for name in reserved if isinstance(name, str)}
    named = {find_if_there(table, str(name)) for name in as_list(spec.y)}
    predictors = find_columns(table, as_list(spec.x), taken | named)
    responses, stack = responses_of(spec, table, {*taken, *predictors}), None
    if responses and (spec.each or len(responses) > 1):
        if shared := set(predictors) & set(responses):
            raise InputError(f"{shared.pop()!r} is both x and y. Choose different columns.")
        table = StackedTable(wide, responses)
        stack, taken, responses = table.stack, {*taken, *responses}, [table.stack.response]
    labelled = find_columns(table, as_list(spec.categories), ())
    wishes = wishes._replace(categories=labelled)
    selection = _from_table(table, predictors, responses[0] if responses else None, wishes, taken)
    chosen = [each.name for each in selection.predictors]
    if idle := [name for name in labelled if name not in chosen]:
        raise InputError(
            f"{idle[0]!r} is given as a category, but is no predictor. Name it as an x."
        )
    is_automatic = (
        not predictors and selection.response.name in responses and wishes.are_regressions
    )
    others = (
        name for name in table.names if name not in {*chosen, *taken, selection.response.name}
    )
    left_out = tuple(name for name in others if table.kind(name) == "text") if is_automatic else ()
    roles = {"x": selection.predictors[0].name} | ({} if stack else {"y": selection.response.name})
    sieve = make_sieve(spec.where, spec.exclude, wide, roles)
    return replace(selection, provenance=Provenance(table.paths, sieve, stack, left_out))


def _from_arrays(x: Any, y: Any, wishes: Wishes) -> Selection:
    columns, variables = _predictor_arrays(x, wishes)
    # A series' name is only a label, and takes no name from a parameter.
    used = {
        name
        for text in wishes.formulas
        if not has_tilde(text)
        for name in leaves(sides(text).right, "name")
    }
    label = "y" if _label(y, "y") in used else _label(y, "y")
    if "x" in used and len(variables) == 1 and variables[0].name in used:
        variables = (variables[0]._replace(name="x"),)
    response = as_column(y, label)
    if kind_of(response) != "number":
        response = as_column(y, label, wishes.response_kind(kind_of(response)))
    if len(columns[0]) != len(response):
        hint = (
            " Several predictors go in columns, so transpose x."
            if len(variables) == len(response) > 1
            else ""
        )
        raise InputError(
            f"x has {len(columns[0]):,} rows but y has {len(response):,}. They must have the same "
            f"length.{hint}"
        )
    if len(variables) == 1 and variables[0].name == label:
        variables, label = (variables[0]._replace(name="x"),), "y"
    return Selection(variables, Variable(label, kind_of(response)), None, (*columns, response))


def _predictor_arrays(x: Any, wishes: Wishes) -> tuple[tuple[Column, ...], tuple[Variable, ...]]:
    if is_table(x):
        table = open_table(x)
        if not table.fits_in_memory:
            raise InputError(
                "Pass a table this large as data=, with the names of its columns as x and y."
            )
        variables = tuple(
            Variable(name, wishes.predictor_kind(table.kind(name), name)) for name in table.names
        )
        return next(table.chunks([variable[:2] for variable in variables])).columns, variables
    if isinstance(x, list | tuple) and x and isinstance(x[0], list | tuple | np.ndarray):
        if len({len(row) if isinstance(row, list | tuple | np.ndarray) else -1 for row in x}) > 1:
            raise InputError(
                "The rows of x have different lengths. Give each row a value for every predictor."
            )
        plain = np.array(x)
        x = plain if plain.dtype.kind in "fiub" else np.array(x, dtype=object)
    if (
        isinstance(x, np.ndarray)
        and x.ndim == 2
        and x.shape[1]
        and (x.shape[1] > 1 or wishes.are_regressions)
    ):
        named = [(f"x{place}", column) for place, column in enumerate(x.T, 1)]
        if type(x) is np.ndarray and x.dtype.kind in "fiub":
            return (x,), tuple(Variable(name) for name, _ in named)
    else:
        named = [(_label(x, "x"), x)]
    columns = []
    for name, values in named:
        column = as_column(values, name)
        if kind_of(column) == "text":
            column = as_column(values, name, wishes.predictor_kind("text", name))
        columns.append(column)
    return tuple(columns), tuple(
        Variable(name, kind_of(column)) for (name, _), column in zip(named, columns, strict=True)
    )


def _label(values: Any, default: str) -> str:
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name else default


def _from_table(
    table: Table,
    predictors: list[str],
    response: str | None,
    wishes: Wishes,
    taken: set[str | None],
) -> Selection:
    is_y_given = response is not None
    named_by_formula: list[str] = []
    for left, right in map(sides, wishes.formulas):
        for name in leaves(left, "name") if left else ():
            if name in table.names and response not in (None, name):
                raise InputError(
                    f"The formula's left side is {name!r} but y is {response!r}. Give just one of "
                    "them."
                )
            if name in table.names or (response is None and name not in ("y", "pi", "e")):
                response = table.find(name)
        named_by_formula += [column_of(name, table.names) for name in leaves(right, "name")]
    response = response or find_if_there(table, "y")
    if any(design.has_others for design in wishes.designs):
        spare = tuple(
            name
            for name in table.names
            if name not in {*taken, response} and table.kind(name) != "empty"
        )
        terms = (term for text in wishes.formulas for term in parse_design(text, spare).terms)
        named_by_formula += [
            name for term in terms for each in term for name in leaves(each.parts[0][1], "name")
        ]
    if not predictors:
        predictors = [
            name
            for name in dict.fromkeys(named_by_formula)
            if name in table.names and name != response
        ]
        if (
            predictors
            and "x" in named_by_formula
            and "x" not in predictors
            and find_if_there(table, "x")
        ):
            predictors.insert(0, table.find("x"))
    if wishes.designs and not predictors:
        wishes.check_names(table, [])
    if not predictors or response is None:
        takes_all = is_y_given and wishes.are_regressions
        predictors, response = _defaults(table, predictors, response, taken, takes_all)
    if response in predictors:
        raise InputError(f"{response!r} is both x and y. Choose different columns.")
    wishes.check_names(table, [*predictors, response])
    variables = tuple(
        Variable(name, wishes.predictor_kind(table.kind(name), name)) for name in predictors
    )
    return Selection(
        variables, Variable(response, wishes.response_kind(table.kind(response))), table
    )


def _defaults(
    table: Table,
    predictors: list[str],
    response: str | None,
    taken: set[str | None],
    takes_all: bool,
) -> tuple[list[str], str]:
    if not predictors:
        numbered = [name for name in table.names if re.fullmatch(r"x\d+", name.strip().lower())]
        lone = find_if_there(table, "x")
        predictors = [name for name in ([lone] if lone else numbered) if name != response]
    if predictors and response:
        return predictors, response
    spare = [
        name
        for name in table.names
        if name not in {*predictors, response, *taken} and table.kind(name) in ("number", "date")
    ]
    if response and (len(spare) == 1 or (spare and takes_all)):
        return spare, response
    if not response and len(spare) == (1 if predictors else 2):
        spare.sort(key=lambda name: table.kind(name) != "date")  # a date can only be x
        return predictors or spare[:1], spare[-1]
    if all(table.kind(name) == "empty" for name in table.names):
        raise InputError("There are no rows below the columns' names, so there is nothing to fit.")
    listed = ", ".join(f"{name!r} ({table.kind(name)})" for name in table.names[:40])
    raise InputError(
        f"Cannot tell which columns to fit. Name them with -x and -y (in Python, x and y). "
        f"The columns are {listed}{', ...' if len(table.names) > 40 else ''}."
    )
