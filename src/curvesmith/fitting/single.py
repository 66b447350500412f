"""One fit: check y against the plan, then solve."""

from dataclasses import replace

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import Rows
from curvesmith.errors import InputError
from curvesmith.fitting import reweighting
from curvesmith.fitting.plan import Plan
from curvesmith.solvers.problem import Solution


def solve(plan: Plan, rows: Rows) -> Solution:
    if (refusal := refusal_of_yes_or_no(plan)) and is_yes_or_no(rows):
        raise InputError(refusal)
    # A likelihood's constant part needs the weights, unless those depend on the fit.
    weighted = plan.problem(rows).rows if plan.weighting and not plan.reweights else rows
    if (loss := plan.loss.for_response(weighted, plan.model.response)) is not plan.loss:
        plan = replace(plan, loss=loss)
    return reweighting.solve(plan, rows) if plan.reweights else plan.solve(plan.problem(rows))


def refusal_of_yes_or_no(plan: Plan) -> str:
    return "" if plan.loss.takes_labels else plan.model.traits.refuses_yes_or_no


def is_yes_or_no(rows: Rows) -> bool:
    return all(list(rows.map(_is_yes_or_no)))


def _is_yes_or_no(block: Block) -> bool:
    return bool(np.logical_or(block.y == 0, block.y == 1).all())
