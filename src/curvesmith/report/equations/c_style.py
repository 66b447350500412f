"""C99, which C++ and Arduino sketches take too."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import ClassVar

from curvesmith.formula.tree import Node
from curvesmith.report.equations.notation import ATOM, Notation
from curvesmith.report.spelling import exactly, printable

_RESERVED = """
    acos alignas alignof and asin asinh asm atan atanh auto bool break case catch char class compl
    const continue cos cosh default delete do double else enum erf erfc errno exp explicit expm1
    export extern fabs false float fmax fmin for friend goto hypot if inline int lgamma log log10
    log1p log2 long namespace new not operator or pow private protected public register restrict
    return short signed sin sinh sizeof sqrt static strcmp struct switch tan tanh template tgamma
    this throw true try typedef union unsigned using virtual void volatile while xor INFINITY NAN
    NULL
"""


class C(Notation):
    spellings: ClassVar = {
        "pi": repr(math.pi),  # M_PI is not standard
        "e": repr(math.e),
        "abs": "fabs(@)",
        "max": "fmax(@)",
        "min": "fmin(@)",
        "gamma": "tgamma(@)",
        "sinc": "((@) == 0.0 ? 1.0 : sin(@)/(@))",
        # erfc underflows beyond 26, where a continued fraction has every digit.
        "erfcx": "((@) < 25.0 ? exp(pow(@, 2.0))*erfc(@) : "
        f"{math.pi**-0.5}/((@) + 0.5/((@) + 1.0/((@) + 1.5/((@) + 2.0/(@))))))",
        "sign": "(double)(((@) > 0.0) - ((@) < 0.0))",
        "logit": "log((@)/(1.0 - (@)))",
    }

    def function(self, node: Node) -> str:
        if node.op == "if":
            return "({} ? {} : {})".format(*map(self.write, node.args))
        if node.op == "voigt":
            return self._voigt(*map(self.write, node.args))
        return super().function(node)

    def _voigt(self, x: str, sigma: str, gamma: str) -> str:
        """C has none. This is the sum that Excel's style takes, with its terms written out."""
        width = f"{math.sqrt(2)}*fabs({sigma})"
        across, terms = f"(fabs({gamma}) + 1.5*{width})", []
        for t in (step / 2 for step in range(-9, 10)):
            along, size = f"({x} - ({t})*{width})", math.exp(2.25 - t * t) / (2 * math.pi**1.5)
            top = f"({size * math.cos(3 * t)})*{across} - ({size * math.sin(3 * t)})*{along}"
            terms.append(f"({top})/pow(hypot({along}, {across}), 2.0)")
        return f"({' + '.join(terms)})"

    def comparison(self, node: Node) -> str:
        return f"(double){super().comparison(node)}"

    def binding(self, node: Node) -> int:
        return ATOM if node.op == "^" else super().binding(node)

    def number(self, value: float) -> str:
        """Never a whole number, whose division would drop the remainder."""
        text = exactly(value)
        return f"{text}.0" if text.isdigit() else text

    def power(self, base: Node, exponent: Node) -> str:
        return f"pow({self.write(base)}, {self.write(exponent)})"


def c_identifiers(names: Sequence[str]) -> list[str]:
    """Distinct names in ASCII, as like the given ones as they can be."""
    chosen: dict[str, None] = {}
    for name in names:
        plain = "".join(map(_in_ascii, unicodedata.normalize("NFKD", name)))
        word = "_".join(re.findall("[A-Za-z0-9]+", plain)) or "x"
        word = f"x_{word}" if word[0].isdigit() else word
        while word in chosen or word in _RESERVED.split():
            word += "_"
        chosen[word] = None
    return list(chosen)


def _in_ascii(character: str) -> str:
    if unicodedata.combining(character):
        return ""
    words = unicodedata.name(character, "").split()
    return f" {words[-1].lower()} " if words[:1] == ["GREEK"] else character


def c_string(text: str) -> str:
    """A literal of its UTF-8 bytes. Two question marks could start a trigraph."""
    plain = set(range(32, 127)) - set(b'"\\?')
    return '"' + "".join(chr(b) if b in plain else f"\\{b:03o}" for b in text.encode()) + '"'


def c_comment(remarks: Sequence[str]) -> str:
    text = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", printable("; ".join(remarks)))
    return f"  /* {text} */" if remarks else ""
