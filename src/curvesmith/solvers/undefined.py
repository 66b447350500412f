"""Say where and why a formula has no value."""

from functools import partial

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import Rows
from curvesmith.formula.assemble import assemble
from curvesmith.formula.parse import quoted
from curvesmith.formula.tree import Node, has
from curvesmith.kernels.arrays import Columns, Matrix, Vector
from curvesmith.kernels.evaluate.machine import evaluate
from curvesmith.models.formula_model import FormulaModel

POINTS_TRIED, ROWS_TRIED = 60, 1000


def why_undefined(
    model: FormulaModel, rows: Rows, given: Vector, low: Vector, high: Vector
) -> str | None:
    """The first row with no value and its cause, for parameters that leave the fewest such rows.

    Those that are `given` are kept, and those that are NaN there are tried within their limits.
    """
    sample, random = rows.sample(ROWS_TRIED), np.random.default_rng(0)
    sizes = np.append(np.abs(sample.bounds).ravel() + 1e-300, 1)
    draws = random.choice(sizes, (POINTS_TRIED, len(given))) ** random.choice(
        [-1, 0, 1], (POINTS_TRIED, len(given))
    )
    draws *= random.uniform(-2, 2, draws.shape)
    points = np.clip(
        np.where(np.isnan(given), [np.full(len(given), 1.1), *draws], given), low, high
    )
    point = min(points, key=lambda each: (~np.isfinite(model.values(each, sample.x))).sum())
    return next(filter(None, list(rows.map(partial(_in_block, model, point)))), None)


def _in_block(model: FormulaModel, point: Vector, block: Block) -> str | None:
    if (is_defined := np.isfinite(model.values(point, block.x))).all():
        return None
    row = int(is_defined.argmin())
    x = block.x[:, row : row + 1]
    pairs = zip(model.predictors, x[:, 0], strict=True)
    where = ", ".join(f"{quoted(name)} is {value:g}" for name, value in pairs)
    cause, remedy = _cause(model, model.curve, point, x)
    return (
        f"The formula has no value in row {block.places[row]:,}, where {where}: {cause}. {remedy}."
    )


def _cause(model: FormulaModel, node: Node, point: Vector, x: Columns) -> tuple[str, str]:
    """Follow the missing value down to the operation that made it."""
    values: Matrix = evaluate(assemble([node.args], len(x), model.free), point, x)
    given = values[:, 0].tolist()
    needed = (0, 1 if given[0] else 2) if node.op == "if" else range(len(given))
    for index in needed:
        if not np.isfinite(given[index]) and node.args[index].args:
            return _cause(model, node.args[index], point, x)
    leave_out = "Leave such rows out, or change the formula"
    match node.op, given:
        case "/", (top, 0):
            return f"it divides {top:g} by zero", leave_out
        case "^", (base, _) if base < 0:
            kind = "fitted" if has(node.args[1], "parameter") else "fractional"
            cause = f"it raises a negative base, {base:g}, to a {kind} power"
            return cause, "Put abs(...) around the base, or leave such rows out"
        case "^", (0, exponent):
            return f"it raises zero to the power {exponent:g}", leave_out
        case "log" | "log1p" | "sqrt", (value,):
            name = "square root" if node.op == "sqrt" else "log"
            return f"it takes the {name} of {value + (node.op == 'log1p'):g}", leave_out
    name = {"^": "a power", "*": "a product", "/": "a quotient"}.get(node.op, node.op)
    return f"{name} overflows", "Measure x from nearer the data, or in larger units"
