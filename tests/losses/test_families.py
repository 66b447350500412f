"""Counts and yes or no, against statsmodels, SciPy and R."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from support import codes, values

import curvesmith as cs

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 3, 80)
SIZE = RNG.integers(3, 30, 80)
SUCCESSES = RNG.binomial(SIZE, 0.15 + 0.2 * X)
COUNTS = RNG.poisson(SIZE * (0.2 + 0.3 * X))
TABLE = {"x": X, "n": SIZE, "dead": SUCCESSES, "alive": SIZE - SUCCESSES, "events": COUNTS}
LINKS = sm.families.links
pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.DomainWarning")


def assert_same(fit, peer):
    assert values(fit.params) == pytest.approx(peer.params, rel=1e-7)
    assert values(fit.stderr) == pytest.approx(peer.bse, rel=1e-6)
    assert_same_measures(fit, peer)


def assert_same_measures(fit, peer):
    assert fit.measures["deviance"].value == pytest.approx(peer.deviance, rel=1e-10)
    assert fit.measures["aic"].value == pytest.approx(peer.aic, rel=1e-10)
    assert fit.measures["pseudo_r_squared"].value == pytest.approx(1 - peer.llf / peer.llnull)


@pytest.mark.parametrize(
    ("link", "theirs"),
    {
        "logit": LINKS.Logit,
        "probit": LINKS.Probit,
        "cloglog": LINKS.CLogLog,
        "log": LINKS.Log,
        "identity": LINKS.Identity,
    }.items(),
)
@pytest.mark.parametrize(
    "given",
    [
        {"y": "dead", "trials": "n"},
        {"y": "dead", "trials": "dead + alive"},
        {"y": "dead", "trials": SIZE},
        {"y": "share", "weights": "n"},
    ],
    ids=["column", "formula", "array", "proportions"],
)
def test_a_binomial_glm(link, theirs, given):
    data = TABLE | {"share": SUCCESSES / SIZE}
    fit = cs.fit("x", data=data, loss="binomial", link=link, **given)
    outcomes = np.column_stack([SUCCESSES, SIZE - SUCCESSES])
    family = sm.families.Binomial(theirs())
    assert_same(fit, sm.GLM(outcomes, sm.add_constant(X), family).fit(tol=1e-13))


def test_a_poisson_glm_with_an_exposure():
    fit = cs.fit("x", "events", "poisson", data=TABLE, exposure="n")
    peer = sm.GLM(COUNTS, sm.add_constant(X), sm.families.Poisson(), exposure=SIZE).fit(tol=1e-13)
    assert_same(fit, peer)
    rates = peer.get_prediction([[1, 0.5], [1, 2]], exposure=[1, 1])
    np.testing.assert_allclose(fit.predict([0.5, 2]), rates.predicted)
    np.testing.assert_allclose(np.transpose(fit.band([0.5, 2])), rates.conf_int(), rtol=1e-6)
    (ratio,) = fit.to_dict()["derived"]
    assert (ratio["kind"], ratio["value"]) == ("rate ratio", pytest.approx(np.exp(peer.params[1])))


def decay(x, amplitude, rate, baseline):
    return amplitude * np.exp(-rate * x) + baseline


def least_cost(cost, start):
    settings = {"xatol": 1e-10, "fatol": 1e-13, "maxfev": 20_000, "maxiter": 20_000}
    return optimize.minimize(cost, start, method="Nelder-Mead", options=settings)


@pytest.mark.parametrize("seed", range(5))
def test_a_curve_of_counts_with_empty_bins(seed):
    x = np.arange(90.0)
    y = np.random.default_rng(seed).poisson(decay(x, 200, 0.2, 0.4))

    def cost(point):
        return -np.nan_to_num(stats.poisson.logpmf(y, decay(x, *point)).sum(), nan=-1e9)

    best, fit = least_cost(cost, [200, 0.2, 0.4]), cs.fit(x, y, "decay", loss="poisson")
    for each in (fit, cs.fit(x, y, "decay", weights="1/y"), cs.fit(x, y, "decay", sigma="sqrt(y)")):
        assert each.converged
        assert values(each.params) == pytest.approx(best.x, rel=1e-5)
    for end in fit.interval("baseline"):
        held = least_cost(lambda point, end=end: cost([*point, end]), best.x[:2])
        assert 2 * (held.fun - best.fun) == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-4)


def test_a_peak_whose_tails_are_empty():
    x = np.arange(400.0)
    y = np.random.default_rng(0).poisson(90 * np.exp(-((x - 130) ** 2) / 8))
    # The likelihood's own equations give the counts' mean and variance.
    mean = np.average(x, weights=y)
    expected = {"m": mean, "s": np.average((x - mean) ** 2, weights=y) ** 0.5}
    for options in ({"loss": "poisson"}, {"sigma": "sqrt(y)"}, {"weights": "1/y"}):
        fit = cs.fit(x, y, "h*exp(-(x - m)^2/(2*s^2))", **options)
        assert {name: abs(fit.params[name]) for name in expected} == pytest.approx(expected)
        assert fit.stderr["m"] == pytest.approx(expected["s"] / y.sum() ** 0.5, rel=0.5)


def test_a_background_of_zero_is_found_and_named():
    x = np.arange(120.0)
    y = np.random.default_rng(2).poisson(decay(x, 100, 0.3, 0))
    fit = cs.fit(x, y, "decay", loss="poisson")
    without = cs.fit(x, y, "poisson")
    assert fit.converged
    assert fit.params["rate"] == pytest.approx(-without.params["x"], rel=1e-5)
    assert "at-bound" in codes(fit)
    assert 0 < fit.interval("baseline")[1] < 0.05


def test_the_prediction_band_holds_new_counts():
    rng, x = np.random.default_rng(3), np.linspace(0, 4, 4000)
    low, high = cs.fit(x, rng.poisson(np.exp(x)), "poisson").band(x, "prediction")
    new = rng.poisson(np.exp(x))
    assert 0.93 < np.mean((low <= new) & (new <= high)) < 0.975


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": "x", "x": "n", "loss": "binomial"}, "outcomes of 0 and 1"),
        ({"y": "events", "trials": "dead + 1"}, "counts the successes"),
        ({"y": "dead", "trials": "m"}, "trials 'm' name 'm'"),
        ({"y": "dead", "trials": "0*n"}, "trials is zero"),
        ({"y": "dead", "trials": "n", "loss": "poisson"}, "takes no trials"),
        ({"y": "dead", "link": "log"}, "has no link"),
        ({"y": "dead", "loss": "poisson", "link": "probit"}, "no link 'probit'"),
        ({"y": "dead", "model": "logit", "link": "probit"}, "its own loss and link"),
        ({"y": "dead", "loss": "poisson", "sigma": 1}, "no sigma"),
        ({"y": "less", "loss": "poisson"}, "cannot be negative"),
    ],
)
def test_what_a_family_cannot_take_is_refused(options, message):
    with pytest.raises(cs.InputError, match=message):
        cs.fit(**{"x": "x"} | options, data=TABLE | {"less": COUNTS - 5})


def test_a_category_with_no_counts_has_no_finite_rate():
    data = {"site": list("aaabbbccc"), "y": [1, 3, 2, 0, 0, 0, 4, 2, 5]}
    with pytest.raises(cs.FitError, match=r"zero on one side of site\[b\]"):
        cs.fit("site", "y", "poisson", data=data)


def test_a_family_draws_and_compares(tmp_path):
    fit = cs.fit("x", "dead", "probit", data=TABLE, trials="n")
    fit.report(tmp_path / "fit.html")
    curve, residuals = fit.plot().axes
    assert (curve.get_ylabel(), residuals.get_ylabel()) == ("P(dead)", "Pearson\nresidual")
    ranking = cs.compare("x", "events", ["line", "poisson"], data=TABLE, exposure="n")
    assert [each.model for each in ranking] == ["line", "poisson"]


def assert_matches(fit, params, errors, deviance):
    assert sorted(fit.params.values()) == pytest.approx(sorted(params.values()), rel=1e-6)
    assert sorted(fit.stderr.values()) == pytest.approx(sorted(errors.values()), rel=1e-4)
    assert fit.measures["deviance"].value == pytest.approx(deviance, rel=1e-7)


def fits_in(folder):
    content = json.loads((folder / "reference.json").read_text())
    return content.get("fits", content)


def test_the_reference_regressions(reference):
    folder = reference / "regression"
    breaks = pl.read_csv(folder / "warpbreaks.csv")
    claims = pl.read_csv(folder / "insurance.csv", schema_overrides={"District": pl.String})
    # Letters in front give each category the reference's baseline.
    claims = claims.with_columns(
        pl.col("Group", "Age").str.replace("^(1-1|25-)", "a$1").str.replace("^([^a])", "b$1"),
        District="d" + pl.col("District"),
    )
    for name, fit in {
        "poisson": cs.fit(
            ["wool", "tension"], "breaks", "poisson", data=breaks, errors="classical"
        ),
        "quasipoisson": cs.fit(["wool", "tension"], "breaks", "poisson", data=breaks),
        "poisson_exposure": cs.fit(
            ["District", "Group", "Age"], "Claims", "poisson", data=claims, exposure="Holders"
        ),
    }.items():
        known = fits_in(folder)[name]
        assert_matches(fit, known["parameters"], known["standard_errors"], known["cost"])


def test_the_reference_experiments(reference):
    folder = reference / "lab"
    finney = pl.read_csv(folder / "finney71.csv").filter(pl.col("dose") > 0)
    fits = {
        "muon_poisson": cs.fit(
            model="counts = A*exp(-t_us/tau) + B", data=folder / "muon_counts.csv", loss="poisson"
        )
    }
    for link in ("logit", "probit"):
        fits[f"beetle_{link}"] = cs.fit(
            "log_dose", "dead", link, data=folder / "beetle.csv", trials="total"
        )
        fits[f"finney71_{link}"] = cs.fit(
            model="affected = a + b*log10(dose)", data=finney, trials="total", link=link
        )
    for name, fit in fits.items():
        known = fits_in(folder)[name]
        assert_matches(fit, known["params"], known["stderr"], known["cost"])


def test_measures_take_the_weights_that_the_fitted_mean_gave():
    fit = cs.fit(X, COUNTS, "poisson", weights="1/y")
    design, weights = sm.add_constant(X), 1 / fit.predict(X)
    assert_same_measures(
        fit, sm.GLM(COUNTS, design, sm.families.Poisson(), freq_weights=weights).fit()
    )


def test_a_profile_leaves_the_end_of_the_range_where_the_fit_lies():
    x, y = np.arange(6.0), np.array([0, 0, 0, 2, 1, 6])
    fit = cs.fit(x, y, "line", loss="poisson", errors="classical")
    low, high = fit.interval("slope")

    def cost(intercept, slope):
        return -stats.poisson.logpmf(y, intercept + slope * x).sum()

    for slope in (low, high):
        held = optimize.minimize_scalar(cost, bounds=(0, 9), args=(slope,), options={"xatol": 1e-9})
        assert 2 * (held.fun - cost(0, y.sum() / x.sum())) == pytest.approx(
            stats.chi2.ppf(0.95, 1), 1e-4
        )
