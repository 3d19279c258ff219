"""Biq Mac's files of QUBOs."""

import pytest

import momentsos as ms


def test_a_sparse_file_counts_off_diagonal_entries_twice(write):
    path = write("q.sparse", "\ufefftitle\r\n3 4\r\n1 1 -3\r\n1 2 -2\r\n3 2 5\r\n3 3 -1\r\n")
    problem = ms.read(path)
    assert problem.objective({"x[0]": 1, "x[1]": 1, "x[2]": 1}) == -3 - 4 + 10 - 1
    with pytest.raises(ms.InputError, match="QUBO"):
        ms.read_graph(path)
    with pytest.raises(ms.InputError, match="line 3: this pair was given before"):
        ms.read(write("twice.sparse", "2 2\n1 2 1\n2 1 1\n"))
