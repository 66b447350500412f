"""Tidy trees as text. The base class places the brackets, and each notation spells the parts."""

from collections.abc import Sequence
from typing import ClassVar

from curvesmith.formula.functions import COMPARISONS
from curvesmith.formula.tree import Node
from curvesmith.report.equations.tidying import unsigned
from curvesmith.report.spelling import exactly

SUM, SIGNED, PRODUCT, POWER, ATOM = range(5)
_BINDING = {"sum": SUM, "neg": SIGNED, "*": PRODUCT, "/": PRODUCT, "^": POWER}


class Notation:
    """curvesmith's own formulas."""

    times, raised = "*", "^"
    # Where they differ from curvesmith's: constants, and templates for functions' arguments.
    spellings: ClassVar[dict[str, str]] = {}

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = columns

    def write(self, node: Node, at_least: int = SUM) -> str:
        """In brackets, if it binds less tightly than its place asks."""
        text = self._bare(node)
        return self.bracketed(text) if self.binding(node) < at_least else text

    def _bare(self, node: Node) -> str:
        match node.op:
            case "number":
                return self.number(node.value)
            case "data":
                return self.columns[int(node.value)]
            case "constant":
                return self.spellings.get(node.value, str(node.value))
            case "sum":
                first, *others = node.args
                return self.write(first) + "".join(
                    (" - " if term.op == "neg" else " + ") + self.write(unsigned(term), PRODUCT)
                    for term in others
                )
            case "<" | "<=" | "==" | "!=":
                return self.comparison(node)
            case "neg":
                return self.negative(*node.args)
            case "*":
                return self.times.join(self.write(factor, PRODUCT) for factor in node.args)
            case "/":
                return self.quotient(*node.args)
            case "^":
                return self.power(*node.args)
        return self.function(node)

    def function(self, node: Node) -> str:
        arguments = ", ".join(map(self.write, node.args))
        template = self.spellings.get(node.op)
        return template.replace("@", arguments) if template else self.call(node.op, arguments)

    def comparison(self, node: Node) -> str:
        symbol = self.spellings.get(node.op, node.op)
        return self.bracketed(f" {symbol} ".join(map(self.write, node.args)))

    def binding(self, node: Node) -> int:
        return _BINDING.get(node.op, ATOM)

    def bracketed(self, text: str) -> str:
        return f"({text})"

    def number(self, value: float) -> str:
        return exactly(value)

    def negative(self, node: Node) -> str:
        return "-" + self.write(node, PRODUCT)

    def quotient(self, top: Node, bottom: Node) -> str:
        return f"{self.write(top, PRODUCT)}/{self.write(bottom, POWER)}"

    def power(self, base: Node, exponent: Node) -> str:
        return self.write(base, ATOM) + self.raised + self.write(exponent, ATOM)

    def call(self, function: str, arguments: str) -> str:
        return f"{function}({arguments})"


class Python(Notation):
    raised = "**"
    spellings: ClassVar = {
        "pi": "np.pi",
        "e": "np.e",
        "max": "np.maximum(@)",
        "min": "np.minimum(@)",
        **{name: f"np.arc{name[1:]}(@)" for name in ("asin", "acos", "atan", "asinh", "atanh")},
        **{name: f"scipy.special.{name}(@)" for name in ("erf", "erfc", "erfcx", "gamma", "logit")},
        "lgamma": "scipy.special.gammaln(@)",
        "pow": "np.float_power(@)",
        "sinc": "np.sinc((@)/np.pi)",
    }

    def function(self, node: Node) -> str:
        if node.op == "if":
            test, *branches = node.args
            return f"np.where({', '.join([self._test(test), *map(self.write, branches)])})"
        if node.op == "voigt":  # SciPy's takes no negative width
            x, *widths = node.args
            sizes = ", ".join(
                self.write(unsigned(each))
                if unsigned(each).op == "number"
                else f"np.abs({self.write(each)})"
                for each in widths
            )
            return f"scipy.special.voigt_profile({self.write(x)}, {sizes})"
        return super().function(node)

    def comparison(self, node: Node) -> str:
        # NumPy adds booleans as `or`, and refuses to subtract them.
        return f"np.where({self._test(node)}, 1, 0)"

    def _test(self, node: Node) -> str:
        is_comparison = node.op in ("<", *COMPARISONS)
        return (
            f" {node.op} ".join(map(self.write, node.args)) if is_comparison else self.write(node)
        )

    def power(self, base: Node, exponent: Node) -> str:
        # NumPy refuses to raise integers to a negative integer.
        if exponent.op == "neg" and (size := unsigned(exponent)).op == "number":
            return f"{self.write(base, ATOM)}**({-size.value!r})"
        return super().power(base, exponent)

    def call(self, function: str, arguments: str) -> str:
        return f"np.{function}({arguments})"


