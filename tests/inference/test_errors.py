"""The named kinds of errors, and the default's choice among them."""

import json

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from scipy.linalg import toeplitz
from scipy.signal import lfilter
from support import codes, values

import curvesmith as cs
from benchmarks.coverage import settings, simulate
from curvesmith.inference import many_rows

RNG = np.random.default_rng(0)
X = np.linspace(1, 10, 120)
CLEAN, UNEQUAL = X + RNG.normal(size=120), X + X * RNG.normal(size=120)
SERIAL = X + lfilter([1], [1, -0.7], np.random.default_rng(1).normal(size=120))
DESIGN = sm.add_constant(X, prepend=False)


def test_clean_data_keep_the_textbooks_numbers():
    fit, peer = cs.fit(X, CLEAN), sm.OLS(CLEAN, DESIGN).fit()
    assert fit.error_method == "classical"
    assert values(fit.p_values) == pytest.approx(peer.pvalues, rel=1e-8, abs=0)
    assert fit.table().select("low", "high").to_numpy() == pytest.approx(peer.conf_int())


@pytest.mark.parametrize(
    ("y", "kind", "code"),
    [(UNEQUAL, "unequal-scatter", "unequal-scatter"), (SERIAL, "serial", "autocorrelation")],
)
def test_the_summary_says_what_was_seen_and_used(y, kind, code, tmp_path):
    fit, textbook = cs.fit(X, y), cs.fit(X, y, errors="classical")
    assert (fit.error_method, codes(fit), codes(textbook)) == (kind, [code], [code])
    assert "--errors classical" in fit.notes[0].message
    assert values(textbook.stderr) == pytest.approx(sm.OLS(y, DESIGN).fit().bse)
    order = RNG.permutation(120)
    assert cs.fit(X[order], y[order]).stderr == pytest.approx(fit.stderr)
    assert values(cs.fit(X * 1e6, y * 1e-9).stderr) == pytest.approx(
        values(fit.stderr) * [1e-15, 1e-9], rel=1e-6, abs=0
    )
    fit.save(tmp_path / "model.json")
    questions = {"predict": [0, 5, 20], "forecast": 2, "invert": 5}
    assert cs.load(tmp_path / "model.json").to_dict(**questions) == fit.to_dict(**questions)


@pytest.mark.parametrize("rows", [120, 300_000])
@pytest.mark.parametrize("labels", [False, True])
def test_robust_and_clustered_errors_match_statsmodels(rows, labels):
    rng = np.random.default_rng(1)
    x, firm, weights = rng.random((rows, 2)), rng.integers(0, 12, rows), rng.uniform(1, 2, rows)
    y = x[:, 0] * rng.normal(size=rows) + rng.normal(size=12)[firm]
    data = {
        "a": x[:, 0],
        "b": x[:, 1],
        "y": y,
        "firm": np.array([*"abcdefghijkl"])[firm] if labels else firm,
    }
    peer = sm.WLS(y, sm.add_constant(x), weights)
    for errors, theirs in {
        "robust": peer.fit(cov_type="HC3", use_t=True),
        "cluster:firm": peer.fit(cov_type="cluster", cov_kwds={"groups": firm}, use_t=True),
    }.items():
        fit = cs.fit(["a", "b"], "y", data=data, weights=weights, errors=errors)
        assert fit.error_method == errors.partition(":")[0]
        assert values(fit.stderr) == pytest.approx(theirs.bse, rel=1e-8)
        assert values(fit.p_values) == pytest.approx(theirs.pvalues, rel=1e-6)


def test_serial_errors_are_the_sandwich_under_a_reml_ar1():
    def restricted(correlation):
        inverse = np.linalg.inv(matrix := toeplitz(correlation ** np.arange(120)))
        gram = DESIGN.T @ inverse @ DESIGN
        misses = SERIAL - DESIGN @ np.linalg.solve(gram, DESIGN.T @ inverse @ SERIAL)
        variance = misses @ inverse @ misses / 118
        logs = np.linalg.slogdet(matrix)[1] + np.linalg.slogdet(gram)[1]
        return 118 * np.log(variance) + logs, variance * matrix

    best = optimize.minimize_scalar(lambda at: restricted(at)[0], bounds=(0, 0.99)).x
    solver = np.linalg.pinv(DESIGN)
    expected = np.diag(solver @ restricted(best)[1] @ solver.T) ** 0.5
    assert values(cs.fit(X, SERIAL, errors="serial").stderr) == pytest.approx(expected, rel=2e-3)


