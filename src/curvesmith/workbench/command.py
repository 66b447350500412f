"""What the workbench needs of the `fit` command, which the command line supplies.

The page's state is that command's arguments, and the command's own parser reads them. So a new
option appears by itself, and the copied command cannot mean anything else than what is on screen.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from curvesmith.api.groups import GroupFits
from curvesmith.api.spec import FitSpec
from curvesmith.data.schema import Schema
from curvesmith.io import Table
from curvesmith.report.scenes.options import PlotOptions
from curvesmith.result import Fit


class Option(NamedTuple):
    flag: str
    metavar: str  # empty for a switch; it ends in ... if the option may be repeated
    help: str
    is_number: bool = False


class Job(NamedTuple):
    spec: FitSpec
    by: list[str]
    questions: Callable[[Schema], dict[str, Any]]  # the keywords of a summary
    look: PlotOptions

    @property
    def is_grouped(self) -> bool:
        return bool(self.by or self.spec.each)

    def pooled(self) -> "Job":
        """With several y columns as replicates, for what cannot take each of them apart."""
        pool = self.spec.pool or bool(self.spec.each)
        return self._replace(spec=self.spec._replace(each=False, pool=pool))


class Command(Protocol):
    @property
    def options(self) -> Sequence[Option]:
        """Those that name no file. No other ever reaches `understand`."""

    def understand(self, arguments: Sequence[str]) -> Job: ...

    def residual_rows(self, table: Table, result: Fit | GroupFits) -> Iterator[bytes]: ...
