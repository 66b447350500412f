"""Least squares: the likelihood of normal noise."""

import math
from dataclasses import dataclass, replace

import numpy as np

from curvesmith.formula.links import IDENTITY
from curvesmith.kernels.arrays import Column, Vector
from curvesmith.losses.families import Poisson
from curvesmith.losses.loss import IntervalMethod, Loss, Totals


@dataclass(frozen=True)
class Squared(Loss):
    name: str = "squared"
    has_sigma: bool = False

    total_name = "sum of squares"
    minds_outliers = True
    formula = "r = y - f; cost = w*r*r; slope = -2*(w*r); curvature = 2*w"

    def with_sigma(self) -> Loss:
        return replace(self, has_sigma=True)

    def with_relative_weights(self, power: float) -> Loss | None:
        # Both solve sum((y - f)/f * df) = 0, but a likelihood cannot step past a mean of zero.
        return Poisson(link=IDENTITY) if power == 1 else None

    @property
    def information(self) -> Loss:
        return self

    def scores(self, y: Column, fitted: Column, weights: Column) -> tuple[Vector, Vector]:
        roots = np.sqrt(weights)
        return (fitted - y) * roots, roots

    @property
    def known_dispersion(self) -> float | None:
        return 1.0 if self.has_sigma else None

    def interval_method(self, is_linear: bool) -> IntervalMethod:
        return "exact" if is_linear else "profile"

    def cost_of_mean(self, total_squares: float) -> float:
        return total_squares

    def log_likelihood(self, cost: float, rows: int) -> float:
        if self.has_sigma:
            return -(cost + rows * math.log(2 * math.pi)) / 2
        return -rows * (math.log(2 * math.pi * cost / rows) + 1) / 2 if cost else math.inf

    @property
    def nuisance_parameters(self) -> int:
        return not self.has_sigma

    def measures(self, totals: Totals) -> dict[str, float | None]:
        rows, rank, cost, squares, r_squared, has_intercept = totals
        df = rows - rank
        found = {
            "r_squared": r_squared,
            "adjusted_r_squared": None
            if r_squared is None or df <= 0
            else 1 - (1 - r_squared) * (rows - has_intercept) / df,
            "residual_sd": math.sqrt(squares / df) if df > 0 else None,
            "deviance": cost,
        }
        if self.has_sigma:
            found["reduced_chi_square"] = squares / df if df > 0 else None
        return found


SQUARES = Squared()
