import numpy as np
import pytest
from scipy import sparse

import momentsos as ms
from momentsos.linalg import ordering
from momentsos.linalg.clique_tree import CliqueTree
from momentsos.linalg.dependence import independent_rows
from momentsos.linalg.sets import Sets
from momentsos.runtime.budget import Budget

COUNT = 2000
EDGES = Sets.of_rows(np.random.default_rng(0).integers(COUNT, size=(5 * COUNT, 2)))


def test_an_extension_with_too_much_fill_is_refused():
    assert len(CliqueTree.extending(EDGES, COUNT).shared.items) > 20_000
    with Budget(None, 0.001).applied(), pytest.raises(ms.TooLargeError, match="chordal extension"):
        CliqueTree.extending(EDGES, COUNT)


def test_a_halted_ordering_takes_no_step():
    holders = EDGES.transposed(COUNT)
    graph = EDGES.starts, EDGES.items.copy(), holders.starts, holders.items
    _, starts, _ = ordering.eliminate(*graph, EDGES.items[:0], True, 10**9, np.ones(1, np.uint8))
    assert starts.tolist() == [0]


def test_dependent_rows_stay_if_there_is_no_time_to_find_them():
    matrix = sparse.csr_array(np.ones((3, 2)))
    assert independent_rows(matrix).sum() == 1
    with Budget(1e-12, clock=lambda: 0.0).applied():
        assert independent_rows(matrix).all()