class Excel(Notation):
    spellings: ClassVar = {
        "pi": "PI()",
        "e": "EXP(1)",
        "log": "LN(@)",
        "log2": "LOG(@, 2)",
        "log1p": "LN(1 + (@))",
        "expm1": "(EXP(@) - 1)",
        "logit": "LN((@)/(1 - (@)))",
        "==": "=",
        "!=": "<>",
        "pow": "POWER(@)",
        "lgamma": "GAMMALN(@)",
        "sinc": "IF(@, SIN(@)/(@), 1)",
        # ERFC underflows beyond 26, where a continued fraction has every digit.
        "erfcx": "IF((@) < 25, EXP((@)^2)*ERFC(@), "
        "1/SQRT(PI())/((@) + 0.5/((@) + 1/((@) + 1.5/((@) + 2/(@))))))",
    }

    def function(self, node: Node) -> str:
        if node.op != "voigt":
            return super().function(node)
        # Excel has none. This is its convolution by the trapezoid rule, good to 8 digits since
        # the path of integration is moved 1.5 away from the Lorentzian's pole.
        x, sigma, gamma = map(self.write, node.args)
        t = "{" + ",".join(f"{step / 2:g}" for step in range(-9, 10)) + "}"
        along = f"({x} - {t}*SQRT(2)*ABS({sigma}))"
        across = f"(ABS({gamma}) + 1.5*SQRT(2)*ABS({sigma}))"
        return (
            f"(SUMPRODUCT(EXP(2.25 - {t}^2)*({across}*COS(3*{t}) - {along}*SIN(3*{t}))"
            f"/({along}^2 + {across}^2))/(2*PI()^1.5))"
        )

    def number(self, value: float) -> str:
        return exactly(value).upper()

    def negative(self, node: Node) -> str:
        # Excel's minus sign binds more tightly than its ^, so that -A2^2 is positive.
        leading = node
        while leading.op in ("*", "/"):
            leading = leading.args[0]
        return "-" + self.write(node, ATOM if leading.op == "^" else PRODUCT)

    def call(self, function: str, arguments: str) -> str:
        return f"{function.upper()}({arguments})"


class Latex(Notation):
    times = r" \cdot "
    spellings: ClassVar = {
        "pi": r"\pi",
        "<=": r"\leq",
        "==": "=",
        "!=": r"\neq",
        "gamma": r"\Gamma\left(@\right)",
        "lgamma": r"\ln\Gamma\left(@\right)",
        "sqrt": r"\sqrt{@}",
        "abs": r"\left|@\right|",
        "log": r"\ln\left(@\right)",
        "log10": r"\log_{10}\left(@\right)",
        "log2": r"\log_{2}\left(@\right)",
        **{name: rf"\arc{name[1:]}\left(@\right)" for name in ("asin", "acos", "atan")},
        **{
            name: rf"\{name}\left(@\right)"
            for name in ("exp", "sin", "cos", "tan", "sinh", "cosh", "tanh", "max", "min")
        },
    }

    def binding(self, node: Node) -> int:
        is_scientific = node.op == "number" and "e" in exactly(node.value)
        return PRODUCT if is_scientific else super().binding(node)

    def bracketed(self, text: str) -> str:
        return rf"\left({text}\right)"

    def number(self, value: float) -> str:
        digits, _, exponent = exactly(value).partition("e")
        return rf"{digits} \times 10^{{{int(exponent)}}}" if exponent else digits

    def quotient(self, top: Node, bottom: Node) -> str:
        return rf"\frac{{{self.write(top)}}}{{{self.write(bottom)}}}"

    def power(self, base: Node, exponent: Node) -> str:
        return f"{self.write(base, ATOM)}^{{{self.write(exponent)}}}"

    def call(self, function: str, arguments: str) -> str:
        return rf"\operatorname{{{function}}}{self.bracketed(arguments)}"
