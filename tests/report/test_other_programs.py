"""Equations in the programs that they are written for."""

import csv
import ctypes
import shutil
import subprocess

import numpy as np
import openpyxl
import pytest
from scipy.special import erfcx

import curvesmith as cs
from curvesmith.formula.functions import FUNCTIONS

X = np.linspace(0.1, 0.9, 9)


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def compiled(tmp_path, *functions):
    """Each function is its C arguments and the equation, whose left side is returned."""
    lines = ["#include <math.h>", "#include <string.h>"]
    for place, (arguments, equation) in enumerate(functions):
        left = equation.partition(" = ")[0]
        lines.append(f"double f{place}({arguments}) {{ double {equation} return {left}; }}")
    (tmp_path / "a.c").write_text("\n".join(lines) + "\n", "utf-8")
    flags = ["-std=c99", "-pedantic", "-Wall", "-Werror", "-shared", "-fPIC"]
    subprocess.run([program("cc"), *flags, "a.c", "-o", "a.so", "-lm"], cwd=tmp_path, check=True)
    library = ctypes.CDLL(str(tmp_path / "a.so"))
    for place in range(len(functions)):
        (function := getattr(library, f"f{place}")).restype = ctypes.c_double
        yield function


def test_every_function_gives_the_same_curve_in_c(tmp_path):
    arguments = ["x", "0.45", "x^2"]
    terms = [
        f"{name}({', '.join(arguments[: each.arguments])})" for name, each in FUNCTIONS.items()
    ]
    terms += ["x^(1/2)", "(-x^2)", "pi*e^x", "if(x > 0.4, x, 2)", "(x <= 0.45)", "erfcx(90*x)"]
    terms += ["exp(9000*x^2)*erfc(sqrt(9000)*x)", "sin(x - 0.1)/(x - 0.1)"]
    y = np.cos(3 * X)
    fits = [cs.fit(X, y, f"a*{term} + b*x^3") for term in terms]
    fits += [cs.fit(X, y + 2, model) for model in ("4pl", "log(y) = a + b*x", "poly:5")]
    functions = compiled(tmp_path, *(("double x", fit.equation("c")) for fit in fits))
    for fit, function in zip(fits, functions, strict=True):
        in_c = [function(ctypes.c_double(each)) for each in X]
        assert in_c == pytest.approx(fit.predict(X), abs=1e-4), fit.model


def test_any_name_or_label_compiles_as_c(tmp_path):
    labels = np.array(["a", 'b"\\ ??/', "µ\n1"] * 3)
    data = {"int": X, "Δ t */ /*": labels, "exp": np.sin(9 * X) + (labels == "a")}
    fit = cs.fit(["int", "Δ t */ /*"], "exp", data=data)
    (function,) = compiled(tmp_path, ("double int_, const char *delta_t", fit.equation("c")))
    in_c = [
        function(ctypes.c_double(x), label.encode()) for x, label in zip(X, labels, strict=True)
    ]
    assert in_c == pytest.approx(fit.predict(data), abs=1e-4)


def test_greek_names_compile_in_pdflatex(tmp_path):
    greek = "".join(map(chr, [*range(0x391, 0x3A2), *range(0x3A3, 0x3AA), *range(0x3AC, 0x3CA)]))
    names = ["τ", "λ2", "dose (µg/m²)", "CO₂ ≥ 5 °C", "Å·Ω⁻¹", greek]
    data = {name: np.cos(X * 9 * place) for place, name in enumerate(names, 1)}
    equation = cs.fit(names, "Δy", data=data | {"Δy": X}).equation("latex")
    assert all(command in equation for command in (r"\tau", r"{\lambda}_{2}", r"\mu", r"\Delta"))
    document = r"\documentclass{article}\usepackage{amsmath}\begin{document}$%s$\end{document}"
    (tmp_path / "a.tex").write_text(document % equation, "utf-8")
    command = [program("pdflatex"), "-halt-on-error", "-interaction=batchmode", "a.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)


def test_a_spreadsheet_takes_padded_labels_and_steep_curves(tmp_path):
    x = np.concatenate([np.linspace(1, 2000, 21), np.linspace(498, 502, 21)])
    with np.errstate(over="ignore"):
        rise = 1 / (1 + np.exp(-3 * (x - 500)))
    models = [
        "logistic",
        "gompertz",
        "4pl",
        "a/(1 + 10^(b*(500 - x)))",
        "a/(1 + exp(b*(500 - x)))^2",
    ]
    cases = [(cs.fit(x, rise, model), at, at) for model in models for at in (1, 500.2, 2000)]
    sites = cs.fit(["a", "New  York"] * 3, [1, 5, 2, 6, 3, 7], "linear")
    cases += [(sites, " New  York ", "New  York"), (sites, "a ", "a")]
    tail = cs.fit(x, 3 * erfcx(np.sqrt(x / 0.5)), "a*exp(x/t)*erfc(sqrt(x/t))")
    cases += [(tail, at, at) for at in (1, 2000)]
    book = openpyxl.Workbook()
    for row, (fit, cell, _) in enumerate(cases, 1):
        book.active.append([cell, fit.equation("excel").replace("A2", f"A{row}")])
    book.save(tmp_path / "a.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [program("soffice"), profile, "--headless", "--convert-to", "csv", "a.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    results = [float(row[1]) for row in csv.reader((tmp_path / "a.csv").read_text().splitlines())]
    assert results == pytest.approx([fit.predict([at])[0] for fit, _, at in cases], abs=1e-4)
