"""The command's options, as Typer reads them."""

from typing import Annotated, Any

from typer import Argument, Option


def _option(name: str, metavar: str, text: str) -> Any:
    return Option(name, metavar=metavar, help=text, show_default=False)


Text = str | None
Texts = list[str] | None

File = Annotated[
    str,
    Argument(
        metavar="FILE",
        help="A text table, workbook or Parquet file; a glob; or - for standard input.",
    ),
]
Model = Annotated[
    Text,
    Argument(
        metavar="[MODEL]",
        help="A name from `curvesmith models`, or a formula such as 'a*exp(b*x) + c'.",
        show_default=False,
    ),
]
Models = Annotated[
    Texts,
    Argument(
        metavar="[MODEL]...",
        help="Names or formulas. By default, a set that suits the data.",
        show_default=False,
    ),
]
SavedModel = Annotated[str, Argument(metavar="MODEL.json", help="A file written by --save.")]
NewRows = Annotated[
    Text,
    Argument(
        metavar="[FILE]",
        help="A table of new x values. Predictions go to standard output as CSV.",
        show_default=False,
    ),
]

X = Annotated[
    Texts, _option("-x", "COL", "A predictor, by name or position from 1. Repeat for several.")
]
Y = Annotated[Text, _option("-y", "COL", "The response.")]
Loss = Annotated[
    Text, _option("--loss", "L", "squared (default), absolute, quantile:0.9 or huber.")
]
Weights = Annotated[
    Text, _option("--weights", "W", "Relative weights: a column, or a formula such as 1/y^2.")
]
Sigma = Annotated[
    Text, _option("--sigma", "S", "Standard deviations: a column, a formula or a number.")
]
By = Annotated[Text, _option("--by", "COL", "Fit each group of rows apart.")]

Solver = Annotated[
    Text, _option("--solver", "auto|descent|grid", "auto (default) finds the exact optimum.")
]
Rate = Annotated[
    float | None,
    _option("--rate", "R", "Gradient descent's learning rate. By default it is chosen."),
]
Epochs = Annotated[int | None, _option("--epochs", "N", "Gradient descent's number of steps.")]
Grid = Annotated[
    Texts,
    _option("--grid", "[NAME=]LOW:HIGH:STEP", "A parameter's grid, or that of all the others."),
]
Trace = Annotated[bool, Option("--trace", help="Show the steps of descent or of a grid search.")]
Start = Annotated[Texts, _option("--start", "NAME=V", "A starting value. None is needed.")]
Fix = Annotated[Texts, _option("--fix", "NAME=V", "Hold a parameter at a value.")]
Bound = Annotated[
    Texts, _option("--bound", "NAME=LOW:HIGH", "Limit a parameter. Either end may be empty.")
]

Predict = Annotated[
    Texts, _option("--predict", "X", "Predict at a number or date, or at age=30,smoke=1.")
]
At = Annotated[Texts, _option("--at", "X", "Predict at a number or date, or at age=30,smoke=1.")]
Invert = Annotated[
    list[float] | None, _option("--invert", "Y", "Find each x at which the curve reaches this y.")
]
Level = Annotated[
    float, _option("--level", "P", "The level of intervals and bands, 0.95 by default.")
]
Plot = Annotated[Text, _option("--plot", "FILE", "Draw a PNG, SVG or PDF.")]
Report = Annotated[Text, _option("--report", "FILE", "Write a self-contained HTML page.")]
Residuals = Annotated[
    Text,
    _option("--residuals", "FILE", "Write each row with its fitted value and residual, as CSV."),
]
Save = Annotated[Text, _option("--save", "FILE", "Save the model, without its rows, as JSON.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object in place of the summary.")]

# Named as the fields of `ReadOptions`. Every command that reads a table takes all of them.
READING = {
    "delimiter": Annotated[
        Text, _option("--delimiter", "CHAR", "What separates fields; also 'tab' or 'space'.")
    ],
    "decimal": Annotated[Text, _option("--decimal", "CHAR", "The decimal mark.")],
    "thousands": Annotated[Text, _option("--thousands", "CHAR", "The thousands mark.")],
    "header": Annotated[
        int | None, _option("--header", "LINE", "The line with the names, or 0 for none.")
    ],
    "first_row": Annotated[int | None, _option("--first-row", "LINE", "The first line of data.")],
    "encoding": Annotated[Text, _option("--encoding", "NAME", "The text's encoding.")],
    "sheet": Annotated[
        Text, _option("--sheet", "SHEET", "A workbook's sheet, by name or position.")
    ],
    "dates": Annotated[
        Text, _option("--dates", "ORDER", "day-first, month-first, or a format such as %d.%m.%Y.")
    ],
    "missing": Annotated[
        Texts, _option("--missing", "TEXT", "One more marker for a missing value.")
    ],
}
