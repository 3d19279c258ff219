"""Proving that a sparse symmetric matrix is positive semidefinite."""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from momentsos.arrays import Bools, Floats, sum_by
from momentsos.linalg.batched import factor_in_place
from momentsos.rigorous.enclosure import UNDERFLOW, Enclosure, gamma
from momentsos.rigorous.products import SECONDS_PER_FLOP, EnclosedMatrix, Matrix
from momentsos.runtime.steps import checkpoint_if_large

_DENSE_SIZE = 400
_FLOPS_PER_SPARSE_ENTRY = 4000
"""Dense flops that take as long as a round of elimination spends on one stored entry."""
_FLOPS_FOR_ALL_ROUNDS = 50_000
"""The same for all rounds, and for each entry at the start."""
_MOST_BAND_FLOPS = 3e10
"""About a second's work, which cannot be interrupted."""
_SECONDS_PER_SPARSE_ENTRY = 2e-8
_BYTES_PER_SPARSE_ENTRY = 50
_MOST_FILL = 1e8
"""With more new entries than this, one sparse operation would hold up Ctrl-C for seconds."""
_WHAT = "the Cholesky test of a matrix"


def cholesky_error(pivots: Floats, radius: Matrix) -> Floats:
    """An e such that L L' - Diag(e) <= M <= L L' + Diag(e), as quadratic forms.

    L is the computed Cholesky factor of a matrix with the diagonal `pivots`, and M is any matrix
    within the symmetric `radius` of that one.

    If the factorisation runs to the end, its error E has |E| <= gamma |L| |L'|, in any order of
    summation. So |E_ij| <= g sqrt(M_ii M_jj) with g = gamma / (1 - gamma), and
    x' E x <= g n sum(M_ii x_i^2). This is Rump's test (BIT 46, 2006), scaled row by row.
    """
    size = len(pivots)
    # Twice the textbook count of roundings allows for multiplying by a pivot's reciprocal.
    error = size * (gamma(2 * size + 2) * pivots + size * UNDERFLOW * (1 + pivots.max(initial=0)))
    # Gershgorin's discs cover the radius, with any positive weights.
    weights = np.sqrt(np.where(pivots > 0, pivots, 1.0)).clip(1e-50, 1e50)
    discs = (radius @ (1 / weights) + size * UNDERFLOW) * weights + UNDERFLOW
    error = np.where(pivots > 0, error, 0.0) + np.where(radius @ np.ones(size) == 0, 0.0, discs)
    return np.asarray(error * (1 + gamma(2 * size + 8)))


def provable_share(size: int) -> float:
    """A matrix that stays definite without this share of its diagonal can be proved PSD."""
    return 1.5 * size * gamma(2 * size + 2)


def proved_shift(
    matrix: EnclosedMatrix, diagonal: Floats, firm: Bools | bool = False
) -> Floats | None:
    """A d near `diagonal` if possible, such that A + Diag(d) is proved PSD.

    A is any symmetric matrix whose lower triangle lies in that of `matrix`. On the `firm` rows, a
    d of at most 0 is tried first.
    """
    below, spread = (sparse.tril(part, k=-1, format="csr") for part in (matrix.mid, matrix.radius))
    radius = spread + spread.T + sparse.diags_array(matrix.radius.diagonal())
    given = Enclosure.exact(matrix.mid.diagonal())
    room = 1.1 * cholesky_error(given.mid + diagonal, radius)
    wanted = given.mid + np.where(firm, np.minimum(diagonal, -room), diagonal)
    pivots = _definite_diagonal(sparse.csr_array(below + below.T), wanted)
    if pivots is None:
        return None
    return (Enclosure(pivots, cholesky_error(pivots, radius)) - given).upper


def _definite_diagonal(off_diagonal: sparse.csr_array, wanted: Floats) -> Floats | None:
    """`wanted`, raised until it makes the matrix pass Cholesky's test. A zero row may stay zero."""
    used = (np.diff(off_diagonal.indptr) > 0) | (wanted != 0)
    dominant = float((abs(off_diagonal).sum(axis=1) + np.abs(wanted)).max())
    if not np.isfinite(4 * dominant):
        return None
    off_diagonal = off_diagonal[used][:, used]
    for share in [0.0, *np.logspace(-16, 0.5, 23)]:
        pivots = np.where(used, wanted + share * dominant, 0.0)
        if cholesky_succeeds(sparse.csr_array(off_diagonal + sparse.diags_array(pivots[used]))):
            return pivots
    return None


