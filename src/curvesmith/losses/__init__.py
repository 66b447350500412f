"""The losses that a user can name."""

from dataclasses import dataclass, replace
from functools import lru_cache

from curvesmith.errors import InputError
from curvesmith.kernels.evaluate.loss import (
    HUBER,
    HUBER_OF_SIGMAS,
    LOG_LOSS,
    PINBALL,
    SQUARED,
    Rule,
)


@dataclass(frozen=True)
class Loss:
    name: str
    summed: str  # what its total is called
    rule: Rule

    @property
    def is_squared(self) -> bool:
        return self.rule.kind == SQUARED

    @property
    def is_pinball(self) -> bool:
        """Absolute and quantile losses: straight on both sides of a corner."""
        return self.rule.kind == PINBALL

    @property
    def is_huber(self) -> bool:
        return self.rule.kind in (HUBER, HUBER_OF_SIGMAS)

    @property
    def quantile(self) -> float:
        """The share of the rows that a pinball loss leaves below the curve."""
        return self.rule.above / (self.rule.above + self.rule.below)

    @property
    def sigma_power(self) -> int:
        """Dividing a residual by sigma weights its row by sigma to minus this power."""
        return 1 if self.is_pinball else 2

    def with_sigma(self) -> "Loss":
        return (
            replace(self, rule=self.rule._replace(kind=HUBER_OF_SIGMAS)) if self.is_huber else self
        )

    def bent(self, bend: float) -> "Loss":
        """Huber's loss with its threshold, or a pinball with its corner rounded that far."""
        return replace(self, rule=self.rule._replace(bend=float(bend)))


SQUARES = Loss("squared", "sum of squares", Rule(SQUARED, 0.0, 0.0, 0.0))
ABSOLUTE = Loss("absolute", "sum of absolute residuals", Rule(PINBALL, 1.0, 1.0, 0.0))
LOG = Loss("log", "negative log likelihood", Rule(LOG_LOSS, 0.0, 0.0, 0.0))
_NAMED = {
    loss.name: loss
    for loss in (SQUARES, ABSOLUTE, LOG, Loss("huber", "Huber loss", Rule(HUBER, 0.0, 0.0, 0.0)))
}


@lru_cache(maxsize=64)
def named_loss(text: str) -> Loss:
    name, _, setting = text.strip().lower().partition(":")
    if name in _NAMED and not setting:
        return _NAMED[name]
    if name != "quantile":
        raise InputError(
            f"There is no loss {text!r}. Use squared, absolute, huber or quantile:0.9."
        )
    try:
        share = float(setting)
    except ValueError:
        share = 0.0
    if not 0 < share < 1:
        raise InputError(f"In {text!r}, the quantile must lie between 0 and 1, as in quantile:0.9.")
    return Loss(f"quantile:{share}", "pinball loss", Rule(PINBALL, share, 1 - share, 0.0))
