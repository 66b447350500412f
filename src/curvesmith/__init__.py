"""Turn a table of numbers into an equation you can trust.

>>> import curvesmith as cs
>>> cs.fit([1, 2, 3, 4, 5], [1, 3, 6, 10, 15], "quadratic").equation()
'y = 0.5*x^2 + 0.5*x'
"""

from curvesmith.api.comparison import Comparison, compare
from curvesmith.api.groups import GroupFits, fit_groups
from curvesmith.api.single import fit, load, plot
from curvesmith.errors import FitError, FitWarning, InputError, Note
from curvesmith.io import ReadOptions
from curvesmith.result import Fit
from curvesmith.solvers.teaching.descent import GradientDescent
from curvesmith.solvers.teaching.grid import Grid

__version__ = "0.1.0"
__all__ = [
    "Comparison",
    "Fit",
    "FitError",
    "FitWarning",
    "GradientDescent",
    "Grid",
    "GroupFits",
    "InputError",
    "Note",
    "ReadOptions",
    "compare",
    "fit",
    "fit_groups",
    "load",
    "plot",
]
