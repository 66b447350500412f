"""Which of several optima is returned, what else is offered, and what the verdict is."""

import itertools
import json

import numpy as np
import polars as pl
import pytest
from scipy import optimize, special
from support import codes, pinball_cost

import curvesmith as cs

X = np.linspace(0, 20, 120)
NOISE = np.random.default_rng(0).normal(0, 0.02, len(X))
TWO_PEAKS = "a*exp(-(x - m)^2/(2*s^2)) + b*exp(-(x - n)^2/(2*t^2))"
PEAKS = 3 * np.exp(-((X - 5) ** 2) / 2) + 5 * np.exp(-((X - 13) ** 2) / 8)


def near(**values):
    return pytest.approx(values, rel=0.03)


def test_widths_are_positive_and_terms_ascend():
    fit = cs.fit(X, PEAKS + NOISE, TWO_PEAKS)
    assert fit.params == near(a=3, m=5, s=1, b=5, n=13, t=2)
    assert not fit.alternatives


@pytest.mark.parametrize("start", [{"m": 12}, {"m": 12, "n": 6}, {"a": 6, "b": 2}])
def test_a_start_names_the_peaks(start):
    fit = cs.fit(X, PEAKS + NOISE, TWO_PEAKS, start=start | {"t": -0.5} if "m" in start else start)
    assert fit.params == near(a=5, m=13, s=2, b=3, n=5, t=-1 if "m" in start else 1)


def test_a_typed_wave_is_upright():
    fit = cs.fit(X, -2 * np.sin(-1.7 * X + 8) + NOISE, "a*sin(w*x + p)")
    assert fit.params == near(a=2, w=1.7, p=2 * np.pi - 8)


def test_groups_choose_alike():
    rng, formula = np.random.default_rng(1), "a*exp(-x/s) + b*exp(-x/t)"
    y = np.tile(4 * np.exp(-X) + 2 * np.exp(-X / 8), 12) + rng.normal(0, 0.01, 12 * len(X))
    data = {"x": np.tile(X, 12), "y": y, "g": np.arange(12).repeat(len(X))}
    for fit in cs.fit_groups("x", "y", formula, data=data, by="g").values():
        assert fit.params == near(a=4, s=1, b=2, t=8)


ORAL = [
    "A*(exp(-ke*x) - exp(-ka*x))",
    "ka/(V*(ka - ke))*(exp(-ke*x) - exp(-ka*x))",
    "ka*ke/Cl*(exp(-ke*x) - exp(-ka*x))/(ka - ke)",
]


@pytest.mark.parametrize("formula", ORAL)
def test_an_oral_dose_has_a_twin(formula, tmp_path):
    y = 9 * (np.exp(-0.1 * X) - np.exp(-1.5 * X)) + NOISE
    fit = cs.fit(X, y, formula)
    (twin,) = fit.alternatives
    assert [fit.params["ke"], fit.params["ka"]] == pytest.approx([0.1, 1.5], rel=0.02)
    assert (twin.params["ka"], twin.cost) == pytest.approx((fit.params["ke"], fit.cost))
    assert "several-solutions" in codes(fit)
    assert cs.fit(X, y, formula, start=twin.params).params == pytest.approx(twin.params)
    fit.save(tmp_path / "fit.json")
    assert cs.load(tmp_path / "fit.json").alternatives == fit.alternatives
    assert json.loads(json.dumps(fit.to_dict()))["alternatives"][0]["params"] == twin.params


@pytest.mark.parametrize("formula", ORAL)
def test_every_theophylline_subject_absorbs_faster_than_it_eliminates(reference, formula):
    data = pl.read_csv(reference / "lab" / "theoph.csv")
    for fit in cs.fit_groups("Time", "conc", formula, data=data, by="Subject").values():
        assert fit.params["ka"] > 5 * fit.params["ke"] > 0
        assert "several-solutions" in codes(fit)


