"""The other bench jobs of the reference data, each as one call with no start."""

import pytest

import curvesmith as cs

ENZYME = {"x": ["S", "I"], "y": "v", "data": "enzyme_inhibition.csv"}
ROOTS = {"x": "conc", "y": "rootl", "model": "bottom + (top - bottom)/(1 + (x/ec50)^hill)"}
ROOTS |= {"data": "ryegrass.csv", "bounds": {"hill": (0, None)}}
JOBS = {
    "enzyme_competitive": ENZYME | {"model": "Vmax*S/(Km*(1 + I/Ki) + S)"},
    "enzyme_noncompetitive": ENZYME | {"model": "Vmax*S/((Km + S)*(1 + I/Ki))"},
    "enzyme_mixed": ENZYME | {"model": "Vmax*S/(Km*(1 + I*inv_Kic) + S*(1 + I/Kiu))"},
    "ryegrass": ROOTS,
    "ryegrass_without_row_15": ROOTS | {"exclude": 16},  # by its line in the file
    "ryegrass_wide": ROOTS | {"data": "ryegrass_wide.csv", "y": "rep*", "pool": True},
    "o2k_breakpoint": {
        "model": "VO2 = rest + (peak - rest)*(1 - exp(-max(t - t0, 0)/mu))",
        "data": "o2k.csv",
    },
    "muon_poisson": {"model": "A*exp(-x/tau) + B", "data": "muon_counts.csv", "loss": "poisson"},
    **{
        f"{name}_{link}": options | {"data": f"{name}.csv", "trials": "total", "link": link}
        for link in ("logit", "probit")
        for name, options in {
            "beetle": {"model": "dead ~ log_dose"},
            "finney71": {"model": "affected ~ log10(dose)", "where": "dose > 0"},
        }.items()
    },
}
RENAMED = {"(Intercept)": "intercept"}


def fitted(name, lab):
    return cs.fit(**JOBS[name] | {"data": lab / JOBS[name]["data"]}, errors="classical")


@pytest.mark.parametrize("name", JOBS)
def test_it_agrees_with_the_reference(name, lab, answers):
    fit, expected = fitted(name, lab), answers[name]
    for theirs, value in expected["params"].items():
        ours = RENAMED.get(theirs, theirs)
        assert fit.params[ours] == pytest.approx(value, rel=1e-4)
        assert fit.stderr[ours] == pytest.approx(expected["stderr"][theirs], rel=1e-3)


def test_mixed_against_noncompetitive_inhibition(lab, answers):
    found = cs.test(fitted("enzyme_noncompetitive", lab), fitted("enzyme_mixed", lab))
    expected = answers["enzyme_mixed"]["test_against_noncompetitive"]
    assert (found.statistic, found.p) == pytest.approx((expected["F"], expected["p"]), rel=1e-5)


def test_natural_mortality_is_at_least_as_likely_as_where_drc_stops(lab, answers):
    options = {"data": lab / "selenium.csv", "where": "type == 1", "trials": "total"}
    options |= {"model": "dead = c + (1 - c)/(1 + (conc/e50)^b)", "errors": "classical"}
    expected = answers["selenium_natural_mortality"]["params"]
    theirs = {"b": expected["b"], "c": expected["c"], "e50": expected["e"]}
    fit = cs.fit(**options)
    assert fit.params == pytest.approx(theirs, rel=2e-3)
    assert fit.cost < cs.fit(**options, fix=theirs).cost
