"""Fingerprints of monomials."""

import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.algebra.fingerprints import monomial_keys


def test_fingerprints_tell_monomials_apart():
    for count, degree in ((1500, 2), (40, 4), (3, 60)):
        basis = mono.basis(np.arange(count), degree, np.zeros(count, dtype=np.int64))
        assert len(np.unique(monomial_keys(basis))) == len(basis)