def test_a_rising_dose_response_is_not_mirrored():
    y = 5 + 95 / (1 + 10 ** (0.4 * (9 - X))) + NOISE
    fit = cs.fit(X, y, "Bottom + (Top - Bottom)/(1 + 10^((Mid - x)*Hill))")
    assert fit.params == near(Bottom=5, Top=100, Mid=9, Hill=0.4)
    assert fit.alternatives[0].params == near(Bottom=100, Top=5, Mid=9, Hill=-0.4)


# Two peaks can take the tall one and the dip, or the tall one and the slightly weaker third.
DIPPED = sum(h * np.exp(-((X - m) ** 2) / 0.5) for h, m in ((9, 4), (-2.2, 10), (2, 16))) + NOISE


def test_the_best_fit_without_mixed_signs_is_offered():
    fit = cs.fit(X, DIPPED, TWO_PEAKS)
    assert fit.params == near(a=9, m=4, s=0.5, b=-2.2, n=10, t=0.5)
    assert fit.alternatives[0].params == near(a=9, m=4, s=0.5, b=2, n=16, t=0.5)
    assert fit.alternatives[0].cost > fit.cost


def test_an_expert_is_heeded_and_a_careless_start_is_not():
    fit = cs.fit(X, DIPPED, TWO_PEAKS, start={"a": 8, "m": 4, "s": 1, "b": 1, "n": 15.5, "t": 1})
    assert fit.params == near(a=9, m=4, s=0.5, b=2, n=16, t=0.5)
    assert fit.alternatives[0].params["b"] == pytest.approx(-2.2, rel=0.03)
    careless = cs.fit(X, DIPPED, TWO_PEAKS, start=dict.fromkeys("amsbnt", 1))
    assert careless.params["b"] == pytest.approx(-2.2, rel=0.03)


def test_bounded_amplitudes_match_scipy():
    formula, start = "c + " + TWO_PEAKS, [0.1, 3, 5, 1, 4, 13, 2]
    fit = cs.fit(X, PEAKS + NOISE, formula, bounds={"c": (0.1, None), "a": (0, 4), "b": (0, 4)})

    def misses(p):
        return (
            p[0]
            + sum(h * np.exp(-((X - m) ** 2) / (2 * s**2)) for h, m, s in p[1:].reshape(2, 3))
            - PEAKS
            - NOISE
        )

    limits = [0.1, *[-np.inf] * 6], [*[np.inf] * 4, 4, np.inf, np.inf]
    expected = optimize.least_squares(misses, start, bounds=limits, ftol=1e-14, xtol=1e-14)
    assert list(fit.params.values()) == pytest.approx(expected.x, rel=1e-6)


def test_six_voigt_peaks_on_a_line():
    x, rng = np.linspace(0, 100, 2000), np.random.default_rng(3)
    centres, noise = [9, 21, 26, 55, 70, 88], rng.normal(0, 0.05, 2000)
    y = 1 + x / 50 + sum(rng.uniform(8, 30) * special.voigt_profile(x - m, 1, 0.7) for m in centres)
    formula = "a + b*x" + "".join(f" + h{i}*voigt(x - m{i}, s{i}, g{i})" for i in range(6))
    fit = cs.fit(x, y + noise, formula, bounds={f"h{i}": (0, None) for i in range(6)})
    assert fit.cost <= noise @ noise
    assert [fit.params[f"m{i}"] for i in range(6)] == pytest.approx(centres, abs=0.05)


@pytest.mark.parametrize("seed", range(6))
def test_a_step_is_in_the_best_of_all_gaps(seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(0, 10, 600))
    y = np.sign(x - 3) * (0.15, 2)[seed % 2] + rng.normal(size=600)
    costs = [y[:i].var() * i + y[i:].var() * (600 - i) for i in range(1, 600)]
    fit, gap = cs.fit(x, y, "a*sign(x - k) + c"), np.argmin(costs)
    assert fit.cost == pytest.approx(costs[gap], rel=1e-12)
    assert fit.params["k"] == pytest.approx(x[gap : gap + 2].mean())
    assert fit.converged
    assert "step-between-rows" in codes(fit)
    assert "not-identifiable" not in codes(fit)


