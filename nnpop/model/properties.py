"""What must not happen: sets of inputs, each with the outputs that are unsafe there."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats, Ints
from momentsos.rigorous import Enclosure, exact_values
from nnpop.model.domains import Domain, require_domain
from nnpop.model.literals import as_flags, holds, typed


@dataclass(frozen=True)
class Clause:
    """The inputs x and outputs y with weights @ y + input_weights @ x + offsets <= 0 in every row.

    With no row it holds everywhere. `strict` marks the rows that mean <, and an equality is two
    opposite rows. The numbers mean what was typed, and the fields become the nearest doubles.
    """

    weights: Floats
    offsets: Floats
    input_weights: Floats | None = None
    """None, or all zero and then None too, if no row reads an input."""
    strict: Any = False
    typed_weights: Enclosure = field(init=False, repr=False)
    typed_offsets: Enclosure = field(init=False, repr=False)
    typed_input_weights: Enclosure | None = field(init=False, repr=False, default=None)

    def __post_init__(self) -> None:
        names = ["weights", "offsets"] + ["input_weights"] * (self.input_weights is not None)
        for name in names:
            numbers = typed(getattr(self, name), f"a clause's {name}")
            object.__setattr__(self, name, numbers.mid)
            object.__setattr__(self, f"typed_{name}", numbers)
        if self.weights.ndim != 2 or self.offsets.shape != self.weights.shape[:1]:
            raise InputError("a clause needs a matrix of weights, and an offset for each row")
        object.__setattr__(self, "strict", as_flags(self.strict, len(self.offsets), "strict"))
        if (of_inputs := self.typed_input_weights) is None:
            return
        if of_inputs.mid.ndim != 2 or len(of_inputs.mid) != len(self.offsets):
            raise InputError("a clause's input_weights must be a matrix with a row for each offset")
        if not of_inputs.magnitude.any():
            object.__setattr__(self, "input_weights", None)
            object.__setattr__(self, "typed_input_weights", None)

    def on_inputs(self, size: int) -> Enclosure:
        """The typed weights on that many inputs, which are zero if there are none."""
        return self.typed_input_weights or Enclosure.exact(np.zeros((len(self.offsets), size)))

    @property
    def typed_numbers(self) -> tuple[Enclosure, ...]:
        """All that define it: weights, any input weights, and offsets."""
        parts = self.typed_weights, self.typed_input_weights, self.typed_offsets
        return tuple(part for part in parts if part is not None)

    @cached_property
    def exact_rows(self) -> Any:
        """Those numbers side by side, as fractions. None if they are not known exactly."""
        parts: list[Any] = list(map(exact_values, self.typed_numbers))
        return None if any(part is None for part in parts) else np.column_stack(parts)

    def is_met_exactly(self, inputs: Any, outputs: Any) -> bool:
        """Whether these fractions are known to meet every row."""
        values = np.concatenate([outputs, () if self.input_weights is None else inputs, [1]])
        return self.exact_rows is not None and holds(self.exact_rows @ values, self.strict)

    @cached_property
    def equalities(self) -> Ints:
        """Pairs of rows that are exactly opposite and not strict, one in each row of the result."""
        doubles = np.column_stack([part.mid for part in self.typed_numbers])
        closed = np.flatnonzero(~self.strict & doubles[:, :-1].any(axis=1)).tolist()
        numbers = {(doubles[row] + 0.0).tobytes(): row for row in closed}
        pairs = [(row, numbers.get((0.0 - doubles[row]).tobytes(), -1)) for row in numbers.values()]
        pairs = [(row, other) for row, other in pairs if row < other]
        rows = self.exact_rows if pairs else None
        found = (
            [] if rows is None else [pair for pair in pairs if not rows[list(pair)].sum(0).any()]
        )
        return np.array(found, dtype=np.int64).reshape(-1, 2)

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
class Tensor:
    """An input or an output of a network, as a file in VNN-LIB 2.0 declares it."""

    name: str
    kind: str
    """The type of its entries, in the file's spelling."""
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        """How many entries it has."""
        return math.prod(self.shape)


@dataclass(frozen=True)
class Interface:
    """A network, as such a file declares it."""

    name: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    equal_to: int | None = None
    """The position of an earlier one that stands for the same model."""

    @property
    def input_shape(self) -> tuple[int, ...]:
        """That of its one input, or else that of all of them as a flat vector."""
        return self.inputs[0].shape if len(self.inputs) == 1 else (self.sizes[0],)

    @property
    def sizes(self) -> tuple[int, int]:
        """How many inputs and outputs it has."""
        return sum(each.size for each in self.inputs), sum(each.size for each in self.outputs)


@dataclass(frozen=True)
class Property:
    """Violated, or `sat`, if one of the regions is unsafe."""

    inputs: int
    outputs: int
    regions: tuple[Region, ...]
    interfaces: tuple[Interface, ...] = ()
    """Of VNN-LIB 2.0. The inputs and the outputs of these lie one after another."""
    copies: tuple[int, ...] | None = None
    """Where a file sets inputs equal, they count as one. This gives each its number."""

    @property
    def positions(self) -> Ints:
        """For each input of the networks, which of the property's inputs it is."""
        return np.arange(self.inputs) if self.copies is None else np.array(self.copies)

    def __post_init__(self) -> None:
        object.__setattr__(self, "regions", tuple(each for each in self.regions if each.clauses))
        for region in self.regions:
            require_domain(region.domain, self.inputs)
            if any(clause.weights.shape[1] != self.outputs for clause in region.clauses):
                raise InputError(f"a clause needs {self.outputs} weights in each row")
            mixed = (clause.input_weights for clause in region.clauses)
            if any(each is not None and each.shape[1] != self.inputs for each in mixed):
                raise InputError(f"a clause needs {self.inputs} input_weights in each row")
