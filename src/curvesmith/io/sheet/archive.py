"""What a workbook's own XML says and fastexcel does not pass on."""

import re
import zipfile
from collections.abc import Callable
from functools import reduce
from io import BytesIO

# Error values that are newer than the seven which fastexcel knows, and on which it fails.
_NEWER_ERROR = re.compile(rb'(t="e"[^>]*>(?:<f[^<]*(?:</f>)?)?<v>)#[^<]*')
_FORMULA = re.compile(
    rb'<c r="([A-Z]+)([0-9]+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v>(0?)</v>)?</c>'
)
_ELAPSED_FORMAT = re.compile(rb'\[(?:h+|m+|s+)\]|numFmtId="46"')


def _member(content: bytes, name: str) -> bytes | None:
    """One file of the archive, or `None` if the workbook is of a kind that has no such file."""
    if not content.startswith(b"PK"):
        return None
    with zipfile.ZipFile(BytesIO(content)) as archive:
        return archive.read(name) if name in archive.namelist() else None


def _rewritten(content: bytes, change: Callable[[bytes], bytes]) -> bytes:
    copy = BytesIO()
    with zipfile.ZipFile(BytesIO(content)) as archive, zipfile.ZipFile(copy, "w") as changed:
        for name in archive.namelist():
            changed.writestr(name, change(archive.read(name)))
    return copy.getvalue()


def with_times_as_text(content: bytes) -> bytes:
    """OpenDocument's times as the text PT25H30M00S, since fastexcel blanks those past a day."""
    if b"office:time-value=" not in (_member(content, "content.xml") or b""):
        return content
    return _rewritten(content, lambda xml: xml.replace(b":time-value=", b":string-value="))


def with_known_errors(content: bytes) -> bytes:
    """Every error cell, such as #SPILL!, as #N/A."""
    return _rewritten(content, lambda xml: _NEWER_ERROR.sub(rb"\1#N/A", xml))


def may_hold_elapsed_times(content: bytes) -> bool:
    styles = _member(content, "xl/styles.xml")
    return styles is None or bool(_ELAPSED_FORMAT.search(styles))


def uncalculated(content: bytes, sheet: int) -> list[tuple[int, int, str]]:
    """The column from 0, row and address of each formula on a sheet that has no stored value."""
    book = _member(content, "xl/workbook.xml")
    if book is None:
        return []
    from xml.etree.ElementTree import fromstring

    attributes = fromstring(book).findall("{*}sheets/{*}sheet")[sheet].attrib
    key = next(value for name, value in attributes.items() if name.endswith("}id"))
    links = fromstring(_member(content, "xl/_rels/workbook.xml.rels") or b"")
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    xml = _member(content, target[1:] if target.startswith("/") else f"xl/{target}") or b""
    cells = _FORMULA.findall(xml) if b"<f" in xml else []
    # Some programs store 0 for every formula, and ask whoever opens the file to calculate.
    zeros_are_blank = b'fullCalcOnLoad="1"' in book and len(cells) == len(
        re.findall(rb"<f[ >]", xml)
    )
    return [
        (_column_index(letters), int(row), (letters + row).decode())
        for letters, row, zero in cells
        if zeros_are_blank or not zero
    ]


def _column_index(letters: bytes) -> int:
    return reduce(lambda index, code: 26 * index + code - ord("A") + 1, letters, 0) - 1
