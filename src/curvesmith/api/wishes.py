"""What the models and the loss ask of the columns, and the slips that show only beside those."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from curvesmith.errors import InputError
from curvesmith.formula.functions import CONSTANTS
from curvesmith.formula.parse import quoted
from curvesmith.formula.tree import addends, leaves
from curvesmith.formula.wilkinson import Design, has_tilde, parse_design, sides
from curvesmith.io import Kind, Table
from curvesmith.models.catalogue import REGRESSIONS, traits_of
from curvesmith.models.indicators import column_of, is_label_of

LIKENESS = 0.75  # of two names, for one to be a slip for the other


class Wishes(NamedTuple):
    formulas: list[str]
    names: list[str | None]  # in the catalogue
    takes_labels: bool  # as y
    categories: Collection[str] = ()  # the columns whose numbers are labels

    @property
    def are_regressions(self) -> bool:
        return bool(self.names) and all(name in REGRESSIONS for name in self.names)

    @property
    def designs(self) -> list[Design]:
        return [parse_design(text) for text in self.formulas if has_tilde(text)]

    @property
    def used(self) -> list[str]:
        """The names on the formulas' right sides."""
        return [name for text in self.formulas for name in leaves(sides(text).right, "name")]

    def predictor_kind(self, found: Kind, name: str) -> Kind:
        if name in self.categories:
            return "text"
        if self.formulas:
            factors = [factor for design in self.designs for factor in design.mentioned]
            is_declared = any(each.is_category and each.label == name for each in factors)
            is_used = name in self.used or any(design.has_others for design in self.designs)
            is_labelled = any(is_label_of(each, name) for each in self.used)
            if is_declared or is_labelled or (found == "text" and is_used):
                return "text"
        takes_text = self.are_regressions or not self.names
        return found if found == "date" or (found == "text" and takes_text) else "number"

    def response_kind(self, found: Kind) -> Kind:
        if found == "text" and self.takes_labels:
            return "text"
        for name in self.names if found == "text" else ():
            if refusal := traits_of(name).refuses_yes_or_no:
                raise InputError(refusal)
        if found == "text" and self.designs:
            raise InputError(
                "The response holds labels. For a yes or a no, give the loss binomial."
            )
        return "number"

    def check_names(self, table: Table, chosen: Sequence[str]) -> None:
        """Refuse a name that would become a parameter though it is surely meant as a column."""
        known = {*chosen, "x", "y", *CONSTANTS, *(f"x{at}" for at in range(1, len(chosen) + 1))}
        unused = [name for name in table.names if name not in {*chosen, *self.used}]
        for text in self.formulas:
            right = sides(text).right
            strangers = [
                name for name in leaves(right, "name") if column_of(name, chosen) not in known
            ]
            # Two parameters that only multiply each other could never be told apart.
            idle = {
                each.value
                for term in addends(right)
                if term.op == "*"
                and all(each.op == "name" and each.value in strangers for each in term.args)
                for each in term.args
            }
            for name in strangers:
                if has_tilde(text) or name in idle:
                    meant = _closest(name, table.names)
                else:
                    meant = next((each for each in unused if _differ_in_case(each, name)), None)
                if meant == name:
                    raise InputError(
                        f"The formula uses the column {name!r}, so give it as an x too."
                    )
                if meant:
                    raise InputError(
                        f"There is no column {name!r}. Did you mean {quoted(meant)}? Names match "
                        "with their case. If it is a parameter, rename it."
                    )


def _differ_in_case(column: str, name: str) -> bool:
    """One letter does not count, since t and T are often a column and a parameter."""
    return len(name) > 1 and column != name and column.casefold() == name.casefold()


def _closest(name: str, columns: Sequence[str]) -> str | None:
    import difflib

    folded = {column.casefold(): column for column in columns}
    close = difflib.get_close_matches(name.casefold(), folded, n=1, cutoff=LIKENESS)
    return folded[close[0]] if close and len(name) > 1 else None
