"""The workbench, from a keystroke to the painted curve."""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

FORMULAS = ("a + b*x", "a*exp(-x/tau) + c", "a*exp(-x/tau) + c*sin(w*x + p) + d")
TURNS = {1000: 15, 1_000_000: 3}
# From the key's own timestamp to the end of the frame that has the curve, and that with the words.
STOPWATCH = """() => {
  const bench = document.getElementById("bench");
  const painted = (done) => requestAnimationFrame(() => setTimeout(done));
  window.lap = new Promise((resolve) => addEventListener("keydown", ({ timeStamp }) => {
    const since = () => performance.now() - timeStamp;
    const plot = document.querySelector("#plots > div");
    const curve = new Promise((done) =>
      plot.once("plotly_react", () => painted(() => done(since()))));
    new MutationObserver((_, observer) => {
      if (bench.ariaBusy !== "false") return;
      observer.disconnect();
      painted(async () => resolve([await curve, since()]));
    }).observe(bench, { attributeFilter: ["aria-busy"] });
  }, { once: true }));
}"""


def laps(page, formula, turns):
    """Each keystroke renames the last parameter, so that no cache has seen the formula."""
    name = [word for word in formula.replace("*x", "").split() if word.isalpha()][-1]
    page.fill("#formula", formula)
    place = formula.rindex(name) + 1
    page.evaluate(f"formula.setSelectionRange({place}, {place})")
    for _ in range(turns):
        page.wait_for_selector("#bench[aria-busy=false]")
        page.wait_for_timeout(500)
        page.evaluate(STOPWATCH)
        page.keyboard.press("1")
        yield page.evaluate("lap")


def extra():
    from playwright.sync_api import sync_playwright

    print("| Rows | Formula | To the curve: median | Slowest | To the tables: median |")
    print("| ---: | --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for rows, turns in TURNS.items():
            x, path = np.linspace(0, 10, rows), Path(folder, "data.csv")
            noise = np.random.default_rng(0).normal(0, 0.2, rows)
            pl.DataFrame({"x": x, "y": 5 * np.exp(-x / 3) + 0.3 * np.sin(4 * x) + noise}).write_csv(
                path
            )
            command = [sys.executable, "-m", "curvesmith", "open", path, "--no-browser"]
            with subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
            ) as server:
                try:
                    page = browser.new_page(viewport={"width": 1280, "height": 800})
                    page.goto(server.stdout.readline().strip())
                    page.wait_for_selector("#bench[aria-busy=false]")
                    for formula in FORMULAS:
                        curve, words = zip(*laps(page, formula, turns), strict=True)
                        times = statistics.median(curve), max(curve), statistics.median(words)
                        print(
                            f"| {rows:,} | `{formula}` |", *(f"{each:.0f} ms |" for each in times)
                        )
                    page.close()
                finally:
                    server.terminate()
