"""Lists, arrays and series of any library as cells, without a copy where they are numbers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from curvesmith.errors import InputError
from curvesmith.io.cells.dates import FINE_MOMENT, MOMENT
from curvesmith.io.cells.raw import Cells, Texts, texts_of
from curvesmith.io.cells.zones import common_zone, name_of, with_zone, zone_of

if TYPE_CHECKING:
    import polars as pl

# Durations are counted in days, as dates are.
_DAY = np.timedelta64(1, "D")


def library_of(value: object) -> str:
    """The table library that `value` comes from, found without importing any."""
    packages = (base.__module__.partition(".")[0] for base in type(value).__mro__)
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow", "dask")), "")


def column_names(frame: Any) -> list[Any]:
    """The keys of a pandas, Polars, Arrow or Dask table."""
    return list(frame.column_names if library_of(frame) == "pyarrow" else frame.columns)


def as_cells(values: Any, name: str) -> Cells:
    if isinstance(values, list | tuple):
        return _from_sequence(values, name)
    if isinstance(values, np.ndarray):
        return _from_numpy(values, name)
    if isinstance(values, range):
        return np.arange(values.start, values.stop, values.step)
    library = library_of(values)
    if library == "dask":
        return as_cells(values.compute(), name)
    if library and len(shape := getattr(values, "shape", ())) == 2:
        _require_column(shape, name)
        values = values.iloc[:, 0] if library == "pandas" else values[column_names(values)[0]]
    if library == "pandas" and hasattr(values, "dtype"):
        return _from_pandas(values, name)
    if library == "pyarrow" and getattr(getattr(values, "type", None), "tz", None):
        # Polars refuses a zone such as +05:30.
        return with_zone(_moments(np.asarray(values)), values.type.tz)
    if library in ("polars", "pyarrow") and hasattr(values, "__len__"):
        import polars as pl

        return _from_polars(pl.Series(values), name)
    if hasattr(values, "__array__"):
        return _from_numpy(np.asarray(values), name)
    if isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping | Set):
        return _from_sequence(list(values), name)
    raise InputError(f"{name} must be a list, array or series, not a {type(values).__name__}.")


def _require_column(shape: tuple[int, ...], name: str) -> None:
    if not shape or shape[1:] not in ((), (1,)):
        raise InputError(f"{name} must be one column of values, but its shape is {shape}.")


def _from_sequence(values: list[Any] | tuple[Any, ...], name: str) -> Cells:
    if values and isinstance(values[0], str):
        return _from_objects(values, name)
    try:
        array = np.array(values)
    except ValueError:
        raise InputError(f"{name} must be one column of values, not lists of them.") from None
    # NumPy would turn the numbers beside a word into text.
    return _from_numpy(np.array(values, object) if array.dtype.kind in "US" else array, name)


def _from_numpy(values: NDArray[Any], name: str) -> Cells:
    _require_column(values.shape, name)
    array = np.asarray(values).reshape(-1)
    kind = array.dtype.kind
    if kind in "cV":
        raise InputError(f"{name} must hold real numbers, dates or text, not {array.dtype}.")
    # The first test spares a plain array the slow import of numpy.ma.
    if (
        type(values) is not np.ndarray
        and isinstance(values, np.ma.MaskedArray)
        and values.mask.any()
    ):
        blank = np.array("NaT", array.dtype) if kind in "mM" else np.nan if kind in "fiub" else None
        return _from_numpy(np.where(values.mask.reshape(-1), blank, array), name)  # type: ignore[arg-type]
    if kind in "fiu":
        return array
    if kind == "b":
        return array.view(np.uint8)
    if kind == "M":
        return with_zone(_moments(array), zone_of(array))
    if kind == "m":
        try:
            return np.asarray(array / _DAY)
        except (TypeError, OverflowError):
            raise InputError(f"{name} is in {array.dtype}, which is no number of days.") from None
    return _from_objects(array.tolist(), name)


def _moments(array: NDArray[Any]) -> NDArray[np.datetime64]:
    """In microseconds, which reach any year, unless that would cut something off."""
    coarse = array.astype(MOMENT, copy=False)
    if np.datetime_data(array.dtype)[0] not in ("ns", "ps", "fs", "as"):
        return coarse
    return array.astype(FINE_MOMENT) if (coarse < array).any() else coarse


def _from_pandas(series: Any, name: str) -> Cells:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return _from_numpy(series.to_numpy(), name)
    values = getattr(series, "array", series)
    if dtype.name == "category":
        categories = as_cells(values.categories, name)
        if isinstance(categories, Texts) or categories.dtype.kind != "M":
            labels = np.array([*map(str, values.categories), None])[values.codes]
            return replace(texts_of(labels.tolist()), is_category=True)
        return with_zone(
            np.append(categories, np.datetime64("NaT", "us"))[values.codes], zone_of(categories)
        )
    if dtype.name.startswith("period"):
        return _from_numpy(values.to_timestamp().to_numpy(), name)
    if dtype.name.startswith("datetime64"):
        return with_zone(_moments(values.tz_convert(None).to_numpy()), name_of(values.tz))
    if dtype.kind in "iub" and not values.isna().any():
        return _from_numpy(values.to_numpy(), name)
    if dtype.kind in "fiub":
        return _from_numpy(values.to_numpy(np.float64, na_value=np.nan), name)
    return _from_objects(values.to_numpy(object, na_value=None).tolist(), name)


def _from_polars(series: pl.Series, name: str) -> Cells:
    import polars as pl

    dtype = series.dtype
    if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Time):
        return Texts(series.cast(pl.String), is_category=dtype in (pl.Categorical, pl.Enum))
    if dtype in (pl.Boolean, pl.Decimal, pl.Null, pl.Int128, pl.UInt128):
        series = series.cast(pl.Float64)
    elif not (dtype.is_numeric() or dtype.is_temporal()):
        return _from_objects(series.to_list(), name)
    elif dtype.is_integer() and series.null_count():
        series = series.cast(pl.Float64)
    if isinstance(dtype, pl.Datetime):
        return with_zone(_moments(series.to_numpy()), dtype.time_zone)
    return _from_numpy(series.to_numpy(), name)


def _from_objects(values: list[Any] | tuple[Any, ...], name: str) -> Cells:
    types = set(map(type, values)) - {type(None)}
    if types == {str}:
        return texts_of(values)
    if any(issubclass(held, list | tuple | dict) for held in types):
        raise InputError(f"{name} must be one column of values, not lists of them.")
    cells = [_plain(value) for value in values]
    stored = np.array([cell if isinstance(cell, float) else math.nan for cell in cells])
    if not any(isinstance(cell, str) for cell in cells):
        return stored
    texts = texts_of([None if cell is None else str(cell) for cell in cells], stored)
    zones = {getattr(value, "tzinfo", None) for value in values} - {None}
    return replace(texts, zone=common_zone(name_of(zone) for zone in zones if zone))


def _plain(value: Any) -> float | str | None:
    """A Python object as a number, or as text to be read like a cell of a file."""
    if value is None or value is np.ma.masked or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, np.timedelta64):
        return float(value / _DAY)
    if isinstance(value, timedelta):
        return value / timedelta(days=1)
    if isinstance(value, Real | Decimal | np.bool_):
        try:
            return float(value)
        except OverflowError:
            return -math.inf if value < 0 else math.inf
        except ValueError:  # A signalling NaN.
            return None
    if hasattr(value, "to_timestamp"):
        value = value.to_timestamp()
    if isinstance(value, np.datetime64):
        return str(_moments(np.array([value]))[0])
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)
