"""Each style is read back by an evaluator that shares nothing with the code that wrote it."""

import json
import re
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scipy.special
from matplotlib.mathtext import MathTextParser

import curvesmith as cs
from curvesmith.formula.functions import FUNCTIONS
from curvesmith.formula.parse import parse
from curvesmith.formula.tree import leaves
from curvesmith.models.catalogue import CURVES

CASES = Path(__file__).parents[1] / "cases"
ANSWERABLE = [
    case for case in json.loads((CASES / "cases.json").read_text()) if "error" not in case["expect"]
]
MATHEMATICS = {
    **{name: getattr(np, name, None) or getattr(scipy.special, name, None) for name in FUNCTIONS},
    **{
        "max": np.maximum,
        "min": np.minimum,
        "ln": np.log,
        "frac": np.divide,
        "if": np.where,
        "where": np.where,
        "sinc": lambda x: np.sinc(x / np.pi),
        "lgamma": scipy.special.gammaln,
        "voigt": scipy.special.voigt_profile,
    },
    **{"arcsin": np.asin, "arccos": np.acos, "arctan": np.atan, "pi": np.pi, "e": np.e},
}
SPREADSHEET = {
    **{
        name.upper(): MATHEMATICS[name]
        for name in MATHEMATICS.keys() - {"log", "log2", "log1p", "expm1", "logit", "e"}
        if name not in ("pow", "sinc", "erfcx", "lgamma", "voigt")
    },
    "POWER": np.power,
    "GAMMALN": scipy.special.gammaln,
    "SUMPRODUCT": lambda terms: terms.sum(axis=0),
    "PI": lambda: np.pi,
    "LOG": lambda value, base=10: np.log(value) / np.log(base),
    "DATE": lambda *day: (date(*map(int, day)) - date(1899, 12, 30)).days,
    "TRIM": np.vectorize(lambda cell: re.sub(" +", " ", cell).strip(" ")),
    "EXACT": lambda cell, label: cell == label,
}


def in_python(equation, columns):
    names = {"np": np, "scipy": scipy, **columns}
    exec(equation, names)
    return names[equation.partition(" = ")[0]]


def in_text(equation, columns):
    parse(equation)
    return eval(
        equation.partition(" = ")[2].replace("^", "**").replace("if(", "where("),
        MATHEMATICS | columns,
    )


def in_latex(equation, columns):
    MathTextParser("path").parse(f"${equation}$")
    code = equation.rpartition(" = ")[2]
    for pattern, python in (
        (r" \\times 10\^\{(.*?)\}", r"e\1"),
        (r"_\{(\d+)\}|\\(?:mathrm|operatorname)\{(\w+)\}", r"\1\2"),
        (r"\bif\b", "where"),
        (r"\\ln\\Gamma", "lgamma"),
        (r"\\Gamma", "gamma"),
        (r"\\leq ", "<= "),
        (r"\\neq ", "!= "),
        (r"\\left\|", "abs("),
        (r"\\right\||\}(?!\{)", ")"),
        (r"\}\{", ","),
        (r"\{", "("),
        (r"\\cdot", "*"),
        (r"\^", "**"),
        (r"\\left|\\right|\\", ""),
    ):
        code = re.sub(pattern, python, code)
    return eval(code, MATHEMATICS | columns)


def in_excel(formula, columns):
    """By Excel's rules: a minus sign binds more tightly than ^, and ^ groups from the left."""
    cells = {f"{chr(ord('A') + place)}2": column for place, column in enumerate(columns.values())}
    tokens = re.findall(r'"(?:[^"]|"")*"|[\d.]+(?:E[-+]\d+)?|\w+|<[=>]|\S', formula + ";")
    levels = [
        {"<": np.less, "<=": np.less_equal, "<>": np.not_equal},
        {"+": np.add, "-": np.subtract},
        {"*": np.multiply, "/": np.divide},
        {"^": np.power},
    ]

    def chain(level=0):
        if level == len(levels):
            return atom()
        value = chain(level + 1)
        while tokens[0] in levels[level]:
            value = levels[level][tokens.pop(0)](value, chain(level + 1))
        return value

    def listed():
        values = [] if tokens[0] == ")" else [chain()]
        while tokens.pop(0) == ",":
            values.append(chain())
        return values

    def atom():
        token = tokens.pop(0)
        if token in ("-", "("):
            return -atom() if token == "-" else listed()[0]
        if token == "{":
            return np.array(listed())[:, np.newaxis]
        if token in SPREADSHEET and tokens.pop(0) == "(":
            return SPREADSHEET[token](*listed())
        if token.startswith('"'):
            return token[1:-1].replace('""', '"')
        return cells[token] if token in cells else float(token)

    assert tokens.pop(0) == "="
    with np.errstate(divide="raise"):
        value = chain()
    assert tokens == [";"]
    return value


