"""The step from one x of a series to the next, so that a forecast can go on in the same way."""

import calendar
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from curvesmith.data.block import Block
from curvesmith.data.census import Census
from curvesmith.data.schema import Schema, Variable

MONTH = 365.25 / 12  # days
RECENT = 60  # of the last dates, which show the calendar's rule
SATURDAY = 5


class Spacing(NamedTuple):
    step: float
    unit: str = "x"  # or "day", "weekday", "month" or "month-end"

    def after(self, variable: Variable, last: float, count: int) -> list[Any]:
        """The next values of x, as the user would give them."""
        steps = range(1, count + 1)
        if self.unit == "x":
            return [variable.decode(float(f"{last + self.step * k:.15g}")) for k in steps]
        start: datetime = variable.decode(last)
        if self.unit == "day":  # by the clock on the wall, whatever summer time does
            return [start + timedelta(self.step * k) for k in steps]
        if self.unit == "weekday":
            days = (start + timedelta(k) for k in range(1, 2 * count + 3))
            return [day for day in days if day.weekday() < SATURDAY][:count]
        day = 31 if self.unit == "month-end" else start.day
        return [_months_later(start, round(self.step) * k, day) for k in steps]


def _months_later(start: datetime, months: int, day: int) -> datetime:
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    return start.replace(year, month + 1, min(day, calendar.monthrange(year, month + 1)[1]))


def spacing_of(schema: Schema, census: Census, rows: Block) -> Spacing | None:
    if not schema.has_one_axis or len(x := np.unique(rows.x[0])) < 2:
        return None
    gaps = np.diff(x)
    step = float(np.median(gaps))
    if len(x) == len(rows) < census.used:  # a sample of shuffled rows has wider gaps
        step = min(step, float(np.ptp(census.bounds[:, 0])) / (census.used - 1))
    if not schema.is_dated:  # x may have been rounded, as months are in decimal years
        usual = gaps[np.abs(gaps - step) < 0.1 * step]
        return Spacing(float(usual.mean()) if len(usual) else step)
    recent = [schema.predictors[0].decode(each) for each in x[-RECENT:].tolist()]
    if not all(isinstance(each, datetime) for each in recent):
        return Spacing(step)
    if (months := round(step / MONTH)) and abs(step - months * MONTH) < 2.5:
        if all((each + timedelta(1)).day == 1 for each in recent):
            return Spacing(months, "month-end")
        if len({each.day for each in recent}) == 1:
            return Spacing(months, "month")
    if step == 1 and len(recent) > SATURDAY and all(day.weekday() < SATURDAY for day in recent):
        return Spacing(1, "weekday")
    return Spacing(step, "day" if step.is_integer() else "x")
