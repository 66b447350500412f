"""Dask data frames, whose partitions are converted and summarised where they live."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any
from uuid import uuid4

from curvesmith.io.cells.columns import ColumnReader
from curvesmith.io.cells.kinds import kind_of_cells
from curvesmith.io.cells.raw import Cells, Where
from curvesmith.io.frames.arrays import as_cells
from curvesmith.io.names import unique_names
from curvesmith.io.options import ReadOptions
from curvesmith.io.table import Chunk, Kind, Result, Table, Wanted


class DaskTable(Table):
    fits_in_memory = False
    is_distributed = True

    def __init__(self, frame: Any, options: ReadOptions) -> None:
        self._frame = frame
        self._options = options
        self.names = unique_names(frame.columns)
        self.description = f"Dask, {frame.npartitions} partitions"
        self._lengths: tuple[int, ...] | None = None
        self._samples: dict[str, Cells] = {}

    def kind(self, name: str) -> Kind:
        name = self.find(name)
        return self._declared_kind(name) or kind_of_cells(self._sample(name), self._options)

    def chunks(self, wanted: Wanted) -> Iterator[Chunk]:
        return (task.compute() for task in self._tasks(wanted, _unchanged))

    def map(self, wanted: Wanted, function: Callable[[Chunk], Result]) -> Iterator[Result]:
        import dask

        results: tuple[Result, ...] = dask.compute(*self._tasks(wanted, function))
        return iter(results)

    def _tasks(self, wanted: Wanted, function: Callable[[Chunk], object]) -> list[Any]:
        import dask

        wanted = [(self.find(name), kind) for name, kind in wanted]
        names = list(dict.fromkeys(name for name, _ in wanted))
        partitions = self._select(names).to_delayed()
        if self._lengths is None:
            # Rows are numbered through the whole frame, which takes one count of each partition.
            self._lengths = dask.compute(*(dask.delayed(len)(part) for part in partitions))
        columns = [(name, names.index(name), self._reader(name, kind)) for name, kind in wanted]
        task = _PartitionTask(columns, function, sum(self._lengths))
        run = dask.delayed(task, name=f"curvesmith-{uuid4().hex}", traverse=False)
        starts = accumulate(self._lengths, initial=0)
        return [run(part, start) for part, start in zip(partitions, starts, strict=False)]

    def _select(self, names: list[str]) -> Any:
        return self._frame.iloc[:, [self.names.index(name) for name in names]]

    def _declared_kind(self, name: str) -> Kind | None:
        """What the column's dtype says, which for text and objects is nothing."""
        code = self._frame.dtypes.iloc[self.names.index(name)].kind
        return "number" if code in "fiubm" else "date" if code == "M" else None

    def _sample(self, name: str) -> Cells:
        """The column in the first partition that has anything in it."""
        if name not in self._samples:
            for partition in self._select([name]).to_delayed():
                cells = self._samples[name] = as_cells(partition.compute(), name)
                if kind_of_cells(cells, self._options) != "empty":
                    break
        return self._samples[name]

    def _reader(self, name: str, kind: Kind) -> ColumnReader:
        reader = ColumnReader(kind, self._options)
        if kind in ("number", "date") and self._declared_kind(name) is None:
            # Partitions are read apart, so all start from the conventions of the first.
            reader.learn(self._sample(name))
        return reader


@dataclass(frozen=True, eq=False)
class _PartitionTask:
    # Each wanted column's name, position in the partition, and reader.
    columns: Sequence[tuple[str, int, ColumnReader]]
    function: Callable[[Chunk], object]
    total_rows: int

    def __call__(self, partition: Any, start: int) -> object:
        stop = start + len(partition)
        places = range(start + 1, stop + 1)
        columns = tuple(
            reader.read_alone(as_cells(partition.iloc[:, position], name), Where(name, places))
            for name, position, reader in self.columns
        )
        return self.function(Chunk(columns, places, stop / max(self.total_rows, 1)))


def _unchanged(chunk: Chunk) -> Chunk:
    return chunk
