from datetime import datetime

import pytest

from curvesmith.errors import InputError
from curvesmith.io import ReadOptions, open_table


def parse_dates(texts, name, order=None):
    table = open_table({name: texts}, ReadOptions(dates=order))
    return next(table.chunks([(name, "date")])).columns[0]


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-25",
        "2024/3/25",
        "25/03/2024",
        "3/25/24",
        "25.03.2024",
        "25 Mar 2024",
        "25-MAR-24",
        "25Mar2024",
        "March 25th, 2024",
        "Mon, 25 Mar 2024 00:00:00 GMT",
        "2024-03-25T05:30+05:30",
        "2024-03-24 19:00:00-0500",
        "3/25/2024 12:00 AM",
        "2024-03-24T24:00",
    ],
)
def test_spellings_of_one_moment(text):
    assert parse_dates([text], "t").tolist() == [datetime(2024, 3, 25)]


@pytest.mark.parametrize("text", ["2024-04", "Apr 2024", "04/2024", "2024Q2", "01.04.2024"])
def test_a_period_is_its_first_day(text):
    assert parse_dates([text], "t").tolist() == [datetime(2024, 4, 1)]


def test_times_and_changing_offsets():
    texts = ["2024-03-31T01:30:00+01:00", "2024-03-31T03:30:00.25+02:00", "NA"]
    expected = [datetime(2024, 3, 31, 0, 30), datetime(2024, 3, 31, 1, 30, 0, 250_000), None]
    assert parse_dates(texts, "t").tolist() == expected
    assert parse_dates(["31 Mar 2024 12:30 am Z", *texts[1:]], "t").tolist() == expected


@pytest.mark.parametrize(
    ("texts", "order", "month"),
    [
        (["01/02/2024", "13/02/2024"], None, 2),
        (["01/02/2024", "02/13/2024"], None, 1),
        (["01/02/2024"], "day-first", 2),
        (["01/02/2024"], "month-first", 1),
        (["20240301"], "%Y%m%d", 3),
        ([20240301], "%Y%m%d", 3),
    ],
)
def test_the_whole_column_or_the_option_gives_the_order(texts, order, month):
    assert parse_dates(texts, "t", order).tolist()[0].month == month


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["01/02/2024", "03/04/2024"], "2024-01-02 or 2024-02-01.*--dates day-first"),
        (["13/02/2024", "02/13/2024"], "Row 2.*is not day-first"),
        (["24-01-15", "24-01-16"], "2015-01-24 or 2024-01-15"),
        (["29/03/58"], "1958 or 2058"),
        (["2024-02-28", "2024-02-30"], "Row 2.*not a date"),
        (["2024-02-28 25:00"], "no such time"),
        (["2024-02-28 10:00Z", "2024-02-28 11:00"], "Row 2.*no time zone"),
    ],
)
def test_doubtful_dates_are_refused(texts, message):
    with pytest.raises(InputError, match=message):
        parse_dates(texts, "t")


def test_a_format_makes_a_column_of_digits_dates(write, read):
    path = write("x,y\n20240131,1\n20240201,2\n")
    days, _ = read(path, {"x": "date"}, dates="%Y%m%d")
    assert days == [datetime(2024, 1, 31), datetime(2024, 2, 1)]
