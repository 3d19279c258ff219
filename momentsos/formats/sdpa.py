"""SDPA sparse files (`.dat-s`).

The file's primal, min c'x subject to sum(x_i F_i) - F_0 PSD, is our (D) with y = -x, b = c,
A_i = F_i and C = -F_0. So its objective is minus ours, and "primal" and "dual" swap.
"""

from dataclasses import replace

import numpy as np

from momentsos.algebra.terms import require_term_count
from momentsos.arrays import Floats, Ints, concatenated_ranges, first_mentions, sum_by
from momentsos.errors import InputError, TooLargeError
from momentsos.files.output import writing
from momentsos.files.text import (
    FilePath,
    Line,
    complaint,
    content_lines,
    leading_numbers,
    reading,
    require,
    table,
    without_title,
)
from momentsos.sdp import COST, BlockGroup, Program, with_factors

_MAX_ORDER = 50_000_000


def read_sdpa(path: FilePath) -> Program:
    """Read the program in an SDPA sparse file, with the signs turned into ours."""
    with reading(path) as file:
        lines = without_title(content_lines(file, ['"', "*", "#"], ",;(){}="))
        (count,), lines = _take(lines, 1, "the number of constraints", least=1)
        (block_count,), lines = _take(lines, 1, "the number of blocks", least=1)
        sizes_line = lines[:1]
        sizes, lines = _take(lines, int(block_count), "the block sizes", least=-np.inf)
        require(sizes.all(), sizes_line, "a block cannot have size 0")
        if np.abs(sizes).sum() > _MAX_ORDER:
            raise TooLargeError(f"the block sizes add up to more than the limit of {_MAX_ORDER:,}")
        rhs, lines = _take(lines, int(count), "the objective vector", least=None)
        return Program(_groups(lines, len(rhs), sizes.astype(np.int64)), rhs)


def _take(
    lines: list[Line], count: int, what: str, least: float | None
) -> tuple[Floats, list[Line]]:
    """Read a header item, which may span lines. With `least`, it holds whole numbers."""
    numbers: list[float] = []
    for used, line in enumerate(lines, 1):
        found = leading_numbers(line)
        numbers += found
        if not found or len(numbers) > count:
            raise complaint(line, f"expected {what} ({count} in all)")
        if least is not None and any(number % 1 or number < least for number in found):
            raise complaint(
                line, f"{what} must be {'whole and positive' if least > 0 else 'whole'}"
            )
        if len(numbers) == count:
            return np.array(numbers), lines[used:]
    raise InputError(f"the file ends before {what}")


def _groups(lines: list[Line], count: int, sizes: Ints) -> tuple[BlockGroup, ...]:
    if not lines:
        raise InputError("the file ends before the matrix entries")
    entries = table(lines, "matrix block row column value")
    require((entries[:, :4] % 1 == 0).all(axis=1), lines, "indices must be whole numbers")
    matrices, blocks, first, second = entries[:, :4].clip(-1, 2**40).astype(np.int64).T - 1
    rows = np.minimum(first, second)
    columns = np.maximum(first, second)
    require((matrices >= -1) & (matrices < count), lines, f"the matrix must be 0 to {count}")
    require((blocks >= 0) & (blocks < len(sizes)), lines, f"the block must be 1 to {len(sizes)}")
    require((rows >= 0) & (columns < abs(sizes[blocks])), lines, "the entry is outside its block")
    if matrices.max() < count - 1:
        raise InputError(f"matrix {count} has no entries; the file may have been cut short")
    is_diagonal = sizes[blocks] < 0
    require(~is_diagonal | (rows == columns), lines, "the entry is off a diagonal block's diagonal")

    # Programs differ on whether a repeat adds or replaces. Only a mirror image is unambiguous.
    cells = np.column_stack([matrices, blocks, rows, columns])
    is_first = first_mentions(cells)
    if not is_first.all():
        is_mirror = ~first_mentions(np.column_stack([cells, (entries[:, 4] + 0.0).view(np.int64)]))
        is_mirror &= first_mentions(np.column_stack([cells, first]))
        require(is_first | is_mirror, lines, "this entry was given before")
    kept = is_first & (entries[:, 4] != 0)

    values = entries[:, 4] * np.where(rows == columns, 1, 2) * np.where(matrices < 0, -1, 1)
    within = np.where(is_diagonal, rows, 0)
    group_sizes = np.maximum(sizes, 1)
    member_counts = np.maximum(-sizes, 1)
    groups = []
    for size in np.unique(group_sizes)[::-1].tolist():
        counts = np.where(group_sizes == size, member_counts, 0)
        chosen = kept & (group_sizes[blocks] == size)
        groups.append(
            BlockGroup(
                size=size,
                count=int(counts.sum()),
                matrices=matrices[chosen],
                members=((np.cumsum(counts) - counts)[blocks] + within)[chosen],
                rows=(rows - within)[chosen],
                columns=(columns - within)[chosen],
                values=values[chosen],
            )
        )
    return tuple(map(with_factors, groups))


def write_sdpa(program: Program, path: FilePath, comment: str = "") -> None:
    """Write a file whose optimal value is `program.offset` minus the program's.

    Factors are multiplied out, and a free variable is the difference of two nonnegative ones.
    """
    groups = list(program.all_groups)
    if len(groups) > len(program.groups):
        groups.append(replace(groups[-1], values=-groups[-1].values))
    groups = [group for group in groups if group.count]
    if not groups or not len(program.rhs):
        raise InputError("an SDPA file needs at least one block and one constraint")
    sizes: list[int] = []
    places = []
    values = []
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
    starts = vectors.indptr[:-1].astype(np.int64)
    lengths = np.diff(vectors.indptr).astype(np.int64)
    require_term_count(int(lengths[group.rows] @ lengths[group.columns]))
    entries, left = concatenated_ranges(starts[group.rows], lengths[group.rows])
    columns = group.columns[entries]
    pairs, right = concatenated_ranges(starts[columns], lengths[columns])
    entries = entries[pairs]
    left = left[pairs]
    ends = np.sort(np.column_stack([vectors.indices[left], vectors.indices[right]]), axis=1)
    values = group.values[entries] * vectors.data[left] * vectors.data[right]
    values /= np.where(ends[:, 0] == ends[:, 1], 1, 2)
    matrices = group.matrices[entries]
    places = np.column_stack([matrices, group.members[entries], ends]).astype(np.int64)
    return places, np.where(matrices == COST, -values, values)
