"""A network's outputs on a domain, as affine functions of quadratically constrained variables.

A certificate stores no problem, and its checker calls `lift` again. So the variables' names, their
scaling and the order of the constraints are part of version 1 of the certificate format.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

import momentsos as ms
from momentsos.arrays import Bools, Floats
from momentsos.rigorous import Enclosure, enclose_product
from momentsos.runtime.steps import checkpoint_if_large
from nnpop import encodings
from nnpop.bounds import neuron_bounds
from nnpop.encodings import Constraints
from nnpop.formulations.circuit import (
    Circuit,
    Neuron,
    Size,
    circuit_size,
    circuit_within,
    model_slopes,
    scaled_columns,
)
from nnpop.formulations.neuron_shapes import ANCHORS, NeuronShapes, neuron_shapes
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval
from nnpop.model.literals import fractions
from nnpop.model.models import Model
from nnpop.readers import ModelLike, as_model

_SECONDS_PER_ENTRY = 5e-7
_BYTES_PER_ENTRY = 220
"""What each entry of the circuit costs on its way into polynomials."""


@dataclass(frozen=True)
class Lifted:
    """The variables and constraints. Every variable has a box and is of about size 1."""

    dx: ms.Polynomial
    """One for each input that the domain does not fix. The input is center + radii * dx."""
    z: ms.Polynomial
    """One for each unstable neuron: its value, over its entry of `units`."""
    received: ms.Polynomial
    """What each of those neurons receives, over the same unit."""
    outputs: ms.Polynomial
    boxes: dict[str, ms.Constraint]
    """The boxes of z and dx as quadratic constraints, if they are not declared."""
    of_domain: Constraints
    """What the domain asks of dx besides its box. These may have variables of their own."""
    above: ms.Constraint
    triangle: ms.Constraint
    complementary: ms.Constraint
    """For each z that `is_relu`: z >= received, z is below the chord, z (z - received) = 0."""
    sector: ms.Constraint
    """For each other z: its slope from a point of the graph is within the activation's bounds."""
    envelope: dict[str, ms.Constraint]
    """For such a z that is no tanh or sigmoid: lines around the graph, and more sectors."""
    is_relu: Bools
    units: Floats
    """A power of two for each z."""
    circuit: Circuit
    """In dx, and in z times its units."""

    @property
    def is_bare(self) -> bool:
        """Whether the variables have no declared bounds."""
        return bool(self.boxes)

    @property
    def names(self) -> list[str]:
        """The names of dx and then of z, which are the circuit's columns after the first."""
        return [*self.dx.flat.variables.names, *self.z.flat.variables.names]

    @property
    def named(self) -> dict[str, ms.Constraint]:
        """All constraints, in their order, by the names that a user sees."""
        of_domain = {f"input {number}": each for number, each in enumerate(self.of_domain)}
        groups = ("above", "triangle", "complementary", "sector")
        of_neurons = {name: getattr(self, name) for name in groups}
        return self.boxes | of_domain | of_neurons | self.envelope

    @property
    def constraints(self) -> Constraints:
        """All constraints, in their order."""
        return list(self.named.values())

    @property
    def linear(self) -> Constraints:
        """With z >= 0, the triangle around each ReLU, and the lines around other activations."""
        lines = [each for name, each in self.envelope.items() if name.startswith("lines")]
        return [self.above, self.triangle, *lines]


def lifted_size(model: Model, domain: Domain, bounds: Sequence[Interval]) -> Size:
    """What `lift` would build without `compress`, and at what cost. Nothing is built for this."""
    size = circuit_size(model, model_slopes(model, bounds))
    # What the circuit took while it was built is free again by the time of the polynomials.
    return replace(
        size,
        inputs=int(np.count_nonzero(domain.radii)),
        seconds=size.seconds + _SECONDS_PER_ENTRY * size.entries,
        memory=max(size.memory, size.memory / 2 + _BYTES_PER_ENTRY * size.entries),
    )


