"""A reduced network in the form that is quickest for a search. Nothing here is proved.

Arrays have a column for each target, so that each layer's rows lie together. The signals are the
inputs and then the outputs of all neurons.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats
from nnpop.model.affine import Affine
from nnpop.model.network import Network
from nnpop.model.stages import Stage

_SPARSE_SHARE = 0.04
"""A matrix with fewer entries than this share of its cells multiplies faster as a sparse one."""
_FEW_CELLS = 20_000


@dataclass(frozen=True)
class _Term:
    signals: slice
    forward: Callable[[Floats], Any]
    backward: Callable[[Floats], Any]


class Layer:
    """One stage, in one precision."""

    def __init__(self, stage: Stage, starts: list[int], dtype: type) -> None:
        """`starts` has the first row of each signal, and one more."""
        self.bias: Floats = stage.bias.mid.astype(dtype)
        self._terms: list[_Term] = []
        runs: list[tuple[int, int, list[Floats]]] = []
        for signal, term in sorted(stage.terms.items()):
            start, end = starts[signal : signal + 2]
            cells = term.shape[0] * term.shape[1]
            if type(term) is not Affine:
                self._terms.append(_of_operator(slice(start, end), term))
            elif term.entries < _SPARSE_SHARE * (cells - _FEW_CELLS):
                self._terms.append(_of_matrix(slice(start, end), term.weight.mid.astype(dtype)))
            elif runs and runs[-1][1] == start:
                runs[-1] = runs[-1][0], end, [*runs[-1][2], term.weight.mid.toarray()]
            else:
                runs.append((start, end, [term.weight.mid.toarray()]))
        for start, end, blocks in runs:
            self._terms.append(_of_matrix(slice(start, end), np.hstack(blocks, dtype=dtype)))

    def __call__(self, signals: Floats) -> Floats:
        """What the layer receives."""
        first, *others = self._terms
        total: Floats = first.forward(signals[first.signals])
        for term in others:
            total += term.forward(signals[term.signals])
        total += self.bias[:, None]
        return total

    def backward(self, coefficients: Floats, of_signals: Floats) -> None:
        """From coefficients on what it receives, add to those on the signals."""
        for term in self._terms:
            of_signals[term.signals] += term.backward(coefficients)


def layers_of(network: Network, dtype: type) -> list[Layer]:
    """The hidden layers, and last that of the outputs."""
    starts = np.cumsum([0, *network.sizes]).tolist()
    return [Layer(stage, starts, dtype) for stage in network.stages]


def _of_matrix(signals: slice, matrix: Any) -> _Term:
    transposed = matrix.T.tocsr() if sparse.issparse(matrix) else matrix.T
    return _Term(signals, matrix.__matmul__, transposed.__matmul__)


def _of_operator(signals: slice, term: Affine) -> _Term:
    return _Term(signals, lambda x: term.forward(x.T).T, lambda y: term.backward(y.T).T)
