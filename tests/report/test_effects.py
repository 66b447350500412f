"""Plots of several predictors: a curve for each level, and partial effects."""

import numpy as np
import pytest

import curvesmith as cs
from curvesmith.inference.summary import summarise
from curvesmith.report.scenes.views import fit_view, with_effects


@pytest.fixture
def trial():
    random = np.random.default_rng(3)
    a, b, dose = random.normal(50, 9, 60), random.uniform(0, 5, 60), np.tile([0.5, 1, 2], 20)
    y = 0.2 * a - 3 * b + 4 * dose + random.normal(size=60)
    return {"a": a, "b": b, "dose": dose, "y": y}


def test_a_partial_effect_has_the_slope_and_residuals_of_the_whole_fit(trial):
    design = np.column_stack([np.ones(60), trial["a"], trial["b"], trial["dose"]])
    coefficients = np.linalg.lstsq(design, trial["y"], rcond=None)[0]
    fit = cs.fit(data=trial, model="y ~ a + b + dose")
    view = fit_view(summary := summarise(fit.estimate))
    assert not view.effects  # which the workbench, and a user's own axes, have no room for
    effects = with_effects(view, summary).effects
    assert len(effects) == 3
    for place, effect in enumerate(effects, 1):
        held = np.tile(np.median(design, axis=0), (60, 1))
        held[:, place] = design[:, place]
        (series,) = effect.series
        assert series.points.y == pytest.approx(trial["y"] + (held - design) @ coefficients)
        assert np.polyfit(*series.curve, 1)[0] == pytest.approx(coefficients[place])
    assert [ax.get_xlabel() for ax in fit.plot().axes[2:]] == ["a", "b", "dose"]
    assert len(fit.plot(residuals=False).axes) == 1


def test_a_number_with_a_few_levels_gets_a_curve_for_each(trial):
    summary = summarise(cs.fit(data=trial, model="y ~ dose * b").estimate)
    view = with_effects(fit_view(summary), summary)
    series = view.scenes[0].series
    assert [each.label for each in series] == ["dose: 0.5", "dose: 1", "dose: 2"]
    assert series[2].points.y == pytest.approx(trial["y"][2::3])
    assert not view.effects
