import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from truth import sign_vectors

import momentsos as ms

seeds = st.integers(0, 10**6)


def sherali_adams(coefficients, count, degree):
    """The least of a multilinear function over locally consistent distributions, by HiGHS."""
    subsets = [s for k in range(degree + 1) for s in itertools.combinations(range(count), k)]
    rows = [
        [-np.prod([signs[own.index(i)] for i in s]) if set(s) <= set(own) else 0 for s in subsets]
        for own in itertools.combinations(range(count), degree)
        for signs in sign_vectors(degree)
    ]
    cost, ranges = (
        [coefficients.get(s, 0) for s in subsets],
        [(1, 1)] + [(-1, 1)] * (len(subsets) - 1),
    )
    return linprog(cost, rows, np.zeros(len(rows)), bounds=ranges).fun


@settings(max_examples=10)
@given(seeds, st.integers(2, 4))
def test_krivine_on_spins_is_sherali_adams(seed, degree):
    rng, s = np.random.default_rng(seed), ms.variables("s", 5, domain="spin")
    terms = {own: rng.normal() for k in (1, 2) for own in itertools.combinations(range(5), k)}
    objective = sum(c * s[own[0]] * (s[own[1]] if own[1:] else 1) for own, c in terms.items())
    result = ms.solve(ms.minimize(objective), krivine=degree)
    assert result.bound == pytest.approx(sherali_adams(terms, 5, degree), abs=1e-6)
    assert list(result.blocks) == [1]
    assert ms.check(result.certificate)


def test_krivine_on_a_box_with_constraints():
    x = ms.variables("x", lower=0, upper=1)
    bounds = [ms.solve(ms.minimize(x * (x - 1)), krivine=degree).bound for degree in (2, 3, 5)]
    assert bounds == pytest.approx([-1 / 2, -1 / 3, -3 / 10], abs=1e-6)
    y = ms.variables("y", 2, lower=0, upper=1)
    result = ms.solve(ms.minimize(y[0] * y[1] - y[0], [y.sum() == 1, y[0] <= 0.5]), krivine=2)
    assert (result.status, result.bound) == ("optimal", pytest.approx(-0.25, abs=1e-6))


def test_krivine_refusals():
    x = ms.variables("x", 300, lower=0, upper=1)
    with pytest.raises(ms.InputError, match="below the problem's degree"):
        ms.solve(ms.minimize(x[0] ** 3), krivine=2)
    with pytest.raises(ms.TooLargeError, match="lower degree"):
        ms.solve(ms.minimize(x.sum() ** 2), krivine=4)
