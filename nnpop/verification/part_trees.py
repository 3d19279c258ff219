"""Trees whose cases are dear, so that each is a node of its own and has a proof of its own."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.runtime.budget import Budget
from momentsos.tree.brancher import Brancher, Growth
from momentsos.tree.incumbent import Incumbent
from momentsos.tree.tree import Tree
from nnpop.certificates.proofs.cells import Path
from nnpop.certificates.proofs.trees import Splits
from nnpop.verification.progress import QueryProgress

Proof = TypeVar("Proof")

_BYTES_PER_LEVEL = 200


@dataclass(frozen=True)
class Outcome(Generic[Proof]):
    """What one case gave by itself."""

    margins: Floats
    proof: Proof | None
    cut: tuple[int, float] | None
    """The column to split next and its point, if there is one."""


@dataclass(frozen=True)
class Part(Generic[Proof]):
    """A case, with the best margins of itself and its ancestors."""

    number: int
    path: Path
    margins: Floats
    sources: tuple[tuple[int, Proof | None], ...]
    """For each clause, the case that gave its margin, with that one's proof."""
    cut: tuple[int, float] | None = None
    bound: float = -math.inf
    """The least amount by which a margin passed what was enough."""

    @property
    def size(self) -> int:
        """About the bytes that it holds, without the proofs."""
        return _BYTES_PER_LEVEL * (len(self.path) + len(self.margins))


@dataclass(frozen=True)
class _Record(Generic[Proof]):
    part: Part[Proof]
    is_leaf: bool


class PartBrancher(Brancher[Part[Proof], _Record[Proof], None]):
    """On some clauses of a query. A subclass bounds the cases, and writes the proof."""

    def __init__(self, progress: QueryProgress, clauses: Sequence[int]) -> None:
        self.progress = progress
        self.clauses = clauses
        self._splits: list[tuple[int, int, float]] = []
        self._leaves: list[Part[Proof]] = []

    @abstractmethod
    def outcomes(self, paths: Sequence[Path]) -> list[Outcome[Proof]]:
        """Bound the cases at the ends of these paths."""

    @abstractmethod
    def offer(self, margins: Floats, splits: Splits, cases: Ints, proofs: Sequence[Proof]) -> None:
        """Give the query these margins, which follow from the proofs for those cases."""

    def run(self, budget: Budget) -> None:
        """Branch until the clauses are decided or a limit is met, and offer what that proves."""
        progress = self.progress
        tree = Tree(self, Incumbent[None, None](lambda _: 0.0, target=math.ulp(0.0)), self._log)
        try:
            while not tree.is_finished and any(map(progress.is_open, self.clauses)):
                if stopped := tree.grow(budget, turn=1):
                    progress.note_stop(stopped)
                    break
        finally:
            if tree.bound > -math.inf:
                leaves = self._leaves + tree.open_nodes
                sources = (source for leaf in leaves for source in leaf.sources)
                proofs = {case: proof for case, proof in sources if proof is not None}
                margins = np.min([leaf.margins for leaf in leaves], axis=0)
                cases = np.array(list(proofs), dtype=np.int64)
                self.offer(margins, Splits.of(self._splits), cases, list(proofs.values()))

    def start(self, cutoff: float) -> Growth[Part[Proof], _Record[Proof], None]:
        """The whole domain, bounded."""
        count = len(self.clauses)
        return self._grown([Part(0, (), np.full(count, -np.inf), ((0, None),) * count)], [])

    def expand(
        self, nodes: Sequence[Part[Proof]], cutoff: float
    ) -> Growth[Part[Proof], _Record[Proof], None]:
        """Split each case, unless better points have closed it since or it has no cut."""
        records = []
        children: list[Part[Proof]] = []
        for part in nodes:
            cut = part.cut if self._excess(part.margins) <= 0 else None
            records.append(_Record(part, is_leaf=cut is None))
            for side in (-1, 1) if cut else ():
                assert cut
                number = 2 * len(self._splits) + len(children) + 1
                children.append(replace(part, number=number, path=(*part.path, (*cut, side))))
        return self._grown(children, records)

    def leaf(self, node: Part[Proof]) -> _Record[Proof]:
        """The case as it is."""
        return _Record(node, is_leaf=True)

    def _excess(self, margins: Floats) -> float:
        enough = list(map(self.progress.enough, self.clauses))
        with np.errstate(all="ignore"):
            return float(np.nan_to_num(margins - enough).min())

    def _grown(
        self, parts: list[Part[Proof]], records: list[_Record[Proof]]
    ) -> Growth[Part[Proof], _Record[Proof], None]:
        """Each step counts as one second, as these trees take no turns with others."""
        children = []
        for part, own in zip(parts, self.outcomes([part.path for part in parts]), strict=True):
            pairs = zip(own.margins > part.margins, part.sources, strict=True)
            sources = tuple(
                (part.number, own.proof) if is_better else old for is_better, old in pairs
            )
            margins = np.fmax(part.margins, own.margins)
            children.append(
                Part(part.number, part.path, margins, sources, own.cut, self._excess(margins))
            )
        return Growth(children, records, nodes=len(children), seconds=1.0)

    def _log(self, records: Iterable[_Record[Proof]]) -> None:
        for record in records:
            if record.is_leaf:
                self._leaves.append(record.part)
            else:
                assert record.part.cut
                self._splits.append((record.part.number, *record.part.cut))
