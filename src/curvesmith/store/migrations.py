"""From the content of each format version to that of the next."""

from typing import Any

import numpy as np

from curvesmith.io.cells.zones import UNRECORDED
from curvesmith.losses import named_loss


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """It named the loss, and kept what the loss had learnt from the rows beside the name."""
    loss = named_loss(content["loss"])
    loss = loss.with_sigma() if content["weighting"] and content["weighting"]["is_sigma"] else loss
    learnt = {"delta": content["bend"], "link": "logit", "null_cost": content["null_cost"]}
    errors = content["uncertainty"]
    return content | {
        "loss": {name: learnt.get(name, value) for name, value in loss.settings.items()},
        "size": None,
        "sigma_x": None,
        "empty_rows": 0,
        "rows_excluded": 0,
        "predictors": [
            each | {"zone": each["origin"] and UNRECORDED} for each in content["predictors"]
        ],
        "response": content["response"] | {"zone": None},
        "uncertainty": errors | {"df": errors["freedom"], "kind": "classical"},
        "scatter": {
            "noise": errors["noise"],
            "df": errors["freedom"],
            "centre": errors["noise_centre"],
            "skew": 0,
            "weights": content["weight_profile"] and _course(content["weight_profile"]),
            "courses": [],
        },
        "alternatives": [],
        "span": None,
        "layout": [],
        "effective_parameters": None,
        "backtest": None,
        "spacing": None,
        "profiles": {
            name: [[0.95], [low], [high]] for name, (low, high) in content["intervals"].items()
        },
    }


def _course(profile: dict[str, Any]) -> dict[str, Any]:
    """Its variances stood at evenly spaced knots."""
    variances = profile["variances"]
    space = np.geomspace if profile["is_geometric"] else np.linspace
    knots = space(float(profile["low"]), float(profile["high"]), len(variances))
    return {
        "column": 0,
        "knots": knots,
        "variances": variances,
        "doubts": 0 * knots,
        "slopes": [0, 0],
    }


MIGRATIONS = (_from_version_1,)  # each gives the next version's content
