"""Each documented name of `momentsos.rigorous` against exact arithmetic, whole and in pieces."""

import doctest
import itertools
import pickle
from fractions import Fraction

import numpy as np
import pytest
from budgets import expired
from scipy import sparse
from truth import contains, is_exactly_semidefinite

from momentsos import TooLargeError, rigorous
from momentsos.rigorous import EnclosedMatrix, Enclosure, enclosure, norms, products
from momentsos.runtime import steps
from momentsos.runtime.budget import Budget, OutOfTimeError

fractions = np.vectorize(Fraction, otypes=[object])


@pytest.fixture(params=["whole", "in pieces"])
def rng(request, monkeypatch):
    """A generator, under the usual sizes of pieces and under tiny ones."""
    checkpoints = []
    if request.param == "in pieces":
        for module in (products, norms):
            monkeypatch.setattr(module, "CELLS_AT_ONCE", 8)
        monkeypatch.setattr(products, "_FLOPS_AT_ONCE", 50)
        monkeypatch.setattr(steps, "checkpoint", lambda: checkpoints.append(None))
    yield np.random.default_rng(0)
    assert bool(checkpoints) == (request.param == "in pieces")


def uncertain(rng, shape):
    """An enclosure with some zeros, and one of its corners in fractions."""
    mid = np.where(rng.random(shape) < 0.8, rng.normal(size=shape), 0.0)
    radius = 1e-3 * np.abs(mid)
    corner = fractions(mid) + fractions(radius) * rng.choice([-1, 1], shape)
    return Enclosure(mid, radius), corner


def as_sparse(matrix):
    rows, columns = np.nonzero(matrix.mid)
    return EnclosedMatrix.of_entries(rows, columns, matrix[rows, columns], matrix.mid.shape)


def test_every_name_is_documented_and_the_example_runs():
    for name in rigorous.__all__:
        assert "\n\n" in getattr(rigorous, name).__doc__, name
    assert doctest.testmod(enclosure) == (0, 2)


@pytest.mark.parametrize("count", [1, 10, 1000])
def test_gamma_covers_a_sum_that_loses_every_term(count):
    terms = [1.0, *[2.0**-53] * count]
    *_, computed = itertools.accumulate(terms)
    exact = sum(map(Fraction, terms))
    assert 0 < exact - Fraction(computed) <= Fraction(rigorous.gamma(count)) * exact


def test_between_roots_and_scaling():
    lower = np.array([0.1, -1e308, 2.0, 5e-324])
    upper = np.array([0.7, 1e308, 2.0, 1e-323])
    interval = Enclosure.between(lower, upper)
    assert contains(interval, fractions(lower))
    assert contains(interval, fractions(upper))
    root = Enclosure.exact(upper).sqrt()
    assert (fractions(root.lower) ** 2 <= fractions(upper)).all()
    assert (fractions(root.upper) ** 2 >= fractions(upper)).all()
    assert contains(Enclosure.exact(upper).scaled(np.full(4, 0.125)), fractions(upper) / 8)


def test_untraced_keeps_the_interval_and_forgets_the_value():
    typed = pickle.loads(pickle.dumps(rigorous.as_typed([0.1], "a")))
    tripled = typed * rigorous.of_decimals(["3"], "b")
    assert rigorous.exact_values(tripled).tolist() == [Fraction(3, 10)]
    assert contains(rigorous.untraced(tripled), [Fraction(3, 10)])
    assert rigorous.exact_values(rigorous.untraced(tripled)) is None


@pytest.mark.parametrize("shape", [(6,), (6, 2)])
def test_products_hold_those_of_their_members(rng, shape):
    left, left_member = uncertain(rng, (9, 6))
    right, right_member = uncertain(rng, shape)
    exact = (left_member @ right_member).ravel()
    for product in (rigorous.enclose_product(left, right), as_sparse(left).times(right)):
        assert contains(product, exact)
        assert product.radius.max() < 0.05


