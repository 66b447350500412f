"""Whole jobs in Chromium. Any console message or request to another address fails the test."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.optimize import curve_fit

import curvesmith as cs
from curvesmith.cli import run
from curvesmith.workbench.examples import FOLDER

SEND = """([type, text, name]) => {
  const data = new DataTransfer();
  if (name) data.items.add(new File([text], name));
  else data.setData("text/plain", text);
  const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
  document.activeElement.dispatchEvent(new (name ? DragEvent : ClipboardEvent)(type, options));
}"""
expect.set_options(timeout=20_000)


@pytest.fixture
def page(browser, client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    permissions = ["clipboard-read", "clipboard-write"]
    context = browser.new_context(permissions=permissions, viewport={"width": 1280, "height": 800})
    page, events = context.new_page(), []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url.startswith(client.address) or events.append(sent.url))
    page.goto(client.address)
    expect(page.locator("#examples button").first).to_be_visible()
    yield page
    context.close()
    assert events == []


def settled(page):
    expect(page.locator("#bench")).to_have_attribute("aria-busy", "false")
    return page


def setting(page, label, section=None):
    if section and not page.locator("details[open] > summary", has_text=section).count():
        page.locator("summary", has_text=section).click()
    return page.locator("#settings").get_by_label(label, exact=True)


def parameters(page):
    rows = settled(page).get_by_role("region", name="Parameters").locator("tbody tr")
    return {row[0]: float(row[1]) for row in (each.split("\t") for each in rows.all_inner_texts())}


def copied(page, name):
    settled(page).get_by_role("button", name=name).click()
    return page.evaluate("navigator.clipboard.readText()")


def download(page, label):
    settled(page).click("#download")
    with page.expect_download() as started:
        page.locator("#downloads").get_by_role("button", name=label).click()
    started.value.save_as(started.value.suggested_filename)
    return Path(started.value.suggested_filename)


def by_the_copied_command(page, capsys):
    download(page, "Data")
    page.get_by_role("tab", name="Code").click()
    assert run([*shlex.split(copied(page, "Copy the command"))[1:], "--json"]) == 0
    page.get_by_role("tab", name="Results").click()
    return json.loads(capsys.readouterr().out)


def click_point(page, place, series=0):
    trace = settled(page).locator("#plots .xy .trace:has(.point)").nth(series)
    box = trace.locator(".point").nth(place).bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator(".hovertext")).to_contain_text("Row")
    page.mouse.down()
    page.mouse.up()


def test_a_student_types_values_and_watches_descent(page, capsys):
    page.get_by_role("button", name="Type values").click()
    expect(page.get_by_label("Column 1, data row 1")).to_be_focused()
    page.evaluate(SEND, ["paste", "1\t3\n2\t5\n3\t7\n4\t90\n", None])
    expect(cell := page.get_by_label("Column 2, data row 4")).to_have_value("90")
    cell.fill("9")
    cell.press("Enter")
    expect(page.locator("#equations")).to_have_text("y = 2*x + 1")

    setting(page, "Solver", "Solver").select_option("descent")
    setting(page, "Epochs").fill("30")
    setting(page, "Rate").fill("0.2")
    expect(page.locator("#verdict")).to_have_text("diverged")
    page.press("#slider", "Home")
    expect(page.locator("#rule")).to_contain_text("slope ← 0 − 0.2 × (−35) = 7")
    setting(page, "Rate").fill("0.119")
    page.get_by_role("tab", name="Results").click()
    expect(page.locator("#results")).to_contain_text("lower the rate")
    setting(page, "Rate").fill("0.005; 0.05")
    expect(page.locator("#legend")).to_contain_text("rate 0.005")
    expect(page.locator("#readout")).to_contain_text("Epoch 3 ")  # it plays by itself
    assert parameters(page) == pytest.approx(by_the_copied_command(page, capsys)["params"], 1e-5)

    setting(page, "Solver").select_option("grid")
    setting(page, "Grid").fill("-5:5:0.5")
    expect(page.locator("#equations")).to_have_text("y = 2*x + 1")
    assert 'id="walkthrough"' in download(page, "Report").read_text()


def test_a_scientist_reads_unknowns_off_plates_and_makes_a_figure(page, capsys):
    page.evaluate(SEND, ["drop", (FOLDER / "assay.csv").read_text(), "plates.csv"])
    page.get_by_label("Pick a model").select_option("4pl")
    setting(page, "Group by").select_option("plate")
    setting(page, "Find x at y").fill("1")
    answers = page.get_by_role("region", name="Answers").locator("td:nth-child(3)")
    expect(answers).to_have_text(["3.381", "5.171", "9.009"])

    click_point(page, 9)
    expect(page.locator("#legend")).to_contain_text("left out")
    expect(answers.first).not_to_have_text("3.381")
    page.keyboard.press("Control+z")
    expect(answers).to_have_text(["3.381", "5.171", "9.009"])
    page.get_by_role("button", name="Redo").click()
    setting(page, "Weights", "Loss and weights").fill("1/y")
    setting(page, "Fix bottom").fill("0.07")
    setting(page, "High hill").fill("1.1")
    setting(page, "x label", "Figure").fill("Dose (µM)")
    setting(page, "Points").select_option("mean-sd")
    before = settled(page).locator("#results").inner_text()
    page.reload()
    expect(page.locator("#results")).to_have_text(before, use_inner_text=True)
    expect(setting(page, "Fix bottom")).to_have_value("0.07")

    results = by_the_copied_command(page, capsys)
    assert (results["rows_excluded"], results["groups"][1]["hill"]) == (1, 1.1)
    expect(answers).to_have_text([f"{each['dose at 1']:.4g}" for each in results["groups"]])
    assert ">Dose (µM)</text>" in download(page, "Figure SVG").read_text()
    assert download(page, "Residuals").read_text().count(",true") == 1


def test_an_analyst_pastes_cells_compares_models_and_takes_the_equation(page, capsys):
    x = np.arange(30.0)
    y = np.round(80 / (1 + np.exp(-0.4 * (x - 14))) + np.sin(x**2), 2)
    cells = "week\t<b>sales</b>\n" + "".join(f"{a:g}\t{b}\n" for a, b in zip(x, y, strict=True))
    page.evaluate(SEND, ["paste", cells, None])
    expect(page.locator("#plots .ytitle")).to_have_text("<b>sales</b>")
    page.get_by_role("tab", name="Compare").click()
    page.get_by_role("region", name="Ranking").get_by_role("button").first.click()
    expect(page.locator("#formula")).to_have_value("logistic")
    page.get_by_role("tab", name="Results").click()
    expected = curve_fit(lambda x, a, b, c: a / (1 + np.exp(-b * (x - c))), x, y, (80, 1, 9))[0]
    assert list(parameters(page).values()) == pytest.approx(expected, 1e-5)

    good = page.inner_text("#equations")
    page.fill("#formula", "cap/(1 + exp(-k*[week - half]))")
    expect(page.locator("#mirror mark")).to_have_text("[")
    page.reload()
    expect(page.locator("#problem")).to_contain_text("round brackets")
    expect(page.locator("#equations")).to_have_text(good)
    page.fill("#formula", "cap/(1 + exp(-k*(week - half)))")
    setting(page, "Loss", "Loss and weights").select_option("quantile")
    setting(page, "Loss's setting").fill("0.75")
    setting(page, "Predict at x").fill("35; 40")
    results = by_the_copied_command(page, capsys)
    assert (results["loss"], len(results["predictions"])) == ("quantile:0.75", 2)
    assert parameters(page) == pytest.approx(results["params"], 1e-5)

    model = cs.load(download(page, "Model"))
    for style in ("text", "python", "excel", "latex", "c"):
        page.get_by_label("Equation style").select_option(style)
        assert copied(page, "Copy the equation") == model.equation(style)
    assert page.locator("b").count() == 0


def test_a_slow_answer_never_replaces_a_newer_one(page):
    page.get_by_role("button", name="A cooling cup").click()
    held = []
    settled(page).route(re.compile("/picture"), lambda route: held.append(route), times=1)
    with page.expect_request(re.compile("/picture")):
        page.fill("#formula", "cubic")
    page.fill("#formula", "line")
    expect(page.locator("#caption")).to_contain_text("line")
    held[0].continue_()
    assert list(parameters(page)) == ["slope", "intercept"]

    setting(page, "Solver", "Solver").select_option("descent")
    setting(page, "Epochs").fill("1000000000000000")
    with page.expect_request(re.compile("/picture")):
        setting(page, "Rate").fill("1e-12")  # which would never end
    setting(page, "Solver").select_option("auto")
    assert list(parameters(page)) == ["slope", "intercept"]
    expect(page.locator("#player")).to_be_hidden()


def test_a_crowd_can_be_clicked_and_leaves_with_its_data(page):
    page.evaluate(SEND, ["paste", "x\ty\n" + "".join(f"{k}\t{k % 2}\n" for k in range(400)), None])
    crowd = settled(page).locator("#plots .shapelayer path, #plots .shape-group path")
    box = crowd.first.bounding_box()
    page.mouse.move(box["x"] + 200, box["y"] + box["height"] / 2)
    expect(page.locator(".hovertext")).to_contain_text("Row")
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("#caption")).to_contain_text("399 rows")
    page.evaluate(SEND, ["paste", "x\ty\n1\t2\n2\t3\n3\t5\n", None])
    expect(page.locator("#caption")).to_contain_text("3 rows")
    expect(crowd).to_have_count(0)


def test_it_works_by_keyboard_on_a_dark_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.get_by_role("button", name="A cooling cup").press("Enter")
    expect(page.locator("#formula")).to_be_focused()
    settled(page).keyboard.press("Control+a")
    page.keyboard.type("a*exp(b*x) + c")
    assert list(parameters(page)) == ["a", "b", "c"]
    for key in ("Tab", "Tab", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#caption")).to_contain_text("20 rows")
    page.get_by_role("tab", name="Results").focus()
    for name in ("Compare", "Data", "Code"):
        page.keyboard.press("ArrowRight")
        expect(page.get_by_role("tabpanel", name=name)).to_contain_text(re.compile(r"\d"))
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    expect(page.locator("#command")).to_contain_text("--exclude 3")
