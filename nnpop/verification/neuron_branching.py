"""Branching on the signs of ReLUs, with linear bounds that use the signs assumed (beta-CROWN)."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from momentsos.arrays import Floats, Ints
from nnpop.bounds.ascent import ascend, falling_lengths
from nnpop.bounds.duals import ClauseDual
from nnpop.bounds.propagation import Propagation
from nnpop.verification.batches import BatchedTree, Cases
from nnpop.verification.progress import QueryProgress

_VALUES_IN_A_BATCH = 100_000
"""Cases times neurons."""
_ROOT_LENGTHS = falling_lengths(0.5, 60)
_LENGTHS = falling_lengths(0.2, 8)
_LEAF_LENGTHS = falling_lengths(0.5, 300)
"""The steps of ascent. A case starts from its parent's best, and a leaf has no later chance."""
_POINTS_TRIED = 8
"""The minimisers of this many of a batch's worst bounds are tried as inputs."""
_CANDIDATES = 3
"""The neurons with the best scores, whose splits are tried out."""
_LOWER_LINE_WEIGHT = 0.1
_BETTER_CHILD_WEIGHT = 0.3
"""Their weights in choosing a split, where the upper line and the worse child have 1."""


@dataclass(frozen=True)
class _SignCases(Cases):
    """The first three have a column for each neuron that is unstable on the whole domain."""

    signs: NDArray[np.int8]
    """1 or -1 where that sign is assumed, and else 0."""
    slopes: Floats
    multipliers: Floats
    mixture: Floats
    """The weights on the clause's rows."""


class NeuronTree(BatchedTree[_SignCases]):
    """On one clause."""

    def __init__(self, progress: QueryProgress, clause: int) -> None:
        pairs = zip(progress.query.model.activations, progress.bounds[:-1], strict=True)
        self._relaxations = [activation.relaxation(bounds) for activation, bounds in pairs]
        self._unstable = [np.flatnonzero(lines.is_unstable) for lines in self._relaxations]
        super().__init__(progress, [clause], _VALUES_IN_A_BATCH)

    def root(self, margins: Floats) -> _SignCases:
        """The case with no sign assumed."""
        slopes = self._packed([lines.lower_slopes[None] for lines in self._relaxations])
        signs = np.zeros(slopes.shape, dtype=np.int8)
        rows = self.network.sizes[-1]
        return _SignCases(margins, signs, slopes, 0 * slopes, np.full((1, rows), 1 / rows))

    def bound(self, cases: _SignCases) -> tuple[_SignCases, Floats]:
        """Ascend on each case's slopes, multipliers and mixture, and score each neuron."""
        lengths = _LENGTHS if cases.signs.any() else _ROOT_LENGTHS
        if cases.signs.all(axis=1).any():
            lengths = _LEAF_LENGTHS
        dual = self._dual(cases)
        margins = np.maximum(cases.margins, ascend(dual, lengths, self.enough)[:, None])
        self.spend(3 * len(lengths), len(cases))
        domain = self.progress.query.domain
        worst = np.argsort(margins[:, 0])[:_POINTS_TRIED]
        self.progress.offer_points(domain.nearest(domain.lowest_points(dual.last.of_inputs[worst])))
        slopes = self._packed(dual.slopes)
        multipliers = self._packed(dual.multipliers)
        return _SignCases(margins, cases.signs, slopes, multipliers, dual.targets), self._scores(
            dual
        )

    def split(self, cases: _SignCases, scores: Floats) -> _SignCases:
        """Fix the sign of the candidate whose two children gain most before any ascent."""
        candidates = np.argsort(-scores, axis=1)[:, :_CANDIDATES]
        gains = np.zeros(candidates.shape)
        for number, neurons in enumerate(candidates.T):
            least = self._dual(_with_signs(cases, neurons)).evaluate().reshape(-1, 2)
            gains[:, number] = least.min(axis=1) + _BETTER_CHILD_WEIGHT * least.max(axis=1)
        self.spend(2 * _CANDIDATES, 2 * len(cases))
        is_free = np.take_along_axis(scores, candidates, axis=1) >= 0
        best = np.where(is_free, np.nan_to_num(gains), -np.inf).argmax(axis=1)
        return _with_signs(cases, candidates[np.arange(len(cases)), best])

    def _packed(self, layers: list[Floats]) -> Floats:
        """The columns of the unstable neurons, from an array for each layer."""
        parts = [layer[:, neurons] for layer, neurons in zip(layers, self._unstable, strict=True)]
        return np.hstack(parts) if parts else np.zeros((1, 0))

    def _unpacked(self, packed: np.ndarray, of_stable: list[Floats]) -> list[Floats]:
        """An array for each layer, with these values for the other neurons."""
        layers = [np.tile(values, (len(packed), 1)) for values in of_stable]
        start = 0
        for layer, neurons in zip(layers, self._unstable, strict=True):
            layer[:, neurons] = packed[:, start : start + len(neurons)]
            start += len(neurons)
        return layers

    def _dual(self, cases: _SignCases) -> ClauseDual:
        """A neuron whose sign is assumed is linear."""
        zeros = [np.zeros(len(lines.slopes)) for lines in self._relaxations]
        signs = self._unpacked(cases.signs, zeros)
        slopes = self._unpacked(cases.slopes, [lines.lower_slopes for lines in self._relaxations])
        relaxations = []
        for lines, assumed, lower_slopes in zip(self._relaxations, signs, slopes, strict=True):
            is_free = assumed == 0
            fixed = np.where(assumed > 0, 1.0, lines.leak)
            np.copyto(lower_slopes, fixed, where=~is_free)
            relaxations.append(
                replace(
                    lines,
                    slopes=np.where(is_free, lines.slopes, fixed),
                    most=np.where(is_free, lines.most, 0.0),
                    is_unstable=lines.is_unstable & is_free,
                    lower_slopes=lower_slopes,
                )
            )
        propagation = Propagation(self.errors, self.progress.query.domain, relaxations)
        is_member = np.ones(cases.mixture.shape, dtype=bool)
        multipliers = self._unpacked(cases.multipliers, zeros)
        return ClauseDual(propagation, is_member, cases.mixture, slopes, signs, multipliers)

    def _scores(self, dual: ClauseDual) -> Floats:
        """What each neuron's lines cost: at the bound's minimiser, and at their worst."""
        _, *received, _ = dual.propagation.minimizer(dual.last, dual.slopes)
        costs = []
        for lines, weights, inputs, slopes in zip(
            dual.propagation.relaxations, dual.last.weights, received, dual.slopes, strict=True
        ):
            relaxed = np.where(weights > 0, slopes * inputs, lines.slopes * inputs + lines.most)
            exact = np.maximum(inputs, lines.leak * inputs)
            here = np.abs(relaxed - exact).clip(max=2 * lines.most)
            worst = lines.most * np.where(weights < 0, 1, _LOWER_LINE_WEIGHT)
            cost = np.nan_to_num(np.abs(weights) * (here + worst))
            costs.append(np.where(lines.is_unstable, cost, -1.0))
        return self._packed(costs)


def _with_signs(cases: _SignCases, neurons: Ints) -> _SignCases:
    """Each case twice, with its neuron on and then off."""
    children = cases.take(np.repeat(np.arange(len(cases)), 2))
    children.signs[np.arange(len(children)), np.repeat(neurons, 2)] = np.tile([1, -1], len(cases))
    return children
