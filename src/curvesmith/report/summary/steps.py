"""The dry-run table of gradient descent or a grid search."""

import re
from collections.abc import Sequence

import numpy as np

from curvesmith.report.spelling import counted, figure, printable
from curvesmith.report.summary.tables import TextTable
from curvesmith.solvers.teaching.trace import Trace

MOST_TRACED_PARAMETERS = 8
AS_LOW = 1e-12  # of the first loss: a smaller difference between two runs is rounding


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
    names, moves = trace.names[:MOST_TRACED_PARAMETERS], trace.moves
    shown = [(name, (trace.points[:, at], 6)) for at, name in enumerate(names)]
    if moves and moves.scaling is not None:
        for at, name in enumerate(moves.names[: len(names)]):
            shown.append((f"d/d {name}", (moves.gradients[:, at], 4)))
        shown.append(("Rate", (moves.rates, 4)))
    elif trace.gradients is not None:
        shown += [(f"d/d {name}", (trace.gradients[:, at], 4)) for at, name in enumerate(names)]
    shown.append(("Mean loss", (trace.losses, 6)))
    header = ("Epoch" if moves else "Improvement", *(heading for heading, _ in shown))
    rows = [
        (f"{trace.epochs[step]:,}", *(_cell(values[step], digits) for _, (values, digits) in shown))
        for step in steps
    ]
    remarks = _explanation(trace)
    if len(names) < len(trace.names):
        remarks.append(f"Showing the first {len(names)} of {len(trace.names):,} parameters.")
    if len(steps) < len(trace):
        remarks.append(f"Showing {len(steps):,} of the {len(trace):,} recorded steps.")
    return TextTable("Steps", header, rows, ">" * len(header), remarks)


def _cell(value: float, digits: int) -> str:
    return "" if np.isnan(value) else figure(float(value), digits)


def _explanation(trace: Trace) -> list[str]:
    if (moves := trace.moves) is None:
        return []
    if moves.scaling is None:
        over = f" over all rows; an epoch steps down those of {moves.batches:,} batches in turn"
        return [f"d/d is the gradient of the mean loss{over * (moves.batches > 1)}."]
    meanings = [
        f"{name} = {_combination(start, row, moves.names)}"
        for name, start, row in zip(trace.names, trace.points[0], moves.scaling, strict=True)
    ]
    where = f", where {'; '.join(meanings)}" * (len(meanings) <= MOST_TRACED_PARAMETERS)
    rounded = ", with its corners rounded off less and less" * moves.is_smoothed
    return [
        f"The features were rescaled, and descent moves {', '.join(moves.names[:2])}"
        f"{', ...' * (len(meanings) > 2)} from zero{where}.",
        f"d/d is the gradient that it follows: that of the mean loss{rounded}.",
        *(
            f"It stalled in a bent valley at epoch {epoch:,}, and from there was rescaled afresh "
            f"{counted(len(moves.rescaled), 'time')}."
            for epoch in moves.rescaled[:1]
        ),
    ]


def _combination(start: float, weights: Sequence[float], names: Sequence[str]) -> str:
    terms = [figure(start, 4)] * bool(start)
    terms += [
        f"{figure(each, 4)}*{name}" for each, name in zip(weights, names, strict=True) if each
    ]
    return " + ".join(terms).replace("+ -", "- ").replace(" 1*", " ").removeprefix("1*")


def update_rule(trace: Trace, step: int) -> TextTable:
    """The move that follows a step, with its numbers. A grid makes none, nor does the last step."""
    moves, update, rows = trace.moves, trace[step].update, []
    if moves and update:
        for name, reached in zip(
            moves.names[:MOST_TRACED_PARAMETERS], moves.reached[step], strict=False
        ):
            value, slope = update.values[name], update.gradient[name]
            factor = f"({figure(slope)})" if slope < 0 else figure(slope)
            # A bound may stop the step short, by more than rounding would.
            is_held = abs(value - update.rate * slope - reached) > 1e-6 * (
                abs(value) + abs(reached)
            )
            result = f"{', held at' if is_held else ' ='} {figure(float(reached))}"
            rows.append((name, f"<- {figure(value)} - {figure(update.rate)} * {factor}{result}"))
    gradient = "sum of the batches' gradients" if moves and moves.batches > 1 else "gradient"
    title = f"From epoch {trace.epochs[step]:,}: value <- value - rate * {gradient}"
    return TextTable(title, (), rows, "<=", is_titled=True)


def typeset_rule(trace: Trace, step: int) -> str:
    """The same as lines for a page, which has signs that a terminal may lack."""
    rule = update_rule(trace, step)
    if not rule.rows:
        return "" if trace.moves is None else f"Epoch {trace.epochs[step]:,} is the last."
    lines = [f"{printable(name)} {_typeset(move)}" for name, move in rule.rows]
    return "\n".join([_typeset(rule.title), *lines])


def _typeset(arithmetic: str) -> str:
    return re.sub("(?<!e)-", "−", arithmetic.replace("<-", "←").replace("*", "×"))


def rates_tables(trace: Trace | None) -> list[TextTable]:
    """Where several rates were compared, how each one ended."""
    if trace is None or not trace.runs:
        return []
    names = trace.names[:MOST_TRACED_PARAMETERS]
    rows = [
        (
            f"{run.rate:g}",
            _outcome(run, trace),
            f"{run.epochs[-1]:,}",
            *(figure(run[-1].params[name]) for name in names),
            figure(run[-1].loss),
        )
        for run in trace.runs
    ]
    header = ("Rate", "Outcome", "Epochs", *names, "Mean loss")
    return [TextTable("Rates", header, rows, "<<" + ">" * (len(names) + 2), is_titled=True)]


def _outcome(run: Trace, kept: Trace) -> str:
    if run.diverged:
        return "diverges"
    if run.rate == kept.rate:
        return "ends lowest"
    if run.losses[-1] <= kept.losses[-1] + AS_LOW * kept.losses[0]:
        return "ends as low"
    return "overshoots" if run.overshoots else "slower"
