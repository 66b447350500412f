"""The data that the workbench was given or sent, each under a key that only the server makes.

No request names a path. A document never changes: an edit makes a new one, as undo needs.
"""

import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from curvesmith.api.spec import FitSpec
from curvesmith.errors import InputError
from curvesmith.io import ReadOptions, Table
from curvesmith.io.opening import files_of
from curvesmith.workbench.caches import CachedTable, Recent
from curvesmith.workbench.sheet import Edit, Sheet

MOST_STORED_BYTES = 2 << 30
TABLES_KEPT, SHEETS_KEPT = 3, 2
LONGEST_NAME = 60


@dataclass(frozen=True)
class Document:
    key: str
    name: str  # as the copied command spells it
    path: str
    origin: str  # "given", "sent", "example" or "edited"


class Documents:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._documents: dict[str, Document] = {}
        self._tables: Recent[Table] = Recent(TABLES_KEPT)
        self._sheets: Recent[Sheet] = Recent(SHEETS_KEPT)
        # For each edited document: the one before it, if any, how that was read, and the edits.
        self._sources: dict[str, tuple[Document | None, ReadOptions, Sequence[Edit]]] = {}
        self._written: list[Path] = []

    def __getitem__(self, key: str) -> Document:
        if key not in self._documents:
            raise InputError("The workbench no longer has this data. Open it again.")
        return self._documents[key]

    def add(self, name: str, path: str, origin: str, key: str = "") -> Document:
        document = Document(key or secrets.token_hex(8), name, path, origin)
        self._documents[document.key] = document
        return document

    @property
    def room(self) -> int:
        used = sum(path.stat().st_size for path in self._folder.glob("sent-*/*"))
        return MOST_STORED_BYTES - used

    @contextmanager
    def receiving(self, name: str) -> Iterator[tuple[BinaryIO, Document]]:
        """A file to fill, of which nothing is kept if that fails."""
        key = secrets.token_hex(8)
        path = self._folder / f"sent-{key}" / _plain_name(name)
        path.parent.mkdir()
        try:
            with path.open("wb") as file:
                yield file, self.add(path.name, str(path), "sent", key)
        except BaseException:
            self._documents.pop(key, None)
            shutil.rmtree(path.parent)
            raise

    def edited(self, before: Document | None, read: ReadOptions, edits: Sequence[Edit]) -> Document:
        """With no document before it, the edits are to a blank sheet."""
        key, stem = secrets.token_hex(8), Path(_plain_name(before.name if before else "")).stem
        name = f"{stem.removesuffix('-edited')}-edited.csv" if stem != "data" else "data.csv"
        document = Document(key, name, str(self._folder / key / name), "edited")
        self._sources[key] = before, read, edits
        self.sheet(document, read)
        self._documents[key] = document
        return document

    def sheet(self, document: Document, read: ReadOptions) -> Sheet:
        if document.origin == "edited":
            return self._sheets.get(document.key, lambda: self._replayed(document))
        key = document.key, read, self._stamps(document)
        return self._sheets.get(key, lambda: Sheet.of(self.table(document, FitSpec(read=read))))

    def _replayed(self, document: Document) -> Sheet:
        before, read, edits = self._sources[document.key]
        history = [edits]
        while before and before.origin == "edited" and before.key not in self._sheets:
            before, read, edits = self._sources[before.key]
            history.append(edits)
        sheet = self.sheet(before, read) if before else Sheet.blank()
        for each in filter(None, reversed(history)):
            sheet = sheet.edited(each)
        return sheet

    def table(self, document: Document, spec: FitSpec, by: Sequence[str] = ()) -> Table:
        """Read again only if the file has changed, or the columns, which may pick another table."""
        path = self.file(document)  # first, since it may wait for a sheet that waits for a table
        key = document.key, spec.read, repr((spec.x, spec.y, by)), self._stamps(document)
        return self._tables.get(
            key, lambda: CachedTable(spec._replace(data=str(path)).table(list(by)))
        )

    def file(self, document: Document) -> Path:
        """An edited document is on disk only while it is among the last few used."""
        path = Path(document.path)
        if document.origin == "edited" and not path.exists():
            path.parent.mkdir(exist_ok=True)
            self.sheet(document, ReadOptions()).write(draft := path.with_name(secrets.token_hex(8)))
            draft.replace(path)
            self._written.append(path)
            while len(self._written) > 2 * TABLES_KEPT:
                self._written.pop(0).unlink(missing_ok=True)
        return path

    def _stamps(self, document: Document) -> tuple[object, ...]:
        paths = [document.path] if document.origin != "given" else files_of(document.path)
        found = (path for each in paths if (path := Path(each).expanduser()).is_file())
        return tuple((path.stat().st_mtime_ns, path.stat().st_size) for path in found)


def _plain_name(name: str) -> str:
    """Only a file's own name, with nothing that a path, a glob or an option would make more of."""
    plain = re.sub(r'[\x00-\x1f\x7f\ud800-\udfff*?\[\]<>:"|]', "_", PureWindowsPath(name).name)
    return plain[-LONGEST_NAME:].lstrip("-~. ") or "data.csv"