@pytest.mark.parametrize("loss", ["poisson", "absolute"])
def test_a_step_by_another_loss(loss):
    x = np.arange(300.0)
    y = np.random.default_rng(5).poisson(np.where(x < 111, 2, 4)) + 0.0

    def cost(part):
        if loss == "absolute":
            return np.abs(part - np.median(part)).sum()
        return special.kl_div(part, part.mean()).sum()

    best = min(cost(y[:i]) + cost(y[i:]) for i in range(1, 300))
    assert cs.fit(x, y, "if(x < k, a, b)", loss=loss).cost == pytest.approx(best)


@pytest.mark.parametrize("seed", range(8))
def test_two_breaks_beat_every_pair_on_a_fine_grid(seed):
    rng, x = np.random.default_rng(seed), np.arange(30.0)
    y = 0.3 * np.maximum(x - 8, 0) - 0.5 * np.maximum(x - 19, 0) + rng.normal(0, 0.6, 30)
    hinges = np.maximum(x - np.arange(1, 28.1, 0.5)[:, np.newaxis], 0)
    best = min(
        np.linalg.lstsq(np.column_stack([x**0, x, *pair]), y)[1].min(initial=np.inf)
        for pair in itertools.combinations(hinges, 2)
    )
    fit = cs.fit(x, y, "a + b*x + c*max(x - k, 0) + d*max(x - l, 0)")
    assert fit.cost <= best * (1 + 1e-9)
    assert fit.params["k"] <= fit.params["l"]
    assert fit.converged


@pytest.mark.parametrize("seed", range(4))
def test_a_second_frequency_beside_a_trend_and_another_column(seed):
    rng = np.random.default_rng(seed)
    t, z, noise = rng.uniform(0, 100, 300), rng.normal(size=300), rng.normal(0, 0.2, 300)
    y = 30 * z + t**2 / 100 + 3 * np.sin(0.9 * t + 1) + 0.4 * np.sin(5.3 * t) + noise
    formula = "a*z + b*t^2 + c*sin(v*t + p) + d*sin(w*t + q)"
    assert cs.fit(model=formula, data={"z": z, "t": t, "y": y}).cost <= noise @ noise


@pytest.mark.parametrize("unit", [1e-12, 1, 1e9])
@pytest.mark.parametrize("log", ["log", "log10"])
def test_a_logged_formula_in_any_units(log, unit):
    y = unit * (40 * np.exp(-X) + 2 * np.exp(-X / 6)) * np.exp(NOISE)
    fit = cs.fit(X, y, f"{log}(y) = {log}(a*exp(-x/s) + b*exp(-x/t))")
    assert fit.params == near(a=40 * unit, s=1, b=2 * unit, t=6)


def test_an_optimum_at_zero_is_converged():
    fit = cs.fit(X, 1 + 0.001 * X**2 + NOISE, "a*exp(-(s*x)^2)")
    assert fit.converged
    assert fit.params == pytest.approx({"a": np.mean(1 + 0.001 * X**2 + NOISE), "s": 0})
    assert "not-identifiable" not in codes(fit)


def test_an_optimum_on_a_kink_is_converged():
    x = np.arange(11.0)
    fit = cs.fit(x, np.abs(x - 5) - (x == 5), "a*abs(x - k) + c")
    assert fit.converged
    assert fit.params["k"] == pytest.approx(5)


def test_a_redundant_parameter_has_not_run_off():
    fit = cs.fit(X, 3 * X + NOISE, "a*b^2*x")
    assert fit.converged
    assert "not-identifiable" in codes(fit)


def test_an_optimum_at_infinity_inside_a_half_open_bound_is_not():
    x = np.linspace(0.1, 1, 10)
    fit = cs.fit(x, 3 * x / (1 + 0.2 * x), "b*x/(a - x)", bounds={"a": (5, None), "b": (5, None)})
    assert not fit.converged


