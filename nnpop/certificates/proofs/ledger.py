"""The proofs that a run has been offered, of which a certificate needs only the best."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from nnpop.certificates.proofs.base import BoundsProof, MarginProof, Offered, P, built
from nnpop.certificates.proofs.neurons import WithBounds


def distinct_proofs(offers: Iterable[Offered[P]]) -> tuple[P, ...]:
    """Each proof once, however often the same object was offered."""
    return tuple(map(built, {id(offer): offer for offer in offers}.values()))


@dataclass(frozen=True)
class _Entry:
    margin: float
    proof: Offered[MarginProof]
    premises: int
    """How many proofs of neuron bounds had come before it."""


class MarginLedger:
    """For one query: the proofs of its neuron bounds in turn, and the best one for each clause."""

    def __init__(self) -> None:
        self._bounds: list[Offered[BoundsProof]] = []
        self._entries: dict[int, _Entry] = {}

    def add_bounds(self, proof: Offered[BoundsProof]) -> None:
        """Later proofs of margins may take these bounds for granted."""
        self._bounds.append(proof)

    def offer(self, clause: int, margin: float, proof: Offered[MarginProof]) -> None:
        """Keep the proof, if it gives the clause's best margin so far."""
        if margin > self.margin(clause):
            self._entries[clause] = _Entry(margin, proof, len(self._bounds))

    def margin(self, clause: int) -> float:
        """The best that has a proof."""
        return self._entries[clause].margin if clause in self._entries else -math.inf

    def proof(self) -> MarginProof:
        """One proof of all those margins. Each part gets the bounds that it was found with."""
        entries = self._entries.values()
        ends = sorted({entry.premises for entry in entries})
        later: tuple[MarginProof, ...] = ()
        for start, end in reversed(list(zip([0, *ends], ends, strict=False))):
            offers = (entry.proof for entry in entries if entry.premises == end)
            proofs = tuple(each for each in distinct_proofs(offers) if each is not FROM_BOUNDS)
            later = (WithBounds(distinct_proofs(self._bounds[start:end]), proofs + later),)
        return later[0] if later else FROM_BOUNDS


FROM_BOUNDS = WithBounds((), ())
"""The proof of the margins that the neuron bounds give by themselves."""
