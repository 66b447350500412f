"""From a request to rows that are ready to be passed over, with each column in its role."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

from curvesmith.api.columns import Selection, select
from curvesmith.api.spec import SIZE_ROLES, FitSpec
from curvesmith.data.block import SIGMA_X
from curvesmith.data.inputs import find_if_there
from curvesmith.data.schema import Role, Schema
from curvesmith.data.source import Chunks
from curvesmith.errors import InputError
from curvesmith.formula.assemble import function_of_data
from curvesmith.formula.calculus import bind, expand
from curvesmith.formula.parse import parse
from curvesmith.formula.tree import leaves
from curvesmith.io import Column, Table, as_column
from curvesmith.losses import Loss
from curvesmith.models.weighting import Weighting

AS_GIVEN = "as given"


class Prepared(NamedTuple):
    schema: Schema
    chunks: Chunks
    weighting: Weighting | None
    table: Table | None

    @property
    def source(self) -> str:
        return self.table.description if self.table else ""


def prepare(
    spec: FitSpec, loss: Loss, models: Sequence[str] = (), reserved: Sequence[Any] = ()
) -> Prepared:
    """For the spec's model, or for several `models`. No `reserved` column becomes x or y."""
    if spec.weights is not None and spec.sigma is not None:
        raise InputError("Give weights or sigma, not both: sigma already weights each row.")
    options, models = spec.roles, [spec.model] if spec.model else models
    models = [each for each in models if not callable(each)]
    selection = select(
        spec, models, loss.takes_labels, [*options.values(), *reserved, spec.cluster or None]
    )
    arrays: dict[str, Column] = {}
    weights = size = weighting = sigma_x = None
    for name, given in options.items():
        power = -loss.degree if name == "sigma" else 1
        if isinstance(given, str | Real):
            text = given if isinstance(given, str) else repr(float(given))
            role = _from_columns(selection, Role(name, text, power=power))
        else:
            text, role = AS_GIVEN, Role(name, AS_GIVEN, (f"the {name}",), power=power)
            arrays[role.columns[0]] = as_column(given, name, "number")
        if name in SIZE_ROLES:
            size = role
        elif name == SIGMA_X:
            sigma_x = role
        else:  # without columns of their own, weights are a formula of x and the fitted y
            weights, weighting = role, Weighting(text, max(-power, 0), None if role else ())
    schema, chunks = selection.read(weights, size, arrays, spec.cluster, sigma_x)
    weighting = weighting and weighting.on(schema)
    if weighting and weighting.is_formula and (unknown := weighting.unknown_names):
        name = "sigma" if weighting.is_sigma else "weights"
        raise _unknown(selection, Role(name, weighting.text), unknown[0], ", or of x and y")
    return Prepared(schema, chunks, weighting, selection.table)


def _from_columns(selection: Selection, role: Role) -> Role | None:
    """The role with the columns that give it. None for weights that only need x and y."""
    table, response = selection.table, selection.response.name
    is_size = role.name in (*SIZE_ROLES, SIGMA_X)  # these never depend on the fit
    own = {response, *(each.name for each in selection.predictors)}
    in_formulas = () if is_size else {"x", "y", *own}
    # For weights, 2 is the second column; for the others it is a number.
    is_number = role.name != "weights" and role.text.strip().isdigit()
    column = None if table is None or is_number else find_if_there(table, role.text)
    if column and column not in in_formulas:
        return role._replace(columns=(column,))
    tree = parse(role.text).right
    names = [name for name in leaves(tree, "name") if name in (table.names if table else own)]
    bound = bind(tree, {name: index for index, name in enumerate(names)})
    unknown = leaves(bound, "parameter")
    if is_size and unknown:
        raise _unknown(selection, role, unknown[0], ", or a number")
    if not is_size and (unknown or response in names or set(names) <= set(in_formulas)):
        return None
    combine = function_of_data([expand(bound)], len(names))
    return role._replace(columns=tuple(names), combine=combine)


def _unknown(selection: Selection, role: Role, name: str, otherwise: str) -> InputError:
    known = ", ".join(selection.table.names[:40]) if selection.table else "none"
    return InputError(
        f"The {role.name} {role.text!r} name {name!r}. Give a column (there are: {known}), a "
        f"formula of columns{otherwise}."
    )
