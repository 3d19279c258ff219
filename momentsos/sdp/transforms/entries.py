"""A program as one list of entries. Rows are numbered through all blocks, and then come the free
variables, each like a block of size 1."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from momentsos.arrays import Bools, Floats, Ints
from momentsos.sdp.program import Program
from momentsos.sdp.transforms.factors import expanded


@dataclass(frozen=True)
class GroupSpan:
    """Where a group's rows and entries lie in the whole."""

    size: int
    count: int
    rows: slice
    entries: slice


@dataclass(frozen=True)
class ProgramEntries:
    """Entry t adds values[t] * X[rows[t], columns[t]] to the matrix matrices[t], or to the cost."""

    matrices: Ints
    rows: Ints
    columns: Ints
    values: Floats
    rhs: Floats
    spans: tuple[GroupSpan, ...]
    is_free: Bools
    """For each row."""

    @staticmethod
    def of(program: Program) -> "ProgramEntries":
        """The nonzero entries in the lower triangles, with all factors multiplied out."""
        groups = [expanded(group) for group in program.all_groups]
        groups = [group.with_entries(group.values != 0) for group in groups]
        spans = []
        rows = []
        columns = []
        first_row = first_entry = 0
        for group in groups:
            corners = first_row + group.size * group.members
            rows.append(corners + np.maximum(group.rows, group.columns))
            columns.append(corners + np.minimum(group.rows, group.columns))
            group_rows = slice(first_row, first_row + group.size * group.count)
            group_entries = slice(first_entry, first_entry + len(group.values))
            spans.append(GroupSpan(group.size, group.count, group_rows, group_entries))
            first_row = group_rows.stop
            first_entry = group_entries.stop
        cone_order = sum(group.size * group.count for group in program.groups)
        return ProgramEntries(
            matrices=np.concatenate([group.matrices for group in groups]),
            rows=np.concatenate(rows),
            columns=np.concatenate(columns),
            values=np.concatenate([group.values for group in groups]),
            rhs=program.rhs,
            spans=tuple(spans),
            is_free=np.arange(first_row) >= cone_order,
        )

    @property
    def order(self) -> int:
        """The number of rows."""
        return len(self.is_free)

    @cached_property
    def is_diagonal(self) -> Bools:
        """For each entry."""
        return np.asarray(self.rows == self.columns)

    @cached_property
    def blocks(self) -> Ints:
        """The block of each row."""
        sizes = self.block_sizes
        return np.repeat(np.arange(len(sizes)), sizes)

    @cached_property
    def block_sizes(self) -> Ints:
        """The size of each block, through all groups."""
        return np.repeat([span.size for span in self.spans], [span.count for span in self.spans])

    @cached_property
    def cells(self) -> Ints:
        """A number for each entry, the same for those in one cell."""
        return np.unique(self.rows * self.order + self.columns, return_inverse=True)[1]
