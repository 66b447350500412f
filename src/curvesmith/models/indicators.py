"""A category in a typed formula: `site[east]` is 1 in the rows with that label, and else 0."""

from collections.abc import Collection, Mapping, Sequence

from curvesmith.errors import InputError
from curvesmith.formula.parse import quoted
from curvesmith.formula.tree import ONE, Node, call, leaves, replace, sum_of

LABELS_LISTED = 12


def is_label_of(name: str, column: str) -> bool:
    return bool(column) and name.startswith(f"{column}[") and name.endswith("]")


def column_of(name: str, columns: Collection[str]) -> str:
    """The column that a formula's name is a label of, or else the name itself."""
    if name in columns:
        return name
    return max((each for each in columns if is_label_of(name, each)), key=len, default=name)


def with_indicators(tree: Node, columns: Sequence[str], baselines: Mapping[str, str]) -> Node:
    """The tree with each baseline, which has no column of its own, as none of the other labels."""
    meanings = {}
    for name in leaves(tree, "name"):
        if name in columns or (category := column_of(name, baselines)) not in baselines:
            continue
        baseline = f"{category}[{baselines[category]}]"
        others = [each for each in columns if column_of(each, baselines) == category]
        if name != baseline:
            cause = "holds labels, not numbers" if name == category else f"has no row with {name}"
            known = ", ".join(map(quoted, [baseline, *others][:LABELS_LISTED]))
            raise InputError(
                f"The column {category!r} {cause}. In a formula, {quoted(others[0])} is 1 in the "
                f"rows with that label and 0 in the others. Use {known}."
            )
        present = sum_of([Node("name", (), each) for each in others])
        meanings[Node("name", (), name)] = call("-", ONE, present)
    return replace(tree, meanings)
