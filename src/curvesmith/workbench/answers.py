"""What the page shows for a request: the picture and the words, a mistake, or a comparison."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

import curvesmith
from curvesmith.api import single
from curvesmith.errors import FitError, InputError
from curvesmith.inference.estimate import Estimate
from curvesmith.models.build import model_name
from curvesmith.report.equations.equation import STYLES, cells_remark, equation
from curvesmith.report.render.markup import part
from curvesmith.report.render.page import WALKTHROUGH_STEPS
from curvesmith.report.scenes.options import FORMATS, PlotOptions
from curvesmith.report.scenes.progress import landscape, loss_scene, motion
from curvesmith.report.scenes.scene import Dots
from curvesmith.report.scenes.styling import styled
from curvesmith.report.scenes.views import View, points_view
from curvesmith.report.spelling import printable
from curvesmith.report.summary.other_tables import comparison_tables
from curvesmith.report.summary.steps import thinned_steps, trace_table, typeset_rule
from curvesmith.workbench import chart, code
from curvesmith.workbench.form import BY_PARAMETER
from curvesmith.workbench.outcome import ManyFits, OneFit
from curvesmith.workbench.request import COLUMN_FLAGS, Request


def picture(request: Request, outcome: OneFit | ManyFits) -> dict[str, Any]:
    look = request.job.look
    view, steps = outcome.view(look), None
    if isinstance(outcome, OneFit) and outcome.result.trace:
        view, steps = _with_steps(view, outcome.result.estimate, look)
    return {"picture": _view_data(view), "steps": steps, "title": printable(look.title or "")}


def _view_data(view: View) -> dict[str, Any]:
    most = chart.MOST_POINTS // len(view.scenes)
    return {
        "scenes": [chart.scene_data(scene, most) for scene in view.scenes],
        "titles": [printable(title) for title in view.titles],
        "caption": printable(view.heading.caption),
    }


def _with_steps(view: View, estimate: Estimate, look: PlotOptions) -> tuple[View, dict[str, Any]]:
    trace = estimate.solution.trace
    assert trace is not None
    steps = thinned_steps(trace, WALKTHROUGH_STEPS)
    moving = motion(estimate, steps, look.xscale)
    scene = moving.scene
    if moving.is_curve and not (trace.diverged or trace.runs):
        scene = replace(view.scenes[0], y_limits=scene.y_limits, bands={})
    scene = styled(scene, replace(look, residuals=False))
    runs = [
        motion(estimate, np.minimum(steps, len(run) - 1).tolist(), look.xscale, run).frames
        for run in trace.runs
    ] or [moving.frames]
    loss, land = loss_scene(estimate), landscape(estimate)
    losses = Dots(trace.epochs[steps].astype(float), trace.losses[steps])
    return view._replace(scenes=[scene]), {
        "runs": [
            [chart.dots_data(scene.x_axis, scene.y_axis, each) for each in frames]
            for frames in runs
        ],
        "isCurve": moving.is_curve,
        "loss": chart.scene_data(loss),
        "losses": chart.dots_data(loss.x_axis, loss.y_axis, losses),
        "landscape": chart.landscape_data(land),
        "places": chart.dots_data(land.x_axis, land.y_axis, Dots(*np.array(land.path)[:, steps])),
        "table": part("table", trace_table(trace, steps), False),
        "rules": [typeset_rule(trace, step) for step in steps],
    }


def words(request: Request, outcome: OneFit | ManyFits) -> dict[str, Any]:
    content, fits = outcome.content(), list(outcome.estimates())
    schema = fits[0][1].schema
    has_answer = outcome.has_answer
    stack = schema.provenance.stack
    return {
        "verdict": part("verdict", *content["verdict"]),
        "warning": content.get("warning", ""),
        "sentence": printable(content.get("sentence") or ""),
        "tables": part("note_list", content.get("notes"), "h3")
        + part("sections", content["tables"], "h3"),
        "equations": [
            {"group": printable(label), **{style: equation(each, style) for style in STYLES}}
            for label, each in fits * has_answer
        ],
        "cells": printable(cells_remark(schema)),
        "parameters": list(fits[0][1].model.parameters),
        "columns": {
            "-x": [each.name for each in schema.predictors],
            "-y": list(stack.columns) if stack else [schema.response.name],
        },
        "command": code.command_line(request),
        "python": code.python(request, schema),
        "downloads": ["data", *FORMATS, "report"]
        + ["residuals", "json"] * has_answer
        + ["model"] * (has_answer and isinstance(outcome, OneFit)),
    }


def mistake(request: Request, message: str) -> dict[str, Any]:
    """With the points alone and the parameters' names, where those can still be had."""
    reply = pointed_at(message, request.model)
    with suppress(InputError, FitError):
        reply["parameters"] = list(request.with_formulas_columns().parameters)
    with suppress(InputError, FitError):
        points = single.points(request.only(COLUMN_FLAGS).job.pooled().spec)
        reply["picture"] = _view_data(points_view(points))
    return reply


def pointed_at(message: str, formula: str) -> dict[str, Any]:
    """The parser quotes the formula with a ^ under the mistake. The page marks it in place."""
    match message.rsplit("\n    ", 2):
        case [cause, quote, caret] if caret.strip() == "^" and quote in formula:
            return {
                "error": f"{cause.removesuffix(':')}.",
                "at": formula.index(quote) + len(caret) - 1,
            }
    return {"error": message}


def comparison(request: Request) -> dict[str, Any]:
    """The usual models for these columns and, if it can be ranked with them, the user's own."""
    job = request.with_formulas_columns().without(*BY_PARAMETER).job
    keywords = code.keywords_for(curvesmith.compare, job.pooled())
    standings = curvesmith.compare(**keywords).standings
    names = [each.model for each in standings]
    with suppress(InputError, FitError):
        if request.model and (model_name(request.model) or "") not in names:
            standings = curvesmith.compare(models=[*names, request.model], **keywords).standings
    choices = {
        printable(each.model): {
            "model": each.estimate.model.name,
            "fix": [f"{name}={value:g}" for name, value in each.estimate.model.fixed],
        }
        for each in standings
        if each.estimate
    }
    _, *tables = comparison_tables(standings)
    return {"tables": part("sections", tables, "h3"), "choices": choices}
