"""The Schur matrix M, with M_ij = <A_i, X A_j Z>: its storage, factorisation and solves."""

from typing import Any

import numpy as np

from momentsos.arrays import Floats, Ints, run_starts
from momentsos.linalg.clique_tree import CliqueTree
from momentsos.linalg.fortran import workspace
from momentsos.sdp.fronts import tree_flops
from momentsos.sdp.interior.cones import Cones
from momentsos.sdp.interior.kernels import Slots
from momentsos.sdp.interior.multifrontal import Fronts, factorize, substitute
from momentsos.sets import Sets

_FEWEST_FLOPS_FOR_SINGLE = 1e9
_HEAVY = 64
"""A slot with more entries is assembled first, so that few pairs have to walk through it."""


class Schur:
    """A large M starts in single precision, which halves the time while M is well conditioned.

    The factor only preconditions the Newton system, so the directions are as accurate either way.
    """

    def __init__(self, cones: Cones, tree: CliqueTree) -> None:
        self._order = np.argsort(tree.owners, kind="stable")
        self._slots, self._fronts = _plan(cones, tree, np.argsort(self._order))
        self.flops, self._regularization = tree_flops(tree), 0.0
        sizes, shared = tree.own_counts + tree.shared.sizes, tree.shared.sizes
        self._lengths = (
            int(self._fronts.factor_starts[-1]),
            int(sizes[shared > 0].max(initial=0)) ** 2,
            int((self._fronts.stack_starts + shared * (shared + 1) // 2).max()),
        )
        largest = int(self._slots.block_sizes.max(initial=0))
        self._scratch = np.empty(3 * largest**2), np.full(largest, -1), np.arange(len(tree))
        self._allocate(np.float32 if self.flops > _FEWEST_FLOPS_FOR_SINGLE else np.float64)

    def _allocate(self, dtype: Any) -> None:
        self._memory: Any = tuple(np.empty(length, dtype) for length in self._lengths)
        self._workspace, self.is_single = workspace(dtype), dtype is np.float32

    def use_double(self) -> None:
        self._allocate(np.float64)

    def factor(self, primal: Floats, inverse: Floats) -> None:
        """For lifted X and Z. Raises LinAlgError if M is more indefinite than rounding explains."""
        while not factorize(
            self._fronts,
            self._slots,
            primal,
            inverse,
            1 + self._regularization,
            self._memory,
            self._scratch,
            self._workspace,
        ):
            if self.is_single:
                self.use_double()
            elif self._regularization > 1e-5:
                raise np.linalg.LinAlgError
            else:
                self._regularization = max(1e-15, 20 * self._regularization)

    def solve(self, rhs: Floats) -> Floats:
        ordered, solution = rhs[self._order], np.empty(len(rhs))
        substitute(self._fronts, self._memory[0], ordered)
        solution[self._order] = ordered
        return solution


def _plan(cones: Cones, tree: CliqueTree, positions: Ints) -> tuple[Slots, Fronts]:
    """`positions` numbers the constraints in the order of elimination."""
    rows, entries, block_count = tree.cliques.relabelled(positions), cones.entries, len(cones.sizes)
    keys = entries.blocks * len(positions) + positions[entries.constraints]
    _, slot_of_entry, lengths = np.unique(keys, return_inverse=True, return_counts=True)
    heaviness = np.where(lengths > _HEAVY, lengths, 0)[slot_of_entry]
    order = np.lexsort((keys, -heaviness, entries.blocks))
    starts = run_starts(keys[order])
    slot_blocks, slot_constraints = (
        entries.blocks[order[starts]],
        entries.constraints[order[starts]],
    )
    # A block goes to the first front that needs one of its rows; that front holds them all.
    homes = np.full(block_count, len(tree) - 1)
    np.minimum.at(homes, slot_blocks, tree.owners[slot_constraints])
    slots = Slots(
        block_sizes=cones.sizes,
        block_cells=np.cumsum(cones.sizes**2) - cones.sizes**2,
        block_starts=np.searchsorted(slot_blocks, np.arange(block_count + 1)),
        starts=np.append(starts, len(order)),
        places=rows.places(homes[slot_blocks], positions[slot_constraints]).astype(np.uint32),
        rows=entries.rows[order].astype(np.uint32),
        columns=entries.columns[order].astype(np.uint32),
        halves=entries.halves[order],
    )
    blocks = Sets.of_pairs(homes, np.arange(block_count), len(tree))
    parent_places = rows.places(tree.parents.clip(min=0)[rows.owners], rows.items)
    return slots, Fronts(
        starts=rows.starts,
        rows=rows.items.astype(np.uint32),
        pivots=tree.own_counts,
        parents=tree.parents,
        parent_places=parent_places.astype(np.uint32),
        block_starts=blocks.starts,
        blocks=blocks.items,
        factor_starts=np.cumsum(np.append(0, tree.own_counts * rows.sizes)),
        stack_starts=_stack_starts(tree),
    )


def _stack_starts(tree: CliqueTree) -> Ints:
    """Each packed Schur complement goes where those of its children were."""
    starts, bases, top = [], dict[int, int](), 0
    shapes = zip(tree.parents.tolist(), tree.shared.sizes.tolist(), strict=True)
    for front, (parent, shared) in enumerate(shapes):
        starts.append(bases.pop(front, top))
        bases.setdefault(parent, starts[-1])
        top = starts[-1] + shared * (shared + 1) // 2
    return np.array(starts)
