"""What the chosen columns mean, and how they become the numbers of a block."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from curvesmith.data.block import CLUSTER, SIGMA_X, SIZE, UNWEIGHTED, Block
from curvesmith.data.clusters import cluster_keys
from curvesmith.data.stacked import Stack
from curvesmith.errors import InputError
from curvesmith.files import PathLike, refuse_overwriting
from curvesmith.io import Chunk, Column, Kind, Labels
from curvesmith.io.cells.zones import UNRECORDED, clock_of, on_clock_of
from curvesmith.io.sieve import Sieve
from curvesmith.io.table import take_places
from curvesmith.kernels.arrays import Columns, Matrix, Vector
from curvesmith.kernels.evaluate.survey import survey

DAY = np.timedelta64(86_400_000_000, "us")
BRIEF_DAYS = 1 / 1440
SKIPS_LISTED = 10
EXCLUDED_KEPT = 1000  # of each chunk, to be drawn
ROLE_SUBJECTS = {
    "weights": "The weight",
    "sigma": "Sigma",
    "sigma_x": "The sigma of x",
    "trials": "The number of trials",
    "exposure": "The exposure",
}


class Variable(NamedTuple):
    """A column of the user's, as a predictor or the response."""

    name: str
    kind: Kind = "number"
    origin: np.datetime64 | None = None  # dates count in days from here
    levels: tuple[str, ...] = ()  # labels become 0/1 columns, one for each level but the first
    zone: str | None = None  # that dates came with, in which case the origin is in UTC

    @property
    def encoded_names(self) -> tuple[str, ...]:
        if self.kind == "text":
            return tuple(f"{self.name}[{level}]" for level in self.levels[1:])
        return (self.name,)

    def with_levels(self, levels: Sequence[str]) -> "Variable":
        if len(levels) == 1:
            raise InputError(
                f"Every value of {self.name!r} is {levels[0]!r}, so it tells no rows apart. "
                "Choose another column."
            )
        return self._replace(levels=tuple(levels))

    def encode(self, column: Column, strict: bool = False) -> Columns:
        """Columns by rows, NaN where missing. An unknown label is missing, unless `strict`."""
        if isinstance(column, Labels):
            return self._indicators(column, strict)
        values: Any = column
        if self.origin is not None:
            values = (on_clock_of(self.zone, column, repr(self.name)) - self.origin) / DAY
        # A two-dimensional array stands for all the predictors at once, and is not copied.
        return np.asarray(values.T if values.ndim == 2 else values[np.newaxis], np.float64)

    def _indicators(self, column: Labels, strict: bool) -> Columns:
        position = {level: index for index, level in enumerate(self.levels)}
        ours = np.array([*(position.get(level, -1) for level in column.levels), -1])[column.codes]
        if strict and len(strangers := column.codes[(ours < 0) & (column.codes >= 0)]):
            raise InputError(
                f"The fit never saw {column.levels[strangers[0]]!r} in {self.name!r}. "
                f"Use one of {', '.join(map(repr, self.levels))}."
            )
        return np.where(ours < 0, np.nan, ours == np.arange(1, len(self.levels))[:, np.newaxis])

    def days_after(self, other: "Variable") -> float:
        """How much later its origin is than that of the same column in another schema."""
        return 0.0 if self.origin is None else float((self.origin - other.origin) / DAY)

    def decode(self, value: float) -> Any:
        """A value of x as the user would give it: a datetime for dates."""
        if self.origin is None:
            return value
        # Days in float64 are good to well under a millisecond, but to a microsecond only briefly.
        step = 1 if abs(value) < BRIEF_DAYS else 1000
        return self._moment(round(value * 86_400e6 / step) * step)

    def _moment(self, microseconds: int) -> Any:
        assert self.origin is not None
        moment = (self.origin + np.timedelta64(microseconds, "us")).item()
        if self.zone in (None, UNRECORDED) or not isinstance(moment, datetime):
            return moment
        return moment.replace(tzinfo=UTC).astimezone(clock_of(self.zone) or UTC)

    def spelled(self, value: float) -> str:
        """A value of x for people to read."""
        if self.origin is None:
            return f"{value:.0f}" if 1e6 <= abs(value) < 1e16 else f"{value:.6g}"
        seconds = round(value * 86_400)
        if self.zone not in (None, UNRECORDED):
            with suppress(OverflowError, AttributeError):  # beyond the years that Python has
                return str(self._moment(seconds * 10**6).replace(microsecond=0))
        moment = self.origin + np.timedelta64(seconds, "s")
        return str(moment.astype("datetime64[s]")).replace("T", " ").removesuffix(" 00:00:00")


