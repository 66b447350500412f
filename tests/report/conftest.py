import numpy as np
import pytest

import curvesmith as cs


@pytest.fixture
def patients():
    """Numbers, labels, dates and a yes/no outcome, without any random draws."""
    row = np.arange(60)
    age, weight = 20.0 + row * 17 % 41, 55.0 + row * 23 % 37
    site = np.array(["north", "south", "east"])[row % 3]
    score = np.round(0.3 * age + 0.1 * weight + 3 * (site == "east") + np.sin(row**2), 2)
    return {
        "age": age,
        "weight": weight,
        "site": site,
        "seen": np.datetime64("2021-03-04") + 20 * row,
        "score": score,
        "level": np.round(5 + 0.2 * row + np.sin(row**2), 2),
        "ill": np.where(score + 6 * np.cos(row**3) > 21, "yes", "no"),
    }


@pytest.fixture
def assay():
    """A dose-response fit with a blank at zero dose."""
    dose = np.repeat([0, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100], 2)
    response = np.round(0.1 + 2 * dose / (dose + 2) + 0.04 * np.sin(np.arange(18) ** 2), 3)
    return cs.fit("dose", "response", "4pl", data={"dose": dose, "response": response})


@pytest.fixture
def descent():
    return cs.fit([1, 2, 3, 4, 5], [1, 3, 2, 3, 5], solver=cs.GradientDescent(0.05, 200))


@pytest.fixture
def hostile():
    """A table whose every name and label is markup, mathematics or a terminal's command."""
    x = np.arange(24.0)
    labels = np.array(["_a $\\bad{$", "</script><img src=x onerror=alert(1)>\x1b[2J"] * 12)
    return {
        "<script>alert(1)</script> $x_{$ \x1b[31m": x,
        '"><b>&amp; --> {{ 7*7 }}\x07\u202e': labels,
        "y $a^$ <i>\r\x9b": x + np.sin(x) + 3 * (x % 2),
    }


@pytest.fixture
def reloaded(tmp_path):
    def save_and_load(fit):
        fit.save(tmp_path / "model.json")
        return cs.load(tmp_path / "model.json")

    return save_and_load
