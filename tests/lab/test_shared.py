"""Groups fitted together, against R and against one formula with a column for each group."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.optimize import least_squares
from support import values

import curvesmith as cs
from curvesmith.cli import run

X = np.tile(np.linspace(0, 6, 40), 2)
IS_B = np.repeat([0.0, 1.0], 40)
MEAN = np.where(IS_B, 50, 80) * np.exp(-0.7 * X) + np.where(IS_B, 20, 10)
BY_HAND = "(a*(1 - b) + a2*b)*exp(-rate*x) + c*(1 - b) + c2*b"


def two_decays(seed=0, growing=0.0):
    rng = np.random.default_rng(seed)
    y = MEAN + rng.normal(0, 1 + growing * (MEAN - 10))
    return {"x": X, "b": IS_B, "y": y, "counts": rng.poisson(MEAN), "day": np.arange(80) % 8}


def assays(count, seed=0):
    rng, dose = np.random.default_rng(seed), np.tile(np.geomspace(0.01, 100, 12), 2)
    ec50, hill = rng.lognormal(0, 1, (count, 1)), rng.uniform(0.7, 2, (count, 1))
    mean = 5 + 95 / (1 + (ec50 / dose) ** hill)
    return dose, mean + rng.normal(0, 3, mean.shape), ec50[:, 0], hill[:, 0]


def shared_assays(dose, y, **options):
    by = np.repeat(np.arange(len(y)), len(dose))
    return cs.fit_groups(
        np.tile(dose, len(y)), y.ravel(), "4pl", by=by, share="top, bottom", **options
    )


@pytest.fixture
def s_alba(lab):
    options = {"data": lab / "s_alba.csv", "by": "herbicide", "errors": "classical"}
    return lambda *share: cs.fit_groups("dose", "dry_matter", "4pl", share=share, **options)


@pytest.mark.parametrize(
    ("name", "x", "y", "by"),
    [("s_alba", "dose", "dry_matter", "herbicide"), ("spinach", "dose", "slope", "curve")],
)
def test_top_and_bottom_in_common_agree_with_r(name, x, y, by, lab, answers):
    expected = answers[f"{name}_shared_top_bottom"]
    options = {"data": lab / f"{name}.csv", "errors": "classical"}
    fits = cs.fit_groups(x, y, "4pl", by=by, share=["top", "bottom"], **options)
    assert fits.cost == pytest.approx(expected["cost"], rel=1e-8)
    for number, row in enumerate(fits.table().sort(by).to_dicts(), 1):
        fit = fits[row[by]]
        for ours in fit.params:
            theirs = ours if ours in expected["params"] else f"{ours}{number}"
            assert abs(fit.params[ours]) == pytest.approx(expected["params"][theirs], rel=1e-4)
            assert fit.stderr[ours] == pytest.approx(expected["stderr"][theirs], rel=1e-3)
            assert row[f"{ours}_stderr"] == pytest.approx(fit.stderr[ours])
            if ours != "hill" and "profile95" in expected:
                assert fit.interval(ours) == pytest.approx(expected["profile95"][theirs], rel=2e-3)


def test_parallel_curves_and_their_potency_agree_with_r(s_alba, answers):
    expected, parallel = answers["s_alba_parallel"], s_alba("top", "bottom", "hill")
    for found, theirs in [
        (parallel.test("ec50"), expected["test_same_ec50"]),
        (parallel.test("hill"), expected["test_parallel"]),
        (s_alba("top", "bottom").test("hill"), expected["test_parallel"]),
    ]:
        assert found == pytest.approx([theirs[key] for key in ("F", "p", "df1", "df2")], rel=1e-5)
    potency = parallel.ratio("ec50", to="Bentazone")["Glyphosate"]
    assert potency[:2] == pytest.approx([expected[of]["rp"] for of in ("params", "stderr")], 1e-4)
    assert potency[2:] == pytest.approx(expected["profile95"]["rp"], rel=3e-4)
    everything = s_alba("top", "bottom", "hill", "ec50")
    assert everything.cost == pytest.approx(answers["s_alba_one_curve"]["cost"])


@pytest.mark.parametrize(
    ("y", "options", "rel"),
    [
        ("y", {"errors": "classical"}, 1e-5),
        ("y", {"errors": "robust"}, 1e-5),
        ("y", {"errors": "cluster:day"}, 1e-5),
        ("y", {"sigma": 2}, 1e-5),
        ("y", {"weights": "1/y^2", "errors": "classical"}, 1e-5),
        ("counts", {"loss": "poisson"}, 1e-5),
        ("y", {"loss": "huber"}, 0.05),
        ("y", {"loss": "quantile:0.4"}, 0.7),
        ("y", {"bounds": {"rate": (0, 0.6)}, "errors": "classical"}, 1e-5),
    ],
)
def test_it_is_one_formula_with_a_column_for_the_group(y, options, rel, tmp_path):
    data = two_decays()
    fits = cs.fit_groups("x", y, "decay", data=data, by="b", share="rate", **options)
    whole, second = cs.fit(["x", "b"], y, BY_HAND, data=data, **options), fits[1]
    assert fits.cost == pytest.approx(whole.cost, rel=1e-5)
    assert second.error_method == whole.error_method
    names = ("a2", "rate", "c2")
    assert values(second.params) == pytest.approx(
        [whole.params[at] for at in names], rel=1e-3 * rel**0.3
    )
    assert values(second.stderr) == pytest.approx([whole.stderr[at] for at in names], rel=rel)
    if second.error_method == "classical" and rel < 0.01:
        for kind in ("confidence", "prediction"):
            assert second.band(2.0, kind) == pytest.approx(whole.band({"x": 2, "b": 1}, kind), 1e-5)
        assert second.interval("rate") == pytest.approx(whole.interval("rate"), rel=1e-4)
    if rel < 0.01:
        assert fits.ratio("amplitude", to=0)[1][:2] == pytest.approx(whole.derive("a2/a")[:2], 1e-4)
    second.save(tmp_path / "group.json")
    assert cs.load(tmp_path / "group.json").invert(40) == second.invert(40)


def test_unequal_scatter_and_serial_noise_are_noticed():
    options = {"by": "b", "share": "rate"}
    fits = cs.fit_groups("x", "y", "decay", data=two_decays(growing=0.2), **options)
    assert fits[0].error_method == "unequal-scatter"
    drifting = two_decays() | {
        "y": MEAN + np.convolve(two_decays()["y"] - MEAN, np.ones(6), "same")
    }
    serial, classical = (
        cs.fit_groups("x", "y", "decay", data=drifting, errors=errors, **options)[0]
        for errors in ("auto", "classical")
    )
    assert serial.error_method == "serial"
    assert serial.stderr["rate"] > 1.5 * classical.stderr["rate"]


def test_a_common_slope_is_the_analysis_of_covariance():
    data = two_decays()
    apart = cs.fit_groups("x", "y", "line", data=data, by="b", errors="classical")
    costs = [
        np.linalg.lstsq(np.column_stack(columns), data["y"])[1][0]
        for columns in ([X, IS_B, 1 - IS_B], [X, X * IS_B, IS_B, 1 - IS_B])
    ]
    assert apart.cost == pytest.approx(costs[1])
    assert apart.test("slope").statistic == pytest.approx((costs[0] / costs[1] - 1) * 76)


def test_many_groups_reach_the_optimum_that_scipy_does_from_the_truth():
    dose, y, ec50, hill = assays(40)

    def misses(p):
        return (p[0] + (p[1] - p[0]) / (1 + (p[2:42, None] / dose) ** p[42:, None]) - y).ravel()

    expected = least_squares(misses, [5, 100, *ec50, *hill], ftol=1e-14, x_scale="jac")
    fits = shared_assays(dose, y)
    assert fits.cost == pytest.approx(2 * expected.cost, rel=1e-9)
    ratio = fits.ratio("ec50", to=0)[7]
    assert ratio.low < expected.x[9] / expected.x[2] < ratio.high


def test_ten_thousand_groups_with_some_that_do_nothing():
    dose, y, ec50, _ = assays(10_000)
    y[::50] = np.random.default_rng(1).normal(5, 3, y[::50].shape)
    with pytest.warns(cs.FitWarning):
        table = shared_assays(dose, y).table().with_columns(truth=ec50)
    assert table["top"][0] == pytest.approx(100, abs=0.05)
    active = table.filter(pl.col("group") % 50 > 0)
    assert active["converged"].all()
    is_covered = (active["ec50"] - active["truth"]).abs() < 1.96 * active["ec50_stderr"]
    assert is_covered.mean() == pytest.approx(0.95, abs=0.012)


def test_peaks_and_functions_can_share():
    from scipy.special import j0

    noise = two_decays()["y"] - MEAN
    y = (30 + 20 * IS_B) * j0(1.3 * X) + noise
    fits = cs.fit_groups(X, y, lambda x, a, w: a * j0(w * x), by=IS_B, share="w", start=[20, 1.2])
    assert values(fits[1].params) == pytest.approx([50, 1.3], rel=0.02)
    y = (30 + 20 * IS_B) * np.exp(-2 * (X - 2) ** 2) + 40 * np.exp(-2 * (X - 4) ** 2) + noise
    fits = cs.fit_groups(X, y, "gaussian:2", by=IS_B, share=["center1", "center2"])
    assert fits[1].peaks()["height"].to_list() == pytest.approx([50, 40], rel=0.04)


def test_a_group_that_does_not_follow_the_common_values_has_a_note():
    dose, y, *_ = assays(30)
    y[4] *= 0.6
    fits = shared_assays(dose, y)
    assert "residual-pattern" in fits.table()["notes"][4]
    assert "residual-pattern" in [note.code for note in fits[4].notes]
    assert fits.table()["notes"].null_count() >= 27


@pytest.mark.parametrize("offset", [100, 500, 2000])
def test_x_far_from_zero(offset):
    y = two_decays()["y"]
    near, far = (cs.fit_groups(x, y, "decay", by=IS_B, share="rate") for x in (X, X + offset))
    assert far.cost == pytest.approx(near.cost)
    row = far.table().row(1, named=True)
    since = offset + 2 - row.get("origin", 0)
    curve = row["amplitude"] * np.exp(-row["rate"] * since) + row["baseline"]
    assert curve == pytest.approx(near[1].predict(2), rel=1e-5)


def test_a_group_of_too_few_rows_fails_alone():
    data = two_decays() | {"b": np.append(IS_B[:-1], 2)}
    fits = cs.fit_groups("x", "y", "decay", data=data, by="b", share="rate")
    assert list(fits) == [0, 1]
    assert "2 own parameters" in fits.errors[2]


def test_the_command(capsys):
    words = ["fit", "examples/assay.csv", "4pl", "--by", "plate", "--share", "top,bottom"]
    asked = [*words, "--same", "ec50", "--ratio", "ec50=A"]
    assert run([*asked, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["shared"] == ["bottom", "top"]
    assert found["same"]["ec50"]["p"] < 1e-6
    for each, truth in zip(found["ratios"], (6.5 / 4, 11 / 4), strict=True):
        assert each["value"] == pytest.approx(truth, abs=3 * each["stderr"])
    assert run(asked) == 0
    assert "C / A" in capsys.readouterr().out
    for wrong, cause in [("top=A", "its ratio is 1"), ("ec50=Z", "No group 'Z'"), ("k=A", "'k'")]:
        assert run([*words, "--ratio", wrong]) != 0
        assert cause in capsys.readouterr().err


def test_a_ratio_that_the_data_do_not_determine_has_no_error():
    x, by = [1, 2, 3, 4, 2, 2, 2], list("aaaabbb")
    fits = cs.fit_groups(x, [1, 2.1, 2.9, 4.2, 3, 3.1, 2.8], "a*x + b + c*x^2", by=by, share="c")
    assert fits.ratio("a", to="a")["b"][1:] == (None, -np.inf, np.inf)
    assert fits.to_dict(ratio={"a": "a"})["ratios"][0]["stderr"] is None
    assert "unbounded" in fits.summary(ratio={"a": "a"})
