"""Independent oracles and small conveniences that several test modules share."""

import math
from fractions import Fraction

import numpy as np
from scipy import sparse
from scipy.optimize import linprog


def codes(fit):
    return [note.code for note in fit.notes]


def values(mapping):
    return np.array(list(mapping.values()), float)


def digits(found, certified):
    """NIST's log relative error, which is absolute where the certified value is zero."""
    certified = Fraction(certified)
    error = abs(Fraction(found) - certified) / (abs(certified) or 1)
    return min(15.0, -math.log10(error)) if error else 15.0


def pinball_cost(residuals, share, weights=1.0):
    return float(np.sum(weights * np.maximum(share * residuals, (share - 1) * residuals)))


def pinball_program(design, y, share, weights=None):
    """Quantile regression as the arguments of a linear program: coefficients, then both slacks."""
    rows, size = design.shape
    weights = np.ones(rows) if weights is None else weights
    identity = sparse.eye(rows)
    return {
        "c": np.concatenate([np.zeros(size), share * weights, (1 - share) * weights]),
        "A_eq": sparse.hstack([design, identity, -identity]),
        "b_eq": y,
        "bounds": [(None, None)] * size + [(0, None)] * (2 * rows),
    }


def least_pinball_cost(design, y, share, weights=None):
    return linprog(**pinball_program(design, y, share, weights)).fun


def exact_least_squares(design, y):
    """Gauss-Jordan elimination on the normal equations, in fractions."""
    design, y = [[Fraction(v) for v in row] for row in design], [Fraction(v) for v in y]
    size = len(design[0])
    system = [
        [sum(row[i] * row[j] for row in design) for j in range(size)]
        + [sum(row[i] * v for row, v in zip(design, y, strict=True))]
        for i in range(size)
    ]
    for i in range(size):
        system[i] = [v / system[i][i] for v in system[i]]
        for j in set(range(size)) - {i}:
            system[j] = [a - system[j][i] * b for a, b in zip(system[j], system[i], strict=True)]
    return [row[-1] for row in system]


def assert_close(found, expected, rel, path=""):
    """Nested data agree, with numbers to a relative tolerance. `found` may have further keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_close(found[key], value, rel, f"{path}/{key}")
    elif isinstance(expected, list):
        for ours, theirs in zip(found, expected, strict=True):
            assert_close(ours, theirs, rel, path)
    else:
        assert found == expected or math.isclose(found, expected, rel_tol=rel), path
