"""What every loss offers. A new one needs only a name and a formula for its cost."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.rows import Rows
from curvesmith.data.schema import Schema
from curvesmith.errors import InputError
from curvesmith.formula.assemble import assemble
from curvesmith.formula.calculus import bind, derivative, expand
from curvesmith.formula.links import IDENTITY
from curvesmith.formula.parse import definitions
from curvesmith.formula.tree import ZERO, call, data, leaves
from curvesmith.kernels.arrays import Column, Vector
from curvesmith.kernels.evaluate.loss import FITTED, OBSERVED, ROW_WEIGHT, CompiledLoss
from curvesmith.kernels.evaluate.machine import Program, evaluate
from curvesmith.kernels.linalg.lengths import lengths

# Gains at which a descent ends, as shares of a cost.
ROUGH_GAIN, FINE_GAIN, ROUNDED_GAIN = 1e-3, 1e-24, 1e-30

Choice = TypeVar("Choice")
IntervalMethod = Literal["exact", "covariance", "profile", "profile likelihood"]


class Parts(NamedTuple):
    """For each row: its weighted cost, y less its mean, and the cost's derivatives in f."""

    cost: Vector
    residual: Vector
    slope: Vector
    curvature: Vector


class Stage(NamedTuple):
    loss: "Loss"
    settled: float  # the gain below which a descent on it may end


class Totals(NamedTuple):
    """What a loss is told of a fit, in order to judge it."""

    rows: int
    rank: float
    cost: float
    squares: float  # the weighted sum of squared residuals
    r_squared: float | None
    has_intercept: bool