READERS = {"text": in_text, "python": in_python, "excel": in_excel, "latex": in_latex}


def assert_pastes(fit, columns, y, styles=READERS):
    """At the rows and, for one predictor, between them."""
    columns = {name: np.asarray(values, float) for name, values in columns.items()}
    if len(columns) == 1:
        ((name, x),) = columns.items()
        columns = {name: np.append(x, np.linspace(x.min(), x.max(), 1999))}
    curve = fit.predict(np.column_stack(list(columns.values())).squeeze())
    for style in styles:
        equation = fit.equation(style)
        assert not re.search(r"[-+] -|--|(?<![\w.])[01]\*|\^1\b(?!\.)", equation), equation
        pasted = READERS[style](equation, columns)
        assert np.abs(pasted - curve).max() <= 6e-6 * np.ptp(np.asarray(y, float)), equation


@pytest.mark.parametrize(
    ("x", "y", "model", "expected"),
    [
        ([1, 2, 3, 4, 5], [1, 3, 6, 10, 15], "quadratic", "y = 0.5*x^2 + 0.5*x"),
        ([1, 2, 3, 4, 5], [1, 3, 2, 3, 5], "line", "y = 0.8*x + 0.4"),
        ([1, 2, 3, 4], [19.8, 20.4, 19.8, 18], "quadratic", "y = -0.6*x^2 + 2.4*x + 18"),
        ([1, 2, 3], [0.1, 0.2, 0.3], "quadratic", "y = 0.1*x"),
        ([1, 2, 3], [-3, -4, -5], "line", "y = -x - 2"),
        ([1, 2, 3], [0, 0, 0], "line", "y = 0"),
        ([1, 2, 3], [1e-14, 2e-14, 3e-14], "line", "y = 1e-14*x"),
        ([0, 1, 2], [1 / 3, 1000 + 1 / 3, 2000 + 1 / 3], "line", "y = 1000*x + 0.3333"),
        ([0, 1, 2], [0, 1 / 3, 2 / 3], "line", "y = 0.333333*x"),
        ([0, 1, 2], [2, 4, 8], "log2(y) = a + b*x", "log2(y) = 1 + x"),
        ([0, 1, 2, 3], 3 * np.exp([0, 0.5, 1, 1.5]) - 1, "decay", "y = 3*exp(0.5*x) - 1"),
    ],
)
def test_it_reads_as_a_person_would_write_it(x, y, model, expected):
    assert cs.fit(x, y, model).equation() == expected


def test_a_centre_is_used_only_where_raw_powers_fail():
    years = np.arange(2000, 2021)
    y = np.sqrt(years - 1990)
    assert "(" not in cs.fit(years, y, "quadratic").equation()
    assert "(x - 2010)^3" in cs.fit(years, y, "cubic").equation()


@pytest.mark.parametrize("case", ANSWERABLE, ids=lambda case: case["name"])
def test_the_awkward_cases_paste_back(case, reloaded):
    data = pl.read_csv(CASES / f"{case['name']}.csv", infer_schema_length=None)
    loss = None if case["model"] == "logit" else case["loss"]
    fit = cs.fit(model=case["model"], data=data, loss=loss, weights=case["weights"])
    rows = data.drop_nulls()
    assert_pastes(fit, rows.select(r"^x\d*$").to_dict(), rows["y"])
    assert reloaded(fit).equation() == fit.equation()


def test_every_nist_problem_pastes_back(reference):
    for name, certified in json.loads((reference / "nist" / "certified.json").read_text()).items():
        data = pl.read_csv(reference / "nist" / f"{name}.csv", infer_schema_length=None)
        start = certified.get("start2") and {k: float(v) for k, v in certified["params"].items()}
        fit = cs.fit(model=certified["formula"], data=data, start=start)
        styles = ["python", "excel"] if name == "Nelson" else READERS  # its left side is log(y)
        assert_pastes(fit, data.drop("y").to_dict(), data["y"], styles)


