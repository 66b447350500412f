"""The installed fonts that a text needs."""

from functools import cache

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

# Matplotlib's font of placeholders. Naming it stops a raw warning for every character.
LAST_RESORT = "Last Resort High-Efficiency"


def families_for(text: str) -> list[str]:
    """The current font, and then others for the characters that it lacks."""
    usual = FontProperties()
    if text.isascii():
        return list(usual.get_family())
    own = findfont(usual)
    lacking = [each for each in dict.fromkeys(text) if each != "\n" and not _has(own, each)]
    return [*usual.get_family(), *dict.fromkeys(sorted(map(_family_with, lacking), key=_is_last))]


def _is_last(family: str) -> bool:
    return family == LAST_RESORT


def _has(path: str, character: str) -> bool:
    try:
        return bool(get_font(path).get_char_index(ord(character)))
    except (OSError, RuntimeError):  # removed since Matplotlib listed it, or unreadable
        return False


@cache
def _family_with(character: str) -> str:
    return next((name for name, path in _plain_fonts() if _has(path, character)), LAST_RESORT)


@cache
def _plain_fonts() -> list[tuple[str, str]]:
    """The upright face of each family, with those that look like the usual font first."""
    faces = sorted(
        (each for each in fontManager.ttflist if each.style == "normal"),
        key=lambda each: (
            abs(each.weight - 400) if isinstance(each.weight, int) else 0,
            each.fname,
        ),
        reverse=True,
    )
    paths = {each.name: each.fname for each in faces if each.name != LAST_RESORT}
    return sorted(paths.items(), key=lambda pair: ("Sans" not in pair[0], "Mono" in pair[0], pair))
