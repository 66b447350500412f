"""Turn a table of numbers into an equation you can trust.

>>> import curvesmith as cs
>>> cs.fit([1, 2, 3, 4, 5], [1, 3, 6, 10, 15], "quadratic").equation()
'y = 0.5*x^2 + 0.5*x'
"""

TYPE_CHECKING = False  # `typing` is slow to import, and the command cannot yet catch Ctrl-C
if TYPE_CHECKING:
    from curvesmith.api.comparison import Comparison, compare
    from curvesmith.api.groups import GroupFits, fit_groups
    from curvesmith.api.single import fit, load, plot, test
    from curvesmith.errors import FitError, FitWarning, InputError, Note
    from curvesmith.io import ReadOptions
    from curvesmith.result import Fit
    from curvesmith.solvers.teaching.descent import GradientDescent
    from curvesmith.solvers.teaching.grid import Grid

__version__ = "0.2.0"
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
    "test",
]

# Each name is imported on first use, so that a command, a worker or the build loads only its part.
_MODULES = {
    "api.comparison": ("Comparison", "compare"),
    "api.groups": ("GroupFits", "fit_groups"),
    "api.single": ("fit", "load", "plot", "test"),
    "errors": ("FitError", "FitWarning", "InputError", "Note"),
    "io": ("ReadOptions",),
    "result": ("Fit",),
    "solvers.teaching.descent": ("GradientDescent",),
    "solvers.teaching.grid": ("Grid",),
}

if not TYPE_CHECKING:  # which would otherwise accept any name

    def __getattr__(name):
        from importlib import import_module

        for module, names in _MODULES.items():
            if name in names:
                import_module(f"{__name__}.threads").limit_libraries()
                globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
