"""What every solver takes and gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from curvesmith.data.rows import Rows
from curvesmith.errors import Note
from curvesmith.kernels.arrays import Vector
from curvesmith.losses import Family, Loss
from curvesmith.models.curves import Curve
from curvesmith.models.formula_model import FormulaModel
from curvesmith.solvers.teaching.trace import Trace

NOT_CONVERGED = Note(
    "not-converged",
    "The search did not settle: the cost keeps falling as a parameter runs off, which happens "
    "when the data do not show the shape that the model describes. Choose a simpler model, or "
    "fix or bound a parameter.",
)


@dataclass(slots=True)
class Problem:
    """The rows' y is already on the scale of the model's left side."""

    model: FormulaModel
    loss: Loss
    rows: Rows
    start: Mapping[str, float] = field(default_factory=dict)
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    # Whether `start` is the answer to nearly the same problem, so that no search is needed.
    is_warm: bool = False

    def limits(self) -> tuple[Vector, Vector]:
        """The lowest and the highest value of each free parameter."""
        if not self.bounds:
            high = np.array([np.inf] * len(self.model.free))
            return -high, high
        bounds = {**self.model.traits.bounds, **self.bounds}
        pairs = [bounds.get(name, (-np.inf, np.inf)) for name in self.model.free]
        low, high = np.array(pairs, np.float64).reshape(-1, 2).T.copy()
        return low, high

    def clipped(self, point: Vector) -> Vector:
        return np.clip(point, *self.limits())

    def warm_at(self, point: Vector) -> "Problem":
        return replace(self.starting_at(point), is_warm=True)

    def starting_at(self, point: Vector) -> "Problem":
        return replace(self, start=dict(zip(self.model.free, point.tolist(), strict=True)))

    def completed_start(self, found: Vector) -> Vector:
        """The starting values, with those not given taken from `found`."""
        given = self.starting_point(np.nan)
        return np.where(np.isnan(given), found, given)

    def starting_point(self, otherwise: float) -> Vector:
        return np.array([self.start.get(name, otherwise) for name in self.model.free], np.float64)


class Alternative(NamedTuple):
    """Another optimum that is worth knowing."""

    params: Mapping[str, float]
    cost: float
    # "twin" for the same curve, "restrained" for the best with no like terms of mixed sign and no
    # centre outside the data, or "cheaper" for one that was passed over because it has those.
    reason: str


@dataclass(slots=True)
class Solution:
    curve: Curve
    loss: Loss  # as it was settled, with Huber's delta, for one
    method: str
    cost: float
    # Weighted sums of the squared residuals, of y's squared spread, and of the weights alone.
    squares: float
    total_squares: float
    total_weight: float
    converged: bool = True
    notes: tuple[Note, ...] = ()
    unidentified: tuple[str, ...] = ()  # parameters that the data cannot tell apart
    alternatives: tuple[Alternative, ...] = ()
    # For weights in y: the loss that this minimises without them, and the rows that are empty in
    # both y and the curve, and so show nothing of the scatter.
    equivalent: Family | None = None
    empty_rows: int = 0
    effective_parameters: float | None = None  # where a penalty makes them fewer than they are
    trace: Trace | None = None
    exact: "Solution | None" = None  # what descent or a grid is measured against

    @property
    def rank(self) -> float:
        """The degrees of freedom that the curve has used."""
        return self.effective_parameters or len(self.curve.directions)


def unidentified_note(names: tuple[str, ...], advice: str) -> tuple[Note, ...]:
    if not names:
        return ()
    cause = (
        f"The data cannot tell {', '.join(names[:-1])} and {names[-1]} apart"
        if len(names) > 1
        else f"The data do not determine {names[0]}"
    )
    message = f"{cause}. Other values give the same curve. {advice}"
    return (Note("not-identifiable", message),)


def listed(names: tuple[str, ...], values: Vector) -> str:
    return ", ".join(f"{name} = {value:.6g}" for name, value in zip(names, values, strict=True))
