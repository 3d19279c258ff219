"""The Schur matrix M, with M_ij = <A_i, X A_j Z>: its storage, factorisation and solves."""

from functools import partial
from typing import Any

import numpy as np

from momentsos.arrays import Floats, Ints, run_starts, sum_by
from momentsos.linalg.clique_tree import CliqueTree, front_flops, tree_flops
from momentsos.linalg.devices import Array, on_host
from momentsos.linalg.fortran import workspace
from momentsos.linalg.sets import Sets
from momentsos.runtime.budget import checkpoint
from momentsos.runtime.threads import Halt, in_threads, interruptibly, thread_count
from momentsos.sdp.dimensions import FLOPS
from momentsos.sdp.interior.cones import Cones
from momentsos.sdp.interior.kernels import Slots, add_block
from momentsos.sdp.interior.multifrontal import Fronts, factorize, substitute
from momentsos.sdp.interior.schedule import shares, stack_starts

_SURE_SHARE = 0.5
"""Of the estimated seconds, over the number of threads. No factorisation is quicker than that."""
_FEWEST_FLOPS_FOR_SINGLE = 1e9
"""On a smaller matrix the refinements would cost more than single precision saves."""
_FLOPS_PER_PAIR = 30
_HEAVY_PAIRS = 4e6
_HEAVY = 64
"""A slot with more entries is assembled first, so that few pairs have to walk through it."""


class Schur:
    """A large M starts in single precision, which halves the time while M is well conditioned.

    The factor only preconditions the Newton system, so the directions are as accurate either way.
    """

    def __init__(self, cones: Cones, tree: CliqueTree) -> None:
        self._device = cones.device
        self._order = np.argsort(tree.owners, kind="stable")
        self.flops = tree_flops(tree)
        self._regularization = 0.0
        self._slots, homes = _slots(cones, tree, positions := np.argsort(self._order))
        pairs = np.diff(self._slots.starts[self._slots.block_starts]).astype(np.float64) ** 2
        pivots = tree.own_counts.astype(np.float64)
        shared = tree.shared.sizes
        costs = front_flops(pivots, shared) + _FLOPS_PER_PAIR * sum_by(homes, pairs, len(tree))
        self._seconds = float(costs.sum()) / FLOPS
        self._parts = shares(tree, costs, thread_count())
        # A dense matrix has no subtrees to share out, so the threads share its heavy blocks.
        is_shared = (pairs > _HEAVY_PAIRS) & (len(tree) == 1 and thread_count() > 1)
        self._shared_blocks = np.flatnonzero(is_shared).tolist()
        self._fronts = _fronts(tree, positions, np.where(is_shared, -1, homes), self._parts)
        sizes = np.where(shared > 0, tree.own_counts + shared, 0)
        self._work_lengths = [int(sizes[part].max(initial=0)) ** 2 for part in self._parts]
        self._stack_length = int((self._fronts.stack_starts + shared * (shared + 1) // 2).max())
        largest = int(self._slots.block_sizes.max(initial=0))
        users = range(thread_count() if self._shared_blocks else len(self._parts))
        self._scratches = [(np.empty(3 * largest**2), np.full(largest, -1)) for _ in users]
        self.largest_front = int((tree.own_counts + shared).max())
        self._allocate(np.float32 if self.flops > _FEWEST_FLOPS_FOR_SINGLE else np.float64)

    def _allocate(self, dtype: Any) -> None:
        self._factor = np.empty(self._fronts.factor_starts[-1], dtype)
        stack = np.empty(self._stack_length, dtype)
        self._memories = [
            (self._factor, np.empty(length, dtype), stack) for length in self._work_lengths
        ]
        self.is_single = dtype is np.float32

    def use_double(self) -> None:
        """Factor in double precision from now on."""
        self._allocate(np.float64)

    def factor(self, primal: Array, inverse: Array) -> None:
        """For lifted X and Z. Raises LinAlgError if M is more indefinite than rounding explains."""
        checkpoint(_SURE_SHARE * self._seconds / thread_count())
        attempt = partial(self._factorize, on_host(primal), on_host(inverse))
        while not interruptibly(attempt, self._seconds):
            if self.is_single:
                self.use_double()
            else:
                self._regularization = raised_regularization(self._regularization)

    def _factorize(self, primal: Floats, inverse: Floats, halt: Halt) -> bool:
        def run(part: int) -> bool:
            if self._shared_blocks:
                self._add_shared_blocks(primal, inverse, halt)
            return factorize(
                self._parts[part],
                bool(self._shared_blocks),
                self._fronts,
                self._slots,
                primal,
                inverse,
                1 + self._regularization,
                self._memories[part],
                self._scratches[part],
                workspace(self._factor.dtype),
                halt,
            )

        return all(in_threads(run, len(self._parts) - 1)) and run(-1)

    def _add_shared_blocks(self, primal: Floats, inverse: Floats, halt: Halt) -> None:
        front = self._factor.reshape(len(self._order), -1)
        threads = len(self._scratches)
        data = self._slots, primal, inverse, 1 + self._regularization

        def add(block: int, thread: int) -> None:
            add_block(front, block, (thread, threads), *data, *self._scratches[thread], halt)

        in_threads(lambda thread: np.array_split(front, threads)[thread].fill(0), threads)
        for block in self._shared_blocks:
            in_threads(partial(add, block), threads)

    def solve(self, rhs: Array) -> Array:
        """The y with M y = rhs, for the M that was last factored."""
        ordered = on_host(rhs)[self._order]
        solution = np.empty(len(rhs))
        substitute(self._fronts, self._factor, ordered)
        solution[self._order] = ordered
        return self._device.put(solution)


def raised_regularization(share: float) -> float:
    """The next share by which to raise the diagonal, after a factorisation has failed."""
    if share > 1e-5:
        raise np.linalg.LinAlgError
    return max(1e-15, 20 * share)


def _slots(cones: Cones, tree: CliqueTree, positions: Ints) -> tuple[Slots, Ints]:
    """With the front of each block. `positions` numbers the constraints in elimination order."""
    rows = tree.cliques.relabelled(positions)
    entries = cones.entries
    block_count = len(cones.sizes)
    keys = entries.blocks * len(positions) + positions[entries.constraints]
    _, slot_of_entry, lengths = np.unique(keys, return_inverse=True, return_counts=True)
    heaviness = np.where(lengths > _HEAVY, lengths, 0)[slot_of_entry]
    order = np.lexsort((keys, -heaviness, entries.blocks))
    starts = run_starts(keys[order])
    slot_blocks = entries.blocks[order[starts]]
    slot_constraints = entries.constraints[order[starts]]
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
    return slots, homes


def _fronts(tree: CliqueTree, positions: Ints, homes: Ints, parts: list[Ints]) -> Fronts:
    rows = tree.cliques.relabelled(positions)
    blocks = Sets.of_rows(homes[:, None]).transposed(len(tree))
    children = Sets.of_rows(tree.parents[:, None]).transposed(len(tree))
    parent_places = rows.places(tree.parents.clip(min=0)[rows.owners], rows.items)
    return Fronts(
        starts=rows.starts,
        rows=rows.items.astype(np.uint32),
        pivots=tree.own_counts,
        child_starts=children.starts,
        children=children.items,
        parent_places=parent_places.astype(np.uint32),
        block_starts=blocks.starts,
        blocks=blocks.items,
        factor_starts=np.cumsum(np.append(0, tree.own_counts * rows.sizes)),
        stack_starts=stack_starts(tree, parts),
    )
