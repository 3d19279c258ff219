"""The steps of a network's stages, with a multiplier for each unstable neuron.

The state is the latest signal, followed by the earlier ones that a later stage reads.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from momentsos.arrays import Ints
from momentsos.rigorous import Enclosure
from nnpop.formulations.layerwise.gates import Gate
from nnpop.formulations.layerwise.recursion import Step
from nnpop.model.costs import afford
from nnpop.model.covariances import Linear
from nnpop.model.intervals import Interval
from nnpop.model.stages import Stage

_CELLS_PER_WEIGHT = 8
_PRODUCTS_PER_CUBE = 10


def _layouts(
    stages: Sequence[Stage], slopes: Sequence[Interval], inputs: Ints
) -> Iterator[tuple[dict[int, Ints], Ints, list[int]]]:
    """For each stage: the entries of each signal in the state, its own, and the signals kept."""
    last_readers = {signal: number for number, stage in enumerate(stages) for signal in stage.terms}
    state = {0: inputs}
    for number, stage in enumerate(stages):
        kept = [signal for signal in state if last_readers.get(signal, -1) > number]
        rows = np.arange(stage.size)
        if number < len(slopes):
            lowest, highest = slopes[number]
            passing = np.flatnonzero((lowest == highest) & (lowest != 0))
            rows = np.append(np.flatnonzero(lowest < highest), passing)
            rows = rows if len(rows) else np.zeros(1, dtype=np.int64)
        yield state, rows, kept
        state = {number + 1: rows} | {signal: state[signal] for signal in kept}


def dense_products(stages: Sequence[Stage], slopes: Sequence[Interval], inputs: Ints) -> float:
    """About the multiplications of a pass, before anything is built."""
    products = 0.0
    for state, rows, kept in _layouts(stages, slopes, inputs):
        before = sum(map(len, state.values()))
        after = len(rows) + sum(len(state[signal]) for signal in kept)
        products += 2 * before * after * (before + after) + _PRODUCTS_PER_CUBE * after**2 * len(
            rows
        )
    return products


def dense_steps(stages: Sequence[Stage], slopes: Sequence[Interval], inputs: Ints) -> list[Step]:
    """From changes of these inputs to those of the outputs."""
    steps: list[Step] = []
    for number, (state, rows, kept) in enumerate(_layouts(stages, slopes, inputs)):
        matrix = _matrix(stages[number], state, rows, kept)
        steps.append(Linear.of(matrix))
        if number < len(slopes):
            lowest, highest = (end[rows] for end in slopes[number])
            unstable = int(np.count_nonzero(lowest < highest))
            steps.append(Gate.of_slopes((lowest, highest), unstable, len(matrix.mid)))
    return steps


def _matrix(stage: Stage, state: dict[int, Ints], rows: Ints, kept: list[int]) -> Enclosure:
    signals = np.repeat(list(state), list(map(len, state.values())))
    copied = np.flatnonzero(np.isin(signals, kept))
    shape = len(rows) + len(copied), len(signals)
    afford("the layer-wise bound", cells=_CELLS_PER_WEIGHT * shape[0] * shape[1])
    matrix = Enclosure.exact(np.zeros(shape))
    matrix.mid[len(rows) + np.arange(len(copied)), copied] = 1
    for signal, term in stage.terms.items():
        weight = term.rows(rows).dense[:, state[signal]]
        matrix.mid[: len(rows), signals == signal] = weight.mid
        matrix.radius[: len(rows), signals == signal] = weight.radius
    return matrix
