"""Networks too large for one SDP: runs of layers get one each, and their l2 gains multiply."""

import math
from collections.abc import Sequence

import numpy as np

from momentsos import TooLargeError
from momentsos.rigorous import Enclosure
from nnpop.formulations.circuit import chained
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.lipschitz_constants.closed_forms import ellipsoid_bounds
from nnpop.lipschitz_constants.relaxing import solve_slope
from nnpop.lipschitz_constants.tally import Tally
from nnpop.model.network import Network

_MOST_CELLS = 25_000_000
"""In the circuit of one SDP, which then needs about 3 GB."""


def slope_seconds(inputs: int, unstable: Sequence[int]) -> float:
    """A rough time for the slope relaxation at order 1, to plan by before it is built."""
    size = inputs + (neurons := sum(unstable))
    if neurons * size > _MOST_CELLS or size**2 > 8 * _MOST_CELLS:
        return math.inf
    return 0.03 * (1 + len(unstable)) + 6e-7 * neurons * size + 3e-11 * size**3


def query_seconds(query: LipschitzQuery) -> float:
    """The same for one part of a query. A monDEQ takes the slower, interior-point solver."""
    inputs, neurons = int(query.moving.sum()), sum(query.unstable)
    if isinstance(query.model, Network):
        return slope_seconds(inputs, query.unstable)
    size = neurons + (min(inputs, neurons) if query.norm == 2 else inputs)
    return 0.05 + 2e-8 * neurons**2 * size + 5e-7 * size**2 + 1e-10 * size**3


def bound_in_pieces(tally: Tally) -> None:
    query, network = tally.query, tally.query.model
    assert isinstance(network, Network)
    pieces = _plan(network.sizes, query.unstable, 0.6 * tally.left)

    def gain(shape: Enclosure, piece: range) -> float:
        first = Enclosure.concatenate([Enclosure.exact(np.zeros((len(shape.mid), 1))), shape], 1)
        layers = network.layers[piece.start + 1 : piece.stop + 1]
        try:
            circuit = chained(first, layers, query.slopes[piece.start : piece.stop])
            result, *_ = solve_slope(tally, circuit, 2, "pieces", 1.0, None)
        except TooLargeError:
            return math.inf
        tally.heed(result)
        return math.inf if result.bound is None else result.bound

    if pieces:
        tally.record_all(ellipsoid_bounds(query, pieces, gain), "pieces")


def _plan(sizes: Sequence[int], unstable: Sequence[int], seconds: float) -> list[range]:
    """The longest pieces that fit, from the output backward. A layer between two is left out."""

    def cost(piece: range) -> float:
        # A piece's outputs cost as much as its inputs do.
        own = [*unstable[piece.start : piece.stop], sizes[piece.stop + 1] // 2]
        return slope_seconds(sizes[piece.start], own)

    most = min(seconds, 1e4)
    while most > 0.03:
        pieces, stop = [], len(unstable)
        while stop > 0:
            start = stop
            while start > 0 and cost(range(start - 1, stop)) <= most:
                start -= 1
            pieces += [range(start, stop)] * (start < stop)
            stop = start - 1
        if sum(map(cost, pieces)) <= seconds:
            return pieces
        most *= 0.7
    return []
