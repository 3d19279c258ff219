"""Sign symmetries, against enumeration."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from truth import sign_vectors

import momentsos as ms
from momentsos.algebra.fingerprints import signatures
from momentsos.sparsity.symmetry import sign_symmetries

seeds = st.integers(0, 10**6)


@given(seeds)
def test_sign_symmetries_are_those_found_by_enumeration(seed):
    rng = np.random.default_rng(seed)
    x = ms.variables("x", 6)

    def polynomial(count):
        picks = (rng.integers(6, size=rng.integers(1, 5)) for _ in range(count))
        return sum(rng.uniform(1, 2) * np.prod(list(x[pick])) for pick in picks)

    f = polynomial(2)
    g = polynomial(1) + 1
    h = polynomial(2)
    point = rng.uniform(1, 2, 6)
    names = [f"x[{i}]" for i in range(6)]

    def values(signs):
        at = dict(zip(names, signs * point, strict=True))
        return [f(at), g(at), abs(h(at))]

    group = [signs for signs in sign_vectors(6) if np.allclose(values(signs), values(1))]
    bits = sign_symmetries(ms.minimize(f, [g >= 0, h == 0]))
    for subset in sign_vectors(6) > 0:
        is_invariant = all(signs[subset].prod() > 0 for signs in group)
        assert (signatures(np.flatnonzero(subset), bits) == 0) == is_invariant
