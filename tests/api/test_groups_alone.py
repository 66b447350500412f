"""A group's row is its fit alone: values, errors, verdict and notes."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from support import assert_close, codes

import curvesmith as cs


def plates():
    """Sound plates, flat ones, half curves, outliers and blanks, all shuffled together."""
    rng, dose, frames = np.random.default_rng(0), np.geomspace(0.01, 100, 12).repeat(2), []
    for plate in range(24):
        height, ec50 = (0 if plate % 4 == 1 else 2), (300 if plate % 8 == 2 else 1)
        signal = 0.5 + height / (1 + ec50 / dose) + rng.normal(0, 0.02, len(dose))
        signal[3] += plate % 8 == 3
        signal[5] = np.nan if plate % 6 == 4 else signal[5]
        counts = rng.poisson(20 * np.nan_to_num(signal))
        frames.append(pl.DataFrame({"g": plate, "x": dose, "y": signal, "count": counts}))
    return pl.concat(frames).sample(fraction=1, shuffle=True, seed=0)


def assert_rows_are_fits_alone(data, x, y, model, **options):
    groups = cs.fit_groups(x, y, model, data=data, by="g", **options)
    for row in groups.table().iter_rows(named=True):
        try:
            alone = cs.fit(x, y, model, data=data.filter(g=row["g"]), **options)
        except (cs.InputError, cs.FitError) as error:
            assert row["error"] == str(error)
            continue
        own = groups[row["g"]]
        assert row["converged"] == own.converged == alone.converged
        assert (row["notes"] or "") == ", ".join(codes(own)) == ", ".join(codes(alone))
        assert own.origin == alone.origin == row.get("origin", 0)
        assert {name: row[name] for name in alone.params} == own.params
        assert own.params == pytest.approx(alone.params, rel=1e-6)
        errors = {name: row[f"{name}_stderr"] for name in alone.params}
        assert_close(errors, alone.stderr, 1e-5)
        assert row["cost"] == pytest.approx(alone.cost)
        assert_close(row.get("r_squared"), alone.r_squared, 1e-6)
    return groups


@pytest.mark.parametrize(
    ("y", "model", "options"),
    [
        ("y", "line", {}),
        ("y", "4pl", {}),
        ("count", "line", {"errors": "robust"}),
        ("y", "line", {"errors": "cluster:count"}),
        ("y", "michaelis-menten", {"weights": "1/x"}),
        ("y", "4pl", {"weights": "1/y^2"}),
        ("y", "quadratic", {"loss": "absolute"}),
        ("y", "log(y) = a + b*log(x)", {"sigma": "x"}),
        ("count", "4pl", {"loss": "poisson"}),
        ("count", "logit", {"trials": 100}),
    ],
)
def test_plates(y, model, options):
    assert_rows_are_fits_alone(plates(), "x", y, model, **options)


def test_groups_that_need_other_errors():
    rng, x = np.random.default_rng(0), np.tile(np.arange(1.0, 61), 12)
    g, noise = np.arange(len(x)) // 60, rng.normal(size=len(x))
    noise = np.where(g % 2, lfilter([1], [1, -0.7], noise), noise) * np.where(g % 4 > 1, x, 1)
    data = pl.DataFrame({"g": g, "x": x, "y": x + noise}).sample(fraction=1, shuffle=True, seed=0)
    groups = assert_rows_are_fits_alone(data, "x", "y", "line")
    assert {each.error_method for each in groups.values()} == {
        "classical",
        "serial",
        "unequal-scatter",
    }


def test_the_plates_reach_every_verdict():
    table = cs.fit_groups("x", "y", "4pl", data=plates(), by="g").table()
    found = set(", ".join(table["notes"].drop_nulls()).split(", "))
    assert found >= {"not-converged", "plateau-not-reached", "rows-skipped", "influential-row"}
    assert table["notes"].has_nulls()


@pytest.mark.parametrize("model", ["line", "decay", "b*x"])
def test_each_group_counts_days_from_its_own_first(model):
    days = np.arange(20)
    dates = np.datetime64("2020-01-01", "us") + np.append(days, days + 31) * np.timedelta64(1, "D")
    y = np.tile(5 * np.exp(-0.2 * days) + 1, 2) + np.random.default_rng(0).normal(0, 0.01, 40)
    data = pl.DataFrame({"t": dates, "y": y, "g": ["a"] * 20 + ["b"] * 20})
    groups = assert_rows_are_fits_alone(data, "t", "y", model)
    asked = groups.table(predict="2020-02-03")["y at 2020-02-03"]
    assert list(asked) == pytest.approx([each.predict("2020-02-03") for each in groups.values()])
    first, second = (
        line.get_xdata() for line in groups.plot().axes[0].lines if len(line.get_xdata()) > 99
    )
    assert (first[0], second[0]) == (dates[0], dates[20])
    assert "2020-02-01" in str(groups)


def test_a_group_has_only_the_labels_that_it_saw():
    rng = np.random.default_rng(0)
    site = [*"abc" * 4, *"bc" * 6, *"ac" * 6, *"a" * 12]
    data = pl.DataFrame({"g": np.arange(48) // 12, "site": site, "x": rng.random(48)})
    data = data.with_columns(y=rng.random(48))
    table = assert_rows_are_fits_alone(data, ["x", "site"], "y", "linear").table()
    assert list(table["site_baseline"]) == ["a", "b", "a", None]
