"""curvesmith as a scikit-learn regressor. Needs the `sklearn` extra."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from curvesmith.api.single import fit
from curvesmith.kernels.arrays import Vector
from curvesmith.models.parameters import Bounds, Numbers


class CurveRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Takes the arguments of `curvesmith.fit`. After fitting, `fit_` holds the whole `Fit`.

    A formula calls the features x, or x1, x2, ..., or by the names of a data frame's columns.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        loss: str | None = None,
        link: str | None = None,
        errors: str = "auto",
        solver: Any = None,
        start: Numbers | None = None,
        fix: Numbers | None = None,
        bounds: Bounds | None = None,
    ) -> None:
        self.model = model
        self.loss = loss
        self.link = link
        self.errors = errors
        self.solver = solver
        self.start = start
        self.fix = fix
        self.bounds = bounds

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2)
        if hasattr(self, "feature_names_in_"):
            X = dict(zip(self.feature_names_in_, X.T, strict=True))
        weights = None if sample_weight is None else np.asarray(sample_weight, np.float64)
        self.fit_ = fit(X, y, weights=weights, **self.get_params())
        return self

    def predict(self, X: Any) -> Vector:
        check_is_fitted(self)
        return self.fit_.predict(validate_data(self, X, reset=False))  # type: ignore[no-any-return]
