"""Ordinary inputs that trip other tools; see cases/README.md."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import codes

import curvesmith as cs

FOLDER = Path(__file__).parent / "cases"
CASES = {case["name"]: case for case in json.loads((FOLDER / "cases.json").read_text())}
CAUSES = {
    "constant_x": (cs.InputError, "Every x value is the same"),
    "too_few_distinct_x": (
        cs.InputError,
        "only 3 distinct x values and a cubic fit needs at least 4",
    ),
    "logit_separated": (cs.FitError, "perfectly separated by x"),
}
NOTES = {
    "blank_cells": "rows-skipped",
    "lad_not_unique": "not-unique",
    "same_column_two_units": "not-identifiable",
    "redundant_parameter": "not-identifiable",
}


def fit_case(name):
    return cs.fit(model=CASES[name]["model"], loss=CASES[name]["loss"], data=FOLDER / f"{name}.csv")


@pytest.mark.parametrize("name", CAUSES)
def test_a_case_with_no_answer_names_the_cause(name):
    with pytest.raises(CAUSES[name][0], match=CAUSES[name][1]):
        fit_case(name)


@pytest.mark.parametrize("name", sorted(CASES.keys() - CAUSES))
def test_a_case_gives_the_expected_answer(name):
    fit, expected = fit_case(name), CASES[name]["expect"]
    rows = pl.read_csv(FOLDER / f"{name}.csv").drop_nulls()
    assert fit.converged
    assert fit.rows_used == expected["rows_used"]
    assert fit.cost == pytest.approx(
        expected["cost"], rel=1e-10, abs=0 if expected["cost"] else 1e-25
    )
    assert {*codes(fit)} & {*NOTES.values()} == {NOTES.get(name)} - {None}
    if expected["fitted"]:
        np.testing.assert_allclose(fit.predict(rows), expected["fitted"], rtol=1e-9)
    if isinstance(expected["params"], dict):
        assert fit.params == pytest.approx(expected["params"], rel=1e-7, abs=0)
    elif expected["params"]:
        found = list(fit.params.values())
        ascending = found if fit.model in ("linear", "logit") else found[::-1]
        np.testing.assert_allclose(ascending, expected["params"], rtol=1e-10)


@pytest.mark.parametrize("name", sorted(CASES.keys() - CAUSES))
def test_the_printed_equation_pasted_back_is_the_same_curve(name):
    fit, rows = fit_case(name), pl.read_csv(FOLDER / f"{name}.csv").drop_nulls()
    pasted = cs.fit(rows.drop("y"), rows["y"], fit.equation())
    allowed = 1e-5 * (rows["y"].max() - rows["y"].min())
    np.testing.assert_allclose(pasted.predict(rows), fit.predict(rows), rtol=1e-15, atol=allowed)
