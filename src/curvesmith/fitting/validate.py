"""A yes or no belongs to `logit`, and `logit` to a yes or no."""

from curvesmith.data.block import Block
from curvesmith.data.rows import Rows
from curvesmith.errors import InputError
from curvesmith.models.model import Model

YES_OR_NO = (
    "The response is yes or no, and 'logistic' is a growth curve for amounts. Use the model "
    "'logit'."
)


def check_outcomes(model: Model, rows: Rows) -> None:
    if model.is_logit and (other := other_than_yes_or_no(rows)) is not None:
        raise InputError(
            "A logit needs outcomes of 0 and 1, true and false, or two labels, but "
            f"{model.response} holds {other:g}. Recode it, or fit the curve 'logistic' to amounts "
            "and proportions."
        )
    if model.name == "logistic" and other_than_yes_or_no(rows) is None:
        raise InputError(YES_OR_NO)


def other_than_yes_or_no(rows: Rows) -> float | None:
    """The first y that is neither 0 nor 1."""
    return rows.fold(_other, lambda first, later: later if first is None else first)


def _other(block: Block) -> float | None:
    others = (block.y != 0) & (block.y != 1)
    return float(block.y[others.argmax()]) if others.any() else None
