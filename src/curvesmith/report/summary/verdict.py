"""A fit's notes in a few words, to stand beside its numbers."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from curvesmith.errors import Note
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.measures import r_squared

# From the gravest down. A code that is not here is spelled out as it is, and comes last.
WORDS = {
    "not-converged": "not converged",
    "not-identifiable": "not determined",
    "grid-edge": "on the grid's edge",
    "not-unique": "one of equal fits",
    "several-solutions": "other fits as good",
    "explains-little": "explains little",
    "plateau-not-reached": "plateau not reached",
    "residual-pattern": "misses the shape",
    "at-bound": "at a bound",
    "influential-row": "rests on one row",
    "autocorrelation": "errors correlated",
    "unequal-scatter": "uneven scatter",
    "extrapolation": "beyond the data",
}
# These tell what was done, and cast no shadow on the answer.
HARMLESS = {"rows-skipped", "rows-excluded", "start-overruled", "constant-e"}
# With R² below this, a curve's shape is mostly noise, as in a well that never responded.
LITTLE_EXPLAINED = 0.3


class Verdict(NamedTuple):
    words: str
    grade: Literal["good", "doubtful", "bad"]


FAILED = Verdict("failed", "bad")


def verdict_of(codes: Iterable[str], explained: float | None = None) -> Verdict:
    """`explained` is R², for a model that has a shape to be mistaken about."""
    found = [code for code in codes if code not in HARMLESS]
    found += ["explains-little"] * (explained is not None and explained < LITTLE_EXPLAINED)
    if not found:
        return Verdict("no warnings", "good")
    gravest = next((code for code in WORDS if code in found), found[0])
    is_bad = gravest == "explains-little" or any(Note(code, "").casts_doubt for code in found)
    return Verdict(in_words(gravest), "bad" if is_bad else "doubtful")


def verdict_on(estimate: Estimate, notes: Iterable[Note] | None = None) -> Verdict:
    if (trace := estimate.solution.trace) and trace.diverged:
        return Verdict("diverged", "bad")
    codes = [note.code for note in (estimate.notes if notes is None else notes)]
    return verdict_of(codes, None if estimate.model.linear else r_squared(estimate))


def in_words(code: str) -> str:
    return WORDS.get(code, code.replace("-", " "))
