"""Sums of peaks, against lmfit's fits of real spectra and against SciPy's profiles."""

import json

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq, curve_fit
from scipy.special import voigt_profile
from support import codes

import curvesmith as cs
from curvesmith.cli import run

X = np.linspace(400, 900, 700)
CENTERS, HEIGHTS, WIDTHS = np.array([[480, 600, 630, 800], [3, 5, 2.5, 1], [8, 12, 9, 15.0]])
PROFILES = {
    "gaussian": lambda u: np.exp(-(u**2) / 2),
    "lorentzian": lambda u: 1 / (1 + u**2),
    "voigt": lambda u: voigt_profile(u, 0.8, 0.4) / voigt_profile(0, 0.8, 0.4),
    "pseudo-voigt": lambda u: 0.3 / (1 + u**2) + 0.7 * 2 ** -(u**2),
}
REAL = {
    "sic_zn_4_lorentzians": "lorentzian",
    "nacl_4_gaussians": "gaussian",
    "nacl_4_voigts": "voigt",
    "raman_4_gaussians": "gaussian",
}


def spectrum(shape="gaussian", noise=0.0):
    peaks = PROFILES[shape]((X[:, np.newaxis] - CENTERS) / WIDTHS) @ HEIGHTS
    return peaks + 2 + 0.002 * X + np.random.default_rng(0).normal(0, noise, len(X))


@pytest.mark.parametrize(("across", "up"), [(1, 1), (1e-9, -1e6)])
@pytest.mark.parametrize("shape", PROFILES)
def test_peaks_and_dips_are_measured_in_any_units(shape, across, up):
    found = cs.fit(X * across, spectrum(shape) * up, f"{shape}:4 + line").peaks()
    profile = PROFILES[shape]
    fwhm, area = 2 * brentq(lambda u: profile(u) - 0.5, 0, 5), 2 * quad(profile, 0, np.inf)[0]
    np.testing.assert_allclose(found["center"], CENTERS * across, rtol=1e-7)
    np.testing.assert_allclose(found["height"], HEIGHTS * up, rtol=1e-6)
    np.testing.assert_allclose(found["fwhm"], fwhm * WIDTHS * across, rtol=1e-6)
    np.testing.assert_allclose(found["area"], area * HEIGHTS * WIDTHS * across * up, rtol=1e-6)


def test_the_error_of_a_voigt_width_is_that_of_a_fit_in_terms_of_it():
    def by_width(x, height, center, fwhm, ratio, baseline):
        top = voigt_profile(0, 1, ratio)
        half = brentq(lambda u: voigt_profile(u, 1, ratio) - top / 2, 0, 50, xtol=1e-14)
        return height * voigt_profile((x - center) * 2 * half / fwhm, 1, ratio) / top + baseline

    y = by_width(X, 3, 600, 40, 0.7, 1) + np.random.default_rng(1).normal(0, 0.05, len(X))
    errors = np.sqrt(np.diag(curve_fit(by_width, X, y, [3, 600, 40, 0.7, 1])[1]))
    found = cs.fit(X, y, "voigt", errors="classical").peaks()
    ours = found.select("height_stderr", "center_stderr", "fwhm_stderr").row(0)
    np.testing.assert_allclose(ours, errors[:3], rtol=1e-3)


@pytest.mark.parametrize("name", REAL)
def test_real_spectra_cost_no_more_than_lmfit_and_are_physical(name, lab, answers):
    expected = answers[name]
    fit = cs.fit(model=f"{REAL[name]}:4 + line", data=lab / expected["data"])
    assert fit.converged
    assert fit.cost <= expected["cost"] * (1 + 1e-8)
    assert fit.peaks()["center"].is_sorted()
    assert fit.peaks()["height"].min() > 0


@pytest.mark.parametrize("name", [name for name in REAL if REAL[name] != "voigt"])
def test_hints_lead_to_the_optimum_near_them(name, lab, answers):
    expected = answers[name]
    options = {"near": expected["start_centers"], "errors": "classical"}
    found = cs.fit(model=f"{REAL[name]}:4+line", data=lab / expected["data"], **options).peaks()
    for column in ("center", "height", "fwhm", "area"):
        keys = [f"p{at}_{column.replace('area', 'amplitude')}" for at in range(1, 5)]
        np.testing.assert_allclose(found[column], [expected["params"][k] for k in keys], rtol=2e-4)
        errors = [expected["stderr"][key] for key in keys]
        np.testing.assert_allclose(found[f"{column}_stderr"], errors, rtol=1e-3)


