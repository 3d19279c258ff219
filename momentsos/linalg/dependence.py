"""Rows of a sparse matrix that are independent, numerically."""

import numpy as np
from scipy import linalg, sparse

from momentsos.arrays import Bools
from momentsos.linalg.sets import Sets

_MOST_FLOPS = 5e10
_RANK_TOLERANCE = 1e-11


def independent_rows(matrix: sparse.csr_array) -> Bools:
    """A row with a column of its own is independent. The rest go by connected components,
    and one too large to factor stays whole."""
    is_own = np.bincount(matrix.indices, minlength=matrix.shape[1]) == 1
    keep = np.asarray(abs(matrix) @ is_own > 0)
    doubtful = np.flatnonzero(~keep & (np.diff(matrix.indptr) > 0))
    if not len(doubtful):
        return keep
    by_column = matrix[doubtful].tocsc()
    links = Sets(by_column.indptr.astype(np.int64), by_column.indices.astype(np.int64))
    labels = links.components(len(doubtful))
    for rows in Sets.of_pairs(labels, doubtful, int(labels.max()) + 1):
        part = matrix[rows]
        columns = np.unique(part.indices)
        if len(rows) < 2 or len(rows) * len(columns) * min(len(rows), len(columns)) > _MOST_FLOPS:
            keep[rows] = True
            continue
        dense = part[:, columns].toarray()
        dense /= np.abs(dense).max(axis=1, keepdims=True)
        triangle, pivots = linalg.qr(dense.T, mode="r", pivoting=True)
        keep[rows[pivots[: np.count_nonzero(np.abs(triangle.diagonal()) > _RANK_TOLERANCE)]]] = True
    return keep
