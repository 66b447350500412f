import json

import numpy as np
import pytest

from curvesmith.io import ReadOptions, open_table


def slope_and_counts(path, x_name, y_name, **options):
    table = open_table(path, ReadOptions(**options), [x_name, y_name])
    names = [table.find(x_name), table.find(y_name)]
    (chunk,) = table.chunks([(name, table.kind(name)) for name in names])
    x, y = chunk.columns
    if x.dtype.kind == "M":
        x = (x - x[0]) / np.timedelta64(1, "D")
    used = ~np.isnan(x + y)
    return (
        np.polyfit(x[used] - x[used][0], y[used], 1)[0],
        used.sum(),
        (~used).sum(),
        chunk.places[0],
    )


@pytest.mark.parametrize("index", range(8))
def test_instrument_and_agency_exports(reference, index):
    name, facts = sorted(json.loads((reference / "wild/wild.json").read_text()).items())[index]
    slope, *counts = slope_and_counts(reference / "wild" / name, facts["x"], facts["y"])
    assert slope == pytest.approx(facts.get("slope") or facts["slope_per_day"], rel=1e-9)
    assert counts == [facts["rows"], facts["rows_skipped"], facts["first_data_line"]]


@pytest.mark.parametrize("index", range(29))
def test_exports_need_only_their_listed_options(reference, index):
    name, facts = sorted(json.loads((reference / "exports/exports.json").read_text()).items())[
        index
    ]
    options = {"transpose": "--transpose" in facts["options"]}
    if "--dates" in facts["options"]:
        options["dates"] = facts["options"][1]
    if facts["may_ask_which_table"]:
        options["table"] = 1
    path = reference / "exports" / name
    slope, rows, *_ = slope_and_counts(path, facts["x"], facts["y"], **options)
    assert (slope, rows) == (pytest.approx(facts["slope"], rel=1e-7), facts["rows"])


def test_mauna_loa(reference):
    path = reference / "lab/co2.csv"
    slope, used, skipped, _ = slope_and_counts(path, "date", "co2")
    assert slope * 365.25 == pytest.approx(1.343, abs=5e-4)
    assert used == 2225
    assert used + skipped == len(path.read_text().splitlines()) - 1
