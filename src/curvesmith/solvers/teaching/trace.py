"""The steps that gradient descent or a grid search took."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, overload

from curvesmith.kernels.arrays import Indices, Matrix, Vector


class Step(NamedTuple):
    epoch: int  # for a grid, the number of the improvement
    params: Mapping[str, float]
    gradient: Mapping[str, float] | None  # of the mean loss; a grid has none
    loss: float  # the mean loss at `params`


@dataclass(frozen=True, eq=False)
class Trace(Sequence[Step]):
    """A sequence of steps, also available as arrays with a row for each."""

    solver: Literal["descent", "grid"]
    names: tuple[str, ...]
    epochs: Indices
    points: Matrix
    gradients: Matrix | None
    losses: Vector

    def __len__(self) -> int:
        return len(self.epochs)

    @overload
    def __getitem__(self, index: int) -> Step: ...

    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...

    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        gradient = None if self.gradients is None else self._named(self.gradients[index])
        return Step(
            int(self.epochs[index]),
            self._named(self.points[index]),
            gradient,
            float(self.losses[index]),
        )

    def __repr__(self) -> str:
        return f"<Trace of {self.solver}: {len(self):,} steps>"

    def _named(self, values: Vector) -> dict[str, float]:
        return dict(zip(self.names, values.tolist(), strict=True))
