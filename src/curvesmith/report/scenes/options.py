"""How a plot should look. The library, the command and the workbench all take this one record."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, Self

from curvesmith.errors import InputError

FORMATS = ("png", "svg", "pdf")
SCALES = ("auto", "linear", "log")
NARROWEST, WIDEST = 2.5, 30  # inches


def _option(default: Any, meaning: str, choices: tuple[str, ...] = ()) -> Any:
    return field(default=default, metadata={"meaning": meaning, "choices": choices})


@dataclass(frozen=True)
class PlotOptions:
    title: str | None = _option(None, "The plot's title, in place of the equation; '' for none.")
    xlabel: str | None = _option(None, "The label of the x axis.")
    ylabel: str | None = _option(None, "The label of the y axis.")
    xscale: str = _option("auto", "The scale of the x axis.", SCALES)
    yscale: str = _option("auto", "The scale of the y axis.", SCALES)
    points: str = _option(
        "all", "Draw every row, or the mean at each x.", ("all", "mean-sd", "mean-sem", "none")
    )
    bands: str = _option("both", "The bands to draw.", ("both", "confidence", "prediction", "none"))
    residuals: bool = _option(True, "Leave the residuals out of the plot.")
    width: float = _option(7.0, "The figure's width in inches, 7 by default.")

    def __post_init__(self) -> None:
        for option in fields(self):
            value, choices = getattr(self, option.name), option.metadata["choices"]
            if choices and value not in choices:
                raise InputError(f"{option.name} takes {', '.join(choices)}, not {value!r}.")
            if option.default is None and not isinstance(value, str | None):
                raise InputError(f"{option.name} takes text, not {value!r}.")
        if not (isinstance(self.width, Real) and NARROWEST <= self.width <= WIDEST):
            raise InputError(f"width takes {NARROWEST} to {WIDEST} inches, not {self.width!r}.")

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        """None stands for an option's default."""
        names = [option.name for option in fields(cls)]
        for name in keywords.keys() - names:
            raise InputError(f"A plot has no option {name!r}. Use {', '.join(names)}.")
        return cls(**{name: value for name, value in keywords.items() if value is not None})

    @classmethod
    def among(
        cls, keywords: Mapping[str, Any], others: Collection[str]
    ) -> tuple[Self, dict[str, Any]]:
        """The record, and apart from it the keywords that have one of the other names."""
        own = {name: value for name, value in keywords.items() if name not in others}
        return cls.of(own), {name: value for name, value in keywords.items() if name in others}


USUAL = PlotOptions()
