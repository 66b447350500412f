"""The whole picture of a fit, of groups or of bare points: its scenes, and the words over them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from curvesmith.errors import FitError
from curvesmith.fitting.plan import Plan
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.summary import Summary, summarise
from curvesmith.losses import SQUARES
from curvesmith.report.equations.equation import equation
from curvesmith.report.scenes.fit_scenes import fit_scenes, group_scenes, partial_effects
from curvesmith.report.scenes.options import USUAL, PlotOptions
from curvesmith.report.scenes.progress import loss_scene, runaway_scene
from curvesmith.report.scenes.scene import (
    MOST_PANELS,
    MOST_SERIES,
    Scene,
    points_scenes,
    rows_shown,
    shared_y_axis,
)
from curvesmith.report.scenes.styling import rows_off_scale, styled
from curvesmith.report.spelling import counted
from curvesmith.report.summary.facts import columns_used, is_typed
from curvesmith.report.summary.fit_tables import share_explained
from curvesmith.report.summary.group_tables import fitted_groups
from curvesmith.report.summary.records import GroupTable, Points
from curvesmith.report.summary.verdict import verdict_on

MOST_GROUP_PANELS = 24


class Heading(NamedTuple):
    title: str
    caption: str = ""
    warning: str = ""  # what no title of the user's may hide
    lines: Sequence[str] = ()  # one for each series, in its colour


class View(NamedTuple):
    scenes: Sequence[Scene]
    heading: Heading
    titles: Sequence[str] = ()  # of the scenes, where each is a group's
    loss: Scene | None = None  # a descent's, by epoch
    effects: Sequence[Scene] = ()  # of each predictor, where one scene shows them all together


def styled_view(view: View, options: PlotOptions) -> View:
    if len(view.scenes) > 1 and not view.titles:  # each panel has a predictor of its own
        options = replace(options, xlabel=None)
    scenes, heading = [styled(scene, options) for scene in view.scenes], view.heading
    if options.title is not None:
        heading = Heading(options.title, warning=heading.warning)
    if hidden := sum(map(rows_off_scale, scenes)):
        omission = f"the log scale leaves out {counted(hidden, 'point')} at or below zero"
        heading = heading._replace(caption=_joined(heading.caption, omission))
    return view._replace(scenes=scenes, heading=heading)


def fit_view(summary: Summary, options: PlotOptions = USUAL) -> View:
    estimate, solution = summary.estimate, summary.estimate.solution
    trace, rows = solution.trace, rows_shown(estimate.kept, estimate.census.used)
    loss = loss_scene(estimate) if trace and trace.solver == "descent" else None
    if trace and trace.diverged:
        heading = Heading(columns_used(estimate.schema), _joined(solution.method, rows), "DIVERGED")
        return styled_view(
            View([runaway_scene(estimate, options.xscale)], heading, (), loss), options
        )
    title, _, remark = equation(estimate, "text").rpartition("  # ")
    explained = summary.measures[estimate.loss.headline_measure]
    caption = _joined(
        remark if title else "",
        "" if is_typed(estimate.model) else estimate.model.name,
        *_method(estimate.plan),
        rows,
        ""
        if explained.value is None
        else f"{explained.label} = {share_explained(explained.value)}",
    )
    heading = Heading(title or remark, caption, "" if solution.converged else "NOT CONVERGED")
    return styled_view(View(fit_scenes(summary, options.xscale), heading, (), loss), options)


def with_effects(view: View, summary: Summary, options: PlotOptions = USUAL) -> View:
    """A fit's view for a whole figure, which has room for the partial effects."""
    trace = summary.estimate.solution.trace
    if not options.residuals or (trace and trace.diverged):
        return view
    plain = PlotOptions(points=options.points, bands=options.bands)
    return view._replace(effects=[styled(scene, plain) for scene in partial_effects(summary)])


def points_view(points: Points, options: PlotOptions = USUAL, most: int = MOST_PANELS) -> View:
    scenes = points_scenes(points, options.xscale)
    caption = _joined(
        rows_shown(points.kept, points.census.used),
        f"the first {most} of {len(scenes):,} predictors" * (most < len(scenes)),
    )
    return styled_view(View(scenes[:most], Heading(columns_used(points.schema), caption)), options)


def groups_view(
    record: GroupTable, options: PlotOptions = USUAL, most: int = MOST_GROUP_PANELS
) -> View:
    """A few groups on the same axes, and more in a panel each."""
    estimates, count = record.estimates, len(record.estimates.order)
    fits = list(islice(fitted_groups(record), most))
    if not fits:
        raise FitError("No group could be fitted, so there is nothing to plot. See the table.")
    asked = record.questions if estimates.schema.has_one_axis else {}
    scenes = group_scenes([summarise(each, **asked) for _, each in fits], options.xscale)
    caption = _joined(
        f"{estimates.plan.model.name} for each {estimates.by}",
        *_method(estimates.plan),
        f"showing {len(fits)} of {count:,} groups" * (len(fits) < count),
        "" if all(each.keeps_all_rows for _, each in fits) else "a sample of the rows",
    )
    heading = Heading(columns_used(estimates.schema), caption)
    names = [f"{estimates.by} {label}" for label, _ in fits]
    labels = [_judged(name, each) for name, (_, each) in zip(names, fits, strict=True)]
    if len(fits) > MOST_SERIES:
        return styled_view(View(scenes, heading, labels), options)
    series = [
        each.series[0]._replace(label=label, marks=each.marks, measured=each.measured)
        for each, label in zip(scenes, labels, strict=True)
    ]
    scene = Scene(
        scenes[0].x_axis, shared_y_axis(scenes), series, residual_label=scenes[0].residual_label
    )
    lines = [f"{label}: {equation(each, 'text')}" for label, each in fits]
    return styled_view(View([scene], heading._replace(lines=lines)), options)


def _judged(name: str, estimate: Estimate) -> str:
    verdict = verdict_on(estimate)
    return f"{name} ({verdict.words})" if verdict.grade == "bad" else name


def _method(plan: Plan) -> list[str]:
    """The loss and the weights, where they are not those that the model implies."""
    loss, weighting = plan.loss, plan.weighting
    facts = [f"{loss.name} loss"] * (loss.name != (plan.model.traits.loss or SQUARES.name))
    if weighting:
        facts.append(f"{'sigma' if weighting.is_sigma else 'weights'} {weighting.text}")
    return facts


def _joined(*facts: str) -> str:
    return " · ".join(filter(None, facts))
