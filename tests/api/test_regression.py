"""Formulas with ~, tests, scores and slips, against statsmodels and scikit-learn."""

import json
import random
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from sklearn import metrics
from support import values

import curvesmith as cs
from curvesmith.cli import run

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "a": RNG.uniform(1, 5, 200),
        "b": RNG.normal(size=200),
        "g": RNG.choice(["u", "v", "w"], 200),
        "h": RNG.choice(["no", "yes"], 200),
        "k": RNG.choice([2, 10, 5], 200),
    }
)
DATA["y"] = np.exp(0.1 * DATA.a + 0.2 * (DATA.g == "v") * DATA.b + RNG.normal(0, 0.3, 200))
DATA["n"] = RNG.poisson(DATA.y * 3)


def random_formula(rng):
    factors = ["a", "b", "g", "h", "C(k)", "np.log(a)", "I(b**2)"]
    terms = [
        rng.choice(":*/").join(rng.sample(factors, rng.randint(1, 3)))
        for _ in range(rng.randint(1, 3))
    ]
    terms += [f"({' + '.join(rng.sample(factors, 3))})**2"] * (rng.random() < 0.2)
    left, intercept = rng.choice(["y", "np.log(y)"]), rng.choice(["", "", " - 1", " + 0"])
    return f"{left} ~ {' + '.join(terms)}{intercept}"


@pytest.mark.parametrize("seed", range(60))
def test_random_formulas_match_statsmodels(seed):
    text = random_formula(random.Random(seed))
    peer = smf.ols(text, DATA).fit()
    fit = cs.fit(model=text.replace(")**2", ")^2"), data=DATA, errors="classical")
    assert len(fit.params) == len(peer.params)
    assert fit.cost == pytest.approx(peer.ssr, rel=1e-9)
    undo = np.exp if "np.log(y)" in text else np.asarray
    expected = undo(peer.get_prediction(DATA[:5]).conf_int())
    np.testing.assert_allclose(np.transpose(fit.band(DATA[:5])), expected, rtol=1e-6)


def test_parameters_are_named_as_their_terms_and_the_equation_reads_back(tmp_path):
    fit = cs.fit(model="log(y) ~ log(a)*g + poly(b, 2) + k", data=DATA, categories="k")
    assert list(fit.params) == [
        *("intercept", "log(a)", "g[v]", "g[w]", "b", "b^2", "k[5]", "k[10]"),
        *("log(a):g[v]", "log(a):g[w]"),
    ]
    again = cs.fit(model=fit.equation(), data=DATA)
    assert again.predict(DATA) == pytest.approx(fit.predict(DATA), rel=1e-4)
    fit.save(tmp_path / "model.json")
    row = {"a": 2, "b": 0, "g": "w", "k": 10}
    assert cs.load(tmp_path / "model.json").to_dict(predict=row, anova=True) == fit.to_dict(
        predict=row, anova=True
    )
    with pytest.raises(cs.InputError, match="never saw '7'"):
        fit.predict(row | {"k": 7})


def test_a_dot_is_the_other_columns_and_an_offset_has_no_parameter():
    assert list(cs.fit(model="y ~ . - n - k", data=DATA).params) == [
        "intercept",
        "a",
        "b",
        "g[v]",
        "g[w]",
        "h[yes]",
    ]
    fit = cs.fit(model="n ~ b*h + offset(log(a))", data=DATA, loss="poisson", errors="classical")
    peer = smf.glm("n ~ b*h", DATA, family=sm.families.Poisson(), offset=np.log(DATA.a)).fit()
    assert sorted(fit.params.values()) == pytest.approx(sorted(peer.params))


