from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import fractions
from scipy import sparse
from truth import contains

from momentsos.rigorous import norms
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.products import EnclosedMatrix, enclose_product

seeds = st.integers(0, 10**6)


def is_semidefinite(matrix):
    return sympy.Matrix(matrix.tolist()).is_positive_semidefinite


@settings(max_examples=25)
@given(seeds, st.integers(1, 3), st.integers(1, 4), st.sampled_from([1.0, 1e-170, 1e170]))
def test_norms_are_bounded_in_exact_arithmetic(seed, rows, columns, scale):
    rng = np.random.default_rng(seed)
    matrix = scale * rng.normal(size=(rows, 2)) @ rng.normal(size=(2, columns))
    enclosure, gram = Enclosure.exact(matrix), fractions(matrix) @ fractions(matrix).T
    norm = norms.spectral_norm_above(enclosure)
    assert is_semidefinite(Fraction(norm) ** 2 * np.eye(rows, dtype=int) - gram)
    assert norm / scale == pytest.approx(np.linalg.norm(matrix / scale, 2), rel=1e-10)
    factor = fractions(norms.compressed(enclosure).mid)
    assert is_semidefinite(factor @ factor.T - gram)
    assert (fractions(norms.row_norms_above(enclosure, 2)) ** 2 >= gram.diagonal()).all()
    other = rng.normal(size=(columns, 2))
    exact = (fractions(matrix) @ fractions(other)).ravel()
    assert contains(enclose_product(enclosure, Enclosure.exact(other)), exact)


def test_the_norm_of_a_huge_sparse_matrix():
    size = 20_000
    mid = sparse.diags_array([np.ones(size), -np.ones(size - 1)], offsets=[0, 1], format="csr")
    assert 2 - 1e-7 < norms.spectral_norm_above(EnclosedMatrix(mid, 0 * mid)) < 2.001
