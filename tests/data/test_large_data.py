"""Files in pieces, Dask partitions and arrays are three sources for the same passes."""

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from distributed import Client, LocalCluster
from scipy.special import expit
from support import values

import curvesmith as cs
from curvesmith.io import limits

ROWS = 120_000
REQUESTS = [
    {"model": "poly:5"},
    {"model": "line", "weights": "1/y^2"},
    {"model": "quadratic", "loss": "quantile:0.9", "weights": "w"},
    {"model": "line", "loss": "huber"},
    {"model": "decay"},
    {"model": "decay", "loss": "absolute"},
    {"model": "logit", "x": ["x", "site"], "y": "event"},
    {"model": "probit", "y": "event"},
    {"model": "poisson", "x": ["x", "site"], "y": "count", "exposure": "w"},
    {"model": "decay", "y": "count", "loss": "poisson", "exposure": "2*w"},
    {"model": "line", "x": "when"},
    {"model": "line", "loss": "absolute", "solver": cs.GradientDescent(0.001, 3)},
    {"model": "line", "loss": "absolute", "solver": cs.Grid((-9, 9, 0.5))},
]


@pytest.fixture(scope="module")
def frame():
    """Sorted and drifting, so that the first rows look nothing like the rest."""
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(0, 1, ROWS) ** 3 * 10)
    y = 4 * np.exp(-0.5 * x) + 5 + rng.normal(size=ROWS) * (0.01 + x / 20)
    y[[7, 99_999]] = np.nan
    columns = {
        "x": x,
        "y": y,
        "w": rng.uniform(0.5, 2, ROWS),
        "event": 1 * (rng.random(ROWS) < expit(x - 3)),
        "site": np.where(
            np.arange(ROWS) > 100_000, "a late one", rng.choice(["north", "south"], ROWS)
        ),
        "when": np.datetime64("2020-01-01", "us") - np.arange(ROWS) * np.timedelta64(1, "m"),
    }
    columns["count"] = rng.poisson(columns["w"] * (4 * np.exp(-0.5 * x) + 0.3))
    return pl.DataFrame(columns, nan_to_null=True)


@pytest.fixture(scope="module")
def files(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    frame.write_csv(folder / "all.csv")
    for part, rows in enumerate(frame.iter_slices(50_000)):
        rows.write_parquet(folder / f"part{part}.parquet")
    return folder


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(limits, "LARGE_BYTES", 1000)
    monkeypatch.setattr(limits, "BLOCK_BYTES", 2**20)
    monkeypatch.setattr(limits, "SLICE_ROWS", 30_000)


def fit(data, options):
    return cs.fit(**{"x": "x", "y": "y"} | options, data=data)


@pytest.mark.parametrize("options", REQUESTS, ids=str)
@pytest.mark.parametrize("source", ["all.csv", "part*.parquet", "dask"])
def test_every_source_gives_the_answer_from_memory(frame, files, source, options):
    data = dd.from_pandas(frame.to_pandas(), npartitions=3) if source == "dask" else files / source
    found, expected = fit(data, options), fit(frame, options)
    assert (found.rows_used, found.rows_skipped, found.origin) == (
        expected.rows_used,
        expected.rows_skipped,
        expected.origin,
    )
    assert found.cost == pytest.approx(expected.cost, rel=1e-9)
    is_least_squares = options.keys() <= {"model", "x"} and options["model"] != "decay"
    np.testing.assert_allclose(
        values(found.params), values(expected.params), rtol=1e-12 if is_least_squares else 1e-6
    )
    np.testing.assert_allclose(
        values(found.stderr), values(expected.stderr), rtol=0.5 if "loss" in options else 1e-6
    )


@pytest.mark.parametrize("options", REQUESTS, ids=str)
def test_the_thread_count_does_not_change_a_bit(frame, options, monkeypatch):
    results = []
    for threads in ("1", "3"):
        monkeypatch.setenv("CURVESMITH_THREADS", threads)
        results.append(fit(frame, options).to_dict())
    assert results[0] == results[1]


@pytest.mark.parametrize("by", ["site", "event"])
def test_groups_stream(frame, files, by):
    found, expected = (
        cs.fit_groups("x", "y", data=data, by=by) for data in (files / "all.csv", frame)
    )
    assert {key: each.rows_skipped for key, each in found.items()} == {
        key: each.rows_skipped for key, each in expected.items()
    }
    for key, each in expected.items():
        assert found[key].params == pytest.approx(each.params, rel=1e-12)


def test_skipped_rows_keep_their_line_numbers(files):
    assert "lines 9, 100001" in fit(files / "all.csv", {"loss": "absolute"}).notes[0].message


def test_a_fit_outlives_a_worker(frame, tmp_path):
    def end_a_worker_once(partition):
        import os

        with (tmp_path / "visits").open("ab") as visits:
            visits.write(b".")
            visits.flush()
            if visits.tell() == 15:  # after the rows are counted, and within the solver's passes
                os._exit(1)
        return partition

    data = dd.from_pandas(frame.select("x", "y").to_pandas(), npartitions=6)
    data = data.map_partitions(end_a_worker_once, meta=data._meta)
    options = {"model": "quadratic", "loss": "absolute"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster),
    ):
        found = fit(data, options)
    assert (tmp_path / "visits").stat().st_size > 15
    assert found.params == pytest.approx(fit(frame, options).params, rel=1e-12)


def test_a_first_pass_that_is_abandoned_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SLICE_ROWS", 1000)
    x = np.linspace(1, 5, 4000)
    frame = pl.DataFrame({"x": x, "y": (3 * x + np.cos(99 * x)) * (np.arange(4000) != 3990)})
    frame.write_parquet(tmp_path / "rows.parquet")
    found, expected = (
        cs.fit(data=data, weights="1/y") for data in (tmp_path / "rows.parquet", frame)
    )
    assert found.measures["aic"].value == pytest.approx(expected.measures["aic"].value)
