"""The Schur matrix M, with M_ij = <A_i, X A_j Z>: its storage, factorisation and solves."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from momentsos.arrays import Floats, Ints, run_starts, sum_by
from momentsos.linalg.clique_tree import CliqueTree, front_flops, tree_flops
from momentsos.linalg.devices import Array, on_host
from momentsos.linalg.fortran import workspace
from momentsos.linalg.sets import Sets
from momentsos.runtime.budget import checkpoint
from momentsos.runtime.memo import recalled
from momentsos.runtime.threads import Halt, in_threads, interruptibly, thread_count
from momentsos.sdp.interior.assembly import Slots, add_block, number_samples, scratch_for
from momentsos.sdp.interior.cones import Cones
from momentsos.sdp.interior.multifrontal import Factorization, Fronts, factorize, substitute
from momentsos.sdp.interior.regularization import raised_regularization
from momentsos.sdp.interior.schedule import shares, stack_starts
from momentsos.sdp.rates import Machine

_SURE_SHARE = 0.25
"""Of the estimated seconds. No factorisation is quicker than that."""
_FEWEST_FLOPS_FOR_SINGLE = 1e9
"""On a smaller matrix the refinements would cost more than single precision saves."""
_LEAST_SHARE_PER_FLOP = 2e-24
"""By which the diagonal is raised. A large M has larger rounding errors, and a trial is dear."""
_FLOPS_PER_PAIR = 60
"""For each pair of slots in a block."""
_FLOPS_PER_TERM = 4
"""For each slot with each entry."""
_HEAVY_FLOPS = 4e8
"""A block that takes more is worth sharing among threads."""


@dataclass(frozen=True)
class _Plan:
    """All that depends only on where the program has entries."""

    order: Ints
    entry_order: Ints
    slots: Slots
    """Without their values."""
    fronts: Fronts
    parts: list[Ints]
    shared_blocks: list[int]
    work_lengths: list[int]
    stack_length: int
    largest_front: int
    flops: float
    seconds: float

    @staticmethod
    def of(cones: Cones, tree: CliqueTree, threads: int) -> "_Plan":
        order = np.argsort(tree.owners, kind="stable")
        positions = np.argsort(order)
        slots, entry_order, homes = _slots(cones, tree, positions)
        counts = np.diff(slots.block_starts).astype(np.float64)
        lengths = np.diff(slots.starts[slots.block_starts])
        assembly = counts * (_FLOPS_PER_PAIR * counts + _FLOPS_PER_TERM * lengths)
        shared = tree.shared.sizes
        costs = front_flops(tree.own_counts.astype(np.float64), shared)
        costs += sum_by(homes, assembly, len(tree))
        parts = shares(tree, costs, threads)
        # A dense matrix has no subtrees to share out, so the threads share its heavy blocks.
        is_shared = (assembly > _HEAVY_FLOPS) & (len(tree) == 1 and threads > 1)
        fronts = _fronts(tree, positions, np.where(is_shared, -1, homes), parts)
        sizes = np.where(shared > 0, tree.own_counts + shared, 0)
        return _Plan(
            order=order,
            entry_order=entry_order,
            slots=slots,
            fronts=fronts,
            parts=parts,
            shared_blocks=np.flatnonzero(is_shared).tolist(),
            work_lengths=[int(sizes[part].max(initial=0)) ** 2 for part in parts],
            stack_length=int((fronts.stack_starts + shared * (shared + 1) // 2).max()),
            largest_front=int((tree.own_counts + shared).max()),
            flops=tree_flops(tree),
            seconds=float(costs.sum()) / Machine(threads).flops,
        )


class Schur:
    """A large M starts in single precision, which halves the time while M is well conditioned.

    The factor only preconditions the Newton system, so the directions are as accurate either way.
    """

    def __init__(self, cones: Cones, tree: CliqueTree) -> None:
        self._device = cones.device
        entries = cones.entries
        threads = thread_count()
        self._plan = plan = recalled(
            lambda: [_slots, cones.sizes, entries.constraints, entries.places, tree, threads],
            partial(_Plan.of, cones, tree, threads),
        )
        self.flops = plan.flops
        self.largest_front = plan.largest_front
        self._regularization = 0.0
        self._slots = plan.slots._replace(halves=entries.halves[plan.entry_order])
        users = threads if plan.shared_blocks else len(plan.parts)
        self._scratches = [scratch_for(self._slots) for _ in range(users)]
        self._allocate(np.float32 if self.flops > _FEWEST_FLOPS_FOR_SINGLE else np.float64)

    def _allocate(self, dtype: Any) -> None:
        plan = self._plan
        factor = np.empty(plan.fronts.factor_starts[-1], dtype)
        stack = np.empty(plan.stack_length, dtype)
        self.factorizations = [
            Factorization(
                chosen=chosen,
                is_begun=bool(plan.shared_blocks),
                order=plan.order,
                fronts=plan.fronts,
                slots=self._slots,
                factor=factor,
                work=np.empty(length, dtype),
                stack=stack,
                scratch=scratch,
                workspace=workspace(dtype),
                halt=np.zeros(1, np.uint8),
            )
            for chosen, length, scratch in zip(
                plan.parts, plan.work_lengths, self._scratches, strict=False
            )
        ]
        self.is_single = dtype is np.float32

    @property
    def is_plain(self) -> bool:
        """Whether one call of `factorize` in double precision does all the work."""
        return not self.is_single and len(self._plan.parts) == 1 and not self._plan.shared_blocks

    def use_double(self) -> None:
        """Factor in double precision from now on."""
        self._allocate(np.float64)

    def factor(self, primal: Array, inverse: Array) -> bool:
        """For lifted X and Z. False if M is more indefinite than rounding explains."""
        seconds = self._plan.seconds
        checkpoint(_SURE_SHARE * seconds)
        attempt = partial(self._factorize, on_host(primal), on_host(inverse))
        while self._regularization < np.inf and not interruptibly(attempt, seconds):
            if self.is_single:
                self.use_double()
            else:
                least = _LEAST_SHARE_PER_FLOP * self.flops
                self._regularization = max(raised_regularization(self._regularization), least)
        return self._regularization < np.inf

    def _factorize(self, primal: Floats, inverse: Floats, halt: Halt) -> bool:
        def run(number: int) -> bool:
            part = self.factorizations[number]._replace(halt=halt)
            if part.is_begun:
                self._add_shared_blocks(primal, inverse, halt)
            return factorize(part, primal, inverse, 1 + self._regularization)

        return all(in_threads(run, len(self.factorizations) - 1)) and run(-1)

    def _add_shared_blocks(self, primal: Floats, inverse: Floats, halt: Halt) -> None:
        front = self.factorizations[0].factor.reshape(self.largest_front, -1)
        threads = len(self._scratches)
        data = self._slots, primal, inverse, 1 + self._regularization

        def add(block: int, thread: int) -> None:
            add_block(front, block, (thread, threads), *data, self._scratches[thread], halt)

        in_threads(lambda thread: np.array_split(front, threads)[thread].fill(0), threads)
        for block in self._plan.shared_blocks:
            in_threads(partial(add, block), threads)

    def solve(self, rhs: Array) -> Array:
        """The y with M y = rhs, for the M that was last factored."""
        return self._device.put(substitute(self.factorizations[0], on_host(rhs)))


def _slots(cones: Cones, tree: CliqueTree, positions: Ints) -> tuple[Slots, Ints, Ints]:
    """With the order of their entries, and the front of each block.

    `positions` numbers the constraints in elimination order. Long slots come first in a block, so
    that a batch has slots of like length, and few batches have to walk through a long one.
    """
    rows = tree.cliques.relabelled(positions)
    entries = cones.entries
    block_count = len(cones.sizes)
    keys = entries.blocks * len(positions) + positions[entries.constraints]
    _, slot_of_entry, lengths = np.unique(keys, return_inverse=True, return_counts=True)
    heaviness = np.frexp(lengths)[1][slot_of_entry]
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
        halves=np.zeros(0),
        samples=np.empty(len(order), np.uint32),
        sample_counts=np.empty(len(starts), np.uint32),
        sampled_entries=np.empty(len(order), np.uint32),
    )
    number_samples(slots, np.zeros(int(cones.sizes.max(initial=0)) ** 2, np.uint32))
    return slots, order, homes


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
