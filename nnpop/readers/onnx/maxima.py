"""Maxima as ReLU layers, exactly: max(a, b) = b + relu(a - b), in a knockout tournament."""

import numpy as np
from scipy import sparse

from momentsos.arrays import Ints
from nnpop.model.activations import Relu
from nnpop.model.affine import Affine
from nnpop.readers.common import require_width
from nnpop.readers.onnx.values import Signal


def maxima(signal: Signal, sources: Ints) -> Signal:
    """The largest of the entries at `sources`, along its last axis."""
    if sources.shape[-1] == 1:
        return signal.selected(sources[..., 0])
    require_width(sources.size // 2)
    nonnegative = signal.nonnegative
    # Each row gives a contestant in terms of the signal. Its small integers multiply exactly.
    contestants = sparse.eye_array(signal.size, format="csr")
    groups = sources.reshape(-1, sources.shape[-1])
    while groups.shape[1] > 1:
        neurons, winners = _round(groups, contestants.shape[0], nonnegative)
        width = (neurons.shape[0],)
        signal = signal.then(Affine.of(neurons @ contestants), width).then(Relu(), width)
        contestants, groups = winners, np.arange(winners.shape[0]).reshape(len(groups), -1)
    return signal.then(Affine.of(contestants), sources.shape[:-1], nonnegative)


def _round(groups: Ints, count: int, nonnegative: bool) -> tuple[sparse.csr_array, ...]:
    """The ReLUs' inputs in terms of the contestants, and the winners in terms of the ReLUs."""
    matches = groups.shape[1] // 2
    challengers, holders = groups[:, :matches], groups[:, matches:]
    contested = np.zeros(holders.shape, dtype=bool)
    contested[:, :matches] = challengers != holders[:, :matches]
    gaps = _picking(challengers[contested[:, :matches]], count) - _picking(
        holders[contested], count
    )
    gains = _picking(np.flatnonzero(contested), holders.size).T
    # Overlapping windows share the neurons that carry a value.
    carried, carriers = np.unique(holders.ravel(), return_inverse=True)
    carry, kept = _picking(carried, count), _picking(carriers, len(carried))
    signs = (1,) if nonnegative else (1, -1)
    return (
        sparse.vstack([gaps, *(sign * carry for sign in signs)], format="csr"),
        sparse.hstack([gains, *(sign * kept for sign in signs)], format="csr"),
    )


def _picking(chosen: Ints, count: int) -> sparse.csr_array:
    """These rows of the identity."""
    size = len(chosen)
    return sparse.csr_array((np.ones(size), chosen, np.arange(size + 1)), shape=(size, count))
