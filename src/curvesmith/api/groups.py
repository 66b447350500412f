"""The same model, fitted to each group of rows."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from curvesmith.api.columns import with_column
from curvesmith.api.prepare import Prepared, prepare
from curvesmith.api.spec import FitSpec
from curvesmith.data.grouped import GroupedRows
from curvesmith.data.inputs import encode_questions
from curvesmith.data.schema import Schema
from curvesmith.data.source import HeldChunks
from curvesmith.data.unknowns import Sample
from curvesmith.errors import InputError, Note, warn
from curvesmith.files import PathLike
from curvesmith.fitting.groups import GroupSolutions
from curvesmith.fitting.plan import Plan
from curvesmith.inference.calibration import unknowns_by_group
from curvesmith.inference.group_table import FitColumns, tabulate, tabulate_answers
from curvesmith.inference.groups import GroupEstimates
from curvesmith.inference.hypotheses import Test
from curvesmith.inference.intervals.parameters import Derived
from curvesmith.inference.summary import named_expressions
from curvesmith.io import Column, ReadOptions, Table, open_table
from curvesmith.io.names import unique_names
from curvesmith.models.parameters import Bounds, Numbers
from curvesmith.report.render.as_dict import groups_as_dict
from curvesmith.report.scenes.options import PlotOptions
from curvesmith.report.summary.records import GroupRatio, GroupTable
from curvesmith.result import Fit
from curvesmith.solvers.teaching.descent import GradientDescent
from curvesmith.solvers.teaching.grid import Grid

if TYPE_CHECKING:
    import polars
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from curvesmith.inference.shared.estimates import SharedEstimates

# A longer list is labels for the rows, even if no two are the same.
MOST_GROUPINGS = 8
QUESTIONS = ("predict", "invert", "level", "derive", "same", "ratio", "unknowns")


class GroupFits(Mapping[Hashable, Fit]):
    """Each group's `Fit`. Groups that could not be fitted are in `errors` and in `table()`."""

    def __init__(self, estimates: GroupEstimates) -> None:
        self.estimates = estimates

    @property
    def errors(self) -> dict[Hashable, str]:
        """Why each group that has no fit has none."""
        rows, errors = self.estimates.rows, self.estimates.solved.errors
        return {rows.keys[group]: errors[group] for group in errors if rows.is_present[group]}

    def __getitem__(self, key: Hashable) -> Fit:
        if (group := self.estimates.find(key)) is None:
            raise KeyError(f"{key!r}: {self.errors.get(key, 'there is no such group')}")
        return Fit(self.estimates[group])

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.estimates.fitted)

    def __len__(self) -> int:
        return len(self.estimates.fitted)

    @property
    def cost(self) -> float:
        """The summed, weighted loss of all the groups."""
        return self.estimates.solved.cost

    @cached_property
    def _together(self) -> "SharedEstimates":
        """Groups that share no parameter still share their scatter, when they are compared."""
        if (solved := self.estimates.solved).shared:
            return cast("SharedEstimates", self.estimates)
        return _fitted_together(solved.plan_for, solved.rows, (), self.estimates.source)

    def test(self, name: str | Iterable[str]) -> Test:
        """Is a parameter, or are several, the same in every group? Its `statistic` and `p`."""
        from curvesmith.inference.shared.contrasts import same_in_all

        return same_in_all(self._together, _names(name))

    def ratio(self, name: str, to: Hashable, level: float = 0.95) -> Mapping[Hashable, Derived]:
        """By group, its parameter over that of the group `to`: `value`, `stderr`, `low`, `high`."""
        from curvesmith.inference.shared.contrasts import Ratios

        return Ratios(self._together, name, to, level)

    @cached_property
    def _fit_columns(self) -> FitColumns:
        return tabulate(self.estimates)

    def _columns(self, predict: Any, invert: Any, level: float, derive: Any) -> dict[str, Any]:
        (opening, closing), answers = self._fit_columns, []
        if predict is not None or invert is not None or derive:
            x, measured = encode_questions(self.estimates.schema, predict, invert)
            answers = tabulate_answers(
                self.estimates, x, measured, named_expressions(derive), level
            )
        names, values = zip(*opening, *answers, *closing, strict=True)
        return dict(zip(unique_names(names), values, strict=True))

    def table(
        self, *, predict: Any = None, invert: Any = None, level: float = 0.95, derive: Any = None
    ) -> "polars.DataFrame":
        """A row for each group: its parameters and their errors, or why it has none.

        Each x to `predict` at, y to `invert` or expression to `derive` adds a column, and two for
        its interval.
        """
        import polars

        columns = self._columns(predict, invert, level, derive).items()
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

    def record(
        self,
        predict: Any = None,
        invert: Any = None,
        level: float = 0.95,
        derive: Any = None,
        same: Iterable[str] = (),
        ratio: Mapping[str, Hashable] | None = None,
        unknowns: Sequence[Sample] = (),
    ) -> GroupTable:
        """The table as every front end takes it."""
        columns = self._columns(predict, invert, level, derive)
        for name, values in columns.items():
            if isinstance(values, np.ndarray):
                columns[name] = np.where(values == values, values, np.array(None)).tolist()
        questions = {"predict": predict, "invert": invert, "level": level}
        tests = {names: self.test(names) for names in ([same] if isinstance(same, str) else same)}
        ratios = [
            GroupRatio._make((name, key, to, *found))
            for name, to in (ratio or {}).items()
            for key, found in self.ratio(name, to, level).items()
        ]
        read = unknowns_by_group(self.estimates, unknowns, level)
        return GroupTable(self.estimates, columns, questions, tests, ratios, read)

    def to_dict(self, **questions: Any) -> dict[str, Any]:
        """The table as plain data, fit for strict JSON. It takes `same=[...]` and `ratio={...}`."""
        return groups_as_dict(self.record(**questions))

    def plot(
        self, path: PathLike | None = None, ax: "Axes | None" = None, **keywords: Any
    ) -> "Figure":
        """Draw each group's points, curve and answers. It takes `table`'s and plots' keywords."""
        from curvesmith.report.render.plots import plot_groups

        self.estimates.schema.provenance.spare(path)
        look, questions = PlotOptions.among(keywords, QUESTIONS)
        return plot_groups(self.record(**questions), path, ax, look)

    def report(self, path: PathLike, **keywords: Any) -> None:
        """Write one self-contained HTML page. It takes the keywords of `plot`."""
        from curvesmith.report.render.page import write_groups_report

        self.estimates.schema.provenance.spare(path)
        look, questions = PlotOptions.among(keywords, QUESTIONS)
        write_groups_report(self.record(**questions), path, look)

    def summary(self, **questions: Any) -> str:
        """What `print` shows, with the answers to the questions that `table` takes."""
        from curvesmith.report.render.text import groups_text

        return groups_text(self.record(**questions))

    def __str__(self) -> str:
        return self.summary()

    def __repr__(self) -> str:
        return (
            f"<GroupFits of {self.estimates.plan.model.name} by {self.estimates.by}: "
            f"{len(self):,} fitted, {len(self.errors):,} failed>"
        )

    def _repr_html_(self) -> str:
        from curvesmith.report.render.page import groups_html

        return groups_html(self.record())