def test_sigma_stays_absolute():
    fit = cs.fit(X, UNEQUAL, sigma=0.1)
    assert values(fit.stderr) == pytest.approx(
        0.1 * np.diag(np.linalg.inv(DESIGN.T @ DESIGN)) ** 0.5
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"errors": "hc9"}, "no errors 'hc9'"),
        ({"errors": "cluster"}, "cluster:COLUMN"),
        ({"errors": "cluster:one"}, "at least two clusters"),
        ({"errors": "serial", "x": "tied"}, "rows in a series"),
    ],
)
def test_errors_that_cannot_be_had_are_refused(options, message):
    data = {"x": X, "y": CLEAN, "one": 0 * X, "tied": X.round()}
    with pytest.raises(cs.InputError, match=message):
        cs.fit(**{"x": "x", "y": "y"} | options, data=data).summary()


def test_the_reference_errors(reference):
    folder = reference / "regression"
    known = json.loads((folder / "reference.json").read_text())
    for name, x, y, errors in (
        ("hc3", ["income"], "foodexp", "robust"),
        ("cluster", ["value", "capital"], "invest", "cluster:firm"),
    ):
        expected = known.get("fits", known)[name]
        fit = cs.fit(x, y, "linear", data=folder / expected["data"], errors=errors)
        assert values(fit.stderr) == pytest.approx(values(expected["standard_errors"]), rel=1e-8)
        assert values(fit.p_values) == pytest.approx(values(expected["p_values"]), rel=1e-6, abs=0)


COVERED = ("x, 200", "noisy tenth, Huber", "0.7, 120", "negative binomial", "skewed")


@pytest.mark.parametrize(
    "setting",
    [
        each
        for each in settings()
        if each.name.endswith("rows") and any(word in each.name for word in COVERED)
    ],
    ids=lambda each: each.name,
)
def test_intervals_cover_where_the_textbooks_do_not(setting):
    *covered, textbook = simulate(setting, 100)
    assert min(covered) >= 88
    assert textbook < 10


def test_a_band_is_skewed_where_the_noise_is():
    x = np.linspace(0, 1, 3000)
    low, high = cs.fit(x, np.random.default_rng(0).lognormal(0, 0.6, 3000)).band(0.5, "prediction")
    assert (low, high) == pytest.approx(stats.lognorm(0.6).interval(0.95), rel=0.15)


def test_a_band_has_each_rows_own_sigma():
    dose = np.array([0, 0.01, 0.1, 1, 10, 1000])
    sigma = 0.001 + dose / (1 + dose)
    fit = cs.fit(
        dose.repeat(200),
        (dose + sigma * RNG.normal(size=(200, 6))).T.ravel(),
        sigma=sigma.repeat(200),
    )
    low, high = fit.band(dose, "prediction")
    assert (high - low) / 2 == pytest.approx(1.96 * sigma, rel=0.01)


def test_an_extreme_quantile_of_few_rows_is_unbounded():
    assert cs.fit(X, CLEAN, loss="quantile:0.99").interval("slope") == (-np.inf, np.inf)
    assert np.isfinite(cs.fit(X, CLEAN, loss="quantile:0.9").interval("slope")).all()


class TestManyRows:
    """Past the rows that a fit holds, answers stay those of a fit that holds them all."""

    ROWS = 60_000

    @pytest.fixture
    def both(self, monkeypatch):
        def fit(*arguments, **options):
            whole = cs.fit(*arguments, **options)
            with monkeypatch.context() as patch:
                patch.setattr(many_rows, "MOST_HELD_ROWS", 10_000)
                return whole, cs.fit(*arguments, **options)

        return fit

    @pytest.fixture
    def rows(self):
        rng = np.random.default_rng(0)
        return rng.uniform(0, 10, self.ROWS), rng.normal(size=self.ROWS)

    def test_one_wild_cell(self, both, rows):
        x, y = rows
        x[20_001], y[20_001] = 9.9, -999999
        for fit in both(x, y):
            assert [note.message[:9] for note in fit.notes] == ["Row 20002"]

    @pytest.mark.parametrize(("loss", "scatter"), [("absolute", 1), ("squared", 6), ("huber", 6)])
    def test_a_rare_category(self, both, rows, loss, scatter):
        (x, noise), is_rare = rows, np.arange(self.ROWS) % 1500 == 7
        expected = scatter * (1 if loss == "squared" else 1.25) / 40**0.5
        for fit in both(
            np.column_stack([x, is_rare]), noise * np.where(is_rare, scatter, 1), loss=loss
        ):
            assert expected / 1.6 < fit.stderr["x2"] < expected * 1.6

    @pytest.mark.parametrize("shuffled", [False, True])
    def test_serial_noise(self, both, rows, shuffled):
        order = np.argsort(rows[0]) if shuffled else np.arange(self.ROWS)
        y = lfilter([1], [1, -0.8], rows[1])
        expected = 5 * (12 / self.ROWS**3) ** 0.5
        for fit in both(order, y[order]):
            assert fit.stderr["slope"] == pytest.approx(expected, rel=0.1)

    @pytest.mark.parametrize("errors", ["auto", "serial"])
    def test_serial_noise_at_uneven_x_in_shuffled_rows(self, errors):
        rng = np.random.default_rng(0)
        x, order = np.sort(rng.random(150_000)), rng.permutation(150_000)
        y = lfilter([1], [1, -0.8], rng.normal(size=len(x)))
        fit = cs.fit(x[order], y[order], errors=errors)
        assert fit.stderr["slope"] == pytest.approx(5 * (12 / len(x)) ** 0.5, rel=0.1)

    def test_unequal_scatter(self, both, rows):
        x, noise = rows
        peer = sm.OLS(x * noise, sm.add_constant(x, prepend=False)).fit(cov_type="HC3")
        for fit in both(x, x * noise):
            assert values(fit.stderr) == pytest.approx(peer.bse, rel=0.05)

    def test_a_lopsided_profile(self, both, rows):
        x, noise = rows
        whole, sampled = both(x, 10 * x / (200 + x) + 0.5 * noise, "michaelis-menten")
        assert sampled.interval("km") == pytest.approx(whole.interval("km"), rel=1e-4)


