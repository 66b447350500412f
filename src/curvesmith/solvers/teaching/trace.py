"""The steps that gradient descent or a grid search took."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, overload

from curvesmith.kernels.arrays import Indices, Matrix, Vector


class Update(NamedTuple):
    """The move that follows a step: each of `values` goes down by `rate` times its `gradient`."""

    rate: float
    values: Mapping[str, float]  # the parameters, or the rescaled ones
    gradient: Mapping[str, float]  # with mini-batches, summed over the epoch's batches


class Step(NamedTuple):
    epoch: int  # for a grid, the number of the improvement
    params: Mapping[str, float]
    gradient: Mapping[str, float] | None  # of the mean loss; a grid has none
    loss: float  # the mean loss at `params`
    update: Update | None = None  # the last step and a grid's have none


class Moves(NamedTuple):
    """What descent really followed, with a row for each step. The last step's is never made."""

    names: tuple[str, ...]
    values: Matrix
    gradients: Matrix
    rates: Vector
    reached: Matrix  # the values that each move led to, within any bounds
    batches: int = 1  # in each epoch
    scaling: Matrix | None = None  # the parameters are the first step's plus scaling @ values
    rescaled: tuple[int, ...] = ()  # the epochs at which that gave way to a new one, from zero
    is_smoothed: bool = False  # whether the loss had its corners rounded off


@dataclass(frozen=True, eq=False)
class Trace(Sequence[Step]):
    """A sequence of steps, also available as arrays with a row for each."""

    solver: Literal["descent", "grid"]
    names: tuple[str, ...]
    epochs: Indices
    points: Matrix
    gradients: Matrix | None
    losses: Vector
    moves: Moves | None = None
    rate: float | None = None  # if one was given
    diverged: bool = False
    # Where several rates were compared: the run of each, this one's included.
    runs: tuple["Trace", ...] = ()
    # For a grid that was given ranges: each one's ends, and those on which the best point lies.
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    edges: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.epochs)

    @overload
    def __getitem__(self, index: int) -> Step: ...

    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...

    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        names, moves, update = self.names, self.moves, None
        if moves and range(len(self))[index] < len(self) - 1:
            update = Update(
                float(moves.rates[index]),
                _named(moves.names, moves.values[index]),
                _named(moves.names, moves.gradients[index]),
            )
        return Step(
            int(self.epochs[index]),
            _named(names, self.points[index]),
            None if self.gradients is None else _named(names, self.gradients[index]),
            float(self.losses[index]),
            update,
        )

    def __repr__(self) -> str:
        return f"<Trace of {self.solver}: {len(self):,} steps>"

    @property
    def overshoots(self) -> bool:
        """Whether the last steps cross the minimum: the loss rises, or the gradient turns back."""
        if self.gradients is None or len(self) < 2:
            return False
        last = slice(-10, None)
        losses, gradients = self.losses[last], self.gradients[last]
        if self.moves and self.moves.batches == 1:
            # Of a long run, neighbouring records are many epochs apart. The last two never are.
            return bool((losses[1:] > losses[:-1]).any() or gradients[-1] @ gradients[-2] < 0)
        return bool((losses[1:] > losses[:-1]).any())


def _named(names: Sequence[str], values: Vector) -> dict[str, float]:
    return dict(zip(names, values.tolist(), strict=True))
