"""The options that several commands share, and those of `fit` by topic."""

import functools
import re
from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click

from curvesmith.errors import InputError

if TYPE_CHECKING:
    from curvesmith.io import ReadOptions

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

MOST_EXCLUDED = 10**6


def option(name: str, metavar: str, text: str, *passed_as: str, **more: Any) -> Decorator:
    """A metavar that ends in ... may be repeated. Any other option refuses a second value."""
    if not metavar.endswith("..."):
        more["callback"] = _only_value
        if "default" in more:
            more["default"] = [more["default"]]
    return click.option(name, *passed_as, metavar=metavar, help=text, multiple=True, **more)


def _only_value(context: click.Context, option: click.Parameter, values: tuple[Any, ...]) -> Any:
    if len(set(values)) > 1:
        given = " and ".join(map(repr, dict.fromkeys(values)))
        raise InputError(f"{option.opts[0]} takes one value, but was given {given}. Keep one.")
    return values[0] if values else None


def _all_tests(context: click.Context, option: click.Parameter, tests: tuple[str, ...]) -> Any:
    return (
        " and ".join(f"({test})" for test in tests) if len(tests) > 1 else next(iter(tests), None)
    )


def _rows(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> list[int]:
    rows: list[int] = []
    for part in (part for text in texts for part in text.split(",")):
        ends = re.fullmatch(r" *([1-9]\d{0,15}) *(?:[-:] *(\d{1,16}) *)?", part)
        span = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else range(0)
        if not 0 < len(span) <= MOST_EXCLUDED:
            raise InputError(
                f"--exclude takes rows from 1, such as 15 or 3,20-25, not {part!r}. To leave out "
                f"more than {MOST_EXCLUDED:,}, give --where, --first-row or --last-row."
            )
        rows += span
    return rows


def together(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(
        lambda inner, each: each(inner), decorators[::-1], command
    )


columns = together(
    option("-x", "COL...", "A predictor, by name or position from 1."),
    option(
        "-y", "COL...", "The response. Several, or a pattern such as 'S*', need --pool or --each."
    ),
    click.option("--pool", is_flag=True, help="Take several y columns as replicates."),
    option(
        "--where",
        "TEST...",
        "Use only such rows: \"conc < 20 and plate == 'A'\".",
        callback=_all_tests,
    ),
    option(
        "--exclude",
        "ROWS...",
        "Leave out rows, as notes number them: 15 or 3,20-25.",
        callback=_rows,
    ),
)
loss = together(
    option("--loss", "L", "squared (default), absolute, quantile:0.9, huber, poisson, binomial."),
    option("--link", "NAME", "For poisson or binomial: log, logit, probit, cloglog or identity."),
    option("--weights", "W", "Relative weights: a column, or a formula such as 1/y^2."),
    option("--sigma", "S", "Standard deviations: a column, a formula or a number."),
    option("--trials", "N", "What y counts successes out of, given in the same ways."),
    option("--exposure", "E", "What a count's mean is proportional to, likewise."),
    option("--category", "COL...", "A column whose numbers are labels.", "categories"),
    option("--errors", "KIND", "auto (default), classical, robust, serial or cluster:COLUMN."),
)
solver = together(
    option("--solver", "auto|descent|grid", "auto (default) finds the exact optimum."),
    option(
        "--rate",
        "R...",
        "Descent's learning rate, or several to compare. By default it is chosen.",
        type=float,
    ),
    option("--epochs", "N", "Gradient descent's number of steps.", type=int),
    option("--batch", "ROWS", "Step after every so many shuffled rows, not after all.", type=int),
    option("--seed", "N", "What decides the shuffling, 0 by default.", type=int),
    option("--grid", "[NAME=]LOW:HIGH:STEP...", "A parameter's grid, or that of all the others."),
    click.option("--trace", is_flag=True, help="Show the steps of descent or of a grid search."),
    option("--start", "NAME=V...", "A starting value. None is needed."),
    option("--near", "X...", "A hint at a peak's centre. None is needed.", type=float),
    option("--fix", "NAME=V...", "Hold a parameter at a value."),
    option("--bound", "NAME=LOW:HIGH...", "Limit a parameter. Either end may be empty."),
)
sigma_x = option("--sigma-x", "S", "Standard deviations of x, given as --sigma is.")
groups = together(
    option("--share", "NAME...", "A parameter that all the groups have in common."),
    option("--same", "NAME...", "Test whether a parameter is the same in every group."),
    option("--ratio", "NAME=GROUP...", "Each group's parameter over this group's: ec50=A."),
)
unknowns = together(
    option("--unknowns", "FILE", "Read the rows whose x is blank off the curve, and write a CSV."),
    option("--sample", "COL", "What says which of those rows are replicates."),
    option("--dilution", "COL", "What their x is to be multiplied by."),
)
plot = option("--plot", "FILE", "Draw a PNG, SVG or PDF.")
tests = together(
    click.option("--anova", is_flag=True, help="Test each term, given the others."),
    option("--test", "FILE", "Score the fit on other rows."),
)
files = together(
    plot,
    option("--report", "FILE", "Write a self-contained HTML page."),
    option("--residuals", "FILE", "Write each row with its fitted value and residual, as CSV."),
    option("--save", "FILE", "Save the model, without its rows, as JSON."),
)
as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object and nothing else."
)


def questions(predict: str) -> Decorator:
    return together(
        option(predict, "X...", "Predict at a number or date, or at age=30,smoke=1."),
        option("--invert", "Y...", "Find each x at which the curve reaches this y.", type=float),
        option("--forecast", "N", "Predict so many steps past the last x.", type=int),
        option("--derive", "NAME=EXPR...", "Work out an expression: half_life=log(2)/rate."),
        option("--level", "P", "The level of intervals and bands, 0.95 by default.", default=0.95),
    )


def take_reading(given: dict[str, Any]) -> "ReadOptions":
    """The record that the reading options ask for. They are taken out of `given`."""
    from curvesmith.io import ReadOptions

    return ReadOptions(**{field.name: given.pop(field.name) for field in fields(ReadOptions)})


def reading(command: Command) -> Command:
    """The reading options, which reach the command gathered into its argument `read`."""

    @functools.wraps(command)
    def gathering(**given: Any) -> None:
        read = take_reading(given)
        command(read=read, **given)

    return together(
        option("--delimiter", "CHAR", "What separates fields; also 'tab' or 'space'."),
        option("--decimal", "CHAR", "The decimal mark."),
        option("--thousands", "CHAR", "The thousands mark."),
        option("--header", "LINE", "The line with the names, or 0 for none.", type=int),
        option("--first-row", "LINE", "The first line of data.", type=int),
        option("--last-row", "LINE", "The last line of data.", type=int),
        option("--table", "N", "Which of several tables with these columns, from 1.", type=int),
        click.option("--transpose", is_flag=True, help="Each series runs along a row."),
        option("--encoding", "NAME", "The text's encoding."),
        option("--sheet", "SHEET", "A workbook's sheet, by name or position."),
        option("--dates", "ORDER", "day-first, month-first, none, or a format: %d.%m.%Y, %s."),
        option("--times", "mm:ss|next-day|as-written", "How to take 1:30, or a clock's step back."),
        option("--missing", "TEXT...", "One more marker for a missing value."),
        option("--keep", "NUMBER...", "A real value that looks like such a marker, as -999 does."),
    )(gathering)
