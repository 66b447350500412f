"""Seeded random files: well-formed ones read back exactly, and damaged ones fail cleanly."""

import contextlib
import csv
import gzip
import io
import random
from datetime import datetime, timedelta

import pytest

from curvesmith.errors import InputError
from curvesmith.io import open_table

DATE_FORMS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%Y/%m/%dT%H:%M"]
NOTES = ["ok", "très bien", 'a "b"', "one, two; three", "up\ndown", ""]


def random_file(rng):
    """A file in a random dialect, and the dates and numbers that went into it."""
    delimiter, decimal = rng.choice(",;\t| "), rng.choice(".,")
    spaced = delimiter == " "
    grouping = rng.choice(["", "\u00a0", "'", "," if decimal == "." else "."])
    date_form, digits = rng.choice(DATE_FORMS), rng.choice([1, 2, 4, 6])
    days = [datetime(2021, 1, 1) + timedelta(day) for day in range(rng.randint(14, 40))]
    values = [round(rng.gauss(0, 10 ** rng.randint(0, 7)), digits) for _ in days]
    values[rng.randrange(len(values))] = None

    def written(value):
        if value is None:
            return rng.choice(["NA", "#DIV/0!", "-", "NaN" if spaced else ""])
        return f"{value:,.{digits}f}".translate({ord(","): grouping, ord("."): decimal})

    order = rng.sample(range(4), 4)
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    text.write(rng.choice(["", "Résumé of run 7\n\n", "# a, b; c\n", f"Gain{delimiter}4\n"]))
    rows = [["when", "level", "count", "note"]]
    rows += rng.choice([[], [["[UTC]", "[mm]", "[1]", "-"]]])
    for count, (day, value) in enumerate(zip(days, values, strict=True)):
        note = rng.choice(NOTES[:-1] if spaced else NOTES)
        rows.append([day.strftime(date_form), written(value), count, note])
    for index, row in enumerate(rows):
        writer.writerow([row[column] for column in order])
        text.write("\n" if index and rng.random() < 0.1 else "")
    content = text.getvalue().replace("\n", rng.choice(["\n", "\r\n", "\r"]))
    encoded = content.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(encoded, mtime=0) if rng.random() < 0.1 else encoded, days, values


@pytest.mark.parametrize("streamed", [False, True])
def test_random_dialects_read_back(write, read, request, streamed):
    if streamed:
        request.getfixturevalue("tiny_blocks")
    for seed in range(40 if streamed else 150):
        content, days, values = random_file(random.Random(seed))
        columns = read(write(content, f"{seed}.csv"), {"when": "date", "level": "number"})
        assert columns[:2] == (days, values), f"seed {seed}"


def test_damaged_files_raise_only_input_errors(write):
    insertions = [b'"', b"\n", b"\r", b",", b";", b" ", b"#", b"\0", b"\xff", b"9" * 30, b"e", b":"]
    opened = 0
    for seed in range(200):
        rng = random.Random(seed)
        content = bytearray(random_file(rng)[0][: rng.choice([10, 80, 400, 4000])])
        for _ in range(rng.randint(1, 6)):
            start = rng.randrange(len(content) + 1)
            content[start : start + rng.choice([0, 1, 9])] = rng.choice(insertions)
        with contextlib.suppress(InputError):
            table = open_table(write(bytes(content)))
            opened += 1
            for name in table.names[:4]:
                with contextlib.suppress(InputError):
                    kind = rng.choice([table.kind(name), "number", "date", "text"])
                    (chunk,) = table.chunks([(name, kind)])
                    assert len(chunk.columns[0]) == len(chunk.places)
    assert opened > 50