def test_fifty_peaks():
    rng, x = np.random.default_rng(2), np.arange(1500.0)
    centers = 30 * np.arange(50) + 15 + rng.uniform(-6, 6, 50)
    y = PROFILES["gaussian"]((x[:, np.newaxis] - centers) / 3) @ rng.uniform(1, 5, 50)
    fit = cs.fit(x, y + rng.normal(0, 0.02, len(x)), "gaussian:50")
    np.testing.assert_allclose(
        [each["center"] for each in fit.to_dict()["peaks"]], centers, atol=0.2
    )


@pytest.mark.parametrize("loss", ["huber", "absolute", "poisson"])
def test_other_losses(loss):
    y = np.random.default_rng(3).poisson(400 * spectrum()).astype(float)
    y[::97] += 9000 * (loss != "poisson")
    found = cs.fit(X, y, "gaussian:4 + poly:2", loss=loss).peaks()
    np.testing.assert_allclose(found["center"], CENTERS, atol=1)


def test_a_peak_that_is_tied_to_a_place_keeps_its_number():
    fit = cs.fit(X, spectrum(noise=0.02), "gaussian:4 + line", fix={"center1": 800})
    np.testing.assert_allclose(fit.peaks()["center"], [800, 480, 600, 630], atol=0.3)
    assert fit.peaks()["center_stderr"][0] is None


def test_a_centre_beyond_the_data_stops_at_their_edge_and_says_so():
    fit = cs.fit(X, PROFILES["gaussian"]((X - 930) / 40), "gaussian:1")
    assert fit.params["center1"] == 900
    assert "at-bound" in codes(fit)


def test_the_command_shows_draws_and_saves_them(tmp_path, capsys):
    file, saved = tmp_path / "spectrum.csv", tmp_path / "peaks.json"
    np.savetxt(file, np.c_[X, spectrum(noise=0.02)], delimiter=",", header="x,y", comments="")
    words = ["fit", str(file), "gaussian:4+line", "--near", "630"]
    assert run([*words, "--json", "--save", str(saved)]) == 0
    loaded = cs.load(saved)
    assert json.loads(capsys.readouterr().out)["peaks"] == loaded.peaks().to_dicts()
    assert "FWHM" in str(loaded)
    tops = [line.get_ydata().max() for line in loaded.plot().axes[0].lines if line.get_ls() == "--"]
    np.testing.assert_allclose(tops, HEIGHTS + 2 + 0.002 * CENTERS, atol=0.05)


@pytest.mark.parametrize(
    ("model", "near", "words"),
    [
        ("voigt:51", None, "1 to 50 peaks"),
        ("voigt:2 + sine", None, "Write peaks as"),
        ("voigt:1", [500, 600], "up to 1"),
        ("voigt:2", [50], "outside the data"),
        ("line", [500], "centres of peaks"),
    ],
)
def test_refusals(model, near, words):
    with pytest.raises(cs.InputError, match=words):
        cs.fit(X, spectrum(), model, near=near)


@pytest.mark.parametrize(
    ("seed", "count"), [(0, 6), (23, 6), (41, 6), (84, 6), (102, 6), (106, 6), (5, 12), (1, 20)]
)
def test_blended_peaks_cost_no_more_than_the_truth(seed, count):
    rng, x = np.random.default_rng(seed), np.linspace(0, 100 * count / 6, 100 * count)
    centers, widths, heights = rng.uniform([[5], [0.7], [1]], [[x[-1] - 5], [4], [10]], (3, count))
    noise = rng.normal(0, [0.05, 0.2, 0.02][seed % 3], len(x))
    y = 1 + PROFILES["gaussian"]((x[:, np.newaxis] - centers) / widths) @ heights + noise
    assert cs.fit(x, y, f"gaussian:{count}").cost < noise @ noise
