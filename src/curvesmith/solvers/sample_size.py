"""Refuse data that cannot determine a curve."""

from functools import partial
from operator import or_

import numpy as np

from curvesmith.data.block import Block
from curvesmith.errors import InputError
from curvesmith.models.catalogue import CURVES
from curvesmith.solvers.problem import Problem


def require_enough_rows(problem: Problem) -> None:
    """Raise unless there are as many rows, and different values of a lone x, as parameters."""
    model, needed = problem.model, len(problem.model.free)
    subject = (
        "this formula"
        if model.name not in CURVES and "poly:" not in model.name
        else f"a {model.name} fit"
    )
    if len(model.predictors) == 1:
        distinct = len(problem.rows.fold(partial(_few_distinct, needed), or_))
        if distinct == 1 < needed and len(problem.rows) > 1:
            raise InputError(
                "Every x value is the same, so no slope or curve can be estimated. "
                "Add rows at other x values, or choose another column."
            )
        if distinct < min(needed, len(problem.rows)):
            raise InputError(
                f"There are only {distinct} distinct x values and {subject} needs at least "
                f"{needed}. Add rows at other x values, or choose a simpler model."
            )
    if (count := len(problem.rows)) < needed:
        raise InputError(
            f"There {'is only 1 usable row' if count == 1 else f'are only {count} usable rows'} "
            f"and {needed} parameters need at least {needed}, at distinct x values. Add rows, or "
            "choose a simpler model."
        )


def _few_distinct(needed: int, block: Block) -> set[float]:
    glance = set(block.x[0, :: len(block) // (4 * needed + 1) + 1].tolist())
    return glance if len(glance) >= needed else set(np.unique(block.x[0])[:needed].tolist())
