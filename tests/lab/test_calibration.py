"""Unknowns, recovery and limits, against R and against the algebra of a line."""

import json

import numpy as np
import polars as pl
import pytest
from support import values

import curvesmith as cs
from curvesmith.cli import run

X = np.repeat([0, 2, 5, 10, 20.0], 2)
Y = 1 + 3 * X + np.tile([0.3, -0.3], 5)  # so the line is exactly 1 + 3x
SD = (10 * 0.3**2 / 8) ** 0.5
FIRST_PLATE = "plate == 'Plate 1 (Day 1)' and read == 1 and sample != 'Quality Control Samples'"


@pytest.mark.parametrize(
    ("name", "weights"), [("elisa_4pl", None), ("elisa_4pl_weighted", "1/y^2")]
)
def test_the_patients_agree_with_r(name, weights, lab, answers):
    options = {"where": FIRST_PLATE, "weights": weights, "errors": "classical"}
    fit = cs.fit("conc", "signal", "4pl", data=lab / "elisa.csv", **options)
    expected = answers[name]
    np.testing.assert_allclose(values(fit.params), values(expected["params"]), rtol=1e-4)
    np.testing.assert_allclose(values(fit.stderr), values(expected["stderr"]), rtol=1e-3)
    table = pl.read_csv(lab / "elisa.csv").filter(plate="Plate 1 (Day 1)", read=1)
    found = fit.unknowns("signal", data=table.filter(pl.col("conc").is_null()), by="sample")
    assert found.columns == ["sample", "n", "mean", "cv", "x", "low", "high", "flag"]
    patients = expected["unknowns_x_low_high_mean_of_2"]
    assert found["sample"].to_list() == list(patients)
    np.testing.assert_allclose(found["x", "low", "high"], list(patients.values()), rtol=1e-4)


def test_the_limits_agree_with_r(lab, answers):
    limits, expected = cs.fit(data=lab / "din32645.csv").limits(), answers["din32645"]
    assert limits.detection == pytest.approx(expected["lod_3.3_sd_over_slope"])
    assert limits.quantification == pytest.approx(expected["loq_10_sd_over_slope"])


@pytest.mark.parametrize("sign", [1, -1])
def test_flags_replicates_and_dilutions(sign):
    fit = cs.fit(X, sign * Y)
    assert fit.limits()[:2] == pytest.approx((3.3 * SD / 3, 10 * SD / 3))
    found = fit.unknowns(
        sign * np.array([30, 32, 70, 0.4, 1.6, 3.4, 16, np.nan]),
        by=["a", "a", "b", "c", "d", "e", "a", "f"],
        dilution=[10, 10, 1, 1, None, 1, 20, 1],
    )
    assert found["x"].to_list() == pytest.approx([100, 23, -0.2, 0.2, 0.8, 100])
    flags = [None, "above-range", "below-range", "below-detection", "below-quantification", None]
    assert found["flag"].to_list() == flags
    assert found["n", "cv", "dilution"].row(0) == pytest.approx((2, 100 * 2**0.5 / 31, 10))
    assert found["high"][0] == pytest.approx(10 * fit.invert(sign * 31, replicates=2)[0].high)


def test_a_signal_that_a_curve_never_reaches_or_reaches_twice():
    dose = np.geomspace(0.1, 100, 12)
    y = 5 / (1 + 3 / dose) + 0.01 * np.sin(np.arange(12) ** 2)
    found = cs.fit(dose, y, "4pl").unknowns([9, -1])
    assert found["x", "flag"].rows() == [(None, "above-range"), (None, "below-range")]
    assert cs.fit(X, Y - 0.15 * X**2, "quadratic").unknowns(8)["flag"][0] == "ambiguous"
    plain, logged = cs.fit(dose, y, "4pl"), cs.fit(np.log10(dose), y, "4pl-log")
    both = [fit.unknowns(2.5, dilution=10)["x"][0] for fit in (plain, logged)]
    assert 10 ** both[1] == pytest.approx(both[0])
    assert 10 ** logged.limits().detection == pytest.approx(plain.limits().detection)
    np.testing.assert_allclose(logged.recovery()["recovery"], plain.recovery()["recovery"], 1e-6)


def test_recovery_and_what_a_saved_curve_can_do(tmp_path):
    y = Y + 0.6 * (X == 5)
    fit, (slope, intercept) = cs.fit(X, y), np.polyfit(X, y, 1)
    assert fit.recovery()["recovery"][0] is None
    assert fit.recovery()["recovery"][2] == pytest.approx(100 * (16.6 - intercept) / slope / 5)
    fit.save(tmp_path / "curve.json")
    loaded = cs.load(tmp_path / "curve.json")
    assert loaded.unknowns([7, 9]).equals(fit.unknowns([7, 9]))
    with pytest.raises(cs.InputError, match="saved model"):
        loaded.recovery()
    with pytest.raises(cs.InputError, match="dilution above zero"):
        fit.unknowns([7], dilution=[0])


def test_the_command_reads_each_plate_off_its_own_curve(tmp_path, capsys):
    file, out = tmp_path / "plates.csv", tmp_path / "out.csv"
    rows = [f"{p},standard,{x},{p * y}," for p in (1, 2) for x, y in zip(X, Y, strict=True)]
    rows += ["1,=cmd(),,30,10", "1,=cmd(),,32,10", "2,b,,32,", "3,c,,5,"]
    file.write_text("\n".join(["plate,name,conc,signal,factor", *rows]))
    words = ["fit", str(file), "-x", "conc", "-y", "signal", "--unknowns", str(out)]
    words += ["--sample", "name", "--dilution", "factor"]
    assert run([*words, "--by", "plate"]) == 0
    assert "Unknowns of 2" in capsys.readouterr().out
    written = pl.read_csv(out)
    assert written["plate", "sample"].rows() == [(1, "'=cmd()"), (2, "b"), (3, "c")]
    assert written["x"].to_list() == pytest.approx([100, 5, None])
    assert written["flag"][2] == "no-curve"

    assert (
        run([*words, "--where", "plate == 1", "--json", "--report", str(tmp_path / "r.html")]) == 0
    )
    found = json.loads(capsys.readouterr().out)
    assert [each["x"] for each in found["unknowns"]] == pytest.approx([100])
    assert found["limits"]["detection"] == pytest.approx(1.1 * SD)
    assert "rows-skipped" not in [note["code"] for note in found["notes"]]
    assert "Recovery" in (tmp_path / "r.html").read_text()
    assert run([*words[:6], "--unknowns", str(file)]) != 0
    assert file.read_text().startswith("plate,name")