def fit_groups(
    x: Any = None,
    y: Any = None,
    model: str | Callable[..., Any] | None = None,
    *,
    by: Any = None,
    share: str | Iterable[str] | None = None,
    data: Any = None,
    loss: str | None = None,
    link: str | None = None,
    weights: Any = None,
    sigma: Any = None,
    sigma_x: Any = None,
    trials: Any = None,
    exposure: Any = None,
    errors: str = "auto",
    categories: Sequence[str] | str | None = None,
    solver: GradientDescent | Grid | str | None = None,
    start: Numbers | None = None,
    near: Iterable[float] | float | None = None,
    fix: Numbers | None = None,
    bounds: Bounds | None = None,
    where: str | None = None,
    exclude: Iterable[int] | int | None = None,
    pool: bool = False,
    read: ReadOptions | None = None,
) -> GroupFits:
    """Fit the model to each group of rows, to each of several y columns, or both; see `fit`.

    `by` is a column's name, several names, or a label for each row. With several names, or with
    `by` and several y columns, each key is a tuple. `share` names the parameters that all the
    groups have in common, and makes it one fit.
    """
    options = dict(locals())
    del options["by"]
    estimates = estimates_of(FitSpec(**options, each=(by is None and not pool) or None), by)
    warn(_first_doubt(estimates))
    return GroupFits(estimates)


