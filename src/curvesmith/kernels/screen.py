"""Passes that shrink a pinball problem to a few rows (after Portnoy and Koenker).

Both take a combination whose rows are the whitened terms and, last, a curve's residual. A row's
*reach* is the length of its whitened terms: when the curve moves by one whitened unit, the row's
fitted value moves by at most that.
"""

import numpy as np

from curvesmith.kernels.lanes import (
    Lanes,
    dot,
    larger,
    nearest_whole,
    new_tile,
    padded,
    positions,
    read,
    read_weights,
    smaller,
    sqrt,
    strips,
    tile_width,
    where,
)
from curvesmith.kernels.runtime import (
    Column,
    Columns,
    Indices,
    Matrix,
    Vector,
    WideMatrix,
    inline,
    kernel,
)
from curvesmith.kernels.simplex import tie_broken
from curvesmith.kernels.terms import combine_terms, load_terms


@inline
def scatter(index: Lanes) -> Lanes:
    """A number between -0.5 and 0.5 that looks random in `index`."""
    turn = index * 0.6180339887498949
    turn = turn - nearest_whole(turn)
    turn = (turn * 1013.7 + 1531.3) * (turn * 997.3 + 811.9)
    return turn - nearest_whole(turn)


@inline
def slack(y: Lanes, typical: float, most: float) -> Lanes:
    """How near a row must be to the curve to count as on it: about y's own rounding."""
    return smaller(4.4e-16 * (abs(y) + typical), most)


@kernel(lambda x, y, weight, degrees, frame, combination, *_: 2e-7 * combination.size * len(y))
def screen(
    x: Columns,
    y: Column,
    weight: Column,
    degrees: Indices,
    frame: Matrix,
    combination: WideMatrix,
    first_index: float,
    chances: Vector,
    jitter_curve: Vector,
    radius: float,
    slacks: Vector,
    above: float,
    below: float,
) -> tuple[Indices, Vector, Vector]:
    """The rows to keep, a number for each, and the pull followed by the cost of the others.

    With two `chances`, a row is kept by chance: the first, or the second times its leverage if
    that is more. Its number is that chance. Without them, a row is kept if moving the curve by
    `radius` could put it on the other side. Its number is then its jitter.
    """
    count, (height, terms) = len(y), combination.shape
    size, step = height - 1, tile_width(2 * (terms + height), count)
    high, low = new_tile(terms, step), new_tile(terms, step)
    out, spare = new_tile(height + 3, step), new_tile(height, step)
    number, is_kept, side = height, height + 1, height + 2
    kept, numbers, found, rest = (
        np.empty(count + 1, np.int64),
        np.empty(count + 1),
        0,
        np.zeros(height),
    )
    for start in range(0, count, step):
        taken = min(step, count - start)
        width = padded(taken)
        load_terms(x, y, degrees, frame, start, width, high, low, True)
        combine_terms(combination, high, low, width, out, spare)
        for at in strips(width):
            share = read_weights(weight, count, start, at)
            noise = scatter(positions(at) + (first_index + start))
            reach: Lanes = 0.0
            jitter = noise
            for term in range(size):
                reach = reach + out[term, at] * out[term, at]
                jitter = jitter - jitter_curve[term] * out[term, at]
            if len(chances):
                chance = smaller(larger(chances[1] * share * reach, chances[0]), 1.0)
                out[number, at], out[is_kept, at] = chance, where(noise + 0.5 <= chance, 1.0, 0.0)
            else:
                key = tie_broken(
                    out[size, at], jitter, slack(read(y, start, at), slacks[0], slacks[1])
                )
                near = abs(key) <= radius * sqrt(reach)
                out[number, at], out[is_kept, at] = noise, where(near, 1.0, 0.0)
                out[side, at] = where(near, 0.0, share * where(key > 0.0, -above, below))
        for row in range(0 if len(chances) else height):
            rest[row] += dot(out, side, row, width)
        for row in range(taken):  # written always and kept sometimes, which needs no branch
            kept[found], numbers[found] = start + row, out[number, row]
            found += int(out[is_kept, row])
    rest[size] = -rest[size]
    return kept[:found].copy(), numbers[:found].copy(), rest
