"""Seeded random files: well-formed ones read back exactly, and damaged ones fail cleanly."""

import contextlib
import csv
import gzip
import io
import json
import random
import zipfile
from datetime import datetime, timedelta
from functools import partial
from itertools import accumulate

import pytest

from curvesmith.errors import InputError
from curvesmith.io import open_table

DATE_FORMS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%Y/%m/%dT%H:%M"]
NOTES = ["ok", "très bien", 'a "b"', "one, two; three", "up\ndown", "a,\n# b, 2", "no #2", ""]
FOOTERS = [
    "",
    "",
    "*** End of data ***\n",
    "\nExported by the reader, version 2\nChecked|AB\n",
    "\nResults\nwell|slope|lag\nA1|3|4\nA2|5|6\n",
]


def random_file(rng):
    """A file in a random dialect, and the dates and numbers that went into it."""
    delimiter, decimal = rng.choice(",;\t| "), rng.choice(".,")
    spaced = delimiter == " "
    grouping = rng.choice(["", "\u00a0", "'", "," if decimal == "." else "."])
    date_form, digits = rng.choice(DATE_FORMS), rng.choice([1, 2, 4, 6])
    days = [datetime(2021, 1, 1) + timedelta(day) for day in range(rng.randint(14, 40))]
    values = [round(rng.gauss(0, 10 ** rng.randint(0, 7)), digits) for _ in days]
    values[rng.randrange(len(values))] = None
    minutes = list(accumulate(rng.randint(1, 400) for _ in days))
    clock = rng.choice(["{}:{:02}:00", "{:02}:{:02}", "PT{}H{}M0S"])
    marker = rng.choice([None, None, "-9999", "-32768"])
    unit = "" if spaced else rng.choice(["", "", " mm", "kg", " €"])

    def written(value):
        if value is None:
            return marker or rng.choice(["NA", "#DIV/0!", "#ZAHL!", "-", "NaN" if spaced else ""])
        return f"{value:,.{digits}f}".translate({ord(","): grouping, ord("."): decimal}) + unit

    order = rng.sample(range(5), 5)
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    text.write(rng.choice(["", "Résumé of run 7\n\n", "# a, b; c\n", f"Gain{delimiter}4\n"]))
    text.write(f"# Missing values are written as {marker}\n" if marker else "")
    heading = [["when", "level", "count", "note", "elapsed"]]
    heading += rng.choice([[], [["[UTC]", "[mm]", "[1]", "-", "[h]"]]])
    rows, page = [], rng.choice([len(days), len(days), 9])
    for count, (day, value, minute) in enumerate(zip(days, values, minutes, strict=True)):
        note = rng.choice(NOTES[:-1] if spaced else NOTES)
        rows += [] if count % page else heading
        elapsed = clock.format(*divmod(minute, 60))
        rows.append([day.strftime(date_form), written(value), count, note, elapsed])
    for index, row in enumerate(rows):
        writer.writerow([row[column] for column in order])
        text.write("\n" if index and rng.random() < 0.1 else "")
    text.write(rng.choice(FOOTERS).replace("|", delimiter))
    content = text.getvalue().replace("\n", rng.choice(["\n", "\r\n", "\r"]))
    encoded = content.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    pack = rng.choice([bytes] * 8 + [partial(gzip.compress, mtime=0), zipped])
    return pack(encoded), days, values, [minute / 1440 for minute in minutes]


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("table.txt"), content)
    return packed.getvalue()


@pytest.mark.parametrize("streamed", [False, True])
def test_random_dialects_read_back(write, read, request, streamed):
    if streamed:
        request.getfixturevalue("tiny_blocks")
    kinds = {"when": "date", "level": "number", "elapsed": "number"}
    for seed in range(40 if streamed else 200):
        content, days, values, elapsed = random_file(random.Random(seed))
        columns = read(write(content, f"{seed}.csv"), kinds)
        assert columns[:3] == (days, values, pytest.approx(elapsed)), f"seed {seed}"


def random_layout(rng):
    """The same two columns as JSON, along rows, or among other tables; and what reads them."""
    times = list(accumulate(rng.randint(1, 9) for _ in range(rng.randint(4, 20))))
    levels = [round(rng.gauss(0, 10 ** rng.randint(0, 5)), 3) for _ in times]
    records = [{"time": time, "level": level} for time, level in zip(times, levels, strict=True)]
    join, count = rng.choice(",;\t").join, rng.randint(2, 4)
    chosen, indent = rng.randrange(count), rng.choice([None, 2])
    tables = [
        f"Run {run}\n{join(['time', 'level'])}\n"
        + "".join(
            join([str(row["time"]), str(row["level"] + (run != chosen))]) + "\n" for row in records
        )
        for run in range(count)
    ]
    along_rows = f"{join(['time', *map(str, times)])}\n{join(['level', *map(str, levels)])}\n"
    text, options = rng.choice(
        [
            (json.dumps(records, indent=indent), {}),
            (json.dumps({"device": "A", "readings": records}, indent=indent), {}),
            (json.dumps({"time": times, "level": levels}, indent=indent), {}),
            ("\n".join(map(json.dumps, records)), {}),
            (along_rows, {"transpose": True}),
            ("\n".join(tables), {"table": chosen + 1}),
        ]
    )
    pack = rng.choice([bytes, bytes, partial(gzip.compress, mtime=0), zipped])
    return pack(text.replace("\n", rng.choice(["\n", "\r\n"])).encode()), options, times, levels


def test_random_layouts_read_back(write, read):
    for seed in range(120):
        content, options, *columns = random_layout(random.Random(seed))
        kinds = {"time": "number", "level": "number"}
        assert list(read(write(content, f"{seed}.txt"), kinds, **options)[:2]) == columns, seed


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
