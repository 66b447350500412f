"""A block of rows: the unit that every pass over the data works on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from curvesmith.io.table import Places, place_array, take_places
from curvesmith.kernels.arrays import Column, Columns, Matrix
from curvesmith.kernels.evaluate.survey import survey

UNWEIGHTED = np.empty(0)
SIZE, CLUSTER = "size", "cluster"  # roles: trials or exposure, and a number for each cluster
SIGMA_X = "sigma_x"  # a role too: the standard deviation of x
# A block is small enough to stay in the last cache, and large enough that Python's share is small.
FEWEST_CELLS, MOST_CELLS, FEWEST_ROWS = 2**16, 2**20, 2**12


@dataclass(slots=True)
class Block:
    """Finite numbers with positive weights. They may be views of the caller's arrays."""

    x: Columns  # columns by rows
    y: Column
    weight: Column  # empty if there are no weights
    places: Places  # what the user calls each row
    known_bounds: Matrix | None = field(default=None, repr=False)
    # Further values for each row, by their role. They follow the rows wherever those go.
    roles: Mapping[str, Column] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def bounds(self) -> Matrix:
        """The lows and the highs of x's columns and then y."""
        if self.known_bounds is None:
            self.known_bounds = survey(self.x, self.y)[0]
        return self.known_bounds

    @property
    def weights(self) -> Column:
        """A weight for every row, even if there are none."""
        return self.weight if len(self.weight) else np.ones(len(self))

    def take(self, rows: NDArray[np.integer] | slice) -> "Block":
        """Some of the rows: a copy for an array of indices, a view for a slice."""
        weight = self.weight[rows] if len(self.weight) else UNWEIGHTED
        # Indexing one column is several times quicker than indexing a matrix of one.
        x = self.x[0][rows][np.newaxis] if len(self.x) == 1 else self.x[:, rows]
        roles = {name: values[rows] for name, values in self.roles.items()}
        return Block(x, self.y[rows], weight, take_places(self.places, rows), None, roles)

    def copy(self) -> "Block":
        roles = {name: values.copy() for name, values in self.roles.items()}
        return Block(
            self.x.copy(), self.y.copy(), self.weight.copy(), self.places, self.known_bounds, roles
        )

    def having(
        self, *, x: Columns | None = None, y: Column | None = None, weight: Column | None = None
    ) -> "Block":
        """The same rows with other values."""
        return Block(
            self.x if x is None else x,
            self.y if y is None else y,
            self.weight if weight is None else weight,
            self.places,
            self.known_bounds if x is None and y is None else None,
            self.roles,
        )


def join(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    return Block(
        np.concatenate([block.x for block in blocks], axis=1),
        np.concatenate([block.y for block in blocks]),
        np.concatenate([block.weight for block in blocks]),
        np.concatenate([place_array(block.places) for block in blocks]),
        roles={
            name: np.concatenate([block.roles[name] for block in blocks])
            for name in blocks[0].roles
        },
    )


def even_slices(count: int, columns: int) -> list[slice]:
    """Equal blocks, in an even number so that threads finish together."""
    cells = count * (columns + 1)
    if cells <= 2 * FEWEST_CELLS:
        return [slice(0, count)]
    parts = max(-(-cells // MOST_CELLS), min(cells // FEWEST_CELLS, 8))
    parts = min(parts + parts % 2, max(count // FEWEST_ROWS, 2))
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]