def cholesky_succeeds(matrix: sparse.csr_array) -> bool:
    """Whether a floating-point Cholesky factorisation of a symmetric matrix runs to the end.

    Each round eliminates mutually unconnected rows of low degree, which is one sparse product.
    LAPACK takes what is left once that is faster, as a band if it is narrow. A large matrix
    with a dominant diagonal is definite, and passes at once. Every costly step has a `checkpoint`
    before it.
    """
    if (size := matrix.shape[0]) > _DENSE_SIZE:
        sums = abs(matrix) @ np.ones(size)
        if (matrix.diagonal() > (0.5 + gamma(size + 2)) * sums).all():
            return True
        if (verdict := _as_band(matrix, _FLOPS_FOR_ALL_ROUNDS * matrix.nnz)) is not None:
            return verdict
    most_entries = matrix.nnz + _MOST_FILL
    while (size := matrix.shape[0]) > _DENSE_SIZE:
        diagonal = matrix.diagonal()
        if not (diagonal > 0).all():
            return False
        if matrix.nnz > min(size**2 / 8, most_entries):
            break
        pivots = _independent_rows(matrix)
        if int(pivots.sum()) * size**2 < _FLOPS_PER_SPARSE_ENTRY * matrix.nnz:
            break
        entries = matrix.nnz + np.square(np.diff(matrix.indptr)[pivots], dtype=np.float64).sum()
        checkpoint_if_large(
            _SECONDS_PER_SPARSE_ENTRY * entries, _BYTES_PER_SPARSE_ENTRY * entries, _WHAT
        )
        rest = matrix[~pivots]
        columns = rest[:, pivots]
        columns.data /= np.sqrt(diagonal[pivots])[columns.indices]
        # Sorted indices make entries (i, j) and (j, i) of the product the same sum.
        columns.sort_indices()
        matrix = rest[:, ~pivots] - columns @ columns.T
    if size > _DENSE_SIZE and (verdict := _as_band(matrix, size**3 / 10)) is not None:
        return verdict
    checkpoint_if_large(size**3 / 3 * SECONDS_PER_FLOP, 8 * size**2, _WHAT)
    return not size or factor_in_place(matrix.toarray())


def _as_band(matrix: sparse.csr_array, most_flops: float) -> bool | None:
    """The test in Cuthill and McKee's order. None if that would take more flops than these."""
    size = matrix.shape[0]
    most_flops = min(most_flops, _MOST_BAND_FLOPS)
    if size * (np.diff(matrix.indptr).max() / 2) ** 2 > most_flops:
        return None
    places = np.argsort(sparse.csgraph.reverse_cuthill_mckee(matrix, symmetric_mode=True))
    entries = sparse.tril(matrix, format="coo")
    ends = places[entries.row], places[entries.col]
    offsets = np.abs(ends[0] - ends[1])
    width = int(offsets.max(initial=0)) + 1
    if size * width**2 > most_flops:
        return None
    checkpoint_if_large(size * width**2 * SECONDS_PER_FLOP, 8 * size * width, _WHAT)
    band = sum_by(np.minimum(*ends) * width + offsets, entries.data, size * width)
    factor, failed = lapack.dpbtrf(band.reshape(size, width).T, lower=True, overwrite_ab=True)
    return not failed and bool(np.isfinite(factor[0]).all())


def _independent_rows(matrix: sparse.csr_array) -> Bools:
    """Mutually unconnected rows of low degree, by a few rounds of Luby's algorithm."""
    degrees = np.diff(matrix.indptr)
    starts = matrix.indptr[:-1]
    priorities = degrees + np.random.default_rng(0).random(len(degrees))
    available = degrees <= max(np.quantile(degrees, 0.3), 1.5 * degrees.min())
    chosen = np.zeros(len(degrees), dtype=bool)
    for _ in range(3):
        contending = np.where(available, priorities, np.inf)
        # Integer ranks cannot tie, and two neighbours must never both win.
        ranks = np.argsort(np.argsort(contending))
        chosen |= available & (np.minimum.reduceat(ranks[matrix.indices], starts) == ranks)
        available &= ~np.logical_or.reduceat(chosen[matrix.indices], starts)
    return chosen
