import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

import curvesmith as cs


def test_many_groups_match_polyfit():
    rng = np.random.default_rng(0)
    by, (x, y) = rng.integers(0, 3000, 90_000), rng.normal(size=(2, 90_000))
    table = cs.fit_groups(x, y, by=by).table()
    for group in (0, 1234, 2999):
        assert table.select("slope", "intercept").row(group) == pytest.approx(
            np.polyfit(x[by == group], y[by == group], 1)
        )


def test_a_failed_group_is_reported_in_its_row():
    data = {
        "site": ["ok", "flat", "ok", "flat", "blank", None, "ok", "ok"],
        "x": [1, 5, 2, 5, 1, 1, 3, 4],
        "y": [2, 1, 4, 2, None, 1, 6, None],
    }
    groups = cs.fit_groups(data=data, by="site")
    assert {key: fit.params for key, fit in groups.items()} == {"ok": {"slope": 2, "intercept": 0}}
    rows = {row["site"]: row for row in groups.table(predict=10, invert=5).iter_rows(named=True)}
    assert [rows["ok"][name] for name in ("rows_skipped", "error", "y at 10", "x at 5")] == [
        1,
        None,
        20,
        pytest.approx(2.5),
    ]
    assert "Every x value is the same" in rows["flat"]["error"]
    assert "missing value" in rows["blank"]["error"]
    assert "no group" in rows[None]["error"]
    assert rows["flat"]["slope"] is None
    with pytest.raises(KeyError, match="Every x value"):
        groups["flat"]


X = np.linspace(0.5, 10, 40)
NOISE = np.random.default_rng(2).normal(0, 0.05, 40)


@pytest.mark.parametrize(
    ("model", "y"),
    [("line", 3 * X - 9), ("decay", 5 * np.exp(-X) + 2), ("gaussian", np.exp(-((X - 4) ** 2)))],
)
def test_the_true_model_ranks_first(model, y):
    assert cs.compare(X, y + NOISE)[0].model == model
    assert cs.compare(X, y)[0].model == model


def test_aicc_and_cross_validation_match_their_definitions():
    x, y = X[:10], X[:10] ** 2 + NOISE[:10]
    rows = cs.compare(x, y, ["line", "quadratic"]).table().rows(named=True)
    for row, degree in zip(rows, (2, 1), strict=True):
        peer, counted = sm.OLS(y, np.vander(x, degree + 1)).fit(), degree + 2
        assert row["aicc"] == pytest.approx(
            peer.aic + 2 + 2 * counted * (counted + 1) / (10 - counted - 1)
        )
        assert row["cv_rmse"] == pytest.approx(
            np.mean(peer.get_influence().resid_press ** 2) ** 0.5
        )
    assert [row["delta_aicc"] for row in rows] == [0, rows[1]["aicc"] - rows[0]["aicc"]]


def test_models_left_out_or_unranked_say_why():
    ranking = cs.compare(
        [0, 1, 2, 3, 4], [1, 3, 2, 3, 5], ["cubic", "logarithmic", "log(y) = a*x", "line"]
    )
    reasons = dict(ranking.table().select("model", "reason").rows())
    assert [fit.model for fit in ranking] == ["line"]
    assert "needs at least 7 rows" in reasons["cubic"]
    assert "no value in row 1, where x is 0" in reasons["logarithmic"]
    assert "another scale" in reasons["log(y) = a*x"]


def test_several_predictors_are_tried_without_each():
    useless = np.random.default_rng(3).normal(size=40)
    assert (
        cs.compare(np.column_stack([X, useless]), X + NOISE).table()["model"][0]
        == "linear without x2"
    )


@pytest.mark.parametrize(
    "labels",
    [
        ("1.1", "1.10"),
        ("007", "7"),
        ("10", "control"),
        ("3/4/2024", "4/3/2024"),
        ("89014103211118510720", "89014103211118510721"),
    ],
)
def test_different_labels_are_different_groups(labels, tmp_path):
    data = {"id": np.repeat(labels, 3).tolist(), "x": [1, 2, 3] * 2, "y": [1, 2, 3, 10, 20, 30]}
    pl.DataFrame(data).write_csv(tmp_path / "ids.csv")
    for source in (data, tmp_path / "ids.csv"):
        groups = cs.fit_groups(data=source, by="id")
        assert {key: fit.params["slope"] for key, fit in groups.items()} == dict(
            zip(labels, (1, 10), strict=True)
        )


def test_a_files_plain_numbers_are_numbers(reference):
    groups = cs.fit_groups("conc", "density", data=reference / "lab" / "dnase.csv", by="run")
    assert list(groups) == list(range(1, 12))
    assert groups["2"].params == groups[2].params
