"""The size of a program, what each solver would spend on it, and so which one to choose."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import psutil

from momentsos.errors import InputError, TooLargeError
from momentsos.linalg.clique_tree import front_flops
from momentsos.sdp.cascade import cascade_of
from momentsos.sdp.expansion import expanded_entries
from momentsos.sdp.fixed_diagonal import fixed_diagonal
from momentsos.sdp.outside.catalogue import OUTSIDE
from momentsos.sdp.program import COST, Program

SOLVERS = ("auto", "interior", "lowrank", "arrow", "splitting", *OUTSIDE)
_SMALLEST_FOR_LOWRANK = 50
"""Below this size `interior` is as quick, and more accurate."""
_LONGEST_FOR_INTERIOR = 30.0
"""Seconds, above which `lowrank` takes a program with inequalities, though it is less accurate."""
_SMALLEST_FOR_STRUCTURE = 100
_BYTES_PER_DENSE_CONE_CELL = 60
_FLOPS = 6e10
_ITERATIONS = 18
_SPLITTING_ITERATIONS = 300
_SPLITTING_BYTES_PER_CELL = 260
_SMALLEST_FOR_SPLITTING = 60
_SPLITTING_LEAD = 2.0
"""How many times quicker `splitting` must be estimated, as its iterations vary widely."""


def block_flops(size: float) -> float:
    """What one block costs an iteration of `interior`, besides the Schur matrix."""
    return size**2 * (20 * size + 4000)


@dataclass(frozen=True)
class Dimensions:
    """What decides the cost of a program. It can be estimated before the program is built."""

    blocks: Mapping[int, int]
    constraints: int
    entries: int = 0
    factors: int = 0
    fixed_diagonal: bool = False
    fronts: Mapping[tuple[int, int], int] | None = None
    """How many fronts of the Schur matrix have each number of own and shared rows. None: dense."""
    entry_pairs: float | None = None
    """The sum over the blocks of the square of their number of entries."""
    tail: int | None = None
    """For one block: its rows outside the diagonal part, if `arrow` can take the program."""
    vectors: int = 0
    """For `arrow`: the factors of all constraints, counted as squares and products."""
    levels: int = 0
    """The depth of a cascade; 0 for any other program."""
    expanded: int | None = None
    """The entries once the factors are multiplied out, if they have been counted."""

    def with_structure_of(self, program: Program, requested: str) -> "Dimensions":
        """With what one block offers to `arrow` and `lowrank`, where that can matter."""
        if requested in (*OUTSIDE, "splitting") and self.needs_structure(requested):
            return replace(self, expanded=expanded_entries(program))
        if not program.has_one_block or not self.needs_structure(requested):
            return self
        group, cascade = program.groups[0], cascade_of(program)
        listed, apart = group.matrices != COST, group.rows != group.columns
        keys = group.matrices * group.lifted_size + np.minimum(group.rows, group.columns)
        vectors = len(np.unique(group.rows[listed & ~apart]))
        vectors += 2 * len(np.unique(keys[listed & apart]))
        levels = 0 if cascade is None else int(cascade.levels.max()) + 1
        return replace(self, tail=int((~program.head).sum()), vectors=vectors, levels=levels)

    def needs_structure(self, requested: str) -> bool:
        if requested == "auto":
            is_large = max(self.blocks, default=0) >= _SMALLEST_FOR_STRUCTURE
            return is_large and bool(self.factors) and not self.fixed_diagonal
        if requested in (*OUTSIDE, "splitting"):
            return bool(self.factors) and self.expanded is None
        return requested == "arrow" or (requested == "lowrank" and not self.fixed_diagonal)

    def second_choice(self, solver: str) -> str | None:
        """What to try if an automatic choice stalls. Only `interior` detects infeasibility."""
        if solver == "lowrank" and self.levels:
            return "arrow"
        return "interior" if solver in ("arrow", "splitting") else None

    @staticmethod
    def of(program: Program) -> "Dimensions":
        counts = [np.bincount(group.members[group.matrices != COST]) for group in program.groups]
        tree = program.schur_tree
        return Dimensions(
            blocks=program.blocks,
            constraints=len(program.rhs),
            entries=sum(len(group.values) for group in program.all_groups),
            factors=sum(group.lifted_size - group.size for group in program.groups),
            fixed_diagonal=fixed_diagonal(program) is not None,
            fronts=Counter(zip(tree.own_counts.tolist(), tree.shared.sizes.tolist(), strict=True)),
            entry_pairs=sum(float(np.square(count, dtype=np.float64).sum()) for count in counts),
            expanded=expanded_entries(program),
        )

    @property
    def _fronts(self) -> list[tuple[int, int, int]]:
        fronts = self.fronts or {(self.constraints, 0): 1}
        return [(own, shared, count) for (own, shared), count in fronts.items()]

    @property
    def _expanded(self) -> int:
        """If they have not been counted, every factor may fill a matrix."""
        filled = min(self.factors, self.constraints + 1) * max(self.blocks, default=0) ** 2
        return self.entries + filled if self.expanded is None else self.expanded

    def _triangles(self, power: int) -> int:
        return int(
            sum(count * math.comb(size + 1, 2) ** power for size, count in self.blocks.items())
        )

    def solver(self, requested: str, limit: float | None = None, *, accurate: bool = False) -> str:
        """Resolve "auto", and refuse a solver that cannot take the program.

        With `accurate`, it is `splitting` only if `interior` needs more than `limit` gigabytes.
        """
        if requested not in SOLVERS:
            raise InputError(f"unknown solver {requested!r}; choose from {', '.join(SOLVERS)}")
        if requested == "lowrank" and not (self.fixed_diagonal or self.levels):
            raise InputError(
                "the lowrank solver needs one block with a fixed diagonal and otherwise only "
                "inequalities, such as MaxCut at order 1, or the slope conditions of a "
                "feed-forward network; use the solver auto or interior"
            )
        if requested == "arrow" and self.tail is None:
            raise InputError(
                "the arrow solver needs one block, as of a quadratic problem at order 1 with the "
                "sparsity dense and no linear equality; use the solver auto or interior"
            )
        if requested != "auto":
            return requested
        if self.levels > 1:
            return "lowrank"
        if self.tail is not None and 2 * self.tail <= 1.2 * max(self.blocks):
            return "arrow" if self.seconds("arrow") < self.seconds("interior") else "interior"
        if not self.fixed_diagonal or max(self.blocks) < _SMALLEST_FOR_LOWRANK:
            return "splitting" if self._suits_splitting(limit, accurate) else "interior"
        is_plain = self.constraints == max(self.blocks)
        return (
            "lowrank"
            if is_plain or self.seconds("interior") > _LONGEST_FOR_INTERIOR
            else "interior"
        )

    def _suits_splitting(self, limit: float | None, accurate: bool) -> bool:
        """On many small blocks it converges slowly, and it multiplies factors out."""
        largest = max(self.blocks, default=0)
        if self.factors or largest < _SMALLEST_FOR_SPLITTING or 10 * largest**2 < self._cells:
            return False
        if not self.fits("interior", limit):
            return self.memory("splitting") < self.memory("interior")
        is_quicker = _SPLITTING_LEAD * self.seconds("splitting") < self.seconds("interior")
        return is_quicker and not accurate and self.fits("splitting", limit)

    def splitting_iterations(self, limit: float | None) -> float:
        """After these, an automatic `splitting` has used most of the time of `interior`."""
        if not self.fits("interior", limit):
            return math.inf
        return 0.7 * self._splitting_steps * self.seconds("interior") / self.seconds("splitting")

    @property
    def _splitting_steps(self) -> int:
        """Many long localising constraints slow it down."""
        return _SPLITTING_ITERATIONS * (15 if 2 * self._expanded > 3 * self._triangles(1) else 1)

    @property
    def _cells(self) -> int:
        return sum(count * size**2 for size, count in self.blocks.items())

    def memory(self, solver: str) -> int:
        """An estimate of the peak, in bytes."""
        if solver == "lowrank":
            size = max(self.blocks)
            return 200 * self.entries + size * (2000 + 16 * size * bool(self.levels))
        if solver == "arrow":
            tall = (self.tail or 0) * (30 * max(self.blocks) + 3 * self.vectors)
            squares = 2 * self.vectors**2 + 3 * self.constraints**2 + 3 * max(self.blocks) ** 2
            return 8 * (tall + squares) + 200 * self.entries
        cells = self._cells
        if solver == "splitting":
            return _SPLITTING_BYTES_PER_CELL * cells + 250 * self._expanded
        lifted = (max(self.blocks, default=0) + self.factors) ** 2 if self.factors else 0
        schur = sum(count * own * (own + shared) for own, shared, count in self._fronts)
        work = max(((own + shared) ** 2 for own, shared, _ in self._fronts if shared), default=0)
        if outside := OUTSIDE.get(solver):
            schur *= outside.has_schur_matrix or bool(self.factors)
            cones = _BYTES_PER_DENSE_CONE_CELL * self._triangles(2) * outside.has_dense_cones
            data = outside.bytes_per_entry * self._expanded + outside.bytes_per_cell * cells
            return 16 * schur + cones + data
        return 8 * (schur + 2 * work + 18 * cells + 4 * lifted) + 200 * self.entries

    def seconds(self, solver: str) -> float:
        """A rough estimate of the time on two cores."""
        if outside := OUTSIDE.get(solver):
            flops: float = self._triangles(3) * outside.has_dense_cones + 200 * self._expanded
            extra = _ITERATIONS * min(flops, 1e300) / _FLOPS  # a larger integer is no float
            return outside.slowdown * (self.seconds("interior") + extra)
        if solver == "lowrank":
            size = max(self.blocks)
            return 1e-6 * self.entries + 2e-4 * size + (size**3 / _FLOPS if self.levels else 0)
        if solver == "arrow":
            tail, size = self.tail or 0, max(self.blocks)
            flops = 50 * tail**2 * size + (3 * tail + 200) * self.vectors**2
            return _ITERATIONS * ((flops + self.constraints**3 / 3) / _FLOPS + 0.003)
        if solver == "splitting":
            # With as many constraints as a moment form has, S is of low rank and is followed.
            square, cube = (2e-8, 1e-11) if 15 * self.constraints > self._cells else (5e-8, 8e-11)
            step = sum(
                n * (size**2 * (square + cube * size) + 2e-6) for size, n in self.blocks.items()
            )
            # Cells in several constraints are solved for, if many then by conjugate gradients.
            shared = max(0, self._expanded - self._triangles(1))
            step += 5e-9 * self._expanded + 1e-7 * shared * (shared > 60_000) + 1.5e-4
            return self._splitting_steps * step
        flops = sum(count * front_flops(own, shared) for own, shared, count in self._fronts)
        flops += sum(count * block_flops(size) for size, count in self.blocks.items())
        flops += 40 * self.factors * max(self.blocks, default=0) ** 2
        pairs = self.entries**2 if self.entry_pairs is None else self.entry_pairs
        assembly = min(self.entries * self.constraints, pairs) * 1e-9
        return _ITERATIONS * (flops / _FLOPS + assembly)

    def fits(self, solver: str, limit: float | None) -> bool:
        return self.memory(solver) <= _allowed_bytes(limit)

    def require_memory(self, solver: str, limit: float | None, what: str, advice: str) -> None:
        """Refuse what needs more than `limit` gigabytes, by default 80% of the machine's."""
        if not self.fits(solver, limit):
            if solver in OUTSIDE and self.fits("interior", limit):
                cause = f"{solver} needs the factored constraints multiplied out. "
                advice = f"{cause * bool(self.factors)}Try the solver auto, which fits."
            raise TooLargeError(
                f"{what} has a block of size {_count(max(self.blocks, default=0))} and "
                f"{_count(self.constraints)} constraints; the {solver} solver would need about "
                f"{_count(-(-self.memory(solver) // 10**9))} GB, and the limit is "
                f"{_allowed_bytes(limit) / 1e9:.3g} GB. {advice}"
            )


@cache
def _allowed_bytes(limit: float | None) -> float:
    return float(0.8 * psutil.virtual_memory().total if limit is None else limit * 1e9)


def _count(number: int) -> str:
    digits = len(str(number)) - 1
    return f"{number:,}" if digits < 15 else f"10^{digits}"