@pytest.mark.parametrize(("errors", "theirs"), [("classical", None), ("robust", "hc3")])
def test_type_two_tests_and_the_overall_one(errors, theirs):
    fit, peer = (
        cs.fit(model="y ~ a*g + b:h + b", data=DATA, errors=errors),
        smf.ols("y ~ a*g + b:h + b", DATA),
    )
    expected = sm.stats.anova_lm(peer.fit(), typ=2, robust=theirs)
    for term, df, statistic, p in fit.anova().rows():
        assert (df, statistic, p) == pytest.approx(tuple(expected.loc[term, ["df", "F", "PR(>F)"]]))
    whole = peer.fit(cov_type="HC3", use_t=True) if theirs else peer.fit()
    overall = fit.to_dict()["overall_test"]
    assert (overall["statistic"], overall["p"]) == pytest.approx((whole.fvalue, whole.f_pvalue))
    smaller = cs.fit(model="y ~ a + g + b:h + b", data=DATA, errors=errors)
    assert cs.test(smaller, fit)[:2] == pytest.approx(tuple(expected.loc["a:g", ["F", "PR(>F)"]]))


def test_nested_likelihoods():
    texts, options = ("n ~ a", "n ~ a + g"), {"loss": "poisson", "errors": "classical"}
    gain = -np.diff(
        [smf.glm(text, DATA, family=sm.families.Poisson()).fit().deviance for text in texts]
    )[0]
    found = cs.test(*(cs.fit(model=text, data=DATA, **options) for text in texts))
    assert (found.statistic, found.p) == pytest.approx((gain, stats.chi2.sf(gain, 2)))
    with pytest.raises(cs.InputError, match="same rows"):
        cs.test(cs.fit("a", "y", data=DATA[1:]), cs.fit("a", "y", "cubic", data=DATA))
    with pytest.raises(cs.InputError, match="not nested"):
        cs.test(cs.fit("a", "y", data=DATA), cs.fit("b", "y", data=DATA))


def test_scores_and_residuals(tmp_path, capsys):
    train, rest = DATA[:120], DATA[120:]
    fit = cs.fit(model="y ~ a + g", data=train)
    predicted = fit.predict(rest)
    assert fit.score(rest) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(rest.y, predicted),
            "mae": metrics.mean_absolute_error(rest.y, predicted),
            "r_squared": metrics.r2_score(rest.y, predicted),
        }
    )
    assert fit.residuals() == pytest.approx(smf.ols("y ~ a + g", train).fit().resid)
    assert fit.residuals(rest) == pytest.approx(rest.y - predicted)

    odds = cs.fit(model="h ~ g + k", data=train, loss="binomial")
    chances, found = odds.predict(rest), odds.score(rest)
    assert found.auc == pytest.approx(metrics.roc_auc_score(rest.h, chances))
    assert found.log_loss == pytest.approx(metrics.log_loss(rest.h, chances))
    counts = metrics.confusion_matrix(rest.h == "yes", chances > 0.5)
    assert [list(row.values()) for row in found.confusion.values()] == counts.tolist()

    train.to_csv(tmp_path / "train.csv", index=False)
    rest.to_csv(tmp_path / "rest.csv", index=False)
    command = ["fit", str(tmp_path / "train.csv"), "h ~ g + k", "--loss", "binomial", "--anova"]
    assert run([*command, "--test", str(tmp_path / "rest.csv"), "--category", "k"]) == 0
    assert re.search(
        r"Predicted yes.*\nk +2 |\nk +2 .*Predicted yes", capsys.readouterr().out, re.DOTALL
    )


def test_named_text_is_a_category_but_a_stray_word_is_not():
    bands = ["<25", "25-29", "30-35", ">35"] * 3
    assert len(cs.fit("age", "y", data={"age": bands, "y": range(12)}).params) == 4
    with pytest.raises(cs.InputError, match="oops"):
        cs.fit("age", "y", data={"age": [*map(str, range(11)), "oops"], "y": range(12)})
    assert re.search(r"Left out +g, h ", str(cs.fit(y="y", model="linear", data=DATA)))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("y = c0 + c1*a + c2*Beds", "Did you mean beds"),
        ("y = c0 + c1*a + c2*bedz", "Did you mean beds"),
        ("y ~ a + Beds", "Did you mean beds"),
        ("y ~ zebra + a", "every name is a column"),
        ("y ~ a + a^2", r"I\(x\^2\)"),
        ("y ~ a + 2", "inside I"),
        ("y ~ (a + g", "closing bracket"),
        ("y ~ log(g)", "holds labels"),
        ("y ~ poly(a, 99)", "degree from 1"),
        ("h ~ a", "loss binomial"),
    ],
)
def test_slips_in_a_formula(model, message):
    with pytest.raises(cs.InputError, match=message):
        cs.fit(model=model, data=DATA.rename(columns={"b": "beds"}))


