"""The fitted equation as text."""

from curvesmith.inference.estimate import Estimate


def equation(estimate: Estimate, style: str) -> str:
    return str(estimate.params)