def test_profiles_pass_kinks_and_infinity(reference):
    rates = pl.read_csv(reference / "lab" / "enzyme_inhibition.csv")
    mixed = cs.fit(
        model="v = Vmax*S/(Km*(1 + I/Kic) + S*(1 + I/Kiu))", data=rates, errors="classical"
    )
    assert mixed.interval("Kiu") == pytest.approx((58.4476, 83.5718), rel=2e-3)
    onset = "VO2 = rest + (peak - rest)*(1 - exp(-max(t - t0, 0)/mu))"
    oxygen = cs.fit(model=onset, data=reference / "lab" / "o2k.csv", errors="classical")
    # R interpolates the upper end to 6.09. SciPy's refits with t0 held reach it at 6.1109.
    assert oxygen.interval("t0") == pytest.approx((5.7997, 6.1109), rel=1e-4)
    t, uptake = pl.read_csv(reference / "lab" / "o2k.csv").select("t", "VO2").to_numpy().T
    for mu in oxygen.interval("mu"):
        rises = (np.exp(-np.maximum(t - t0, 0) / mu) for t0 in np.linspace(5.5, 6.5, 501))
        least = min(np.polyfit(rise, uptake, 1, full=True)[1][0] for rise in rises)
        assert (least / oxygen.cost - 1) * 32 == pytest.approx(stats.f.ppf(0.95, 1, 32), rel=1e-2)


def test_a_profile_follows_another_parameter_through_infinity():
    x = np.linspace(1, 10, 12)
    y = 2 * x + 0.005 * x**2 + np.random.default_rng(1).normal(0, 0.3, 12)
    peer = sm.OLS(y, np.column_stack([x, x * x])).fit()
    assert peer.pvalues[1] > 0.2
    fit = cs.fit(x, y, "a*x + x^2/k", errors="classical")
    assert fit.interval("a") == pytest.approx(peer.conf_int()[0], rel=1e-4)


def test_a_loaded_models_intervals_grow_with_the_level(tmp_path):
    x = np.linspace(0.5, 5, 8)
    fit = cs.fit(
        x, 10 * x / (3 + x) + np.random.default_rng(3).normal(0, 0.3, 8), "michaelis-menten"
    )
    fit.save(tmp_path / "model.json")
    levels = [0.3, 0.68, 0.9, 0.95, 0.97, 0.99, 0.9999]
    ends = np.array([cs.load(tmp_path / "model.json").interval("km", level) for level in levels])
    assert (np.diff(ends * [-1, 1], axis=0) > 0).all()
    assert ends[1] == pytest.approx(fit.interval("km", 0.68), rel=0.02)
    assert tuple(ends[5]) == fit.interval("km", 0.99)


def test_the_equation_keeps_a_term_that_matters_at_one_end():
    x = np.geomspace(1e-3, 1e4, 30)
    y = (0.002 + 3 * x + 0.5 * x * x) * np.random.default_rng(0).normal(1, 0.01, 30)
    fit, names = cs.fit(x, y, "quadratic", weights="1/y^2"), {"x": x}
    exec(fit.equation("python"), names)
    assert names["y"] == pytest.approx(fit.predict(x), rel=1e-3)
