"""Seeded random `where` conditions and `~` formulas: each is fitted, or refused in words."""

import contextlib
import random

import numpy as np
import pytest

import curvesmith as cs

RNG = np.random.default_rng(0)
DATA = {
    "x": RNG.uniform(1, 5, 30),
    "y": RNG.uniform(1, 5, 30),
    "g": RNG.choice(["a", "b"], 30),
    "day": np.datetime64("2024-01-01") + np.arange(30),
}
PIECES = [
    *[
        "x",
        "y",
        "g",
        "day",
        "0",
        "1",
        "3",
        "-1",
        "1e999",
        "'a'",
        "'2024-01-09'",
        '"b',
        "`x`",
        "`",
        "and",
        "or",
        "not",
        "in",
    ],
    *[
        "(",
        ")",
        "[",
        "]",
        ",",
        "+",
        "-",
        "*",
        "/",
        "^",
        ":",
        ".",
        "~",
        "=",
        "==",
        "!=",
        "<",
        ">=",
        "&",
        "|",
        "!",
        "log(",
        "I(",
        "poly(",
        "C(",
        "é",
    ],
]
SOUND = {
    "where": ["x > 2 and g == 'a'", "not ( day < '2024-01-09' ) or log( x ) / y >= 1"],
    "model": ["y ~ x * g + I( x ^ 3 ) - 1", "log( y ) ~ poly( x , 3 ) + ( g + day ) ^ 2"],
}


@pytest.mark.filterwarnings("ignore::curvesmith.FitWarning")
@pytest.mark.parametrize("keyword", SOUND)
def test_damaged_text_raises_only_our_errors(keyword):
    fitted = 0
    for seed in range(1000):
        rng = random.Random(seed)
        words = rng.choice(SOUND[keyword]).split()
        for _ in range(rng.randint(1, 2)):
            start = rng.randrange(len(words))
            words[start : start + rng.choice([0, 1, 1, 2])] = rng.choices(
                PIECES, k=rng.randint(0, 2)
            )
        with contextlib.suppress(cs.InputError, cs.FitError):
            cs.fit(data=DATA, **{"model": "y ~ x", keyword: " ".join(words)}).equation()
            fitted += 1
    assert fitted > 30