@pytest.mark.parametrize("model", CURVES)
def test_every_named_curve_pastes_back(model):
    x = np.linspace(1, 9, 25)
    y = 2 + 5 / (1 + np.exp(4 - x)) + 0.05 * np.sin(x**3)
    assert_pastes(cs.fit(x, y, model), {"x": x}, y)


@pytest.mark.parametrize(
    "term",
    [f"{name}(x{', 0.5' * (each.arguments - 1)})" for name, each in FUNCTIONS.items()]
    + [
        "exp(-x^2)",
        "2^x^2",
        "(2^x)^x",
        "x^-2",
        "1/(2*x)",
        "(1 - (x - x^2))",
        "e^(-pi*x)",
        "if(x > 0.45, x, 1 - (x < 0.25))",
        "(2*(x >= 0.45) + (x != 2))",
        "voigt(x - 0.4, 0.03, 0.001)",
    ],
)
def test_every_function_and_precedence_survives(term):
    x = np.linspace(0.1, 0.9, 9)
    assert_pastes(cs.fit(x, np.cos(3 * x), f"a*{term} + b*x^3"), {"x": x}, np.cos(3 * x))


SECONDS = 1.7e9 + np.arange(0.0, 3600, 90)
HOURS = (SECONDS - SECONDS[0]) / 3600
NEAR_PEAK = np.concatenate([np.linspace(0, 1e4, 20), np.linspace(4321, 4322, 30)])


@pytest.mark.parametrize(
    ("x", "y", "model", "options"),
    [
        (SECONDS, np.sin(3 * HOURS), "poly:7", {}),
        (SECONDS, np.sin(3 * HOURS), "cubic", {"loss": "absolute"}),
        (SECONDS, np.exp(2 * HOURS), "exponential", {}),
        (SECONDS, np.sin(20 * HOURS), "sine", {}),
        (SECONDS, np.sin(HOURS), "a + b*log(x) + c*x^0.5", {"fix": {"c": 0.001}}),
        (HOURS, np.abs(HOURS - 0.4), "poly:20", {}),
        (HOURS, np.sqrt(HOURS + 1e-9), "a*sqrt(x - c)", {"start": {"c": -1e-9}}),
        (1e-12 * HOURS, 1e15 * np.exp(HOURS), "quadratic", {}),
        (HOURS, 1e9 + np.exp(HOURS), "quadratic", {}),
        (HOURS, np.exp(HOURS), "line", {"fix": {"slope": 1 / 3}}),
        (
            NEAR_PEAK,
            np.exp(-(((NEAR_PEAK - 4321.54321) / 0.2) ** 2)),
            "gaussian",
            {"start": {"center": 4321.5, "width": 0.1}},
        ),
    ],
)
def test_hard_curves_paste_back(x, y, model, options, reloaded):
    fit = cs.fit(x, y, model, **options)
    assert_pastes(fit, {"x": x}, y)
    assert reloaded(fit).equation() == fit.equation()


WIDE = np.linspace(0, 40, 81)
LATER = (0.5**2 / 0.02 - (WIDE - 30)) / (0.5 * 2**0.5)


@pytest.mark.parametrize(
    ("formula", "y"),
    [
        ("a*exp(x/t)*erfc(sqrt(x/t))", 3 * scipy.special.erfcx(np.sqrt(WIDE / 0.01))),
        ("a*exp(x/t)*(1 - erf(sqrt(x/t)))", 3 * scipy.special.erfcx(np.sqrt(WIDE / 0.01))),
        (
            "a*exp(312.5 - (x - m)/0.02)*erfc((12.5 - (x - m))/0.5/sqrt(2))",
            3 * np.exp(-2 * (WIDE - 30) ** 2) * scipy.special.erfcx(LATER),
        ),
        ("a*sin(k*x)/x", 0.6 * np.sinc(0.2 * WIDE / np.pi)),
        ("a*x*log(x) + b*x", 3 * scipy.special.xlogy(WIDE, WIDE) + WIDE),
    ],
)
def test_code_has_a_value_wherever_the_fit_has(formula, y):
    fit = cs.fit(WIDE, y, formula)
    with np.errstate(over="raise", invalid="ignore", divide="ignore"):
        pasted = in_python(fit.equation("python"), {"x": WIDE})
    np.testing.assert_allclose(pasted, y, atol=1e-5 * np.ptp(y))


