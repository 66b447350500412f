"""A request carried out: one fit or one for each group, behind the same few methods."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from curvesmith.api import groups, single
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.summary import Summary, summarise
from curvesmith.report.render import page
from curvesmith.report.render.as_dict import as_dict, groups_as_dict
from curvesmith.report.scenes.options import PlotOptions
from curvesmith.report.scenes.views import View, fit_view, groups_view
from curvesmith.report.summary.group_tables import MOST_SPELLED_OUT, fitted_groups
from curvesmith.report.summary.records import GroupTable
from curvesmith.result import Fit
from curvesmith.solvers.teaching.descent import Divergence
from curvesmith.workbench.command import Job

GROUPS_LISTED = 200


@dataclass
class OneFit:
    result: Fit
    summary: Summary
    has_answer: bool = True

    def estimates(self) -> Iterator[tuple[str, Estimate]]:
        yield "", self.result.estimate

    def view(self, look: PlotOptions) -> View:
        return fit_view(self.summary, look)

    def content(self) -> dict[str, Any]:
        return page.fit_content(self.summary)

    def as_dict(self) -> dict[str, Any]:
        return as_dict(self.summary)

    def plot(self, path: Path, look: PlotOptions) -> None:
        from curvesmith.report.render.plots import plot_fit

        plot_fit(self.summary, path, options=look)

    def report(self, path: Path, look: PlotOptions) -> None:
        page.write_report(self.summary, path, look)


@dataclass
class ManyFits:
    result: groups.GroupFits
    record: GroupTable
    has_answer = True

    def estimates(self) -> Iterator[tuple[str, Estimate]]:
        return islice(fitted_groups(self.record), MOST_SPELLED_OUT)

    def view(self, look: PlotOptions) -> View:
        return groups_view(self.record, look)

    def content(self) -> dict[str, Any]:
        return page.groups_content(self.record, GROUPS_LISTED)

    def as_dict(self) -> dict[str, Any]:
        return groups_as_dict(self.record)

    def plot(self, path: Path, look: PlotOptions) -> None:
        from curvesmith.report.render.plots import plot_groups

        plot_groups(self.record, path, options=look)

    def report(self, path: Path, look: PlotOptions) -> None:
        page.write_groups_report(self.record, path, look)


def carry_out(job: Job) -> OneFit | ManyFits:
    if job.is_grouped:
        fits = groups.GroupFits(groups.estimates_of(job.spec, job.by or None))
        return ManyFits(fits, fits.record(**job.questions(fits.estimates.schema)))
    try:
        estimate = single.estimate_of(job.spec)
    except Divergence as error:  # which has no answers, but is worth watching
        return OneFit(Fit(error.estimate), summarise(error.estimate), has_answer=False)
    return OneFit(Fit(estimate), summarise(estimate, **job.questions(estimate.schema)))
