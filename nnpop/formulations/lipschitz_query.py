"""Which constant is asked for, validated once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Bools
from nnpop.bounds import neuron_bounds
from nnpop.bounds.lines import unbounded
from nnpop.formulations.circuit import Circuit, circuit_of
from nnpop.model.activations import Interval
from nnpop.model.affine import Affine
from nnpop.model.domains import Domain, as_norm, require_domain
from nnpop.model.mondeq import Model, require_model

Part = int | None
"""One output of the question's model, or None for all of them at once."""


@dataclass(frozen=True)
class Question:
    """The Lipschitz constant of all the outputs of `model`."""

    model: Model
    norm: float
    domain: Domain | None
    wider: list[Interval] | None = None
    """Bounds that hold the derived ones, to be used in their place."""

    @staticmethod
    def of(model: Model, norm: Any, output: Any, minus: Any, domain: Domain | None) -> Question:
        require_model(model)
        count = model.sizes[-1]
        for name, given in (("output", output), ("minus", minus)):
            if given is not None and not (isinstance(given, Integral) and 0 <= int(given) < count):
                raise InputError(f"{name} must be from 0 to {count - 1}, not {given!r}")
        if minus is not None and (output is None or minus == output):
            raise InputError("minus goes with another output, from which it is subtracted")
        if output is not None:
            head = model.head.rows([int(output)] if minus is None else [int(output), int(minus)])
            model = model.with_head(head if minus is None else Affine.of([1, -1]).after(head))
        if domain is not None:
            require_domain(domain, model.sizes[0])
            if not domain.radii.any():
                raise InputError("the domain is a single point, so it has no Lipschitz constant")
        return Question(model, as_norm(norm), domain)

    @property
    def parts(self) -> list[Part]:
        """The constant is the largest of these parts' constants."""
        count = self.model.sizes[-1]
        return [None] if self.norm == 2 and count > 1 else list(range(count))

    @property
    def moving(self) -> Bools:
        """The inputs that the domain does not fix."""
        size = self.model.sizes[0]
        return np.ones(size, dtype=bool) if self.domain is None else self.domain.radii > 0

    @cached_property
    def bounds(self) -> list[Interval]:
        """On the pre-activations of each hidden layer."""
        if self.domain is None:
            return [unbounded(size) for size in self.model.sizes[1:-1]]
        return self.wider or neuron_bounds(self.model, self.domain)[:-1]

    @cached_property
    def slopes(self) -> list[Interval]:
        pairs = zip(self.model.activations, self.bounds, strict=True)
        return [activation.slope_bounds(bounds) for activation, bounds in pairs]

    @property
    def unstable(self) -> list[int]:
        """How many neurons of each hidden layer have more than one slope."""
        return [int(np.count_nonzero(lowest < highest)) for lowest, highest in self.slopes]

    @cached_property
    def circuit(self) -> Circuit:
        return circuit_of(self.model, self.slopes)

    def tangents(self, part: Part, circuit: Circuit | None = None) -> Circuit:
        """The circuit from a change of the moving inputs to the change of a part."""
        circuit = circuit or self.circuit
        if not self.moving.all():
            circuit = circuit.with_inputs(circuit.matrix[:, 1 + np.flatnonzero(self.moving)])
        return circuit if part is None else circuit.with_outputs(circuit.outer[[part]])

    def globally(self) -> Question:
        return replace(self, domain=None)
