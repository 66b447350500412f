"""Dask data frames, whose partitions are converted and summarised where they live."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import accumulate
from typing import Any
from uuid import uuid4

from curvesmith.io.cells.kinds import kind_of_cells
from curvesmith.io.cells.raw import Cells
from curvesmith.io.conversion import Converter, RawChunk
from curvesmith.io.frames.arrays import as_cells
from curvesmith.io.names import unique_names
from curvesmith.io.options import ReadOptions
from curvesmith.io.sieve import Sieve, require_met, unmet_among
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

    def chunks(self, wanted: Wanted, sieve: Sieve | None = None) -> Iterator[Chunk]:
        return (task.compute() for task in self._tasks(wanted, _unchanged, sieve))

    def map(
        self, wanted: Wanted, function: Callable[[Chunk], Result], sieve: Sieve | None = None
    ) -> Iterator[Result]:
        import dask

        results: tuple[Result, ...] = dask.compute(*self._tasks(wanted, function, sieve))
        return iter(results)

    def _tasks(
        self, wanted: Wanted, function: Callable[[Chunk], object], sieve: Sieve | None
    ) -> list[Any]:
        import dask

        wanted = [(self.find(name), kind) for name, kind in wanted]
        converter = Converter(wanted, sieve, self._options, self.kind)
        names = list(dict.fromkeys(name for name, _ in converter.needed))
        partitions = self._select(names).to_delayed()
        if self._lengths is None:
            # Rows are numbered through the whole frame, which takes one count of each partition.
            self._lengths = dask.compute(*(dask.delayed(len)(part) for part in partitions))
        if sieve:
            require_met(unmet_among(sieve.rows, range(1, sum(self._lengths) + 1)), "row")
        for reader, (name, kind) in zip(converter.readers, converter.needed, strict=True):
            if kind in ("number", "date") and self._declared_kind(name) is None:
                # Partitions are read apart, so all start from the conventions of the first.
                reader.learn(self._sample(name))
        task = _PartitionTask(converter, names, function, sum(self._lengths))
        run = dask.delayed(task, name=f"curvesmith-{uuid4().hex}", traverse=False)
        starts = accumulate(self._lengths, initial=0)
        return [run(part, start) for part, start in zip(partitions, starts, strict=False)]

    def _select(self, names: list[str]) -> Any:
        return self._frame.iloc[:, [self.names.index(name) for name in names]]

    def _declared_kind(self, name: str) -> Kind | None:
        """What the column's dtype says, which for text and objects is nothing."""
        code = self._frame.dtypes.iloc[self.names.index(name)].kind
        if code in "fiu" and self._options.date_format:
            return None  # They may be the likes of 20240325.
        return "number" if code in "fiubm" else "date" if code == "M" else None

    def _sample(self, name: str) -> Cells:
        """The column in the first partition that has anything in it."""
        if name not in self._samples:
            for partition in self._select([name]).to_delayed():
                cells = self._samples[name] = as_cells(partition.compute(), name)
                if kind_of_cells(cells, self._options) != "empty":
                    break
        return self._samples[name]


@dataclass(frozen=True, eq=False)
class _PartitionTask:
    converter: Converter
    # The partition's columns.
    names: Sequence[str]
    function: Callable[[Chunk], object]
    total_rows: int

    def __call__(self, partition: Any, start: int) -> object:
        stop = start + len(partition)
        columns = [
            as_cells(partition.iloc[:, self.names.index(name)], name)
            for name, _ in self.converter.needed
        ]
        fraction = stop / max(self.total_rows, 1)
        batch = RawChunk(columns, range(start + 1, stop + 1), fraction_read=fraction)
        return self.function(deepcopy(self.converter).convert(batch))


def _unchanged(chunk: Chunk) -> Chunk:
    return chunk
