"""HTML: whole pages that work offline, and fragments for notebooks."""

import base64
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2

from curvesmith.files import PathLike, replacing
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.ranking import Standing
from curvesmith.inference.summary import Summary
from curvesmith.report.equations.equation import cells, equation, styles_of
from curvesmith.report.spelling import printable
from curvesmith.report.summary.facts import columns_used
from curvesmith.report.summary.fit_tables import NOT_CONVERGED, fit_tables
from curvesmith.report.summary.other_tables import comparison_tables, group_tables
from curvesmith.report.summary.records import GroupTable
from curvesmith.report.summary.steps import thinned_steps, trace_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WALKTHROUGH_STEPS = 120
NOTEBOOK_ROWS = 50
PHONE_WIDTH = 4.2  # inches: a plot drawn this wide keeps its text legible on a phone


def write_report(summary: Summary, path: PathLike) -> None:
    from curvesmith.report.render.plots import plot_fit

    estimate = summary.estimate
    page = _render(
        "fit.html",
        **_summary(summary),
        title=columns_used(estimate.schema),
        equations={style: equation(estimate, style) for style in styles_of(estimate)},
        cells=cells(estimate.schema),
        plots=[plot_fit(summary), plot_fit(summary, width=PHONE_WIDTH)],
        walkthrough=_walkthrough(estimate),
    )
    _write(page, path)


def write_groups_report(record: GroupTable, path: PathLike) -> None:
    from curvesmith.report.render.plots import plot_groups

    has_fits = None in list(record.columns.values())[-1]
    page = _render(
        "groups.html",
        title=f"{columns_used(record.estimates.schema)}, by {record.estimates.by}",
        tables=group_tables(record),
        plots=[plot_groups(record), plot_groups(record, width=PHONE_WIDTH)] if has_fits else [],
    )
    _write(page, path)


def fit_html(summary: Summary) -> str:
    return _render(
        "fragment.html", **_summary(summary), equation=equation(summary.estimate, "text")
    )


def groups_html(record: GroupTable) -> str:
    return _render("fragment.html", tables=group_tables(record, NOTEBOOK_ROWS))


def comparison_html(standings: Sequence[Standing]) -> str:
    return _render("fragment.html", tables=comparison_tables(standings))


def _summary(summary: Summary) -> dict[str, Any]:
    return {
        "warning": "" if summary.estimate.solution.converged else NOT_CONVERGED,
        "tables": fit_tables(summary),
        "notes": summary.notes,
    }


def _walkthrough(estimate: Estimate) -> dict[str, Any] | None:
    from curvesmith.report.render.plots.walkthrough import panels

    trace = estimate.solution.trace
    if trace is None or not trace.names or not len(estimate.kept):
        return None
    steps = thinned_steps(trace, WALKTHROUGH_STEPS)
    return {
        "solver": estimate.solution.method,
        "panels": panels(estimate, trace, steps),
        "table": trace_table(trace, steps),
    }


def _data_address(figure: "Figure") -> str:
    """As an image of its own, an SVG's ids and styles cannot clash with the page's."""
    from curvesmith.report.render.plots.picture import rendered

    return "data:image/svg+xml;base64," + base64.b64encode(rendered(figure, "svg", 120)).decode()


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("curvesmith.report.render"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_address"] = _data_address
    return environment


def _render(template: str, **content: Any) -> str:
    return _environment().get_template(template).render(content)


def _write(page: str, path: PathLike) -> None:
    with replacing(path) as file:
        file.write(page.encode())
