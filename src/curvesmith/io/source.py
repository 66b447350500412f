"""The bytes of a file or a pipe, unpacked, as often as they are needed."""

import errno
import re
import stat
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO, RawIOBase
from pathlib import Path
from threading import Lock
from typing import IO, TYPE_CHECKING, Any

from curvesmith.errors import InputError
from curvesmith.files import link_loop
from curvesmith.io import limits
from curvesmith.io.names import listed

if TYPE_CHECKING:
    from zipfile import ZipInfo

ZIP = b"PK\x03\x04"
_GZIP = b"\x1f\x8b"
# An archive with one of these is a workbook, or another kind of document.
_DOCUMENT_PARTS = {"[Content_Types].xml", "mimetype", "xl/workbook.xml"}
_NO_TABLE = (
    r"(?i)(?:^|/)(?:\.|__MACOSX/|readme|licen[cs]e|thumbs\.db)|(?:/|\.(?:pdf|md|html?|png|jpe?g))$"
)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report the failure of a library to read `name` as the user's input being at fault."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except BaseException as error:
        # A panic in a Rust library is no `Exception`, and a damaged file can cause one.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        if getattr(error, "errno", None) == errno.ELOOP:
            raise link_loop(name) from error
        reason = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot read {name}: {reason.rstrip('.')}.") from error


class ByteSource:
    """A path, or "-" for standard input."""

    def __init__(self, path: str) -> None:
        self.name = "standard input" if path == "-" else path
        self._copy: _Copy | None = None
        with reading(self.name):
            self._path = Path(path).expanduser().absolute()
            if path == "-":
                self._copy = _Copy(sys.stdin.buffer)
            elif not stat.S_ISREG(self._path.stat().st_mode):
                with self._path.open("rb") as pipe:
                    self._copy = _Copy(pipe)
            self._stamp = self._current_stamp()
            self._stored_size = self._copy.size if self._copy else self._stamp[0]
            with self._open() as stream:
                signature = stream.read(len(ZIP))
                self._member = _only_table(stream, self.name) if signature == ZIP else None
        self.is_packed = signature.startswith(_GZIP) or self._member is not None
        # The file itself, unless the bytes came through a pipe.
        self.paths = () if self._copy else (self._path,)
        self.size = self._unpacked_size() if self.is_packed else self._stored_size

    def start(self, size: int) -> bytes:
        return next(self.pieces(size), (b"", 1.0))[0]

    def pieces(self, size: int) -> Iterator[tuple[bytes, float]]:
        """The content in pieces of `size`, each with the fraction of the file read so far."""
        with reading(self.name), self._open() as stored:
            stream: Any = stored
            if self._member:
                import zipfile

                stream = zipfile.ZipFile(stored).open(self._member)  # noqa: SIM115
            elif self.is_packed:
                import gzip

                stream = gzip.GzipFile(fileobj=stored)
            while True:
                piece = stream.read(size)
                self.require_unchanged()
                if not piece:
                    return
                if self._member:
                    yield piece, stream.tell() / self._member.file_size
                else:
                    yield piece, stored.tell() / max(self._stored_size, stored.tell())

    def for_library(self) -> Path | bytes:
        """The content in a form that a library with its own file handling can take."""
        if self._copy is None and not self.is_packed:
            return self._path
        return self.content()

    def content(self) -> bytes:
        return b"".join(piece for piece, _ in self.pieces(limits.HEAD_BYTES))

    def require_unchanged(self) -> None:
        try:
            is_unchanged = self._current_stamp() == self._stamp
        except OSError:
            is_unchanged = False
        if not is_unchanged:
            raise InputError(
                f"{self.name} changed while it was being read. "
                "Wait until it is complete, or use a copy."
            )

    def _current_stamp(self) -> tuple[int, ...]:
        if self._copy:
            return ()
        status = self._path.stat()
        return status.st_size, status.st_mtime_ns, status.st_ino

    def _open(self) -> Any:
        return _CopyReader(self._copy) if self._copy else self._path.open("rb")

    def _unpacked_size(self) -> int:
        """Exact up to the size at which a file is streamed; gzip's own record wraps at 4 GB."""
        if self._member:
            return self._member.file_size
        size = self._stored_size
        if size <= limits.LARGE_BYTES:
            size = 0
            for piece, _ in self.pieces(limits.HEAD_BYTES):
                size += len(piece)
                if size > limits.LARGE_BYTES:
                    break
        return size


def _only_table(stored: IO[bytes], name: str) -> "ZipInfo | None":
    """The file in a zip archive that can be a table, or `None` if the archive is a document."""
    import zipfile

    members = zipfile.ZipFile(stored).infolist()
    if any(member.filename in _DOCUMENT_PARTS for member in members):
        return None
    tables = [member for member in members if not re.search(_NO_TABLE, member.filename)]
    if len(tables) != 1:
        held = listed([member.filename for member in tables or members], 10)
        raise InputError(
            f"{name} must hold one table, but holds {held or 'nothing'}. Unpack it, and give the "
            "file that you mean."
        )
    if tables[0].flag_bits & 1:
        raise InputError(f"{name} needs a password. Unpack it, and give the file inside.")
    return tables[0]


class _Copy:
    """What came through a pipe. A large copy is a file without a name, so no exit leaves it."""

    def __init__(self, pipe: IO[bytes]) -> None:
        opening = pipe.read(limits.LARGE_BYTES + 1)
        self.file: IO[bytes] = BytesIO(opening)
        self.size = len(opening)
        self.lock = Lock()
        if self.size > limits.LARGE_BYTES:
            import shutil
            import tempfile

            self.file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self.file.close)
            self.file.write(opening)
            shutil.copyfileobj(pipe, self.file, limits.BLOCK_BYTES)
            self.file.flush()
            self.size = self.file.tell()


class _CopyReader(RawIOBase):
    """A position of its own in a copy, as one pass may start while another is under way."""

    def __init__(self, copy: _Copy) -> None:
        self._copy = copy
        self._position = 0

    def read(self, size: int = -1, /) -> bytes:
        with self._copy.lock:
            self._copy.file.seek(self._position)
            piece = self._copy.file.read(size)
        self._position += len(piece)
        return piece

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0, /) -> int:
        self._position = (0, self._position, self._copy.size)[whence] + offset
        return self._position

    def tell(self) -> int:
        return self._position