@dataclass(frozen=True)
class Loss:
    """The defaults suit any smooth function of the residual, which is then an M-estimator.

    Fields hold plain values, since saved models keep them.
    """

    name: str

    total_name: ClassVar[str] = "loss"  # what the sum over the rows is called
    degree: ClassVar[int] = 2  # multiplying a small residual by k multiplies its cost by k^degree
    support: ClassVar[tuple[float, float]] = (-np.inf, np.inf)  # of the mean
    size_role: ClassVar[str] = ""  # the option that says what y is counted out of
    usual_model: ClassVar[str] = ""  # if none is named, and it is not a line
    separation: ClassVar[str] = ""  # how to say that {} sends a coefficient to infinity
    takes_labels: ClassVar[bool] = False  # whether y may be a yes or a no
    has_prediction_band: ClassVar[bool] = True
    landmark: ClassVar[float | None] = None  # a mean whose x is worth reporting
    residual_name: ClassVar[str] = ""  # for `standardised`, if that is no plain residual
    is_smooth: ClassVar[bool] = True  # whether it has a curvature
    minds_outliers: ClassVar[bool] = False  # whether one row can move the fit without limit
    headline_measure: ClassVar[str] = "r_squared"
    # How far the cost rises one standard error from its minimum, where the dispersion is 1.
    unit_cost: ClassVar[float] = 1.0

    def choose(self, table: Mapping[type["Loss"], Choice]) -> Choice:
        """A table's entry for this kind of loss, or else for the nearest more general kind."""
        return table.get(type(self)) or next(
            table[kind] for kind in type(self).__mro__ if kind in table
        )

    # The cost and its derivatives.

    @property
    def formula(self) -> str:
        """Definitions in y, the fitted value f, the weight w, and this loss's own fields.

        `cost` is needed. `slope` and `curvature` default to its derivatives in f, and `residual`
        to y - f.
        """
        raise NotImplementedError

    @cached_property
    def compiled(self) -> CompiledLoss:
        program, settings = _assemble(self.formula)
        return CompiledLoss(program, np.array([getattr(self, name) for name in settings], float))

    def parts(self, y: Column, fitted: Column, weights: Column) -> Parts:
        return Parts(*evaluate(*self.compiled, np.array([fitted, y, weights], np.float64)))

    # Options, and the check of y.

    @property
    def mean_link(self) -> str:
        """The link between the mean and a model's right side."""
        return IDENTITY

    def linked(self, link: str | None, is_regression: bool) -> "Loss":
        """With the link that was asked for, or else the one that suits the kind of model."""
        if link is not None:
            raise InputError(
                f"The {self.name} loss has no link. Use the loss poisson or binomial, or "
                "transform the left side, as in log(y) = ..."
            )
        return self

    def with_sigma(self) -> "Loss":
        """For weights that are known absolutely, as 1/sigma^degree."""
        return self

    def for_response(self, rows: Rows, response: str) -> "Loss":
        """Check y, and return the loss with whatever it needs to know of it."""
        return self

    def with_relative_weights(self, power: float) -> "Loss | None":
        """A loss that is least where this one settles if weighted by fitted^-power, if any."""
        return None

    # Help for the solvers.

    def ideal(self, y: Column) -> Vector:
        """The fitted value that costs least for each y."""
        return y

    def working_rows(self, block: Block) -> Block:
        """Rows whose least-squares fit is a good start."""
        return block

    def stages(self, first_cost: float, least_cost: float, weight: float) -> list[Stage]:
        """The losses to descend on in turn: smoother ones first, if this one would stall."""
        return [Stage(self, FINE_GAIN * least_cost + ROUNDED_GAIN * first_cost)]

    def allowance(self, share: float, least_cost: float, spread: float, weight: float) -> float:
        """What a curve costs above the least if it is off by this share of y's spread."""
        return share**2 * max(spread, least_cost)

    @property
    def stand_in(self) -> "Loss":
        """What to minimise in its place, if its settings have made it zero everywhere."""
        return self

    # Inference.

    @property
    def information(self) -> "Loss | None":
        """The loss whose curvature is the information in the rows. None for least squares."""
        return None

    def off_boundary(self, rows: int) -> "Loss | None":
        """The same, but finite where the mean is at the end of its range, if it can get there."""
        return None

    @property
    def known_dispersion(self) -> float | None:
        """The variance of a row of unit weight, over its variance function, if that is given."""
        return None

    @property
    def is_symmetric(self) -> bool:
        """Whether its curve runs through the middle of symmetric noise."""
        return True

    @property
    def may_be_overdispersed(self) -> bool:
        """Whether the rows can show that its known dispersion is too low."""
        return False

    def expected_counts(self, y: Column, fitted: Column, weights: Column) -> Vector:
        """For such a loss, the variance of each row's count."""
        raise NotImplementedError

    def interval_method(self, is_linear: bool) -> IntervalMethod:
        return "covariance"

    def standardised(self, y: Column, fitted: Column, weights: Column) -> Vector:
        """Residuals that all have the same scatter."""
        return (y - fitted) * weights ** (1 / self.degree)

    def scores(self, y: Column, fitted: Column, weights: Column) -> tuple[Vector, Vector]:
        """Each row's score, up to a common factor, and the root of its information."""
        roots = np.sqrt(weights)
        return self.parts(y, fitted, weights).slope / roots, roots

    def prediction_band(
        self, fitted: Vector, error: Vector, scatter: Vector, weight: Any, critical_value: Any
    ) -> tuple[Vector, Vector]:
        """Where a new row lies, given the curve's standard error and its scatter and weight."""
        half_width = critical_value * lengths(np.array([error, scatter]))
        return fitted - half_width, fitted + half_width

    def cost_of_mean(self, total_squares: float) -> float | None:
        """That of one value for all rows, if differences in cost can be tested."""
        return None

    def log_likelihood(self, cost: float, rows: int) -> float | None:
        """None if there is none. It leaves out `log_weight_factor` times the weights' logs."""
        return None

    @property
    def log_weight_factor(self) -> float:
        return 1 / self.degree

    @property
    def nuisance_parameters(self) -> int:
        """What AIC counts besides the curve's parameters."""
        return 0

    def measures(self, totals: Totals) -> dict[str, float | None]:
        """The measures of fit that apply to this loss."""
        return {"r_squared": totals.r_squared}

    # Words.

    @property
    def description(self) -> str:
        return self.name

    @property
    def settings(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def details(self, schema: Schema) -> dict[str, Any]:
        """What JSON says of it besides its name."""
        return {}

    @property
    def ratio_name(self) -> str:
        """What the exponential of a slope is called, if it means anything."""
        return ""

    def meaning(self, schema: Schema) -> str:
        """What the curve gives, where that is not simply y: "the probability of yes"."""
        return ""

    def mean_label(self, schema: Schema) -> str:
        """The same, short enough for an axis."""
        return schema.response.name


@lru_cache(maxsize=64)
def _assemble(formula: str) -> tuple[Program, tuple[str, ...]]:
    """The program, and the names of the settings that it takes."""
    columns = {"f": FITTED, "y": OBSERVED, "w": ROW_WEIGHT}
    given = {name: expand(bind(tree, columns)) for name, tree in definitions(formula).items()}
    fitted, cost = data(FITTED), given["cost"]
    residual = given.get("residual") or call("-", data(OBSERVED), fitted)
    slope = given.get("slope") or derivative(cost, fitted)
    # A Gauss-Newton step takes the root of the curvature.
    curvature = given.get("curvature") or call("max", derivative(slope, fitted), ZERO)
    settings = leaves(call("+", cost, residual, slope, curvature), "parameter")
    return assemble([[cost, residual], [slope, curvature]], len(columns), settings), settings
