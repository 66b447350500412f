"""The dry-run table of gradient descent or a grid search."""

from collections.abc import Sequence

import numpy as np

from curvesmith.report.spelling import figure
from curvesmith.report.summary.tables import TextTable
from curvesmith.solvers.teaching.trace import Trace

MOST_TRACED_PARAMETERS = 8


def thinned_steps(trace: Trace, most: int) -> list[int]:
    """The first steps, where most happens, then ever fewer of them, and the last."""
    if len(trace) <= most:
        return list(range(len(trace)))
    first = most // 3
    goals = np.geomspace(trace.epochs[first], trace.epochs[-1], most - first)
    round_goals = [min(float(f"{goal:.2g}"), trace.epochs[-1]) for goal in goals]
    later = np.searchsorted(trace.epochs, round_goals).tolist()
    return sorted({*range(first), *later, len(trace) - 1})


def trace_table(trace: Trace, steps: Sequence[int]) -> TextTable:
    """The dry run: one row for each of the chosen steps."""
    is_descent = trace.gradients is not None
    names = trace.names[:MOST_TRACED_PARAMETERS]
    gradients = [f"d/d {name}" for name in names] if is_descent else []
    header = ("Epoch" if is_descent else "Improvement", *names, *gradients, "Mean loss")
    rows = [
        (
            f"{step.epoch:,}",
            *(figure(step.params[name]) for name in names),
            *(figure(step.gradient[name], 4) for name in names if step.gradient),
            figure(step.loss),
        )
        for step in map(trace.__getitem__, steps)
    ]
    remarks = ["d/d is the gradient of the mean loss."] * is_descent
    if len(names) < len(trace.names):
        remarks.append(f"Showing the first {len(names)} of {len(trace.names):,} parameters.")
    if len(steps) < len(trace):
        remarks.append(f"Showing {len(steps):,} of the {len(trace):,} recorded steps.")
    return TextTable("Steps", header, rows, ">" * len(header), remarks)