class Role(NamedTuple):
    """A number for each row, from the table's columns: its weight, sigma, trials or exposure."""

    name: str  # the option that gave it
    text: str  # as the user gave it
    columns: tuple[str, ...] = ()
    combine: Callable[[Columns], Matrix] | None = None  # a formula of them; else there is just one
    power: int = 1  # a row's weight is multiplied by its value to this power


class Cleaned(NamedTuple):
    block: Block
    skipped: int
    first_skipped: tuple[int, ...]
    kept: NDArray[np.intp] | None = None  # which of the chunk's rows the block has, if not all
    excluded: int = 0
    some_excluded: Block | None = None


class Provenance(NamedTuple):
    """How the rows were taken from the user's data."""

    files: tuple[Path, ...] = ()
    sieve: Sieve | None = None
    stack: Stack | None = None  # where y is several columns
    left_out: tuple[str, ...] = ()  # columns of text that an automatic choice passed over

    def spare(self, output: PathLike | None) -> None:
        """Refuse an output that would replace the data."""
        if output is not None:
            refuse_overwriting(output, self.files)


@dataclass(frozen=True)
class Schema:
    """The meaning of a chunk's columns: the predictors, the response, then those of the roles."""

    predictors: tuple[Variable, ...]
    response: Variable
    weights: Role | None = None
    size: Role | None = None  # what y is counted out of
    place_word: str = "row"
    provenance: Provenance = field(default=Provenance(), compare=False)
    clusters: Variable | None = None  # the last column, which says whose errors go together
    sigma_x: Role | None = None

    @property
    def has_one_axis(self) -> bool:
        """Whether a model of these predictors is one curve over one axis."""
        return len(self.predictors) == 1 and not self.predictors[0].levels

    @property
    def is_dated(self) -> bool:
        return any(each.kind == "date" for each in self.predictors)

    @property
    def roles(self) -> list[Role]:
        return [role for role in (self.weights, self.size, self.sigma_x) if role]

    @property
    def baselines(self) -> dict[str, str]:
        """The label that each category's others are measured against."""
        return {each.name: each.levels[0] for each in self.predictors if each.levels}

    @property
    def role_columns(self) -> list[str]:
        """The columns that only roles use."""
        if not self.roles:
            return []
        names = dict.fromkeys(name for role in self.roles for name in role.columns)
        own = {each.name for each in (*self.predictors, self.response)}
        return [name for name in names if name not in own]

    @property
    def wanted(self) -> list[tuple[str, Kind]]:
        variables = [(each.name, each.kind) for each in (*self.predictors, self.response)]
        variables += [(name, "number") for name in self.role_columns]
        return variables + ([(self.clusters.name, self.clusters.kind)] if self.clusters else [])

    @property
    def encoded_names(self) -> tuple[str, ...]:
        return tuple(name for predictor in self.predictors for name in predictor.encoded_names)

    @property
    def encoded_variables(self) -> list[Variable]:
        """The predictor behind each encoded column."""
        return [predictor for predictor in self.predictors for _ in predictor.encoded_names]

    def encode_predictors(self, columns: Sequence[Column], strict: bool = False) -> Columns:
        parts = [
            each.encode(column, strict)
            for each, column in zip(self.predictors, columns, strict=False)
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def clean(self, chunk: Chunk) -> Cleaned:
        """The usable rows: those not excluded, with no missing value and a weight above zero."""
        if chunk.excluded is None or not chunk.excluded.any():
            return self._usable(chunk)
        included, excluded = np.flatnonzero(~chunk.excluded), np.flatnonzero(chunk.excluded)
        cleaned = self._usable(chunk.take(included))
        return cleaned._replace(
            kept=included if cleaned.kept is None else included[cleaned.kept],
            excluded=len(excluded),
            some_excluded=self.drawable(chunk, excluded)[0],
        )

    def drawable(self, chunk: Chunk, rows: NDArray[np.intp]) -> tuple[Block, NDArray[np.intp]]:
        """Some of these rows that have a place in a picture, unweighted, and their indices."""
        rows = rows[:: len(rows) // EXCLUDED_KEPT + 1]
        block, columns = self._unchecked(chunk.take(rows))
        if self.size:
            with np.errstate(all="ignore"):
                block.y = block.y / _role_values(self.size, columns, len(rows))
        finite = np.flatnonzero(np.isfinite(block.x).all(axis=0) & np.isfinite(block.y))
        return block.take(finite), rows[finite]

    def _usable(self, chunk: Chunk) -> Cleaned:
        block = self.encode(chunk)
        x, y, weight = block.x, block.y, block.weight
        block.known_bounds, finite = survey(x, y)
        if finite and (not len(weight) or weight.min() > 0):
            return Cleaned(block, 0, ())

        usable = weight > 0 if len(weight) else np.ones(len(y), bool)
        for values, high in zip((*x, y), block.bounds[1], strict=True):
            if high == np.inf:
                usable &= np.isfinite(values)
        skipped = np.flatnonzero(~usable)
        for name, values in zip((*self.encoded_names, self.response.name), (*x, y), strict=True):
            remedy = "Correct it, or leave it blank to skip the row"
            self._refuse(chunk, skipped[np.isinf(values[skipped])], f"{name!r} is infinite", remedy)
        first_skipped = tuple(map(int, take_places(chunk.places, skipped[:SKIPS_LISTED])))
        kept = np.flatnonzero(usable)
        return Cleaned(block.take(kept), len(skipped), first_skipped, kept)

    def encode(self, chunk: Chunk) -> Block:
        """Every row as numbers, NaN where missing. A count becomes one for each unit of size."""
        block, columns = self._unchecked(chunk)
        y = block.y
        if self.weights:
            values = self._values(self.weights, columns, chunk)
            block.weight = values if self.weights.power == 1 else 1 / values**-self.weights.power
        if self.size:
            size = self._values(self.size, columns, chunk)
            cause = f"{self.response.name!r} has a count but the {self.size.name} is zero"
            self._refuse(chunk, np.flatnonzero((size == 0) & (abs(y) > 0)), cause, "Correct one")
            with np.errstate(invalid="ignore"):
                block.y, block.weight, block.roles = y / size, block.weights * size, {SIZE: size}
        if self.sigma_x:
            sigmas = self._values(self.sigma_x, columns, chunk)
            block.roles, block.y = {SIGMA_X: sigmas}, np.where(np.isnan(sigmas), np.nan, y)
        if self.clusters:
            keys = cluster_keys(chunk.columns[-1])
            block.roles = {**block.roles, CLUSTER: keys}
            block.y = np.where(np.isnan(keys), np.nan, block.y)
        return block

    def _unchecked(self, chunk: Chunk) -> tuple[Block, dict[str, Any]]:
        """The encoded x and y and, if there are roles, every column by its name."""
        response = len(chunk.columns) - 1 - len(extra := self.role_columns) - bool(self.clusters)
        x = self.encode_predictors(chunk.columns[:response])
        y = self.response.encode(chunk.columns[response])[0]
        block = Block(x, y, UNWEIGHTED, chunk.places)
        if not self.roles:
            return block, {}
        names = (*self.encoded_names, self.response.name, *extra)
        return block, dict(zip(names, (*x, y, *chunk.columns[response + 1 :]), strict=False))

    def _values(self, role: Role, columns: Mapping[str, Any], chunk: Chunk) -> Vector:
        values = _role_values(role, columns, len(chunk.places))
        if not (values.min(initial=1) > 0 and values.max(initial=1) < np.inf):
            what, rule = (
                ROLE_SUBJECTS[role.name],
                "above zero" if role.power < 0 else "zero or more",
            )
            remedy = f"It must be finite and {rule}; leave it blank to skip the row"
            self._refuse(chunk, np.flatnonzero(values < 0), f"{what} is negative", remedy)
            self._refuse(chunk, np.flatnonzero(values == np.inf), f"{what} is infinite", remedy)
            if role.power < 0:
                self._refuse(chunk, np.flatnonzero(values == 0), f"{what} is zero", remedy)
        return values

    def _refuse(self, chunk: Chunk, rows: NDArray[np.intp], cause: str, remedy: str) -> None:
        rows = rows if chunk.excluded is None else rows[~chunk.excluded[rows]]
        if len(rows):
            raise InputError(f"{cause} in {self.place_word} {chunk.places[rows[0]]:,}. {remedy}.")


def _role_values(role: Role, columns: Mapping[str, Any], count: int) -> Vector:
    given = [columns[name] for name in role.columns]
    if role.combine:
        given = list(role.combine(np.array(given, np.float64).reshape(len(given), count)))
    return np.asarray(given[0], np.float64)
