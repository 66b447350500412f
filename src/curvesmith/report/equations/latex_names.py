"""Users' names in LaTeX's math mode, in commands that pdfLaTeX knows."""

import re
import unicodedata

from curvesmith.report.spelling import printable

_ESCAPES = {"\\": r"\backslash{}", "^": r"\hat{}", "~": r"\sim{}"} | {
    character: "\\" + character for character in "{}$&#_% "
}
_SYMBOLS = {
    "−": "-",
    "≤": r"\leq{}",
    "≥": r"\geq{}",
    "≈": r"\approx{}",
    "∞": r"\infty{}",
    "∂": r"\partial{}",
    "√": r"\surd{}",
    "∆": r"\Delta{}",
    "⋅": r"\cdot{}",
    "\N{PRIME}": r"{}^{\prime}",
    "°": r"{}^{\circ}",
}
# LaTeX has no commands for the Greek letters that look like Latin ones.
_AS_LATIN = {"Alpha": "A", "Beta": "B", "Epsilon": "E", "Zeta": "Z", "Eta": "H", "Iota": "I"}
_AS_LATIN |= {"Kappa": "K", "Mu": "M", "Nu": "N", "Omicron": "O", "Rho": "P", "Tau": "T"}
_AS_LATIN |= {"Chi": "X", "omicron": "o"}
_GREEK = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (?:FINAL )?([A-Z]+)")
_RAISED_OR_LOWERED = {"<super>": "^", "<sub>": "_"}


def latex_name(name: str) -> str:
    """A letter in italics, with any digits as its subscript; anything longer upright."""
    if (match := re.fullmatch(r"([^\W\d_])([0-9]*)", name)) and (letter := _letter(match[1])):
        return f"{letter}_{{{match[2]}}}" if match[2] else letter
    return rf"\mathrm{{{''.join(map(_character, printable(name)))}}}"


def _letter(character: str) -> str | None:
    """A Latin or Greek letter. The micro and ohm signs count as Greek."""
    if character.isascii():
        return character
    base = unicodedata.normalize("NFKD", character)[0]
    if not (match := _GREEK.fullmatch(unicodedata.name(base, ""))):
        return None
    word = match[2].replace("LAMDA", "LAMBDA").lower()
    word = word.capitalize() if match[1] == "CAPITAL" else word
    return _AS_LATIN.get(word, rf"{{\{word}}}")


def _character(character: str) -> str:
    if character.isascii():
        return rf"\text{{{character}}}" if character in "-'" else _ESCAPES.get(character, character)
    plain = unicodedata.normalize("NFKC", character)
    if side := _RAISED_OR_LOWERED.get(unicodedata.decomposition(character).partition(" ")[0]):
        return f"{{}}{side}{{{''.join(map(_character, plain))}}}"
    if plain != character:
        return "".join(map(_character, plain))
    return _SYMBOLS.get(character) or _letter(character) or rf"\text{{{character}}}"
