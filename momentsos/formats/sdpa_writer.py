"""Writing programs as SDPA sparse files. `sdpa.py` states the signs."""

from dataclasses import replace

import numpy as np

from momentsos.algebra.terms import require_term_count
from momentsos.arrays import Floats, Ints, concatenated_ranges, sum_by
from momentsos.errors import InputError
from momentsos.files.output import writing
from momentsos.files.text import FilePath
from momentsos.sdp import COST, BlockGroup, Program


def write_sdpa(program: Program, path: FilePath, comment: str = "") -> None:
    """The file's optimal value is `program.offset` minus the program's.

    Factors are multiplied out, and a free variable is the difference of two nonnegative ones.
    """
    groups = list(program.all_groups)
    if len(groups) > len(program.groups):
        groups.append(replace(groups[-1], values=-groups[-1].values))
    groups = [group for group in groups if group.count]
    if not groups or not len(program.rhs):
        raise InputError("an SDPA file needs at least one block and one constraint")
    sizes: list[int] = []
    places, values = [], []
    for group in groups:
        found, numbers = _entries(group)
        if group.size == 1:
            found[:, 1:] = found[:, 1:2] * [0, 1, 1]
        places.append(found + np.array([1, len(sizes) + 1, 1, 1]))
        values.append(numbers)
        sizes += [-group.count] if group.size == 1 else [group.size] * group.count
    # Every matrix gets a line, even if it is zero, so that the file does not look cut short.
    absent = np.setdiff1d(np.arange(len(program.rhs)) + 1, np.concatenate(places)[:, 0])
    places.append(np.column_stack([absent, np.ones((len(absent), 3), dtype=np.int64)]))
    values.append(np.zeros(len(absent)))
    distinct, groups_of = np.unique(np.concatenate(places), axis=0, return_inverse=True)
    sums = sum_by(groups_of.ravel(), np.concatenate(values), len(distinct))
    head = [[len(program.rhs)], [len(sizes)], sizes, program.rhs.tolist()]
    with writing(path) as stream:
        stream.writelines(f"* {line}\n" for line in comment.splitlines())
        stream.writelines(" ".join(map(repr, line)) + "\n" for line in head)
        np.savetxt(stream, np.column_stack([distinct, sums]), "%d %d %d %d %.17g")


def _entries(group: BlockGroup) -> tuple[Ints, Floats]:
    """Rows of matrix, block, row and column in the upper triangle, and the values to add there."""
    vectors = group.vectors()
    starts, lengths = vectors.indptr[:-1].astype(np.int64), np.diff(vectors.indptr).astype(np.int64)
    require_term_count(int(lengths[group.rows] @ lengths[group.columns]))
    entries, left = concatenated_ranges(starts[group.rows], lengths[group.rows])
    columns = group.columns[entries]
    pairs, right = concatenated_ranges(starts[columns], lengths[columns])
    entries, left = entries[pairs], left[pairs]
    ends = np.sort(np.column_stack([vectors.indices[left], vectors.indices[right]]), axis=1)
    values = group.values[entries] * vectors.data[left] * vectors.data[right]
    values /= np.where(ends[:, 0] == ends[:, 1], 1, 2)
    matrices = group.matrices[entries]
    places = np.column_stack([matrices, group.members[entries], ends]).astype(np.int64)
    return places, np.where(matrices == COST, -values, values)
