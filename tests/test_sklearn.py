import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from curvesmith.sklearn import CurveRegressor

CANNOT_APPLY = {
    "check_sample_weight_equivalence_on_dense_data": (
        "It fits 30 features to 15 rows, which has no single answer without a penalty."
    )
}


@parametrize_with_checks([CurveRegressor()], expected_failed_checks=lambda _: CANNOT_APPLY)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_scores_in_a_pipeline_match_linear_regression():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 3))
    y = x @ [1, 2, 3] + rng.normal(size=60)
    ours, theirs = (
        cross_val_score(make_pipeline(StandardScaler(), last), x, y)
        for last in (CurveRegressor(), LinearRegression())
    )
    np.testing.assert_allclose(ours, theirs)


def test_a_formula_may_use_a_frames_names():
    frame = pd.DataFrame({"conc": [1.0, 2, 4, 8, 16]})
    regressor = CurveRegressor("v*conc/(k + conc)").fit(frame, 6 * frame.conc / (2 + frame.conc))
    assert regressor.fit_.params == pytest.approx({"v": 6, "k": 2})
    assert regressor.predict(pd.DataFrame({"conc": [2.0]})) == pytest.approx([3])
