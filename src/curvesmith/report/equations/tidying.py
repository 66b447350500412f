"""A tree of numbers as a person would write it: no `+ -3`, no `1*x` and no `0*x`.

In a tidy tree no number is negative, a product's sign is a "neg" around it, and additions and
subtractions are one "sum" of terms, of which those that are taken away are "neg". Numbers are never
combined, so each parameter can still be seen.
"""

from curvesmith.formula.tree import ONE, ZERO, Node, call, number, power


def tidy(node: Node) -> Node:
    if node.op == "number":
        return call("neg", number(-node.value)) if node.value < 0 else node
    parts = [tidy(argument) for argument in node.args]
    match node.op:
        case "neg":
            return _negated(parts[0])
        case "+" | "-":
            first, second = parts
            # Brackets around a difference stay: (x - 1700000000) must be worked out first.
            is_chain = node.op == node.args[1].op == "+"
            later = _terms(second) if is_chain else [second]
            return _sum(_terms(first) + (later if node.op == "+" else [_negated(second)]))
        case "*" | "/":
            product = _product(node.op, *map(unsigned, parts))
            return _negated(product) if [part.op for part in parts].count("neg") == 1 else product
        case "^":
            return power(*parts)
    return Node(node.op, tuple(parts), node.value)


def unsigned(node: Node) -> Node:
    return node.args[0] if node.op == "neg" else node


def _negated(node: Node) -> Node:
    return unsigned(node) if node.op == "neg" or node == ZERO else call("neg", node)


def _terms(node: Node) -> list[Node]:
    return list(node.args) if node.op == "sum" else [node]


def _sum(terms: list[Node]) -> Node:
    kept = [term for term in terms if term != ZERO] or [ZERO]
    return call("sum", *kept) if len(kept) > 1 else kept[0]


def _product(op: str, first: Node, second: Node) -> Node:
    if first == ZERO or second == ONE:
        return first
    return second if op == "*" and (first == ONE or second == ZERO) else call(op, first, second)
