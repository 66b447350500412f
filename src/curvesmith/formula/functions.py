"""The functions that a formula may call. Each is defined by formulas in u, v and w."""

import math
from typing import NamedTuple


class Function(NamedTuple):
    # The derivative by each argument, for functions that the machine evaluates itself. A few that
    # no formula can express are in `calculus.derivative`.
    derivatives: tuple[str, ...] = ()
    # For the others, the same thing in terms of those.
    meaning: str | None = None
    inverse: str | None = None
    arguments: int = 1
    is_also_a_name: bool = False  # whether, with no brackets, it may be a parameter


FUNCTIONS = {
    "exp": Function(("exp(u)",), inverse="log(u)"),
    "expm1": Function(("exp(u)",), inverse="log1p(u)"),
    "log": Function(("1/u",), inverse="exp(u)"),
    "log1p": Function(("1/(1 + u)",), inverse="expm1(u)"),
    "log10": Function(meaning=f"log(u)/{math.log(10)}", inverse="10^u"),
    "log2": Function(meaning=f"log(u)/{math.log(2)}", inverse="2^u"),
    "sqrt": Function(("0.5/sqrt(u)",), inverse="max(u, 0)^2"),
    "pow": Function(meaning="u^v", arguments=2, is_also_a_name=True),
    "abs": Function(("sign(u)",)),
    "sign": Function(("0",)),
    "max": Function(("(1 + sign(u - v))/2", "(1 - sign(u - v))/2"), arguments=2),
    "min": Function(("(1 - sign(u - v))/2", "(1 + sign(u - v))/2"), arguments=2),
    "if": Function(arguments=3),
    "sin": Function(("cos(u)",)),
    "cos": Function(("-sin(u)",)),
    "sinc": Function(meaning="if(u, sin(u)/u, 1)", is_also_a_name=True),
    "tan": Function(meaning="sin(u)/cos(u)"),
    "asin": Function(meaning="atan(u/sqrt((1 - u)*(1 + u)))", inverse="sin(u)"),
    "acos": Function(meaning="2*atan(sqrt((1 - u)/(1 + u)))", inverse="cos(u)"),
    "atan": Function(("1/(1 + u^2)",), inverse="tan(u)"),
    "sinh": Function(meaning="(expm1(u) - expm1(-u))/2", inverse="asinh(u)"),
    "cosh": Function(meaning="(exp(u) + exp(-u))/2"),
    "tanh": Function(("1 - tanh(u)^2",), inverse="atanh(u)"),
    "asinh": Function(("1/sqrt(1 + u^2)",), inverse="sinh(u)"),
    "atanh": Function(meaning="(log1p(u) - log1p(-u))/2", inverse="tanh(u)"),
    "erf": Function((f"{2 / math.sqrt(math.pi)}*exp(-u^2)",)),
    "erfc": Function((f"-{2 / math.sqrt(math.pi)}*exp(-u^2)",)),
    "erfcx": Function(is_also_a_name=True),
    "gamma": Function(is_also_a_name=True),
    "lgamma": Function(is_also_a_name=True),
    "voigt": Function(arguments=3, is_also_a_name=True),
    "logit": Function(meaning="log(u/(1 - u))", inverse="1/(1 + exp(-u))"),
}
OTHER_SPELLINGS = {
    "ln": "log",
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "ifelse": "if",
    "where": "if",
}
# The machine knows only <. A tree has no > or >=, since the parser turns those round.
COMPARISONS = {"<=": "1 - (v < u)", "==": "1 - (u < v) - (v < u)", "!=": "(u < v) + (v < u)"}
CONSTANTS = {"pi": math.pi, "e": math.e}