@pytest.mark.parametrize(
    ("model", "message"), [("y = mx + b", r"m\*x"), ("a*x^2 + bx + c", r"b\*x"), (2, "poly:2")]
)
def test_slips_of_a_beginner(model, message):
    with pytest.raises(cs.InputError, match=message):
        cs.fit([1, 2, 3, 4], [1, 3, 2, 5], model)


def test_any_text_after_a_tilde_is_fitted_or_refused():
    rng, pieces, refused = (
        random.Random(0),
        [*"abgh+-*:/^()01.,~` ", "log(", "I(", "poly(", "C("],
        0,
    )
    for _ in range(1500):
        try:
            cs.fit(model="y ~ " + "".join(rng.choices(pieces, k=rng.randint(1, 7))), data=DATA[:40])
        except (cs.InputError, cs.FitError):
            refused += 1
    assert 1000 < refused < 1500


def test_a_line_is_put_in_words_and_an_exact_fit_shows_no_rounding():
    data = {"hours": [0.1, 0.2, 0.3, 0.7], "score": [0.37, 0.44, 0.51, 0.79]}
    fit = cs.fit("hours", "score", data=data, solver=None)
    assert "score rises by 0.7 for each increase of 1 in hours" in str(fit)
    assert fit.stderr == {"slope": 0, "intercept": 0}
    assert "e-1" not in str(fit) + str(cs.fit(data=data, solver=cs.GradientDescent(0.7, 5000)))


def test_the_reference_regressions(reference):
    folder = reference / "regression"
    known = json.loads((folder / "reference.json").read_text())
    known, fits = known.get("fits", known), {}
    flights = pl.read_csv(folder / "airpassengers.csv").with_row_index("t")
    flights = flights.with_columns(month=pl.col("t") % 12 + 1)
    for name, options in {
        **{name: {} for name in ("house_interaction", "nested", "anova")},
        "poisson": {"loss": "poisson"},
        "poisson_exposure": {"exposure": "Holders"},
        "season": {"data": flights[:132]},
        "classifier": {
            "loss": "binomial",
            "model": known["classifier"]["model"].replace("yes", "type"),
        },
    }.items():
        expected = known[name]
        given = {"model": expected["model"], "data": folder / expected["data"]} | options
        fit = fits[name] = cs.fit(**given, errors="classical")
        for ours, theirs in (
            ("params", "parameters"),
            ("stderr", "standard_errors"),
            ("p_values", "p_values"),
        ):
            found, wanted = np.sort(values(getattr(fit, ours))), np.sort(values(expected[theirs]))
            assert found == pytest.approx(
                wanted, rel=1e-4 if ours == "p_values" else 1e-6, abs=1e-300
            )
        for term, df, statistic, p in fit.anova().rows() if "anova_type2" in expected else ():
            row = {key.replace("np.", ""): row for key, row in expected["anova_type2"].items()}[
                term
            ]
            assert (df, statistic, p) == pytest.approx(
                (row["df"], row["F"], row["PR(>F)"]), rel=1e-7, abs=0
            )
    overall = fits["house_interaction"].to_dict()["overall_test"]["statistic"]
    assert overall == pytest.approx(known["house_interaction"]["F"])
    smaller = cs.fit(model="mpg ~ wt", data=folder / "mtcars.csv")
    assert cs.test(smaller, fits["nested"])[:3] == pytest.approx(known["nested"]["F_p_df"])
    assert fits["season"].predict(flights[132:]) == pytest.approx(known["season"]["forecast"])
    scores, expected = (
        fits["classifier"].score(folder / "pima_test.csv"),
        known["classifier"]["test"],
    )
    assert all(
        scores[name] == pytest.approx(expected[name]) for name in ("accuracy", "auc", "log_loss")
    )


def test_a_formula_may_come_first_as_in_r():
    fit = cs.fit("cost ~ size", data={"size": [1, 2, 3, 4], "cost": [1, 2, 3, 5]})
    assert fit.params == pytest.approx({"intercept": -0.5, "size": 1.3})
