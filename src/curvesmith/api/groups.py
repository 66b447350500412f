"""The same model, fitted to each group of rows."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from curvesmith.api.columns import select, with_column
from curvesmith.api.spec import (
    Bounds,
    Data,
    Numbers,
    choose_loss,
    is_logit,
    make_task,
    model_texts,
    prepare,
    warn,
)
from curvesmith.data.census import census_of, owned_rows
from curvesmith.data.grouped import GroupedRows, as_number, group_labels
from curvesmith.data.inputs import encode_questions
from curvesmith.data.source import HeldChunks, StreamedChunks
from curvesmith.errors import InputError, Note
from curvesmith.files import PathLike
from curvesmith.fitting.groups import GroupSolutions
from curvesmith.fitting.plan import Task
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.group_table import CLOSING_COLUMNS, tabulate, tabulate_answers
from curvesmith.io import ReadOptions, Table, open_table
from curvesmith.io.names import unique_names
from curvesmith.models.curves import Curve
from curvesmith.report.render.as_dict import groups_as_dict
from curvesmith.report.summary.records import GroupTable
from curvesmith.result import Fit
from curvesmith.solvers.teaching.descent import GradientDescent
from curvesmith.solvers.teaching.grid import Grid

if TYPE_CHECKING:
    import polars
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class GroupFits(Mapping[Hashable, Fit]):
    """Each group's `Fit`. Groups that could not be fitted are in `errors` and in `table()`."""

    def __init__(self, by: str, task: Task, data: Data, rows: GroupedRows) -> None:
        self._by, self._task, self._rows = by, task, rows
        self._schema, self._source = data.schema, data.source
        self._solved = GroupSolutions(task, rows)

    @cached_property
    def _order(self) -> list[int]:
        """Numbers and dates ascend, and labels stay as they were met."""
        keys = self._rows.keys
        named = [group for group, key in enumerate(keys) if key is not None]
        if named and not isinstance(keys[named[0]], str):
            named.sort(key=keys.__getitem__)  # type: ignore[arg-type]
        return [*named, keys.index(None)] if len(named) < len(keys) else named

    @cached_property
    def _fitted(self) -> dict[Hashable, int]:
        return {
            self._rows.keys[group]: group
            for group in self._order
            if group not in self._solved.errors
        }

    @property
    def errors(self) -> dict[Hashable, str]:
        """Why each group that has no fit has none."""
        return {self._rows.keys[group]: message for group, message in self._solved.errors.items()}

    def __getitem__(self, key: Hashable) -> Fit:
        if (group := self._find(key)) is None:
            raise KeyError(f"{key!r}: {self.errors.get(key, 'there is no such group')}")
        return Fit(self._estimate(group))

    def _find(self, key: Hashable) -> int | None:
        """A file does not say whether its 1 is a number or a label, so either finds the group."""
        other = as_number(key) if isinstance(key, str) else str(key)
        return self._fitted.get(key, self._fitted.get(other))

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._fitted)

    def __len__(self) -> int:
        return len(self._fitted)

    def _estimate(self, group: int) -> Estimate:
        rows, skipped = self._rows.rows(group), int(self._rows.skipped[group])
        return Estimate(
            self._task,
            self._solved[group],
            self._schema,
            census_of(rows, skipped),
            owned_rows(rows),
            self._source,
        )

    def _curve(self, key: Hashable) -> Curve | None:
        return None if (group := self._find(key)) is None else self._solved[group].curve

    def _row(self, row: int) -> Estimate | None:
        group = self._order[row]
        return None if group in self._solved.errors else self._estimate(group)

    @cached_property
    def _fit_columns(self) -> list[tuple[str, Any]]:
        return tabulate(self._by, self._task, self._rows, self._solved, self._order, self._estimate)

    def _columns(self, predict: Any, invert: Any, level: float) -> dict[str, Any]:
        columns = self._fit_columns
        if predict is not None or invert is not None:
            x, measured = encode_questions(self._schema, predict, invert)
            estimates = map(self._row, range(len(self._order)))
            answers = tabulate_answers(self._schema, estimates, x, measured, level)
            columns = [*columns[:-CLOSING_COLUMNS], *answers, *columns[-CLOSING_COLUMNS:]]
        return dict(
            zip(
                unique_names(name for name, _ in columns),
                (values for _, values in columns),
                strict=True,
            )
        )

    def table(
        self, *, predict: Any = None, invert: Any = None, level: float = 0.95
    ) -> "polars.DataFrame":
        """A row for each group: its parameters and their errors, or why it has none.

        Each x to `predict` at, and each y to `invert`, adds a column and two for its interval.
        """
        import polars

        columns = self._columns(predict, invert, level).items()
        frame = polars.DataFrame(
            [
                polars.Series(name, values, nan_to_null=True, strict=False)
                for name, values in columns
            ]
        )
        # Column by column, as a frame's own cast would hang in a forked process.
        return polars.DataFrame(
            each.cast(polars.String) if each.dtype == polars.Null else each for each in frame
        )

    def _record(self, predict: Any = None, invert: Any = None, level: float = 0.95) -> GroupTable:
        model, columns = self._task.model, self._columns(predict, invert, level)
        for name, values in columns.items():
            if isinstance(values, np.ndarray):
                columns[name] = np.where(values == values, values, np.array(None)).tolist()
        return GroupTable(
            self._by, model.name, self._schema, model.parameters, columns, self._row, self._source
        )

    def to_dict(self) -> dict[str, Any]:
        """The table as plain data, fit for strict JSON."""
        return groups_as_dict(self._record())

    def plot(self, path: PathLike | None = None, ax: "Axes | None" = None) -> "Figure":
        """Draw each group's points and curve, to a PNG, SVG or PDF file or onto `ax`."""
        from curvesmith.report.render.plots import plot_groups

        return plot_groups(self._record(), path, ax)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page."""
        from curvesmith.report.render.page import write_groups_report

        write_groups_report(self._record(), path)

    def __str__(self) -> str:
        from curvesmith.report.render.text import groups_text

        return groups_text(self._record())

    def __repr__(self) -> str:
        return (
            f"<GroupFits of {self._task.model.name} by {self._by}: {len(self):,} fitted, "
            f"{len(self._solved.errors):,} failed>"
        )

    def _repr_html_(self) -> str:
        from curvesmith.report.render.page import groups_html

        return groups_html(self._record())


def fit_groups(
    x: Any = None,
    y: Any = None,
    model: str | None = None,
    *,
    by: Any,
    data: Any = None,
    loss: str | None = None,
    weights: Any = None,
    sigma: Any = None,
    solver: GradientDescent | Grid | str | None = None,
    start: Numbers | None = None,
    fix: Numbers | None = None,
    bounds: Bounds | None = None,
    read: ReadOptions | None = None,
) -> GroupFits:
    """Fit the model to each group. `by` is a column name, or a label for each row; see `fit`."""
    models = model_texts(model)
    chosen_loss = choose_loss(loss, is_logit(models), sigma is not None)
    selection = select(x, y, models, data, read, (weights, sigma, by))
    prepared = prepare(selection, chosen_loss, weights, sigma)
    task = make_task(prepared, model, chosen_loss, solver, start, fix, bounds)
    name, rows = _grouped(prepared, selection.table, by)
    fits = GroupFits(name, task, prepared, rows)
    doubts = [
        (rows.keys[group], note)
        for group, solution in fits._solved.singles.items()
        for note in solution.notes
        if note.casts_doubt
    ]
    warn(
        Note(
            note.code,
            f"{name} {key} (of {len({each for each, _ in doubts})} groups with such notes; see "
            f"the table): {note.message}",
        )
        for key, note in doubts[:1]
    )
    return fits


def _grouped(data: Data, table: Table | None, by: Any) -> tuple[str, GroupedRows]:
    if (
        table is not None
        and isinstance(by, list | tuple)
        and len(by) > 1
        and len(set(by)) == len(by)
        and set(by) <= set(table.names)
    ):
        raise InputError("by takes one column. To group by several, join them into one first.")
    is_name = isinstance(by, str | int)
    if isinstance(data.chunks, StreamedChunks) and is_name:
        name, table = data.chunks.table.find(by), data.chunks.table
        chunks = table.chunks([*data.schema.wanted, (name, "text")])
        return name, GroupedRows(chunks, data.schema, on_disk=True, is_file=True)
    if not isinstance(data.chunks, HeldChunks) or (is_name and table is None):
        raise InputError(
            "by must be the name of a column of data=, or a label for each row of data that is "
            "in memory."
        )
    if is_name and table is not None:
        name = table.find(by)
    else:
        name = str(getattr(by, "name", None) or "group")
        table = open_table({name: by})
    chunk = with_column(data.chunks.whole, group_labels(table, name), "the groups")
    return name, GroupedRows([chunk], data.schema, on_disk=False, is_file=bool(table.description))
