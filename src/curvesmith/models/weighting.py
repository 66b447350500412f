"""Weights and sigmas, as far as a fitted curve needs to know them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.schema import Schema
from curvesmith.errors import InputError
from curvesmith.formula.assemble import function_of_data
from curvesmith.formula.calculus import bind, expand
from curvesmith.formula.parse import parse
from curvesmith.formula.tree import Node, data, leaves, variables
from curvesmith.kernels.arrays import Column, Columns, Matrix, Vector
from curvesmith.models.build import column_symbols

PROBES = np.array([1e-6, 0.7, 1e6])
POWER_DIGITS = 9


@dataclass(frozen=True)
class Weighting:
    """`text` is a formula in the predictors and y or, without `columns`, only a description."""

    text: str
    sigma_power: int  # zero for weights; else it gives sigma, and a weight is sigma to minus this
    columns: tuple[str, ...] | None = None  # the predictors, then the response

    @property
    def is_sigma(self) -> bool:
        return self.sigma_power > 0

    @property
    def is_formula(self) -> bool:
        return self.columns is not None

    def on(self, schema: Schema) -> "Weighting":
        """A formula, for the columns that this schema encodes."""
        columns = (*schema.encoded_names, schema.response.name)
        return self if self.columns in (None, columns) else replace(self, columns=columns)

    @cached_property
    def _tree(self) -> Node:
        assert self.columns is not None
        tree, (*predictors, response) = parse(self.text).right, self.columns
        symbols = column_symbols(leaves(tree, "name"), tuple(predictors))
        positions = {
            name: index for names in (predictors, symbols) for index, name in enumerate(names)
        }
        return expand(bind(tree, dict.fromkeys(("y", response), len(predictors)) | positions))

    @property
    def unknown_names(self) -> tuple[str, ...]:
        return leaves(self._tree, "parameter")

    @property
    def uses_response(self) -> bool:
        return self.columns is not None and data(len(self.columns) - 1) in variables(self._tree)

    @cached_property
    def _function(self) -> Callable[[Columns], Matrix]:
        assert self.columns is not None
        return function_of_data([self._tree], len(self.columns))

    def at(self, x: Columns, y: Column) -> Vector:
        """The weight of a formula at each row, unchecked."""
        values: Vector = self._function(np.concatenate([x, y[np.newaxis]]))[0]
        with np.errstate(all="ignore"):
            return (
                np.where(values >= 0, 1 / values**self.sigma_power, np.nan)
                if self.is_sigma
                else values
            )

    @cached_property
    def power(self) -> float:
        """The p for which the weights are proportional to y^-p, or NaN."""
        x = np.full((len(self.columns or ()) - 1, len(PROBES)), PROBES[1])
        with np.errstate(all="ignore"):
            powers = -np.diff(np.log(self.at(x, PROBES))) / np.diff(np.log(PROBES))
        return (
            round(float(powers[0]), POWER_DIGITS) if np.ptp(powers) < 10**-POWER_DIGITS else np.nan
        )

    def applied(self, mean: Callable[[Block], Column], block: Block) -> Block:
        """The block with the formula's weights, in which y is the given mean of each row."""
        fitted = mean(block) if self.uses_response else block.y
        weight = self.at(block.x, fitted)
        if not (weight.min() > 0 and weight.max() < np.inf):
            row = int(((weight > 0) & (weight < np.inf)).argmin())
            where = (
                f"the fitted y is {fitted[row]:g}"
                if self.uses_response
                else f"x is {block.x[0, row]:g}"
            )
            raise InputError(
                f"{'Sigma' if self.is_sigma else 'The weight'} {self.text} is not a finite number "
                f"above zero where {where}. For counts, use the loss poisson; for scatter that "
                "levels off near zero, a formula such as 1/(y^2 + 0.01)."
            )
        return block.having(weight=weight * block.weight if len(block.weight) else weight)
