import numpy as np
import pytest
from scipy import sparse

import momentsos as ms
from momentsos.rigorous.definiteness import cholesky_succeeds
from momentsos.runtime.budget import Budget, OutOfTimeError


def laplacian(size, shift):
    """Of a random graph, plus a shift, which is then its least eigenvalue."""
    ends = np.random.default_rng(0).integers(size, size=(2, 6 * size))
    half = sparse.csr_array((np.ones(6 * size), ends), (size, size))
    links = half + half.T
    return sparse.csr_array(sparse.diags_array(links.sum(axis=1) + shift) - links)


def test_a_dominant_diagonal_needs_no_factorisation():
    with Budget(None, 0.02).applied():
        assert cholesky_succeeds(laplacian(20_000, 1e-6))
        with pytest.raises(ms.TooLargeError, match="Cholesky"):
            cholesky_succeeds(laplacian(20_000, -1e-6))


@pytest.mark.parametrize("shift", [1e-9, -1e-9, -30.0])
def test_the_verdict_is_the_sign_of_the_least_eigenvalue(shift):
    assert cholesky_succeeds(laplacian(500, shift)) == (shift > 0)


def test_a_dense_factorisation_that_does_not_fit_the_time_is_not_begun():
    readings = iter([0.0])
    budget = Budget(1, clock=lambda: next(readings, 1.49))
    with budget.applied(), pytest.raises(OutOfTimeError):
        cholesky_succeeds(laplacian(5000, -1e-6))
