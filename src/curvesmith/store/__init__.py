"""Saved models: versioned JSON that holds no rows.

The file keeps the curve as it was fitted, to every digit, so a loaded model predicts exactly as
the original did. A checksum over the content tells a damaged file from a whole one.
"""

import json
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from curvesmith.errors import InputError
from curvesmith.files import PathLike, replacing
from curvesmith.inference.estimate import Estimate
from curvesmith.store.content import content_of, estimate_from
from curvesmith.store.migrations import MIGRATIONS

FORMAT = "curvesmith model"
VERSION = 2
LARGEST_FILE = 2**28


def save(estimate: Estimate, path: PathLike) -> None:
    content = _plain(content_of(estimate))
    document = {"format": FORMAT, "version": VERSION, **content, "checksum": checksum(content)}
    with replacing(path) as file:
        file.write(json.dumps(document, indent=1, allow_nan=False).encode() + b"\n")


def load(path: PathLike) -> Estimate:
    name = os.fspath(path)
    try:
        with Path(path).expanduser().open("rb") as file:
            document = json.loads(file.read(LARGEST_FILE))
        kind, version = document.pop("format"), document.pop("version")
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        kind = version = None
    if kind != FORMAT or type(version) is not int:
        raise InputError(
            f"{name} is not a saved model, or it is damaged. Use a file written by --save or "
            "Fit.save."
        )
    if version > VERSION:
        raise InputError(
            f"{name} has format version {version}, and is from a newer curvesmith. Upgrade to "
            "open it."
        )
    try:
        if version < 1 or document.pop("checksum") != checksum(document):
            raise ValueError("the checksum does not match")
        for migrate in MIGRATIONS[version - 1 :]:
            document = migrate(document)
        return estimate_from(document)
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        StopIteration,
    ) as error:
        raise InputError(
            f"{name} is damaged or was edited ({error}). Restore it, or fit and save the model "
            "again."
        ) from error


def checksum(content: dict[str, Any]) -> str:
    import hashlib

    # Other JSON tools may reorder keys, and write 1.0 as 1.
    canonical = json.dumps(json.loads(json.dumps(content), parse_int=float), sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()


def _plain(value: Any) -> Any:
    """JSON's own types. Infinity, which it lacks, becomes text that `float` reads back."""
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if hasattr(value, "_asdict"):
        return _plain(value._asdict())
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, float):
        return value + 0.0 if math.isfinite(value) else str(value)
    return value
