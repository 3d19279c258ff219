"""How a clique tree is shared among threads."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sparse_problems import random_cliques

from momentsos.linalg.sets import Sets
from momentsos.sdp.interior.schedule import shares
from momentsos.sparsity.chordal import chordal_extension

seeds = st.integers(0, 10**6)


@given(seeds, st.integers(2, 5))
def test_threads_get_whole_subtrees(seed, threads):
    tree = chordal_extension(Sets.of(random_cliques(seed, 60)), 60, "min-degree")
    parts = shares(tree, np.random.default_rng(seed).uniform(1e8, 1e9, len(tree)), threads)
    assert sorted(np.concatenate(parts)) == list(range(len(tree)))
    for part in parts[:-1]:
        assert set(np.flatnonzero(np.isin(tree.parents, part))) <= set(part)
