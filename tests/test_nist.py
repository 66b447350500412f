"""NIST's certified regression problems."""

import json

import polars as pl
import pytest
from support import digits

import curvesmith as cs

LINEAR = {
    "Norris": "poly:1", "Pontius": "poly:2", "Filip": "poly:10", "Longley": "linear",
    "NoInt1": "b*x", "NoInt2": "b*x", **{f"Wampler{n}": "poly:5" for n in range(1, 6)},
}  # fmt: skip
NONLINEAR = """
    Bennett5 BoxBOD Chwirut1 Chwirut2 DanWood ENSO Eckerle4 Gauss1 Gauss2 Gauss3 Hahn1 Kirby2
    Lanczos1 Lanczos2 Lanczos3 MGH09 MGH10 MGH17 Misra1a Misra1b Misra1c Misra1d Nelson Rat42 Rat43
    Roszman1 Thurber
""".split()  # noqa: SIM905


def problem(reference, name):
    certified = json.loads((reference / "nist" / "certified.json").read_text())[name]
    return pl.read_csv(reference / "nist" / f"{name}.csv", infer_schema_length=None), certified


def fewest_digits(found, certified):
    return min(digits(*pair) for pair in zip(found, certified, strict=True))


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize("name", LINEAR)
def test_linear_problems_reach_the_limit_of_float64(reference, name, typed):
    data, certified = problem(reference, name)
    fit = cs.fit(
        model=certified["formula"] if typed else LINEAR[name], data=data, errors="classical"
    )
    limit = certified["float64_limit_digits"]
    assert fewest_digits(fit.params.values(), certified["params"].values()) >= limit - 0.3
    assert fewest_digits(fit.stderr.values(), certified["stderr"].values()) >= 12
    assert digits(fit.r_squared, certified["r_squared"]) >= 12


@pytest.mark.parametrize(
    ("name", "unit"),
    [(name, unit) for name in NONLINEAR for unit in (1, 1e3, 1e-6) if name != "ENSO" or unit == 1],
)
def test_nonlinear_problems_need_no_start(reference, name, unit):
    data, certified = problem(reference, name)
    fit = cs.fit(model=certified["formula"], data=data.with_columns(pl.exclude("y") * unit))
    assert fit.converged
    if name == "Lanczos1":
        assert fit.cost < 1e-24
    else:
        assert fit.cost == pytest.approx(float(certified["rss"]), rel=1e-7, abs=0)


@pytest.mark.parametrize("name", NONLINEAR)
def test_nonlinear_problems_from_their_second_start(reference, name):
    data, certified = problem(reference, name)
    fit = cs.fit(
        model=certified["formula"], data=data, start=certified["start2"], errors="classical"
    )
    names = certified["params"]
    assert fewest_digits(map(fit.params.get, names), names.values()) >= 8
    if name != "Lanczos1":
        assert fewest_digits(map(fit.stderr.get, names), certified["stderr"].values()) >= 6
