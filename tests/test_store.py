import json
import random
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from support import assert_close

import curvesmith as cs
from curvesmith import store

FIXTURES = Path(__file__).parent / "saved"
X = np.array([1, 2, 3, 4, 5, 6, 7, 8.0])
Y = np.array([1.0123, 3.0456, 2.0789, 3.0147, 5.0258, 6.0369, 8.0951, 9.0753])
DATES = [f"2024-03-{day:02}" for day in range(1, 9)]


@pytest.mark.parametrize(
    ("x", "options"),
    [
        (X + 1.7e9, {"model": "cubic"}),
        (X + 1.7e9, {"model": "exponential"}),
        (X, {"model": "log(y) = a + b*x", "weights": "1/y"}),
        (X, {"model": "decay", "sigma": X / 10, "fix": {"baseline": 0}}),
        (X, {"loss": "quantile:0.3", "weights": X}),
        (X, {"model": "a*b*x"}),
        (X, {"sigma": 0.5, "sigma_x": 0.25}),
        (DATES, {}),
        ({"when": DATES, "site": list("abababab")}, {}),
    ],
)
def test_a_loaded_model_is_the_same_and_holds_no_rows(tmp_path, x, options):
    fit, path = cs.fit(x, Y, **options), tmp_path / "model.json"
    fit.save(path)
    loaded = cs.load(path)
    assert loaded.to_dict(predict=x) == fit.to_dict(predict=x)
    assert not any(str(value) in path.read_text() for value in Y)
    loaded.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_text() == path.read_text()


def test_version_1_files_still_open():
    line = cs.load(FIXTURES / "version_1_dated_line.json")
    assert (line.origin, line.params) == (datetime(2024, 1, 1), {"slope": 0.8, "intercept": 1.2})
    peer = sm.OLS([1, 3, 2, 3, 5], sm.add_constant(range(5))).fit().get_prediction([1, 5])
    assert line.band("2024-01-06", "prediction") == pytest.approx(peer.conf_int(obs=True)[0])
    decay = cs.load(FIXTURES / "version_1_decay.json")
    assert decay.predict(2) == pytest.approx(
        decay.params["amplitude"] * np.exp(-2 * decay.params["rate"]) + 1
    )
    assert decay.interval_method == "profile"


def test_a_file_survives_other_json_tools(tmp_path):
    content = json.loads((FIXTURES / "version_1_decay.json").read_text())
    (tmp_path / "model.json").write_text(
        json.dumps(content, sort_keys=True).replace(".0,", ","), "utf-16"
    )
    assert cs.load(tmp_path / "model.json").params == content["params"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:200], "not a saved model"),
        (lambda text: "[]", "not a saved model"),
        (lambda text: text.replace("0.8", "0.9"), "damaged"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "newer curvesmith"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, change, message):
    (tmp_path / "model.json").write_text(
        change((FIXTURES / "version_1_dated_line.json").read_text())
    )
    with pytest.raises(cs.InputError, match=message):
        cs.load(tmp_path / "model.json")


def check_altered_files(folder, seed, count):
    """Alter one value at a time and mend the checksum, so that the checks behind it are reached."""
    rng, refused = random.Random(seed), 0
    for _ in range(count):
        document = json.loads(rng.choice(sorted(FIXTURES.glob("*.json"))).read_text())
        header = {key: document.pop(key) for key in ("format", "version", "checksum")}
        holder, key = document, rng.choice(list(document))
        while isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.8:
            holder = holder[key]
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        holder[key] = rng.choice([None, [], {}, "", "cubic", -1, 10**400, [[1]], True])
        (folder / "model.json").write_text(
            json.dumps(document | header | {"checksum": store.checksum(document)})
        )
        try:
            cs.load(folder / "model.json")
        except cs.InputError:
            refused += 1
    return refused


def test_altered_files_load_or_are_refused(tmp_path):
    assert check_altered_files(tmp_path, 0, 500) > 200


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "model.json").write_text("earlier")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(cs.InputError, match="No space left"):
        cs.fit(X, Y).save(tmp_path / "model.json")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"model.json": "earlier"}


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.json")), ids=lambda path: path.stem)
def test_a_released_model_gives_the_answers_that_its_release_gave(path, tmp_path):
    expected = json.loads((FIXTURES / "answers" / path.name).read_text())
    cs.load(path).save(tmp_path / "again.json")
    at = [each["x"] for each in expected["predictions"]]
    del expected["absent"]  # the reasons are words for people
    for model in (cs.load(path), cs.load(tmp_path / "again.json")):
        found = model.to_dict(predict=pl.DataFrame(at) if isinstance(at[0], dict) else at)
        assert_close(found, expected, 1e-13)
