"""A loss as the register machine runs it, so that no kernel knows one loss from another."""

from typing import NamedTuple

from curvesmith.kernels.arrays import Vector
from curvesmith.kernels.evaluate.machine import Program

# The segments of a model's or a loss's program, and so how deep a pass goes.
CONSTANTS, VALUE, GRADIENT, CURVATURE = range(4)
# A loss's columns of data, and its outputs.
FITTED, OBSERVED, ROW_WEIGHT = range(3)
ROW_COST, RESIDUAL, SLOPE, ROW_CURVATURE = range(4)


class CompiledLoss(NamedTuple):
    program: Program
    settings: Vector  # the values of its parameters, such as Huber's delta
