"""Losses that grow only in proportion to a large residual, so that outliers count for little."""

import math
from dataclasses import dataclass, replace
from typing import Any, SupportsFloat

import numpy as np

from curvesmith.data.schema import Schema
from curvesmith.kernels.arrays import Column, Vector
from curvesmith.losses.loss import ROUGH_GAIN, Loss, Stage

DELTA_IN_SCALES = 1.345  # 95% as efficient as least squares on normal noise
MEDIAN_OF_NORMAL_SIZE = 0.6744897501960817
# These losses are straight in their tails. A trace of curvature keeps each step defined.
TAIL_CURVATURE = 0.01
# A descent rounds a corner by less at each stage, down to these shares of the least and first cost.
STAGE_RATIO, FINEST_OF_LEAST, FINEST_OF_FIRST = 5, 1e-9, 1e-15


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss. With both slopes 1 it is the absolute loss."""

    name: str = "absolute"
    above: float = 1.0  # the cost for each unit that a row lies above the curve
    below: float = 1.0
    smoothing: float = 0.0  # how far the corner is rounded

    degree = 1
    is_smooth = False

    @classmethod
    def at(cls, share: float) -> "Quantile":
        return cls(f"quantile:{share}", share, 1 - share)

    @property
    def total_name(self) -> str:  # type: ignore[override]
        return "sum of absolute residuals" if self.above == 1 else "pinball loss"

    @property
    def share(self) -> float:
        """The share of the rows that it leaves below the curve."""
        return self.above / (self.above + self.below)

    @property
    def is_symmetric(self) -> bool:
        return self.above == self.below

    @property
    def formula(self) -> str:
        sides = """r = y - f; even = (above + below)/2; odd = (below - above)/2;
            pinball = max(above*r, -below*r);"""
        if not self.smoothing:
            return f"{sides} cost = w*pinball; slope = w*(odd - even*sign(r)); curvature = 0"
        return f"""{sides} size = sqrt(r*r + smoothing^2); near = 1/size;
            cost = w*(even*(size - abs(r)) + pinball);
            slope = w*(odd - even*r*near);
            curvature = w*even*near*((smoothing*near)^2 + {TAIL_CURVATURE})"""

    def smoothed(self, smoothing: float) -> "Quantile":
        return Quantile(self.name, self.above, self.below, float(smoothing))

    def stages(self, first_cost: float, least_cost: float, weight: float) -> list[Stage]:
        if not 0 < first_cost < math.inf:
            return super().stages(first_cost, least_cost, weight)
        finest = min(FINEST_OF_LEAST * least_cost + FINEST_OF_FIRST * first_cost, first_cost)
        count = int(math.log(first_cost / finest, STAGE_RATIO)) + 2
        costs = np.geomspace(first_cost, finest, count)
        return [Stage(self.smoothed(cost / weight), ROUGH_GAIN * cost) for cost in costs]

    def allowance(self, share: float, least_cost: float, spread: float, weight: float) -> float:
        return share * (least_cost or math.sqrt(spread * weight))

    def log_likelihood(self, cost: float, rows: int) -> float:
        """That of the asymmetric Laplace distribution."""
        if not cost:
            return math.inf
        pinball = cost / (self.above + self.below)
        return rows * (math.log(self.share * (1 - self.share) * rows / pinball) - 1)


ABSOLUTE = Quantile()


@dataclass(frozen=True)
class Huber(Loss):
    """Squared up to `delta` and straight beyond. The solver sets delta from the residuals."""

    name: str = "huber"
    delta: float = 0.0
    has_sigma: bool = False

    total_name = "Huber loss"

    @property
    def formula(self) -> str:
        # Dividing a residual by sigma is weighting it by 1/sigma^2 and straightening it later.
        return f"""r = y - f; limit = {"delta/sqrt(w)" if self.has_sigma else "delta"};
            clipped = max(min(r, limit), -limit);
            cost = w*clipped*(r - 0.5*clipped); slope = -(w*clipped);
            curvature = w*if(abs(r) > limit, {TAIL_CURVATURE}*limit/abs(r), 1)"""

    def with_sigma(self) -> Loss:
        return replace(self, has_sigma=True)

    def sizes(self, residuals: Column, weights: Column) -> Vector:
        """The residuals as `delta` measures them: without their signs, and in sigmas if given."""
        return np.abs(residuals) * np.sqrt(weights) if self.has_sigma else np.abs(residuals)

    @staticmethod
    def delta_for(median_size: SupportsFloat) -> float:
        return DELTA_IN_SCALES * float(median_size) / MEDIAN_OF_NORMAL_SIZE

    def with_delta(self, delta: float) -> "Huber":
        return Huber(self.name, float(delta), self.has_sigma)

    @property
    def stand_in(self) -> Loss:
        return self if self.delta else ABSOLUTE

    @property
    def description(self) -> str:
        return f"{self.name}, straight beyond {self.delta:.4g}" if self.delta else self.name

    def details(self, schema: Schema) -> dict[str, Any]:
        return {"huber_threshold": self.delta} if self.delta else {}
