"""The best proved bound and the best known point of a search, and whether they meet."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Proof = TypeVar("Proof")
Witness = TypeVar("Witness")


@dataclass
class Incumbent(Generic[Proof, Witness]):
    """For a minimum. Whoever maximises offers the negated numbers."""

    tolerance: Callable[[float], float]
    """From a witness's cost, how far below it a bound may be and still close the gap."""
    target: float = math.inf
    """A bound above this is enough, whatever the gap."""
    bound: float = -math.inf
    """Proved. Infinity says that there is no feasible point."""
    proof: Proof | None = None
    witnesses: list[tuple[float, Witness]] = field(default_factory=list)
    """With their costs. All are kept, as a later bound can show the cheapest to be infeasible."""
    are_witnesses_proved: bool = False
    """If each is proved feasible, no bound can refute one, and only the cheapest is kept."""

    def offer_bound(self, bound: float, proof: Proof | None) -> bool:
        """Keep a bound and its proof if it is the best so far, and say whether it is."""
        is_better = bound > self.bound
        if is_better:
            self.bound = bound
            self.proof = proof
        return is_better

    def offer_witness(self, cost: float, witness: Witness) -> None:
        """Keep a point that attains this cost."""
        self.witnesses.append((cost, witness))
        if self.are_witnesses_proved:
            self.witnesses = [min(self.witnesses, key=lambda entry: entry[0])]

    def is_credible(self, cost: float) -> bool:
        """A point that beats the proved bound is not feasible enough."""
        excess = self.bound - cost
        return self.are_witnesses_proved or excess <= 0 or excess <= self.tolerance(cost)

    @property
    def cost(self) -> float:
        """That of the best witness, and infinity while there is none."""
        return self._best()[0]

    @property
    def witness(self) -> Witness | None:
        """The cheapest credible one; of equals, the first."""
        return self._best()[1]

    @property
    def is_closed(self) -> bool:
        """Whether the bound proves the best witness optimal, to within the tolerance."""
        cost = self.cost
        return cost < math.inf and cost - self.bound <= self.tolerance(cost)

    @property
    def cutoff(self) -> float:
        """A bound above this ends the search, or prunes a part of it."""
        cost = self.cost
        return min(self.target, cost - self.tolerance(cost)) if cost < math.inf else self.target

    @property
    def is_done(self) -> bool:
        """Whether the gap is closed, the target is passed or the problem is infeasible."""
        return self.bound > self.target or self.bound == math.inf or self.is_closed

    def _best(self) -> tuple[float, Witness | None]:
        credible = (entry for entry in self.witnesses if self.is_credible(entry[0]))
        return min(credible, key=lambda entry: entry[0], default=(math.inf, None))
