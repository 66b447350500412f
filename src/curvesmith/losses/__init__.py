"""Losses, each of which owns everything about itself, and the names that users call them by."""

from collections.abc import Callable
from functools import lru_cache, partial

from curvesmith.errors import InputError
from curvesmith.losses.families import Binomial, Family, Poisson
from curvesmith.losses.loss import Loss, Totals
from curvesmith.losses.robust import ABSOLUTE, Huber, Quantile
from curvesmith.losses.squared import SQUARES, Squared

__all__ = [
    "ABSOLUTE",
    "LOSSES",
    "SQUARES",
    "Binomial",
    "Family",
    "Huber",
    "Loss",
    "Poisson",
    "Quantile",
    "Squared",
    "Totals",
    "loss_with_size",
    "named_loss",
]

LOSSES: dict[str, Callable[[], Loss]] = {
    "squared": Squared,
    "absolute": Quantile,
    "huber": Huber,
    "poisson": Poisson,
    "binomial": Binomial,
    "log": partial(Binomial, name="log"),
}


def loss_with_size(role: str) -> str:
    """The name of the loss whose y is counted out of "trials", or out of "exposure"."""
    return next(name for name, make in LOSSES.items() if make().size_role == role)


@lru_cache(maxsize=64)
def named_loss(text: str) -> Loss:
    name, _, setting = text.strip().lower().partition(":")
    if name in LOSSES and not setting:
        return LOSSES[name]()
    if name != "quantile":
        raise InputError(f"There is no loss {text!r}. Use {', '.join(LOSSES)} or quantile:0.9.")
    try:
        share = float(setting)
    except ValueError:
        share = 0.0
    if not 0 < share < 1:
        raise InputError(f"In {text!r}, the quantile must lie between 0 and 1, as in quantile:0.9.")
    return Quantile.at(share)
