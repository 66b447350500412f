"""Each group's estimate, which is the one that its rows would give alone."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from curvesmith.data.census import kept_rows
from curvesmith.data.keys import in_order, spelled
from curvesmith.data.recode import recoded
from curvesmith.fitting.groups import GroupSolutions
from curvesmith.inference.estimate import Estimate
from curvesmith.inference.many_rows import estimate_of
from curvesmith.kernels.arrays import Columns, Vector


class GroupEstimates:
    """Groups go by their numbers here; `find` gives a key's."""

    def __init__(self, solved: GroupSolutions, source: str) -> None:
        self.by, self.solved, self.source = ", ".join(solved.rows.by), solved, source
        self.rows, self.plan, self.schema = solved.rows, solved.plan, solved.rows.schema

    @cached_property
    def order(self) -> list[int]:
        ordered, is_present = in_order(self.rows.keys, len(self.rows.by)), self.rows.is_present
        return ordered if is_present.all() else [group for group in ordered if is_present[group]]

    @cached_property
    def fitted(self) -> dict[Hashable, int]:
        """The groups that have a fit, in order."""
        keys, errors = self.rows.keys, self.solved.errors
        return {keys[group]: group for group in self.order if group not in errors}

    def find(self, key: Hashable) -> int | None:
        """A file does not say whether its 1 is a number or a label, so either finds the group."""
        return self.fitted[key] if key in self.fitted else self._by_spelling.get(spelled(key))

    @cached_property
    def _by_spelling(self) -> dict[tuple[str, ...], int]:
        return {spelled(key): group for key, group in self.fitted.items()}

    def __getitem__(self, group: int) -> Estimate:
        schema, rows = self.rows.alone(group)
        census = self.rows.census(group, schema, rows)
        plan = self.solved.plan_for(schema)
        return estimate_of(
            plan, self.solved[group], schema, census, kept_rows(rows), self.source, rows
        )

    def in_row(self, row: int) -> Estimate | None:
        group = self.order[row]
        return None if group in self.solved.errors else self[group]

    def predict(self, key: Hashable, x: Columns) -> Vector:
        """A group's curve, for predictors that are encoded as all groups' rows are."""
        if (group := self.find(key)) is None:
            return np.full(x.shape[1], np.nan)
        curve, x = self.solved[group].curve, recoded(self.schema, self.solved.schema(group), x)
        return curve.model.to_response(curve.values(x))