@pytest.mark.parametrize("speedup", [1, 1e6])
def test_sparse_products_hold_those_of_their_members(rng, speedup, monkeypatch):
    left, member = uncertain(rng, (9, 6))
    monkeypatch.setattr(products, "_DENSE_SPEEDUP", speedup)
    product = (as_sparse(left) @ as_sparse(left).transposed()).dense
    assert contains(product, (member @ member.T).ravel())


def test_a_sparse_matrix_times_a_dense_one(rng):
    left = rng.integers(-3, 4, (9, 6)).astype(float)
    assert (products.product(sparse.csr_array(left), left.T) == left @ left.T).all()


def test_row_norms_hold_for_every_member(rng):
    matrix, _ = uncertain(rng, (9, 6))
    sizes = abs(fractions(matrix.mid)) + fractions(matrix.radius)
    for norm in (1, 2):
        ratios = fractions(rigorous.row_norms_above(matrix, norm)) ** norm / (sizes**norm).sum(1)
        assert 1 <= ratios.min() <= ratios.max() < 1 + 1e-13


@pytest.mark.parametrize("largest_for_eigh", [100, 1])
def test_eigenvalues_and_norms_hold_for_every_member(rng, largest_for_eigh, monkeypatch):
    monkeypatch.setattr(norms, "_LARGEST_FOR_EIGH", largest_for_eigh)
    matrix, member = uncertain(rng, (6, 6))
    identity = np.eye(6, dtype=int)
    symmetric = np.tril(member) + np.tril(member, -1).T
    top = rigorous.largest_eigenvalue_above(matrix)
    assert is_exactly_semidefinite(Fraction(top) * identity - symmetric)
    assert not is_exactly_semidefinite(Fraction(0.99 * top) * identity - symmetric)
    for form in (matrix, as_sparse(matrix)):
        norm = Fraction(rigorous.spectral_norm_above(form))
        assert is_exactly_semidefinite(norm**2 * identity - member @ member.T)
        assert not is_exactly_semidefinite(norm**2 * 49 / 50 * identity - member @ member.T)


@pytest.mark.parametrize("largest_at_once", [100, 1])
def test_a_compressed_matrix_holds_the_image_of_every_member(rng, largest_at_once, monkeypatch):
    monkeypatch.setattr(norms, "_LARGEST_AT_ONCE", largest_at_once)
    matrix, member = uncertain(rng, (4, 9))
    factor = fractions(norms.compressed(matrix).mid)
    assert factor.shape == (4, 4)
    assert is_exactly_semidefinite(factor @ factor.T - member @ member.T)
    assert not is_exactly_semidefinite(factor @ factor.T * 9 / 10 - member @ member.T)


@pytest.mark.parametrize(
    "step",
    [
        rigorous.spectral_norm_above,
        rigorous.largest_eigenvalue_above,
        norms.compressed,
        lambda matrix: rigorous.enclose_product(matrix, matrix),
        lambda matrix: products.product(matrix.mid, matrix.mid),
        lambda matrix: products.enclose_gram(matrix.mid[None]),
    ],
)
def test_work_on_a_huge_matrix_is_not_begun(step):
    ones = np.broadcast_to(1.0, (10_000, 10_000))
    with Budget(memory_limit=0.5).applied(), pytest.raises(TooLargeError, match=r"0\.5 GB"):
        step(Enclosure(ones, ones))
    with Budget(1, 100, clock=lambda: 0.0).applied(), pytest.raises(OutOfTimeError):
        step(Enclosure(ones, ones))


def test_exact_values_that_were_stopped_come_whole_the_next_time():
    tenths = rigorous.as_typed(np.full(11_000, 0.1), "tenths")
    doubled = tenths + tenths
    with expired().applied(), pytest.raises(OutOfTimeError):
        rigorous.exact_values(doubled)
    assert set(rigorous.exact_values(doubled)) == {Fraction(1, 5)}
