"""A text file as UTF-8 blocks of whole records, whatever its encoding and line ends."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

from curvesmith.errors import InputError
from curvesmith.io import limits
from curvesmith.io.source import ByteSource
from curvesmith.io.text.dialect import Dialect

# Strictest first. With more candidates, short files are often taken for the wrong one.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_CONTROL = re.compile(rb"[\0-\x08]")
_DOS_END_OF_FILE = b"\x1a"
_LONE_RETURN = re.compile(r"\r(?!\n|\Z)")


class Head(NamedTuple):
    """The start of a text file."""

    encoding: str
    lines: list[str]
    # Polars knows LF and CRLF, so only a file with bare CRs has its line ends rewritten.
    has_lone_returns: bool
    # Whether these lines are all that the file has.
    is_whole: bool


def read_head(source: ByteSource, encoding: str | None, line_count: int) -> Head:
    head = source.start(limits.HEAD_BYTES)
    is_whole = len(head) < limits.HEAD_BYTES
    encoding = encoding or _likeliest_encoding(head if is_whole else _whole_characters(head))
    if encoding is None:
        if _CONTROL.search(head):
            raise _not_text(source.name)
        raise InputError(
            f"{source.name} is text, but in neither UTF-8 nor Windows-1252. Give its --encoding, "
            "such as cp1251, cp1250, shift_jis or gbk."
        )
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(head, is_whole)
    except UnicodeError:
        raise wrong_encoding(source.name, encoding) from None
    if text.count("\0") * 10 > len(text):
        raise _not_text(source.name)
    text = text.removeprefix("\ufeff").removesuffix(_DOS_END_OF_FILE.decode())
    if not text.strip():
        raise InputError(f"{source.name} is empty.")
    lines = re.split(r"\r\n?|\n", text, maxsplit=line_count)
    for number, line in enumerate(lines[:line_count], 1):
        if len(line) > limits.MAX_LINE_BYTES:
            raise line_too_long(source.name, number)
    is_whole &= len(lines) <= line_count
    if len(lines) > 1 and not is_whole:
        lines.pop()  # The unsplit rest, or a line cut short.
    return Head(codecs.lookup(encoding).name, lines, bool(_LONE_RETURN.search(text)), is_whole)


def _likeliest_encoding(sample: bytes) -> str | None:
    import charset_normalizer

    # Its own ranking is made for prose, and marks UTF-8 down for a minus sign or a euro.
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1)
    return min((match.encoding for match in matches), key=_ENCODINGS.index, default=None)


def _whole_characters(head: bytes) -> bytes:
    """Half a character at the cut would count against the true encoding."""
    end = len(head)
    while end > 4 and head[end - 1] >= 0x80:
        end -= 4
    return head[:end]


def _not_text(source: str) -> InputError:
    return InputError(
        f"{source} is not a text table, a workbook, JSON or a Parquet file. "
        "If it is text, give its --encoding."
    )


def wrong_encoding(place: str, encoding: str | None) -> InputError:
    return InputError(f"{place} is not valid {encoding}. Give its --encoding, such as cp1252.")


def line_too_long(source: str, line: int) -> InputError:
    return InputError(
        f"{source}, line {line} is longer than the limit of {limits.MAX_LINE_BYTES:,} bytes. "
        "Each row of the table must be on a line of its own."
    )


class TextBlock(NamedTuple):
    # A line that stands in for the header, then whole records.
    data: bytes
    fraction_read: float


def read_blocks(
    source: ByteSource, head: Head, dialect: Dialect, first_line: int, header: bytes
) -> Iterator[TextBlock]:
    """The file from `first_line` on, in at least one block."""
    rest = b""
    is_empty = True
    for piece, fraction in _from_line(_utf8_pieces(source, head), first_line):
        cut = piece.rfind(b"\n") + 1
        # The only copy that a clean block goes through.
        data = b"".join((header, rest, memoryview(piece)[:cut]))
        rest = piece[cut:]
        if not cut or (b'"' in data and data.count(b'"') % 2):
            end = whole_records(data, dialect)
            data, rest = data[:end], data[end:] + rest
        if len(data) > len(header):
            is_empty = False
            yield TextBlock(data, fraction)
        if len(rest) > limits.MAX_LINE_BYTES:
            break  # Whoever splits this last block knows its line, and refuses it.
    if rest or is_empty:
        yield TextBlock(header + rest.removesuffix(_DOS_END_OF_FILE) + b"\n", 1.0)


def whole_records(data: bytes, dialect: Dialect) -> int:
    """Where the last complete record ends. A quote opens a field only at its start."""
    mark, comment = re.escape(dialect.delimiter).encode(), dialect.comment.encode()
    pad = b"" if dialect.is_spaced else b" *+"
    field = rb'(?:%b"(?:[^"]++|"")*+"|(?!%b"))[^%b\n]*+' % (pad, pad, mark)
    match = re.match(rb"(?:(?:%b|%b(?:%b%b)*+)\n)*+" % (comment, field, mark, field), data)
    return match.end() if match else 0


def checked_lines(data: bytes, first_line: int, source: str, dialect: Dialect) -> list[str]:
    """The lines of whole records, which must be valid and not too long."""

    def line_at(offset: int) -> int:
        return first_line + data.count(b"\n", 0, offset)

    for number, line in enumerate(data.split(b"\n"), first_line):
        if len(line) > limits.MAX_LINE_BYTES:
            raise line_too_long(source, number)
    end = whole_records(data, dialect) if b'"' in data else len(data)
    if end < len(data):
        raise InputError(
            f"{source}, line {line_at(end)}: a quote opens here and is never closed. "
            "Remove it, or close it."
        )
    try:
        return data.decode().split("\n")[:-1]
    except UnicodeDecodeError as error:
        raise wrong_encoding(f"{source}, line {line_at(error.start)}", "UTF-8") from None


def unify_line_ends(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _utf8_pieces(source: ByteSource, head: Head) -> Iterator[tuple[bytes, float]]:
    decoder = codecs.getincrementaldecoder(head.encoding)()
    is_first, after_return = True, False
    for piece, fraction in source.pieces(limits.BLOCK_BYTES):
        if head.encoding != "utf-8":
            try:
                piece = decoder.decode(piece).encode()
            except UnicodeError:
                raise wrong_encoding(source.name, head.encoding) from None
        if is_first:
            piece, is_first = piece.removeprefix(codecs.BOM_UTF8), False
        if head.has_lone_returns:
            piece = piece.removeprefix(b"\n") if after_return else piece
            after_return = piece.endswith(b"\r")
            piece = unify_line_ends(piece)
        yield piece, fraction


def _from_line(pieces: Iterator[tuple[bytes, float]], line: int) -> Iterator[tuple[bytes, float]]:
    to_skip = line - 1
    for piece, fraction in pieces:
        if to_skip:
            *skipped, piece = piece.split(b"\n", to_skip)
            to_skip -= len(skipped)
        if not to_skip:
            yield piece, fraction
