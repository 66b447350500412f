import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit
from support import codes

import curvesmith as cs

X = np.linspace(0, 10, 60)
NOISE = np.random.default_rng(2).normal(0, 0.3, 60)


def test_a_missed_bend_is_a_pattern():
    assert codes(cs.fit(X, 0.1 * X**2 + NOISE)) == ["residual-pattern"]


def test_lack_of_fit_among_replicates_is_a_pattern():
    x = np.repeat([1.0, 2, 3, 4], 4)
    assert codes(cs.fit(x, np.where(x == 2, 3, 0) + NOISE[:16])) == ["residual-pattern"]


def test_drifting_noise_is_autocorrelation():
    noise = lfilter([1], [1, -0.8], np.random.default_rng(1).normal(size=30_000))
    assert codes(cs.fit(np.arange(30_000), noise)) == ["autocorrelation"]


def test_one_row_that_moves_the_answer_is_named():
    (note,) = cs.fit(X, X + NOISE + 6 * (X == 10)).notes
    assert (note.code, note.message[:7]) == ("influential-row", "Row 60 ")
    assert codes(cs.fit([8] * 10 + [19], [*NOISE[:10], 9])) == ["influential-row"]


def test_extrapolation_is_noted_with_the_question():
    fit = cs.fit(X, X + NOISE)
    assert fit.to_dict(predict=[3])["notes"] == []
    assert [note["code"] for note in fit.to_dict(predict=[3, 11])["notes"]] == ["extrapolation"]
    assert [note["code"] for note in fit.to_dict(invert=50)["notes"]] == ["extrapolation"]


@pytest.mark.parametrize("rows", [8, 25, 200])
@pytest.mark.parametrize(
    ("model", "loss"),
    [
        ("line", "squared"),
        ("line", "absolute"),
        ("line", "huber"),
        ("decay", "squared"),
        ("logit", "log"),
    ],
)
def test_clean_data_rarely_gets_a_note(model, loss, rows):
    rng, noted = np.random.default_rng(rows), 0
    for _ in range(100):
        x = np.sort(rng.uniform(0, 10, rows * (8 if model == "logit" else 1)))
        if model == "logit":
            y = rng.random(len(x)) < expit(0.5 * x - 2.5)
        else:
            y = (2 * x if model == "line" else 9 * np.exp(-0.6 * x)) + rng.normal(0, 0.1, rows)
        noted += bool(cs.fit(x, y, model, loss=loss).notes)
    assert noted <= 10


def test_unequal_scatter_is_not_blamed_on_a_row():
    x = np.geomspace(0.1, 100, 8).repeat(3)
    for seed in range(20):
        y = x * np.random.default_rng(seed).normal(1, 0.05, len(x))
        assert "influential-row" not in codes(cs.fit(x, y))


def test_a_wrong_mechanism_is_not_blamed_on_drift():
    assert codes(cs.fit(X, 9 * X / (1 + X) + NOISE / 20, "decay")) == ["residual-pattern"]


def test_logarithms_of_doses_are_noticed():
    logs = np.arange(1, 9.5, 0.5)
    y = 1 / (1 + 10 ** (5 - logs)) + NOISE[: len(logs)] / 20
    assert "log-doses" in codes(cs.fit(logs, y, "4pl"))
    assert "log-doses" not in codes(cs.fit(10**logs, y, "4pl"))
    assert "log-doses" not in codes(cs.fit(logs, logs / (3 + logs) + NOISE[:17] / 99, "4pl"))


def test_rows_sorted_by_outcome_are_not_autocorrelation():
    x = np.random.default_rng(0).normal(size=200)
    assert codes(cs.fit(x, np.arange(200) > 100, "logit")) == []
