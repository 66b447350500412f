"""What a cell looks like, and so what a column mostly holds."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from curvesmith.io import limits
from curvesmith.io.cells.days import fits_format, is_date
from curvesmith.io.cells.digits import are_compact_dates, may_be_dates
from curvesmith.io.cells.numbers import parse_numeral, parse_quantity
from curvesmith.io.cells.raw import MISSING_VALUES, Cells, Texts
from curvesmith.io.forks import with_polars
from curvesmith.io.options import ReadOptions
from curvesmith.io.table import Kind, kind_of

UNIT_SYMBOL = (
    r"(?:[fpnuµμmcdhkMG]?(?:m|g|s|A|K|mol|M|L|l|Hz|N|Pa|J|Wh?|V|F|Ω|[Oo]hms?|S|T|C|eV|bar|rad|B)"
    r"|[KMGT]i?B|[°º] ?[CFK]?|[Dd]eg ?[CF]?|degrees|%|‰|pp[mbt]v?|min|h|hrs?|hours?|d|days?"
    r"|[nµum]?secs?|[Ss]econds?|minutes|yr|years?|weeks?|months?|in|ft|mi|lbs?|oz|psi|atm|mmHg"
    r"|mph|rpm|dB|[Aa]\.?[Uu]\.?|OD|RFU|I?U|[Vv]olts?|[Aa]mp(?:ere)?s?|[Ww]atts?|[Mm]et(?:er|re)s?"
    r"|[Cc]elsius|[Kk]elvin|percent|counts?|cps|units?|USD|EUR|GBP|[$€£]|UTC)"
    r"(?:\^?-?[1-4]|[⁻¹²³]+)?"
)

_BAND = r"[\d.]+ ?(-|–|to) ?[\d.]+ ?\w*|[\d.]+ ?\+"
_BOUND = r"(?:[<>]=?|[≤≥]) ?[\d.]+ ?\w*"


def kind_of_cell(text: str, options: ReadOptions) -> Kind:
    if text in MISSING_VALUES or text in options.missing:
        return "empty"
    if options.date_format and fits_format(text, options.date_format):
        return "date"
    if text.removeprefix("-").replace(".", "", 1).isdecimal():
        return "number"
    # A reading such as <0.05 is refused later, but it marks a column of numbers all the same.
    if parse_numeral(text.lstrip("<>≤≥~ "), options.thousands):
        return "number"
    return "date" if is_date(text) else "text"


def kind_of_column(cells: Sequence[tuple[str, Kind]]) -> Kind:
    """Text only if most filled cells are, so that a stray word is reported and not absorbed."""
    counts = Counter(kind for _, kind in cells)
    numbers, dates, texts = counts["number"], counts["date"], counts["text"]
    if texts > numbers / 4 and len({text for text, _ in cells if re.fullmatch(_BAND, text)}) > 1:
        return "text"  # <25, 25-29, 30-35 and >35 are labels, though two are readings as well
    if _are_ranges({text for text, kind in cells if kind != "empty"}):
        return "text"
    if texts > numbers + dates:
        words = [text for text, kind in cells if kind == "text"]
        return "number" if _share_unit(words) else "text"
    if numbers + dates == 0:
        return "empty"
    return "date" if dates >= numbers else "number"


def kind_of_digits(texts: Iterable[str], name: str, options: ReadOptions) -> Kind:
    """Whether a file's column of numbers really holds dates."""
    filled = set(texts).difference(MISSING_VALUES, options.missing)
    return "date" if options.dates != "none" and are_compact_dates(filled, name) else "number"


def kind_of_cells(cells: Cells, options: ReadOptions, name_in_file: str | None = None) -> Kind:
    """Numbers in memory, which have no `name_in_file`, are dates only if a format says so."""
    kind = _apparent_kind(cells, options)
    if kind != "number" or (name_in_file is None and not options.date_format):
        return kind
    if isinstance(cells, Texts):
        head = cells.strings.head(limits.HEAD_ROWS).drop_nulls().to_list()
    elif may_be_dates(numbers := cells[: limits.HEAD_ROWS], options.date_format):
        head = numbers[numbers == numbers].tolist()
    else:
        return kind
    texts = [str(cell).strip().removesuffix(".0") for cell in head]
    if (form := options.date_format) and 2 * sum(fits_format(t, form) for t in texts) > len(texts):
        return "date"
    return kind if name_in_file is None else kind_of_digits(texts, name_in_file, options)


def _apparent_kind(cells: Cells, options: ReadOptions) -> Kind:
    if isinstance(cells, Texts) and cells.is_category:
        return "text"
    if isinstance(cells, Texts):
        return with_polars(_kind_of_texts, cells, options)
    if cells.dtype.kind in "fM" and np.isnan(cells[:1]).all() and np.isnan(cells).all():
        return "empty"
    return kind_of(cells)


def _kind_of_texts(texts: Texts, options: ReadOptions) -> Kind:
    filled = texts.without(MISSING_VALUES.union(options.missing)).drop_nulls()
    sample = filled.gather_every(len(filled) // limits.HEAD_ROWS + 1).to_list()
    return kind_of_column([(text, kind_of_cell(text, options)) for text in sample])


def _are_ranges(texts: set[str]) -> bool:
    """Whether all are the likes of <25 and 25-29, or <65 and >65. <1 and <5 alone are readings."""
    if not all(re.fullmatch(f"{_BOUND}|{_BAND}", text) for text in texts):
        return False
    return not any(all(text[0] in signs for text in texts) for signs in ("<≤", ">≥"))


def _share_unit(texts: list[str]) -> bool:
    """Whether these are the likes of 1 MiB and 2 MiB. 1a and 2a are labels."""
    first = parse_quantity(texts[0])
    if first is None or not (" " in texts[0] or re.fullmatch(UNIT_SYMBOL, first.symbol)):
        return False
    return all(each and each.symbol == first.symbol for each in map(parse_quantity, texts))
