"""Which Lipschitz constant is asked for, validated once."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Bools
from nnpop.bounds import neuron_bounds
from nnpop.bounds.operator_norms import conversion, times
from nnpop.formulations.circuit import Circuit, circuit_of, model_slopes
from nnpop.model.affine import Affine
from nnpop.model.domains import Domain, require_domain
from nnpop.model.intervals import Interval, unbounded
from nnpop.model.models import Model
from nnpop.model.mondeq import MonDEQ
from nnpop.model.norms import as_any_norm

Part = int | None
"""One output of the query's model, or None for all of them at once."""


@dataclass(frozen=True)
class LipschitzQuery:
    """The Lipschitz constant of all the outputs of `model`. Without a domain it is global."""

    model: Model
    norm: float
    """Of the inputs: 1, 2 or infinity."""
    output_norm: float
    domain: Domain | None
    given_bounds: list[Interval] | None = None
    """Valid bounds on the hidden layers, to be used in place of those of `neuron_bounds`."""

    @staticmethod
    def of(
        model: Model,
        norm: Any,
        output: Any,
        minus: Any,
        domain: Domain | None,
        output_norm: Any = None,
    ) -> LipschitzQuery:
        """Validate a user's request. An `output`, less any `minus`, becomes the only output."""
        count = model.sizes[-1]
        for name, given in (("output", output), ("minus", minus)):
            if given is not None and not (isinstance(given, Integral) and 0 <= int(given) < count):
                raise InputError(f"{name} must be from 0 to {count - 1}, not {given!r}")
        if minus is not None and (output is None or minus == output):
            raise InputError("minus goes with another output, from which it is subtracted")
        if minus is not None:
            model = model.outputs(np.array([output, minus], int)).followed_by(Affine.of([1, -1]))
        elif output is not None:
            model = model.outputs(np.array([output], int))
        if domain is not None:
            require_domain(domain, model.sizes[0])
            if not domain.radii.any():
                raise InputError("the domain is a single point, so it has no Lipschitz constant")
        norm = as_any_norm(norm)
        output_norm = norm if output_norm is None else as_any_norm(output_norm, "output_norm")
        return LipschitzQuery(model, norm, output_norm, domain)

    @property
    def norms(self) -> tuple[float, float]:
        """That of the inputs, and that of the outputs."""
        return self.norm, self.output_norm

    @property
    def parts(self) -> list[Part]:
        """The constant is the largest of these parts' constants."""
        count = self.model.sizes[-1]
        return [None] if self.output_norm != math.inf and count > 1 else list(range(count))

    @property
    def moving(self) -> Bools:
        """The inputs that the domain does not fix."""
        size = self.model.sizes[0]
        return np.ones(size, dtype=bool) if self.domain is None else self.domain.radii > 0

    @cached_property
    def bounds(self) -> list[Interval]:
        """Bounds on the pre-activations of each hidden layer."""
        if self.domain is None:
            return [unbounded(size) for size in self.model.sizes[1:-1]]
        return self.given_bounds or neuron_bounds(self.model, self.domain)[:-1]

    @cached_property
    def slopes(self) -> list[Interval]:
        """The least and the greatest slope of each neuron, layer by layer."""
        return model_slopes(self.model, self.bounds)

    @property
    def has_finite_slopes(self) -> bool:
        """A square, for one, has none over all inputs."""
        return all(np.isfinite(slopes).all() for slopes in self.slopes)

    @property
    def unstable(self) -> list[int]:
        """How many neurons of each hidden layer have more than one slope."""
        return [int(np.count_nonzero(lowest < highest)) for lowest, highest in self.slopes]

    @property
    def is_in_spins(self) -> bool:
        """Whether the derivative formulation is a quadratic in spins, sign constraints aside."""
        is_shallow = sum(map(bool, self.unstable)) <= 1
        is_bilinear = self.norm == math.inf and self.parts != [None]
        return is_bilinear and is_shallow and not isinstance(self.model, MonDEQ)

    @property
    def has_signs(self) -> bool:
        """Whether sign constraints apply. With free inputs they add nothing that is provable."""
        are_relus = all(each.is_relu for each in self.model.activations)
        return self.domain is not None and are_relus and any(self.unstable)

    @cached_property
    def circuit(self) -> Circuit:
        """The model with its stable neurons substituted out."""
        return circuit_of(self.model, self.slopes)

    def tangents(self, part: Part, circuit: Circuit | None = None) -> Circuit:
        """The circuit from a change of the moving inputs to the change of a part."""
        circuit = circuit or self.circuit
        if not self.moving.all():
            circuit = circuit.with_inputs(circuit.stacked(1 + np.flatnonzero(self.moving)))
        return circuit if part is None else circuit.with_outputs(circuit.outer[[part]])

    def globally(self) -> LipschitzQuery:
        """The same query over all inputs."""
        return replace(self, domain=None)

    def without_bounds(self) -> LipschitzQuery:
        """The same query, with nothing known of its neurons."""
        return replace(self, given_bounds=[unbounded(size) for size in self.model.sizes[1:-1]])

    def in_l2(self) -> LipschitzQuery:
        """The query with the same parts, each measured in the l2 norm."""
        return replace(self, norm=2, output_norm=2 if self.parts == [None] else math.inf)

    @property
    def widening(self) -> float:
        """The constant is at most this many times that of `in_l2`, part by part."""
        outputs = self.model.sizes[-1] if self.parts == [None] else 1
        of_inputs = conversion(int(self.moving.sum()), self.norm, 2)
        return times(of_inputs, conversion(outputs, 2, self.output_norm))
