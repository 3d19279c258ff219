"""What must not happen: sets of inputs, each with the outputs that are unsafe there."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from nnpop.model.domains import Domain, require_domain
from nnpop.model.literals import typed


@dataclass(frozen=True)
class Clause:
    """The outputs y with weights @ y + offsets <= 0 in every row. With no row, all outputs.

    The numbers mean what was typed. `weights` and `offsets` become the nearest doubles.
    """

    weights: Floats
    offsets: Floats
    typed_weights: Enclosure = field(init=False, repr=False)
    typed_offsets: Enclosure = field(init=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("weights", "offsets"):
            numbers = typed(getattr(self, name), f"a clause's {name}")
            object.__setattr__(self, name, numbers.mid)
            object.__setattr__(self, f"typed_{name}", numbers)
        if self.weights.ndim != 2 or self.offsets.shape != self.weights.shape[:1]:
            raise InputError("a clause needs a matrix of weights, and an offset for each row")

    @staticmethod
    def at_most_zero(weights: Enclosure) -> "Clause":
        """The outputs y with weights @ y <= 0, for one vector of weights."""
        row: Any = weights[None]
        return Clause(row, np.zeros(1))


@dataclass(frozen=True)
class Region:
    """Unsafe if some input of the domain has an output that meets one of the clauses."""

    domain: Domain
    clauses: tuple[Clause, ...]


@dataclass(frozen=True)
class Property:
    """Violated, or `sat`, if one of the regions is unsafe."""

    inputs: int
    outputs: int
    regions: tuple[Region, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "regions", tuple(each for each in self.regions if each.clauses))
        for region in self.regions:
            require_domain(region.domain, self.inputs)
            if any(clause.weights.shape[1] != self.outputs for clause in region.clauses):
                raise InputError(f"a clause needs {self.outputs} weights in each row")
