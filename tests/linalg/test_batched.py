import numpy as np
import pytest

from momentsos.linalg import batched, fortran
from momentsos.runtime.budget import Budget, OutOfTimeError


@pytest.mark.parametrize("size", [9, 80, 200])
def test_batched_operations_match_numpy(size):
    a, b = np.random.default_rng(0).standard_normal((2, 2, size, size))
    np.testing.assert_allclose(batched.multiply(a.mT, b), a.mT @ b, atol=1e-11)
    np.testing.assert_allclose(batched.multiply(a, b.mT), a @ b.mT, atol=1e-11)
    definite, direction = a @ a.mT + np.eye(size), b + b.mT
    factors, whitening = batched.cholesky(definite), np.linalg.inv(np.linalg.cholesky(definite))
    np.testing.assert_allclose(
        batched.inverse_factored(factors), np.linalg.inv(definite), atol=1e-10
    )
    least = np.linalg.eigvalsh(whitening @ direction @ whitening.mT).min()
    assert batched.least_eigenvalue(factors, direction) == pytest.approx(least, rel=0.02)
    with pytest.raises(np.linalg.LinAlgError):
        batched.cholesky(direction)


def definite(size):
    root = np.random.default_rng(0).standard_normal((size, size))
    return root @ root.T + np.eye(size)


def test_work_in_pieces_gives_the_same_results(monkeypatch):
    monkeypatch.setattr(batched, "_FLOPS_AT_ONCE", 3e5)
    monkeypatch.setattr(batched, "_LARGEST_AT_ONCE", 70)
    monkeypatch.setattr(batched, "_SECONDS_AT_ONCE", 1e-5)
    stack = np.array([definite(90), 2 * definite(90)])
    factors = batched.cholesky(stack)
    np.testing.assert_allclose(factors, np.linalg.cholesky(stack), atol=1e-10)
    np.testing.assert_allclose(batched.inverse_factored(factors), np.linalg.inv(stack), atol=1e-10)
    for left in (factors, factors.mT):
        np.testing.assert_allclose(batched.multiply(left, stack), left @ stack, atol=1e-8)
    small = np.tile(definite(5), (20, 1, 1))
    np.testing.assert_allclose(batched.eigh_each(small)[0], np.linalg.eigvalsh(small))
    with pytest.raises(np.linalg.LinAlgError):
        batched.cholesky(stack - 5 * np.eye(90))


def test_a_front_of_several_panels_is_factored_and_can_be_halted():
    size = 3800
    assert size**3 > fortran._FLOPS_AT_ONCE
    vector = np.random.default_rng(0).standard_normal(size).astype(np.float32) / 60
    matrix = np.eye(size, dtype=np.float32) + np.outer(vector, vector)
    memory = fortran.workspace(np.float32)
    front = matrix.copy()
    assert fortran.partial_cholesky(front, size - 100, np.zeros(1, np.uint8), *memory)
    upper = np.triu(front)[:-100]
    rest = np.triu(upper[:, -100:].T @ upper[:, -100:] + front[-100:, -100:])
    np.testing.assert_allclose(rest, np.triu(matrix[-100:, -100:]), atol=1e-5)
    np.testing.assert_allclose(upper[:, ::50].T @ upper[:, -101], matrix[::50, -101], atol=1e-5)
    assert not fortran.partial_cholesky(matrix, 3700, np.ones(1, np.uint8), *memory)


def test_an_eigendecomposition_that_does_not_fit_the_time_is_not_begun():
    matrix = np.broadcast_to(np.nan, (4000, 4000))
    with Budget(1, clock=lambda: 0.0).applied(), pytest.raises(OutOfTimeError):
        batched.eigh(matrix)
