import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import curvesmith as cs


class Fragment(HTMLParser):
    def __init__(self, thing):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(thing._repr_html_())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report. The test fails if the page logs, asks or fetches anything."""
    page, path, events = browser.new_page(), tmp_path / "report.html", []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: events.append(request.url))

    def open_report(result, **questions):
        result.report(path, **questions)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert events == [path.as_uri()]


def drawn(page):
    return [path.get_attribute("d") for path in page.locator(".moving").all()]


def current_row(page):
    return page.locator("[aria-current=true] td").all_inner_texts()


def test_stepping_moves_the_curve_the_markers_and_the_row(opened, descent):
    page = opened(descent)
    at_start = drawn(page)
    assert current_row(page) == ["0", "0", "0", "-20", "-5.6", "9.6"]
    page.get_by_role("button", name="Step").click()
    assert current_row(page) == ["1", "1", "0.28", "3.68", "0.96", "0.7904"]
    assert all(now != before for now, before in zip(drawn(page), at_start, strict=True))
    expect(page.locator("#readout")).to_contain_text("intercept 0.28")
    page.get_by_role("button", name="Back").click()
    assert drawn(page) == at_start


def test_the_keyboard_drives_everything(opened, descent):
    page = opened(descent)
    page.clock.install()
    page.focus("#play")
    for key in ("Tab", "Tab", "Enter", "Tab", "ArrowRight"):
        page.keyboard.press(key)
    assert current_row(page)[0] == "2"
    page.keyboard.press("End")
    assert current_row(page)[:3] == ["200", "0.801517", "0.394524"]

    page.press("#play", "Space")
    page.clock.run_for(1000)
    page.press("#play", "Space")
    paused_at = current_row(page)
    assert 0 < int(paused_at[0]) < 200
    page.clock.run_for(1000)
    assert current_row(page) == paused_at
    page.press("#play", "Space")
    page.clock.run_for(20_000)
    assert (current_row(page)[0], page.inner_text("#play")) == ("200", "Play")


def test_the_moving_curve_lines_up_with_the_picture_behind_it(opened):
    page = opened(cs.fit([0, 1, 2], [0, 1, 2], "b*x", solver=cs.GradientDescent(0.1, 100)))
    page.press("#slider", "End")
    x, y = np.array(re.findall(r"([\d.]+) ([\d.]+)", drawn(page)[0]), float).T
    box = page.locator("#axes-1 rect")
    left, top, width, height = (float(box.get_attribute(k)) for k in ("x", "y", "width", "height"))
    # The line runs corner to corner of the points, which have a margin of 5% on each side.
    assert (x[[0, -1]] - left) / width == pytest.approx([1 / 22, 21 / 22], abs=0.005)
    assert (y[[0, -1]] - top) / height == pytest.approx([21 / 22, 1 / 22], abs=0.005)


@pytest.mark.parametrize(
    ("x", "y", "model", "options"),
    [
        ("age", "score", "quadratic", {"loss": "absolute", "solver": cs.Grid((-2, 2, 0.25))}),
        ("seen", "level", "exponential", {"loss": "huber", "solver": "descent"}),
        (["age", "weight", "site"], "ill", "logit", {"solver": "descent"}),
    ],
)
def test_any_fit_has_a_walkthrough_that_suits_a_phone(opened, patients, x, y, model, options):
    page = opened(cs.fit(x, y, model, data=patients, **options))
    page.set_viewport_size({"width": 360, "height": 740})
    at_start = drawn(page)
    page.press("#slider", "End")
    assert all(now != before for now, before in zip(drawn(page), at_start, strict=True))
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_long_run_makes_a_page_of_bounded_size(tmp_path):
    fit = cs.fit([1, 2, 3], [1, 3, 4], solver=cs.GradientDescent(1e-4, 20_000))
    fit.report(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 1e6


def test_a_loaded_models_equation_can_be_copied(opened, assay, reloaded):
    page = opened(reloaded(assay))
    page.get_by_role("button", name="Copy", exact=True).click()
    assert page.evaluate("getSelection().toString()") == assay.equation()
    assert page.evaluate("document.querySelector('img').naturalWidth") > 0
    assert page.locator("#walkthrough").count() == 0


@pytest.mark.parametrize("grouped", [False, True])
def test_names_stay_text_in_a_page(opened, hostile, grouped):
    x, label, y = hostile
    page = opened(
        cs.fit_groups(x, y, by=label, data=hostile)
        if grouped
        else cs.fit([x, label], y, data=hostile, solver="descent")
    )
    page.set_viewport_size({"width": 360, "height": 740})
    assert "<script>alert(1)</script>" in page.inner_text("h1")
    assert "{{ 7*7 }}" in page.inner_text("h1")
    assert page.locator("b, i, img[onerror]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_groups_that_all_failed_still_get_their_reasons(opened):
    page = opened(cs.fit_groups([1, 2], [1, 2], by=["a", "b"]))
    assert page.get_by_role("region", name="Failures").locator("tbody tr").count() == 2


def test_a_notebook_shows_what_the_terminal_does(descent):
    shown = " ".join(Fragment(descent).texts).split()
    assert set(str(descent).split()) - set(shown) == {"-"}


def test_names_stay_text_in_a_notebook(hostile):
    x, label, y = hostile
    for result in (
        cs.fit([x, label], y, data=hostile),
        cs.fit_groups(x, y, by=label, data=hostile),
        cs.compare([x, label], y, data=hostile),
    ):
        fragment = Fragment(result)
        assert not {"script", "img", "b", "i"} & set(fragment.tags)
        assert "<script>alert(1)</script>" in "".join(fragment.texts)


def test_a_notebook_shows_only_the_first_groups():
    x = np.arange(300.0)
    fragment = Fragment(cs.fit_groups(x, np.sin(x), by=x // 3))
    assert fragment.tags.count("tr") < 60
    assert "Showing 50 of 100 groups" in "".join(fragment.texts)


ASSAY = Path(__file__).parents[2] / "examples" / "assay.csv"
# The cells, and the text in them, that do not lie wholly within their table's box and the page.
OUT_OF_SIGHT = """() => [...document.querySelectorAll("tbody :is(td, th, span)")].filter((cell) => {
  const edge = cell.closest(".scrolls").getBoundingClientRect().right;
  return cell.getBoundingClientRect().right > Math.min(edge, innerWidth) + 1;
}).map((cell) => cell.textContent)"""


def test_a_report_of_groups_reads_off_each_unknown(opened):
    fits = cs.fit_groups(model="4pl", data=ASSAY, by="plate")
    page = opened(fits, invert=1.0, derive={"twice": "2*ec50"})
    answers = page.get_by_role("region", name="Answers")
    assert answers.locator("td:nth-child(3)").all_inner_texts() == ["3.381", "5.171", "9.009"]
    expect(answers.locator("td:nth-child(5)").first).to_have_text(
        f"{2 * fits['A'].params['ec50']:.4g}"
    )
    expect(page.get_by_role("region", name="Equations")).to_contain_text(fits["B"].equation())


@pytest.mark.parametrize("grouped", [False, True])
def test_long_names_push_nothing_out_of_sight(opened, grouped):
    x, y, by = "dose_" * 14, "optical density at 450 nm " * 3 + "x", "plate" * 12
    plates = pl.read_csv(ASSAY).rename({"dose": x, "signal": y, "plate": by})
    noise = np.random.default_rng(1).normal(0.1, 0.02, 18)
    data = pl.concat(
        [plates, plates[:18].with_columns(pl.lit("dead").alias(by), pl.Series(y, noise))]
    )
    result = (
        cs.fit_groups(x, y, "4pl", data=data, by=by)
        if grouped
        else cs.fit(x, y, "4pl", data=plates)
    )
    page = opened(result, predict=[1, 5], invert=[1.0, 1.5])
    for media, width in [("screen", 1280), ("screen", 800), ("screen", 390), ("print", 680)]:  # A4
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(OUT_OF_SIGHT) == []
        assert page.evaluate("document.documentElement.scrollWidth") == width
    if grouped:
        rows = page.get_by_role("region", name="Groups").locator("tr:has(.bad) td:first-child")
        assert rows.all_inner_texts() == ["dead"]


def test_the_top_leads_to_the_update_rule_in_either_theme(opened, descent):
    page = opened(descent)
    assert page.locator("header a").get_attribute("href") == "#walkthrough"
    page.get_by_role("button", name="Step").click()
    expect(page.locator("#rule")).to_contain_text("slope ← 1 − 0.05 × 3.68 = 0.816")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 24, 29)")
    page.emulate_media(media="print")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
