import itertools
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib.dates
import numpy as np
import pytest
from matplotlib.figure import Figure

import curvesmith as cs

LONG = "Concentration of the analyte in the second well of the plate, at room temperature (µmol/L)"
X = np.linspace(1, 10, 20)
Y = X + np.sin(X**2)


def legend_of(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def words_on(figure):
    return " ".join(text.get_text() for text in figure.texts)


def assert_nothing_overlaps_or_is_cut_off(figure):
    figure.draw_without_rendering()
    texts = list(figure.texts)
    for ax in figure.axes:
        texts.append(ax.title)
        for ruler in (ax.xaxis, ax.yaxis):
            low, high = sorted(ruler.get_view_interval())
            ticks = [tick for tick in ruler.get_major_ticks() if low <= tick.get_loc() <= high]
            texts += [ruler.label, ruler.get_offset_text(), *(tick.label1 for tick in ticks)]
    shown = [text for text in texts if text.get_visible() and text.get_text()] + figure.legends
    boxes = [(each, each.get_window_extent().padded(-1)) for each in shown]
    for each, box in boxes:
        assert all(figure.bbox.contains(*corner) for corner in box.corners()), each
    for (one, box), (other, other_box) in itertools.combinations(boxes, 2):
        assert not box.overlaps(other_box), (one, other)


PICTURES = {
    "long names": lambda _: cs.fit(
        LONG, f"y {LONG}", "linear", data={LONG: 1.7e9 + X, f"y {LONG}": 1e-12 * Y}
    ).plot(predict=1.7e9 + X[:3]),
    "long equation": lambda _: cs.fit(X, Y, "poly:15").plot(predict=X),
    "exact": lambda _: cs.fit([1, 2], [3, 3]).plot(predict=3),
    "pole": lambda _: cs.fit(X, 1 / (X - 5.4), "a/(x - b)", start={"b": 5.4}).plot(),
    "dates": lambda data: cs.fit("seen", "level", data=data).plot(predict="2030-01-01", invert=9),
    "logit": lambda data: cs.fit("age", "ill", "logit", data=data).plot(invert=0.5),
    "logit by label": lambda data: cs.fit(["site", "age"], "ill", "logit", data=data).plot(),
    "several": lambda data: cs.fit(["age", "seen", "site"], "score", data=data).plot(predict=data),
    "many labels": lambda _: cs.fit([f"{LONG} {k % 10}" for k in range(20)], Y, "linear").plot(),
    "points": lambda data: cs.plot(["age", "seen", "site", "weight"], "score", data=data),
    "one point": lambda _: cs.plot([1], [2]),
    "few groups": lambda data: cs.fit_groups("age", "score", data=data, by="site").plot(),
    "many groups": lambda data: cs.fit_groups(
        data["seen"], 1e9 * data["level"], by=[f"{LONG} {k % 9}" for k in range(60)]
    ).plot(),
    "comparison": lambda _: cs.compare(X, Y, ["line", "cubic", f"`{LONG}`*x"]).plot(),
    "unranked": lambda _: cs.compare([1, 2, 3], [1, 3, 4], ["line"]).plot(),
}


@pytest.mark.parametrize("name", PICTURES)
def test_every_kind_of_picture_is_legible(name, patients):
    assert_nothing_overlaps_or_is_cut_off(PICTURES[name](patients))


def test_a_fit_shows_its_points_curve_band_answers_and_residuals():
    fit = cs.fit("t", "v", data={"t": X, "v": Y}, sigma=0.5)
    figure = fit.plot(predict=12, invert=5)
    main, residuals = figure.axes
    points, extrapolated, curve, *marks = main.lines
    assert np.array_equal(points.get_xydata().T, [X, Y])
    assert curve.get_ydata() == pytest.approx(fit.predict(curve.get_xdata()))
    assert curve.get_xdata().max() <= 10 < extrapolated.get_xdata().max() == 12
    assert marks[0].get_ydata() == pytest.approx(fit.band(12, "prediction"))
    assert marks[2].get_xdata() == pytest.approx(fit.invert(5)[0][1:])
    assert residuals.lines[1].get_ydata() == pytest.approx((Y - fit.predict(X)) / 0.5)
    error_bar = main.collections[0].get_segments()[0]
    assert error_bar[:, 1] == pytest.approx([Y[0] - 0.5, Y[0] + 0.5])
    assert (residuals.get_xlabel(), main.get_ylabel()) == ("t", "v")
    assert legend_of(figure)[:4] == ["data ± σ", "fit", "95% confidence", "95% prediction"]
    assert fit.equation() in words_on(figure)


@pytest.mark.parametrize(
    ("x", "scale"),
    [
        (np.geomspace(0.01, 100, 9), "log"),
        (np.append(0, np.geomspace(0.01, 100, 9)), "symlog"),
        (np.arange(1000), "linear"),
        (np.append(-1, np.geomspace(0.01, 100, 9)), "linear"),
    ],
)
def test_the_axis_is_logarithmic_where_doses_span_decades(x, scale):
    ax = cs.plot(x, np.cos(x)).axes[0]
    assert ax.get_xscale() == scale
    assert ax.get_xlim()[0] < x.min()


def test_dates_lie_on_a_date_axis(patients):
    ax = cs.fit("seen", "level", data=patients).plot().axes[0]
    assert [matplotlib.dates.num2date(end).year for end in ax.get_xlim()] == [2021, 2024]


def test_a_picture_admits_what_it_leaves_out(descent):
    x = np.arange(12_000.0)
    assert "a sample of 10,000 of 12,000 rows" in words_on(cs.plot(x, x))
    assert "NOT CONVERGED" in words_on(descent.plot())
    groups = cs.fit_groups(x[:90], np.sin(x[:90]), by=x[:90] // 3)
    assert "showing 7 of 30 groups" in groups.plot(ax=Figure().subplots()).axes[0].get_title()


def test_a_loaded_model_has_curves_and_bands_but_no_points(assay, patients, reloaded):
    assert legend_of(reloaded(assay).plot()) == ["fit", "95% confidence", "95% prediction"]
    figure = reloaded(cs.fit(["age", "site", "seen"], "score", data=patients)).plot()
    assert [ax.get_xlabel() for ax in figure.axes] == ["age", "site", "seen"]
    assert_nothing_overlaps_or_is_cut_off(figure)


def test_two_fits_can_share_the_users_axes():
    figure = Figure()
    ax = figure.subplots()
    assert cs.fit(X, Y).plot(ax=ax) is cs.fit(X, Y + 100).plot(ax=ax) is figure
    assert figure.axes == [ax]
    assert ax.get_ylim()[0] < Y.min() < 100 + Y.max() < ax.get_ylim()[1]


@pytest.mark.parametrize(
    ("name", "opening"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_the_ending_chooses_the_format(tmp_path, name, opening):
    cs.plot(X, Y, tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(opening)


def test_a_wrong_path_is_refused_and_leaves_nothing(tmp_path, descent):
    with pytest.raises(cs.InputError, match=r"\.png, \.svg or \.pdf"):
        descent.plot(tmp_path / "fit.jpg")
    with pytest.raises(cs.InputError, match="Cannot write"):
        descent.plot(tmp_path / "missing" / "fit.png")
    assert not list(tmp_path.iterdir())


def test_names_stay_text(hostile, tmp_path):
    x, label, y = hostile
    path = tmp_path / "plot.svg"
    for plot in (
        cs.fit([x, label], y, data=hostile).plot,
        cs.fit(label, y, "linear", data=hostile).plot,
        cs.fit_groups(x, y, by=label, data=hostile).plot,
        cs.compare([x, label], y, data=hostile).plot,
    ):
        # Read as mathematics, these names would make Matplotlib raise.
        assert "y $a^$ <i>" in plot(path).axes[0].get_ylabel()
        tags = {each.tag.rpartition("}")[2] for each in ElementTree.parse(path).iter()}
        assert not tags & {"script", "img", "b", "i"}


def test_a_figure_shows_in_a_notebook_and_changes_nothing_global():
    script = """
import sys, matplotlib, curvesmith as cs
before = dict(dict.items(matplotlib.rcParams))
assert cs.fit([1, 2, 3], [1, 3, 4]).plot()._repr_png_().startswith(b"\\x89PNG")
assert dict(dict.items(matplotlib.rcParams)) == before
assert "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