@pytest.mark.parametrize(
    ("formula", "error", "message"),
    [
        ("a*cos(x)^b", cs.FitError, "row 11, where x is 1.68067: it raises a negative base"),
        ("a*exp(b/x)/x", cs.FitError, "row 1, where x is 0: it divides"),
        ("a + b*log(x)", cs.InputError, "row 1, where x is 0: it takes the log of 0"),
        ("a*sqrt(3 - x)", cs.InputError, "row 19, .* square root of -0.025"),
    ],
)
def test_no_value_names_the_row_and_the_operation(formula, error, message):
    with pytest.raises(error, match=message):
        cs.fit(X, PEAKS, formula)


@pytest.mark.parametrize("seed", [147, 170, 180, 197])
def test_a_quantile_fit_of_few_rows_beats_a_grid(seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(0.2, 10, rng.choice([8, 12])))
    y, share = (
        4 * np.exp(-((x - 5) ** 2) / 2) + 1 + 0.4 * rng.standard_t(4, len(x)),
        (0.1, 0.5, 0.9)[seed % 3],
    )
    best = np.inf
    for centre, width in itertools.product(np.linspace(0, 10, 40), np.geomspace(0.3, 5, 12)):
        shape = np.exp(-((x - centre) ** 2) / (2 * width**2))
        for i, j in itertools.combinations(range(len(x)), 2):
            if abs(y[i] - y[j]) < 50 * abs(shape[i] - shape[j]):
                curve = y[i] + (y[i] - y[j]) / (shape[i] - shape[j]) * (shape - shape[i])
                best = min(best, pinball_cost(y - curve, share))
    assert cs.fit(x, y, "gaussian", loss=f"quantile:{share}").cost <= best * 1.001


def test_one_row_near_zero_does_not_turn_a_rising_line_over():
    x = np.geomspace(0.05, 10, 12)
    y = (1 + 2 * x) * (1 + 0.15 * np.random.default_rng(85).standard_t(3, 12))
    fit = cs.fit(x, y, loss="absolute", weights="1/y^2")
    assert fit.params["slope"] == pytest.approx(2, rel=0.3)


@pytest.mark.parametrize(
    ("names", "loss"),
    [
        *itertools.product(["a", "b", "ab", "d"], ["squared", "absolute"]),
        ("a", "huber"),
        ("ab", "huber"),
    ],
)
def test_fixing_powers_of_timestamps_at_their_optimum_keeps_the_fit(names, loss, tmp_path):
    x, u = 1.7e9 + 60 * np.arange(50), np.arange(50) * 0.036
    y = 1 + u - u**2 + 0.3 * u**3 + NOISE[:50]
    free = cs.fit(x, y, "cubic", loss=loss)
    held = cs.fit(x, y, "cubic", loss=loss, fix={name: free.params[name] for name in names})
    assert held.cost == pytest.approx(free.cost, rel=1e-5)
    assert held.params == pytest.approx(free.params, rel=1e-5)
    held.save(tmp_path / "fit.json")
    np.testing.assert_allclose(
        cs.load(tmp_path / "fit.json").predict(x), free.predict(x), atol=1e-5
    )


def test_hints_at_some_centres_name_those_peaks():
    y = PEAKS + 2 * np.exp(-((X - 18) ** 2) / 0.5) + NOISE
    fit = cs.fit(X, y, TWO_PEAKS + " + c*exp(-(x - o)^2/(2*u^2))", start={"m": 17.5, "o": 5.5})
    assert fit.params == near(a=2, m=18, s=0.5, b=5, n=13, t=2, c=3, o=5, u=1)


def test_hard_real_curves_reach_their_best_known_cost(reference):
    folder = reference / "hard"
    for name, problem in json.loads((folder / "problems.json").read_text()).items():
        data, formula, sigma = folder / problem["file"], problem["formula"], problem["sigma"]
        fit = cs.fit(problem["x"], "y", formula, data=data, sigma=sigma)
        assert fit.cost <= 1.001 * problem["best_cost"], name
