"""What a summary says, as plain rows of text. The terminal and the page lay out the same rows."""

from collections.abc import Sequence
from typing import NamedTuple

Row = Sequence[str]


class TextTable(NamedTuple):
    """Without a header, each row is a label and what it labels."""

    title: str
    header: Row
    rows: Sequence[Row]
    alignment: str = "<<"  # for each column: < for words, > for numbers, = for an equation
    remarks: Sequence[str] = ()
    is_titled: bool = False  # whether it needs its title even where space is short
    grades: Sequence[str] = ()  # where the second column is a verdict, how grave each row's is

    def without_empty_columns(self) -> "TextTable":
        kept = [at for at in range(len(self.alignment)) if any(row[at] for row in self.rows)]
        return self._replace(
            header=[self.header[at] for at in kept],
            rows=[[row[at] for at in kept] for row in self.rows],
            alignment="".join(self.alignment[at] for at in kept),
        )