def estimates_of(spec: FitSpec, by: Any) -> GroupEstimates:
    spec, loss = spec.settled()
    groupings = _groupings(by, spec)
    if spec.data is not None:
        spec = spec._replace(data=spec.table(*(each for each in groupings if _is_name(each))))
    prepared = prepare(spec, loss, reserved=groupings)
    plan_for = partial(spec.plan, loss, prepared.weighting)
    plan_for(prepared.schema)  # refuses a wrong request before the rows are sorted
    rows = _grouped(prepared, groupings, not spec.pool)
    if shared := _names(spec.share):
        return _fitted_together(plan_for, rows, shared, prepared.source)
    return GroupEstimates(GroupSolutions(plan_for, rows), prepared.source)


def _fitted_together(
    plan_for: Callable[[Schema], Plan], rows: GroupedRows, shared: Sequence[str], source: str
) -> "SharedEstimates":
    from curvesmith.fitting.shared import SharedSolutions
    from curvesmith.inference.shared.estimates import SharedEstimates

    return SharedEstimates(SharedSolutions(plan_for, rows, shared), source)


def _first_doubt(estimates: GroupEstimates) -> list[Note]:
    doubts = [
        (estimates.rows.keys[group], note)
        for group in estimates.solved.doubted()
        for note in estimates.solved[group].notes
        if note.casts_doubt
    ]
    count = f"of {len({key for key, _ in doubts})} groups with such notes; see the table"
    return [
        Note(note.code, f"{estimates.by} {key} ({count}): {note.message}")
        for key, note in doubts[:1]
    ]


def _names(given: Any) -> list[str]:
    """Of parameters: a list, or text with commas between them."""
    texts = [] if given is None else given if isinstance(given, list | tuple | set) else [given]
    return [name.strip() for text in texts for name in re.split(r",(?![^(\[]*[)\]])", str(text))]


def _is_name(by: Any) -> bool:
    return isinstance(by, str | int)


def _groupings(by: Any, spec: FitSpec) -> list[Any]:
    """Each is a column's name, or a label for each row."""
    if not isinstance(by, list | tuple) or not by:
        return [] if by is None else [by]
    # Labels for the rows would repeat, or else there would be nothing to fit in any group.
    are_names = spec.data is not None and all(map(_is_name, by)) and len(set(by)) == len(by)
    are_arrays = all(hasattr(each, "shape") and each.shape for each in by)
    return list(by) if (are_names and len(by) <= MOST_GROUPINGS) or are_arrays else [by]


def _grouped(data: Prepared, groupings: list[Any], is_each: bool) -> GroupedRows:
    table, schema, (_, sieve, stack, _) = data.table, data.schema, data.schema.provenance
    groupings = [*groupings, stack.label] if stack and is_each else groupings
    if not groupings:
        raise InputError("Give by, or several y columns, for there to be groups. Or use fit.")
    is_held = isinstance(data.chunks, HeldChunks)
    if not all(table if _is_name(by) else is_held for by in groupings):
        raise InputError(
            "by must be the name of a column of data=, or a label for each row of data that is "
            "in memory."
        )
    names = [
        table.find(by) if table and _is_name(by) else str(getattr(by, "name", None) or "group")
        for by in groupings
    ]
    if not isinstance(data.chunks, HeldChunks):
        assert table is not None
        chunks = table.chunks([*schema.wanted, *((name, "text") for name in names)], sieve)
        return GroupedRows(chunks, schema, names, on_disk=True, is_file=True)
    chunk = data.chunks.whole
    stored = iter(
        _keys(table, [name for by, name in zip(groupings, names, strict=True) if _is_name(by)])
    )
    for by, name in zip(groupings, names, strict=True):
        if _is_name(by):
            chunk = replace(chunk, columns=(*chunk.columns, next(stored)))
        else:
            (keys,) = _keys(open_table({name: by}), [name])
            chunk = with_column(chunk, schema, keys, "the groups", len(chunk.columns))
    is_file = bool(table and table.description) and all(map(_is_name, groupings))
    return GroupedRows([chunk], schema, names, on_disk=False, is_file=is_file)


def _keys(table: Table | None, names: list[str]) -> tuple[Column, ...]:
    if table is None or not names:
        return ()
    return next(table.chunks([(name, "key") for name in names])).columns