def lift(
    model: ModelLike,
    domain: Domain,
    bounds: Sequence[Interval] | None = None,
    *,
    compress: bool = False,
    declare: bool = True,
    watched: Sequence[Neuron] = (),
) -> Lifted:
    """The network on the domain as variables and constraints, within `neuron_bounds`' `bounds`.

    With `compress`, an l2 ball has only as many variables dx as the network reads combinations of
    them, and dx no longer gives the input. Without `declare`, the boxes are quadratic constraints,
    so that the problem needs no presolve. What the `watched` neurons receive follows the outputs.
    """
    model = as_model(model, domain)
    hidden = (neuron_bounds(model, domain) if bounds is None else bounds)[: len(model.activations)]
    slopes = model_slopes(model, hidden)
    if not all(np.isfinite(ends).all() for ends in slopes):
        raise ms.InputError("a neuron's slope has no bound on this domain; try a smaller radius")
    circuit = centred(circuit_within(model, hidden, watched), domain)
    if compress and domain.is_round:
        circuit = circuit.with_fewer_inputs()
    lower, upper = circuit.of_neurons(hidden)
    if not np.isfinite([lower, upper]).all():
        raise ms.InputError("the neurons' bounds overflow double precision; try a smaller radius")
    shapes = neuron_shapes(model, circuit, hidden)
    is_relu = shapes.is_relu
    # A range that is mostly rounding error must not be blown up to size 1.
    spans = np.maximum((upper - lower) / 2, 2.0**26 * circuit.inner.radius[:, 0])
    units = np.ldexp(1.0, np.frexp(spans)[1].clip(-400, 400))
    least = np.where(
        is_relu, 0.0, (Enclosure.exact(shapes.values[0].lower) / Enclosure.exact(units)).lower
    )
    highest = np.where(is_relu, upper, shapes.values[-1].upper)
    most = (Enclosure.exact(highest) / Enclosure.exact(units)).upper
    dx, z, boxes = _variables(circuit.inputs, (least, most), domain, declare=declare)

    entries = int(np.count_nonzero(circuit.inner.mid)) + circuit.outer.mid.size
    checkpoint_if_large(_SECONDS_PER_ENTRY * entries, _BYTES_PER_ENTRY * entries, "the constraints")
    terms = ms.concatenate([[1], dx, z])
    scales = np.append(np.ones(1 + circuit.inputs), units)
    received = circuit.inner.scaled(scales / units[:, None]) @ terms
    lowest = (Enclosure.exact(lower) / Enclosure.exact(units)).lower
    ends = Enclosure.exact(lowest[is_relu]), Enclosure.exact(most[is_relu])
    _, above, complementary, triangle = encodings.relu(received[is_relu], z[is_relu], ends)
    sector, envelope = _around_curves(shapes, received, z, units)
    return Lifted(
        dx=dx,
        z=z,
        received=received,
        outputs=circuit.outer.scaled(scales) @ terms,
        boxes=boxes,
        of_domain=domain.constraints(dx),
        above=above,
        triangle=triangle,
        complementary=complementary,
        sector=sector,
        envelope=envelope,
        is_relu=is_relu,
        units=units,
        circuit=circuit,
    )


def _variables(
    inputs: int, ranges: Interval, domain: Domain, *, declare: bool
) -> tuple[ms.Polynomial, ms.Polynomial, dict[str, ms.Constraint]]:
    """dx and z, with their boxes declared or as constraints."""
    least, most = ranges
    if declare:
        dx = ms.variables("dx", inputs, lower=-1, upper=1)
        # As floats, some of these bounds would be taken for typed decimals.
        return dx, ms.variables("z", len(least), lower=fractions(least), upper=fractions(most)), {}
    dx = ms.variables("dx", inputs)
    z = ms.variables("z", len(least))
    ceiling = ms.as_polynomial(Enclosure.exact(most))
    boxes = {"range": ((z - Enclosure.exact(least)) * (ceiling - z)).expand() >= 0}
    if not domain.is_round:
        boxes["input box"] = dx * dx <= 1
    return dx, z, boxes


def centred(circuit: Circuit, domain: Domain) -> Circuit:
    """The same circuit, with dx for its inputs."""
    columns = circuit.stacked(slice(1, 1 + circuit.inputs))
    constants = circuit.stacked(slice(1))[:, 0] + enclose_product(columns, domain.anchor)
    moving = domain.radii > 0
    moves = scaled_columns(columns[:, moving], Enclosure.exact(domain.radii[moving]))
    return circuit.with_inputs(moves, constants)


def _around_curves(
    shapes: NeuronShapes, received: ms.Polynomial, z: ms.Polynomial, units: Floats
) -> tuple[ms.Constraint, dict[str, ms.Constraint]]:
    """The sector at the middle of each graph that is no ReLU's, and the rest of its envelope."""

    def sector(point: int, chosen: Bools) -> ms.Constraint:
        unit = Enclosure.exact(units[chosen])
        start = Enclosure.exact(shapes.points[point, chosen]) / unit
        value = shapes.values[point, chosen] / unit
        return encodings.slope(received[chosen] - start, z[chosen] - value)[0]

    envelope = {}
    if (chosen := shapes.has_envelope).any():
        envelope = {f"sector {point}": sector(point, chosen) for point in range(ANCHORS)}
        del envelope[f"sector {ANCHORS // 2}"]
        unit = Enclosure.exact(units[chosen])
        rest = z[chosen] - received[chosen] * shapes.line_slopes[:, chosen]
        least, most = (Enclosure.exact(end[:, chosen]) / unit for end in shapes.line_offsets)
        envelope["lines below"] = rest >= Enclosure.exact(least.lower)
        envelope["lines above"] = rest <= Enclosure.exact(most.upper)
    return sector(ANCHORS // 2, ~shapes.is_relu), envelope
