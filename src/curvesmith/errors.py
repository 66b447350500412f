"""What can go wrong, and what the user should know when nothing did."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass


class InputError(ValueError):
    """The request or the data is wrong. The message gives the cause and the remedy."""


class FitError(RuntimeError):
    """No answer exists, or the solver diverged."""


class FitWarning(UserWarning):
    """A note that puts the answer in doubt."""


@dataclass(frozen=True)
class Note:
    """Something to know about a fit: a stable `code`, and a `message` with the remedy."""

    code: str
    message: str

    @property
    def casts_doubt(self) -> bool:
        """Whether the note is also raised as a `FitWarning`."""
        return self.code in {"not-unique", "not-identifiable", "not-converged", "grid-edge"}


def warn(notes: Iterable[Note]) -> None:
    """Raise the notes that cast doubt, at the line that called the public function."""
    for note in notes:
        if note.casts_doubt:
            warnings.warn(note.message, FitWarning, stacklevel=3)