def test_only_the_place_of_a_step_keeps_all_its_digits():
    y = np.where(HOURS > 0.41, 1, 1 / 3)
    fit = cs.fit(HOURS, y, "a + b*sign(x - c)", start={"c": 0.41234567891})
    assert re.match(r"y = 0\.6666\d{1,3} \+ 0\.3333\d{1,3}\*sign", fit.equation())
    assert_pastes(fit, {"x": HOURS}, y)


def test_only_the_predictor_that_needs_a_centre_gets_one():
    columns = {"t": SECONDS / 100 + 1e9, "load": np.cos(7 * HOURS)}
    y = np.exp(HOURS) + columns["load"]
    fit = cs.fit(["t", "load"], "y", data=columns | {"y": y})
    assert "*(t - 10170000" in fit.equation()
    assert fit.equation().endswith("*load")
    assert_pastes(fit, columns, y)


@pytest.mark.parametrize("left", ["log(y)", "1/y", "sqrt(y)", "logit(y/100)"])
def test_code_styles_undo_a_transformed_response(left):
    y = np.exp(4 * HOURS) + 0.1 * np.cos(40 * HOURS)
    fit = cs.fit(HOURS, y, f"{left} = a + b*x + c*x^2 + d*x^3 + f*x^4")
    assert fit.equation().startswith(f"{left} = ")
    assert_pastes(fit, {"x": HOURS}, y, ["python", "excel"])


@pytest.mark.parametrize("sign", [1, -1])
def test_code_styles_of_a_4pl_allow_a_zero_dose(sign):
    dose = np.array([0, 0.1, 0.3, 1, 3, 10, 30])
    y = sign * dose**1.3 / (2 + dose**1.3)
    fit = cs.fit(dose, y, "4pl")
    assert_pastes(fit, {"x": dose}, y, ["python", "excel"])


def test_dates_and_labels_are_given_as_the_data_had_them(patients):
    fit = cs.fit(["seen", "site"], "level", data=patients)
    days, site = 20.0 * np.arange(60), patients["site"]
    expected = pytest.approx(fit.predict(patients), abs=1e-4)
    assert fit.equation().endswith("`site[south]`  # seen in days since 2021-03-04")
    assert in_python(fit.equation("python"), {"seen": days, "site": site}) == expected
    assert in_excel(fit.equation("excel"), {"seen": 44259 + days, "site": site}) == expected


def test_an_origin_keeps_its_time_of_day():
    moments = np.datetime64("2021-03-04T18:00:00") + np.array([0, 3600, 7200])
    fit = cs.fit(moments, [1, 2, 3])
    assert fit.equation() == "y = 24*x + 1  # x in days since 2021-03-04 18:00:00"
    assert fit.equation("excel") == "=24*(A2 - 44259.75) + 1"


def test_names_are_quoted_renamed_or_escaped():
    names = ["dose (mg)", "dose mg", "class", "np", "2`%"]
    columns = {name: np.cos(HOURS * 5 * place) for place, name in enumerate(names, 1)}
    fit = cs.fit(names, "a_b", data=columns | {"a_b": sum(columns.values())})
    assert leaves(parse(fit.equation()).right, "name") == tuple(names)
    assert fit.equation("python").startswith("a_b = dose_mg + dose_mg_ + class_ + np_ + x_2  # ")
    assert fit.equation("latex") == (
        r"\mathrm{a\_b} = \mathrm{dose\ (mg)} + \mathrm{dose\ mg} + \mathrm{class} + \mathrm{np}"
        r" + \mathrm{2`\%}"
    )


def test_hostile_names_stay_data_in_code(hostile):
    x, label, y = hostile
    fit = cs.fit([x, label], y, data=hostile)
    code, predicted = fit.equation("python"), pytest.approx(fit.predict(hostile), abs=1e-3)
    _, *identifiers = compile(code, "", "exec").co_names[::-1]
    columns = dict(zip(reversed(identifiers), (hostile[x], hostile[label]), strict=True))
    assert code.isprintable()
    assert in_python(code, columns) == predicted
    assert in_excel(fit.equation("excel"), columns) == predicted


def test_an_unknown_style_is_refused(descent):
    with pytest.raises(cs.InputError, match="text, python, excel, latex"):
        descent.equation("r")
