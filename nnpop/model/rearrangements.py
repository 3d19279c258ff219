"""Folding a layer with a map that only moves entries and changes signs, which rounds nothing.

`Affine.after` allows for rounding in every product, so weights that it gives never cancel exactly.
"""

import numpy as np
from scipy import sparse

from momentsos.arrays import Bools, Ints
from momentsos.rigorous import EnclosedMatrix, Enclosure
from nnpop.model.affine import Affine
from nnpop.model.convolution import Convolution

LEFT_OUT = -1
"""In place of a position."""


def is_matrix(step: Affine) -> bool:
    """Whether its weights are written out. Picking from a convolution would write them out."""
    return type(step) is Affine


def is_exact(step: Affine) -> bool:
    """Whether its weights and its bias have no radii."""
    radii = step.kernel.radius if isinstance(step, Convolution) else step.weight.radius.data
    return not radii.any() and not step.bias.radius.any()


def zero_map(outputs: int, inputs: int) -> Affine:
    """x -> 0."""
    return Affine.of(sparse.csr_array((outputs, inputs)))


def weight_pattern(step: Affine) -> sparse.csr_array:
    """True where a weight may be other than 0."""
    return (step.weight.mid != 0) + (step.weight.radius != 0)


def columns_read(step: Affine) -> Bools:
    """Which entries of its operand the step may depend on."""
    if not is_matrix(step):
        return np.ones(step.shape[1], dtype=bool)
    return np.bincount(weight_pattern(step).indices, minlength=step.shape[1]) > 0


def _only_moves(step: Affine) -> bool:
    """Whether each row has at most one weight, which is 1 or -1."""
    if not is_matrix(step) or step.entries > step.shape[0] or step.weight.radius.count_nonzero():
        return False
    weights = step.weight.mid
    return bool((np.diff(weights.indptr) <= 1).all() and (np.abs(weights.data) == 1).all())


def chosen_by(step: Affine) -> Ints | None:
    """The positions that the step selects, if that is all it does."""
    if not _only_moves(step) or step.entries < step.shape[0] or step.bias.magnitude.any():
        return None
    weights = step.weight.mid
    return weights.indices.astype(np.int64) if (weights.data == 1).all() else None


def folded(second: Affine, first: Affine) -> Affine:
    """`second.after(first)`, with no new radii where either only moves entries."""
    if _only_moves(second) and is_matrix(first):
        moves = second.weight.mid
        weight = EnclosedMatrix(moves @ first.weight.mid, abs(moves) @ first.weight.radius)
        bias = Enclosure(moves @ first.bias.mid, abs(moves) @ first.bias.radius)
        return Affine(_in_order(weight), bias + second.bias)
    if is_matrix(second) and _only_moves(first):
        moves = first.weight.mid
        if np.bincount(moves.indices).max(initial=0) <= 1:
            weight = EnclosedMatrix(second.weight.mid @ moves, second.weight.radius @ abs(moves))
            bias = second.enclose(first.bias) if first.bias.magnitude.any() else second.bias
            return Affine(_in_order(weight), bias)
    return second.after(first)


def _in_order(weight: EnclosedMatrix) -> EnclosedMatrix:
    weight.mid.sort_indices()
    weight.radius.sort_indices()
    return weight


def with_columns(step: Affine, targets: Ints, size: int) -> Affine:
    """The map with column j added to column `targets[j]` of that many, or `LEFT_OUT`."""
    if np.array_equal(targets, np.arange(size)):
        return step
    rows, columns = weight_pattern(step).nonzero()
    is_kept = targets[columns] != LEFT_OUT
    if not is_kept.any():
        return zero_map(step.shape[0], size).with_bias(step.bias)
    rows = rows[is_kept]
    columns = columns[is_kept]
    values = Enclosure(step.weight.mid[rows, columns], step.weight.radius[rows, columns])
    columns = targets[columns]
    if np.bincount(targets[targets != LEFT_OUT]).max() > 1:
        cells, groups = np.unique(rows.astype(np.int64) * size + columns, return_inverse=True)
        values = values.sum_by(groups, len(cells))
        rows, columns = np.divmod(cells, size)
    weight = EnclosedMatrix.of_entries(rows, columns, values, (step.shape[0], size))
    weight.mid.eliminate_zeros()
    return Affine(weight, step.bias)
