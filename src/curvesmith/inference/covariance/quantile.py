"""Standard errors for absolute and quantile fits, as a mixing of the least-squares directions."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from curvesmith.data.block import UNWEIGHTED, Block
from curvesmith.data.rows import MemoryRows, Rows
from curvesmith.inference.covariance.sandwich import Sandwich, root
from curvesmith.inference.covariance.uncertainty import Uncertainty
from curvesmith.inference.distributions import NORMAL
from curvesmith.inference.witness import Witness
from curvesmith.kernels.arrays import Matrix, Vector
from curvesmith.losses import Quantile
from curvesmith.models.curves import Curve
from curvesmith.solvers.medians import median
from curvesmith.solvers.quantile import screening

RESAMPLES = 200
FEWEST_IN_TAIL, FEWEST_EACH = 10, 5  # rows in the thinner tail, and for each parameter
# A row is rare if it has this many times the usual leverage, and fewer than this many others like
# it lie between the two quantiles that give the density.
RARE_LEVERAGE, FEWEST_BETWEEN = 3, 8
PRIOR_ROWS = 6  # what the other rows' density counts for, beside the rare rows' own
THIN_TAIL = 0.25
TIED = 1e-9  # of a typical gap between two quantiles


def uncertainty(witness: Witness) -> Uncertainty:
    loss, curve = witness.loss, witness.solution.curve
    assert isinstance(loss, Quantile)
    if not (size := len(curve.directions)):
        return Uncertainty("no parameters", np.empty((0, 0)), witness.df)
    is_textbook, tail = witness.plan.errors == "classical", min(loss.share, 1 - loss.share)
    at_hand = _as_design(curve, witness.evidence.block)
    rows: Rows = MemoryRows([at_hand])
    if len(witness.rows) > len(at_hand):
        rows = witness.problem_of(witness.rows).rows.through(partial(_as_design, curve))
    mixing, method, share = None, "local sandwich (R's nid)", witness.share
    if len(rows) >= FEWEST_EACH * size and len(rows) * tail >= FEWEST_IN_TAIL:
        mixing = _local_sandwich(rows, at_hand, loss.share, is_textbook)
    if mixing is None:
        mixing, method = _bootstrap(at_hand.x, at_hand.y, loss.share), "seeded bootstrap"
        share = len(at_hand) / witness.count
    df, beyond = witness.df, witness.count * tail
    if not is_textbook and tail < THIN_TAIL and beyond < FEWEST_IN_TAIL * size:
        # Only the rows beyond the curve say where it is, and with too few it could be anywhere.
        df = beyond - size if beyond >= size + 1 else 0.0
    return Uncertainty(method, mixing * share**0.5, df)


def _as_design(curve: Curve, block: Block) -> Block:
    weights = block.weights
    misses = (block.y - curve.values(block.x)) * weights
    return Block(curve.sensitivities(block.x) * weights, misses, UNWEIGHTED, block.places)


def _bandwidth(share: float, count: float) -> float:
    """Hall and Sheather's."""
    z = NORMAL.inv_cdf(share)
    cube = NORMAL.inv_cdf(0.975) ** 2 * 1.5 * NORMAL.pdf(z) ** 2 / (2 * z * z + 1) / count
    width: float = cube ** (1 / 3)
    while not width < share < 1 - width:
        width /= 2
    return width


def _sparsity(rows: Rows, size: int, share: float, width: float) -> Vector | None:
    """The combination of a row's columns that gives one over its density at the quantile."""
    low, high = (
        screening.regress(rows, size, Quantile.at(share + side * width)) for side in (-1, 1)
    )
    return None if low is None or high is None else (high[0] - low[0]) / (2 * width)


def _local_sandwich(rows: Rows, at_hand: Block, share: float, is_textbook: bool) -> Matrix | None:
    """Hendricks and Koenker's: the gap between two nearby quantiles gives each row's density."""
    size, width = len(at_hand.x), _bandwidth(share, len(rows))
    if (usual := _sparsity(rows, size, share, width)) is None:
        return None
    gram = rows.fold(_gram, operator.add)
    leverages = partial(_leverages, np.linalg.pinv(gram, hermitian=True))
    rare_from = max(RARE_LEVERAGE * size / len(rows), 2 * width / FEWEST_BETWEEN)
    count, total = rows.fold(partial(_rare, leverages, rare_from), operator.add)
    # Where rare rows alone set a parameter, their density needs the bandwidth that suits so few.
    gaps = usual @ at_hand.x
    least = TIED * max(np.abs(gaps).max(), median(np.abs(at_hand.y)))
    rare, prior = usual, 0.0
    if total > 0.9 and not is_textbook:
        wider = _bandwidth(share, count / total)
        if (found := _sparsity(rows, size, share, wider)) is not None:
            trust = 1 / (1 + PRIOR_ROWS / (2 * wider * count / total))
            rare, prior = trust * found, (1 - trust) * median(gaps)
    sparsities = usual, rare, prior
    bread = rows.fold(partial(_bread, sparsities, leverages, rare_from, least), operator.add)
    if np.mean(gaps > least) < 0.5 or np.linalg.matrix_rank(bread) < size:
        return None
    return Sandwich(bread, share * (1 - share) * gram).mixing()


def _gram(block: Block) -> Matrix:
    return block.x @ block.x.T


def _leverages(inverse: Matrix, block: Block) -> Vector:
    return np.einsum("ij,ij->j", inverse @ block.x, block.x)  # type: ignore[no-any-return]


def _rare(leverages: Callable[[Block], Vector], rare_from: float, block: Block) -> Vector:
    each = leverages(block)
    return np.array([(each > rare_from).sum(), each.sum(where=each > rare_from)])


def _bread(
    sparsities: tuple[Vector, Vector, float],
    leverages: Callable[[Block], Vector],
    rare_from: float,
    least: float,
    block: Block,
) -> Matrix:
    usual, rare, prior = sparsities
    gaps = np.where(leverages(block) > rare_from, rare @ block.x + prior, usual @ block.x)
    return (block.x / np.where(gaps > least, gaps, np.inf)) @ block.x.T


def _bootstrap(columns: Matrix, residuals: Vector, share: float) -> Matrix:
    """The spread of fits with random exponential weights, which unlike resampling drop no row.

    All are solved at once by reweighted least squares, to far better than their spread.
    """
    size, count = columns.shape
    sizes = np.abs(residuals)
    if not sizes.any():
        return np.zeros((size, size))
    draws = np.random.default_rng(0).exponential(size=(RESAMPLES, count))
    products = (
        (columns[:, np.newaxis] * columns).reshape(size * size, count).T
        if size * size * count < 10**7
        else None
    )
    shifts = np.zeros((RESAMPLES, size))
    typical = np.quantile(sizes, 0.75) or sizes.mean()
    for rounding in np.geomspace(1, 1e-3, 30) * typical:
        weights = draws / np.hypot(residuals - shifts @ columns, rounding)
        grams = (
            np.array([(columns * row) @ columns.T for row in weights])
            if products is None
            else (weights @ products).reshape(-1, size, size)
        )
        scores = (weights * residuals + (2 * share - 1) * draws) @ columns.T
        # Wildly different weights can leave a matrix singular to rounding.
        ridge = 1e-13 * grams * np.eye(size) + 1e-300 * np.eye(size)
        shifts = np.linalg.solve(grams + ridge, scores[..., np.newaxis])[..., 0]
    return root(np.atleast_2d(np.cov(shifts.T)))
