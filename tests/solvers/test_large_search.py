"""Narrow and weak features among many rows. The cost of the true curve is the bar to clear."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import curvesmith as cs


def bump(x, centre, width):
    return np.exp(-((x - centre) ** 2) / (2 * width**2))


def feature(kind, rng, rows):
    """A model and its true curve, for x that counts the rows and noise of size 1."""
    x, centre, width = (
        np.arange(float(rows)),
        rng.uniform(0.1, 0.9) * rows,
        10 ** rng.uniform(0.3, 1.5),
    )
    weak = 20 / np.sqrt(rows)
    match kind:
        case "peak":
            return "gaussian", 2 + 8 * bump(x, centre, width)
        case "dip":
            return "c + a/(1 + ((x - m)/w)^2)", 2 - 8 / (1 + ((x - centre) / width) ** 2)
        case "decay":
            return "decay", 2 + 10 * np.exp(-x / width)
        case "wave":
            return "sine", 2 + weak * np.sin(2 * np.pi * x / (3 * width) + 1)
        case "step":
            return "a*sign(x - k) + c", 2 + rng.choice([weak, 3]) * np.sign(x - centre)
        case "peak on a slope":
            return "a + b*x + h*exp(-(x - m)^2/(2*s^2))", 9 * x / rows + 8 * bump(x, centre, width)
        case "second peak":
            both = 5 * bump(x, rows / 2, rows / 9) + 8 * bump(x, centre, width)
            return "a*exp(-(x - m)^2/(2*s^2)) + b*exp(-(x - n)^2/(2*t^2))", both
        case "second wave":
            both = 3 * np.sin(x * 40 / rows) + weak * np.sin(x / width + 2)
            return "a*sin(v*x + p) + b*sin(w*x + q)", both


KINDS = ["peak", "dip", "decay", "wave", "step", "peak on a slope", "second peak", "second wave"]


def generated(kind, rows, seed):
    rng = np.random.default_rng([seed, rows])
    model, truth = feature(kind, rng, rows)
    order = rng.permutation(rows) if seed % 2 else np.arange(rows)
    noise = rng.normal(size=rows)
    return order * 10.0 ** rng.integers(-6, 6), truth[order] + noise, model, noise @ noise


@pytest.mark.parametrize(("rows", "seed"), [(3000, 0), (10_000, 0), (150_000, 1), (1_000_000, 2)])
@pytest.mark.parametrize("kind", KINDS)
def test_no_fit_is_worse_than_the_true_curve(kind, rows, seed):
    x, y, model, true_cost = generated(kind, rows, seed)
    fit = cs.fit(x, y, model)
    assert fit.converged
    assert fit.cost <= true_cost


@pytest.mark.parametrize("kind", ["peak", "step", "wave"])
def test_on_dask(kind):
    x, y, model, true_cost = generated(kind, 100_000, 1)
    data = dd.from_pandas(pd.DataFrame({"x": x, "y": y}), npartitions=3)
    assert cs.fit("x", "y", model, data=data).cost <= true_cost


def test_x_that_crowds_at_one_end():
    x = np.geomspace(1e-3, 1e3, 200_000)
    noise = np.random.default_rng(0).normal(size=len(x))
    assert cs.fit(x, 8 * bump(x, 0.01, 5e-6) + noise, "gaussian").cost <= noise @ noise


@pytest.mark.parametrize("loss", ["poisson", "binomial", "absolute"])
def test_other_losses(loss):
    x, rng = np.arange(200_000.0), np.random.default_rng(0)
    mean = 0.1 + 0.8 * bump(x, 71_234, 60)
    y = {
        "poisson": rng.poisson(5 * mean),
        "binomial": rng.binomial(1, mean),
        "absolute": mean + 0.1 * rng.standard_t(2, len(x)),
    }[loss]
    fit = cs.fit(x, y, "gaussian", loss=loss)
    assert fit.params["center"] == pytest.approx(71_234, abs=25)
    assert fit.params["width"] == pytest.approx(60, rel=0.35)
