import dataclasses
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import curvesmith as cs

X, Y = [1, 2, 3, 4, 5], [1, 3, 2, 3, 5]
LINE = {"slope": 0.8, "intercept": 0.4}


@pytest.mark.parametrize(
    "convert",
    [
        tuple,
        pd.Series,
        pl.Series,
        pa.array,
        lambda v: np.array(v, np.float32),
        lambda v: np.array(v, ">i2"),
        lambda v: np.repeat(np.array(v, float), 3)[::3],
        lambda v: np.array(v[::-1], float)[::-1],
        lambda v: np.array(v)[:, None],
        lambda v: [[each] for each in v],
        lambda v: [Decimal(each) for each in v],
        lambda v: pd.Series(v, dtype="Int64"),
    ],
)
def test_any_kind_of_column_gives_the_same_line(convert):
    fit = cs.fit(convert(X), convert(Y))
    assert fit.params == LINE
    np.testing.assert_allclose(fit.predict(convert(X)), [1.2, 2, 2.8, 3.6, 4.4])


@pytest.mark.parametrize("table", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_any_kind_of_table_and_its_default_columns(table):
    data = table({"id": list("abcde"), "time": X, "height": Y})
    fit = cs.fit(data=data)
    assert (fit.params, fit.to_dict()["x"], fit.to_dict()["y"]) == (LINE, ["time"], "height")
    assert cs.fit(" TIME", 3, data=data).params == LINE
    np.testing.assert_array_equal(fit.predict(data), fit.predict(X))


def test_a_date_is_x_wherever_it_stands():
    assert cs.fit(data={"level": [1, 3], "day": ["2024-01-01", "2024-01-02"]}).params["slope"] == 2


def test_missing_values_are_skipped_and_counted():
    x = np.ma.masked_equal([1, 2, -1, 3, 4, 5, 6, 7], -1)
    fit = cs.fit(x, [1, 3, 9, 2, 3, 5, None, float("nan")])
    assert (fit.params, fit.rows_used, fit.rows_skipped) == (LINE, 5, 3)
    assert "rows 3, 7, 8" in fit.notes[0].message


def test_named_models_never_capture_a_column():
    data = {"a": X, "b": Y, "slope": [9, 1, 7, 2, 2]}
    assert cs.fit("a", "b", data=data).params == LINE
    assert cs.fit("a", "b", "slope*a + c", data=data).params == {"slope": 0.8, "c": 0.4}


def test_a_series_name_is_only_a_label():
    fit = cs.fit(pd.Series(X, name="a"), pd.Series(Y, name="b"), "a*x + b")
    assert fit.params == {"a": 0.8, "b": 0.4}
    with pytest.raises(cs.InputError, match="x and a both name the column"):
        cs.fit("a", "y", "a*x + b", data={"a": X, "y": Y})


def test_several_predictors_predict_by_name_or_in_order():
    data = pd.DataFrame({"u": [0, 1, 0, 1, 2], "v": [0, 0, 1, 1, 1]})
    fit = cs.fit(data, 1 + 2 * data.u + 3 * data.v)
    assert fit.params == {"intercept": 1, "u": 2, "v": 3}
    assert fit.predict({"v": 1, "u": 10}) == fit.predict([10, 1]) == 24
    assert (
        fit.predict(data[["v", "u"]]).tolist()
        == fit.predict(data.to_numpy()).tolist()
        == [1, 3, 4, 6, 8]
    )
    with pytest.raises(cs.InputError, match="2 predictors"):
        fit.predict([[1, 2, 3]])


@pytest.mark.parametrize("rows", [50, 50_000, 500_000])
@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_a_fit_never_looks_at_the_arrays_again(rows, loss):
    x, y, weights = np.random.default_rng(0).uniform(1, 2, (3, rows))
    expected = cs.fit(x.copy(), y.copy(), loss=loss, weights=weights.copy()).to_dict(predict=1.5)
    fit = cs.fit(x, y, loss=loss, weights=weights)
    x[:] = y[:] = weights[:] = np.nan
    assert fit.to_dict(predict=1.5) == expected
    assert len(pickle.dumps(fit)) < (10**7 if rows == 50_000 else 4 * 10**6)


def test_a_fit_cannot_be_changed_but_can_be_pickled():
    fit = cs.fit(X, Y, "exponential", weights="1/x")
    with pytest.raises(TypeError):
        fit.params["a"] = 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.cost = 0
    assert pickle.loads(pickle.dumps(fit)).to_dict() == fit.to_dict()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [1, 2, np.inf, 4, 5]}, "'y' is infinite in row 3"),
        ({"y": [1, 2, 3]}, "x has 5 rows but y has 3"),
        ({"y": [1, 2, "<0.05", 4, 5]}, "<0.05"),
        ({"x": [], "y": []}, "no rows"),
        ({"y": [None] * 5}, "Every row has a missing value"),
        ({"x": [2] * 5}, "Every x value is the same"),
        ({"x": [2] * 5, "model": "decay"}, "Every x value is the same"),
        ({"x": [1], "y": [1]}, "only 1 usable row"),
        ({"x": [[1, 2]] * 5}, "No predictor varies"),
        ({"x": np.multiply(X, 1e200), "model": "quadratic"}, "range of float64"),
        ({"y": np.multiply(Y, 1e-200)}, "range of float64"),
        ({"x": [X, Y]}, "transpose"),
        ({"x": "t"}, "give data="),
        ({"x": "t", "y": "y", "data": {"x": X, "y": Y}}, "no column 't'.*'x', 'y'"),
        (
            {"x": None, "y": None, "data": {"a": X, "b": Y, "c": X}},
            "Cannot tell which columns.*'c'",
        ),
        ({"weights": [1, 1, -1, 1, 1]}, "negative in row 3"),
        ({"weights": [1, 1]}, "weights have 2 values"),
        ({"weights": "1/(x - 1)"}, "where x is 1"),
        ({"weights": "1/sd"}, "name 'sd'"),
        ({"sigma": [1, 0, 1, 1, 1]}, "Sigma is zero in row 2"),
        ({"sigma": 1, "weights": X}, "not both"),
        ({"loss": "l7"}, "no loss 'l7'"),
        ({"loss": "quantile:90"}, "between 0 and 1"),
        ({"model": len}, "as text"),
        ({"model": "logit"}, "outcomes of 0 and 1"),
        ({"model": "logistic", "y": [0, 0, 1, 0, 1]}, "Use the model 'logit'"),
        ({"model": "logistic", "y": list("nnyny")}, "Use the model 'logit'"),
        ({"model": "logarithmic", "x": [0, 1, 2, 3, 4]}, "no value in row 1, where x is 0"),
        ({"model": "4pl", "x": [-2, -1, 0, 1, 2]}, "zero or more"),
        ({"model": "log(y) = a*x", "y": [1, 0, 2, 3, 4]}, "where y is 0"),
        ({"solver": "newton"}, "no solver"),
        ({"fix": {"slop": 1}}, "fix names 'slop'"),
        ({"start": [1, 2]}, "must map names"),
        ({"bounds": {"slope": (2, 1)}}, "below its high"),
    ],
)
def test_bad_input_gets_one_clear_error(arguments, message):
    with pytest.raises(cs.InputError, match=message):
        cs.fit(**{"x": X, "y": Y} | arguments)


def test_nanoseconds_whose_rounding_would_show_are_refused_in_plain_arrays():
    with pytest.raises(cs.InputError, match=r"2\^53|round"):
        cs.fit(1_700_000_000 * 10**9 + 100 * np.arange(50), np.arange(50.0))


def test_a_streamed_file_says_what_was_left_out_below_its_table(tmp_path, monkeypatch):
    monkeypatch.setattr("curvesmith.io.limits.LARGE_BYTES", 1000)
    rows = "".join(f"{x},{2 * x + x % 3}\n" for x in range(30_000))
    (path := tmp_path / "long.csv").write_text(f"x,y\n{rows}\nEnd of the run\n")
    assert "below the table left out" in " ".join(str(cs.fit(data=path)).split())
