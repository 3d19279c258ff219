"""A network's outputs on a domain, as affine functions of quadratically constrained variables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, enclose_product
from nnpop import encodings
from nnpop.bounds import neuron_bounds
from nnpop.encodings import Constraints
from nnpop.formulations.circuit import Circuit, Neuron, circuit_of
from nnpop.model.activations import Interval, Relu
from nnpop.model.domains import Domain
from nnpop.model.literals import fractions
from nnpop.model.mondeq import Model


@dataclass(frozen=True)
class Lifted:
    """Every variable has a box and is of about size 1.

    The input is center + radii * dx, where dx lists the inputs that the domain does not fix. Each
    unstable neuron has a variable z, its value over a power of two.
    """

    dx: ms.Polynomial
    z: ms.Polynomial
    received: ms.Polynomial
    """By each of those neurons, over the same power of two."""
    outputs: ms.Polynomial
    named: dict[str, ms.Constraint]
    """Those of the domain begin with "input"."""
    circuit: Circuit
    units: Floats
    """Those powers of two."""
    least: Floats
    """The lower bounds of z."""
    is_bare: bool
    """Whether the variables have no declared bounds."""

    @property
    def constraints(self) -> Constraints:
        return list(self.named.values())

    @property
    def of_domain(self) -> Constraints:
        return [own for name, own in self.named.items() if name.startswith("input")]

    @property
    def linear(self) -> Constraints:
        """With z >= 0, the triangle around each ReLU."""
        return [self.named["above"], self.named["triangle"]]

    @property
    def quadratic(self) -> Constraints:
        return [
            self.named[name] for name in ("complementary", "sector", "range") if name in self.named
        ]


def lift(
    model: Model,
    domain: Domain,
    bounds: Sequence[Interval] | None = None,
    *,
    compress: bool = False,
    declare: bool = True,
    watched: Sequence[Neuron] = (),
) -> Lifted:
    """`bounds` are those of `neuron_bounds`.

    With `compress`, an l2 ball has only as many variables dx as the network reads combinations of
    them, and dx no longer gives the input. Without `declare`, the boxes are quadratic constraints,
    so that the problem needs no presolve. What the `watched` neurons receive follows the outputs.
    """
    hidden = (neuron_bounds(model, domain) if bounds is None else bounds)[: len(model.activations)]
    slopes = [each.slope_bounds(own) for each, own in zip(model.activations, hidden, strict=True)]
    circuit = _centred(circuit_of(model, slopes, watched), domain)
    if compress and domain.is_round:
        circuit = circuit.with_fewer_inputs()
    lower, upper = circuit.of_neurons(hidden)
    is_relu = np.array([isinstance(each, Relu) for each in model.activations], dtype=bool)
    is_relu = is_relu[circuit.layers]
    if not np.isfinite([lower, upper]).all():
        raise ms.InputError("the neurons' bounds overflow double precision; try a smaller radius")
    # A range that is mostly rounding error must not be blown up to size 1.
    spans = np.maximum((upper - lower) / 2, 2.0**26 * circuit.inner.radius[:, 0])
    units = np.ldexp(1.0, np.frexp(spans)[1].clip(-400, 400))
    least, most, anchors = _ranges(model, circuit, hidden, slopes)
    least = np.where(is_relu, 0.0, (Enclosure.exact(least) / Enclosure.exact(units)).lower)
    most = (Enclosure.exact(np.where(is_relu, upper, most)) / Enclosure.exact(units)).upper
    floor, ceiling = Enclosure.exact(least), Enclosure.exact(most)
    named = {}
    if declare:
        dx = ms.variables("dx", circuit.inputs, lower=-1, upper=1)
        # As floats, some of these bounds would be taken for typed decimals.
        z = ms.variables("z", len(units), lower=fractions(least), upper=fractions(most))
    else:
        dx, z = ms.variables("dx", circuit.inputs), ms.variables("z", len(units))
        named["range"] = ((z - floor) * (ms.as_polynomial(ceiling) - z)).expand() >= 0
        named |= {} if domain.is_round else {"input box": dx * dx <= 1}
    named |= {f"input {number}": own for number, own in enumerate(domain.constraints(dx))}
    terms = ms.concatenate([[1], dx, z])
    scales = np.append(np.ones(1 + circuit.inputs), units)
    received = circuit.inner.scaled(scales / units[:, None]) @ terms
    bent, smooth = (received[is_relu], z[is_relu]), (received[~is_relu], z[~is_relu])
    lowest = (Enclosure.exact(lower) / Enclosure.exact(units)).lower
    ends = Enclosure.exact(lowest[is_relu]), ceiling[is_relu]
    _, above, complementary, triangle = encodings.relu(*bent, ends)
    start = (own[~is_relu] / Enclosure.exact(units[~is_relu]) for own in anchors)
    (sector,) = encodings.slope(*(own - first for own, first in zip(smooth, start, strict=True)))
    named |= {
        "above": above,
        "triangle": triangle,
        "complementary": complementary,
        "sector": sector,
    }
    outputs = circuit.outer.scaled(scales) @ terms
    return Lifted(dx, z, received, outputs, named, circuit, units, least, not declare)


def _centred(circuit: Circuit, domain: Domain) -> Circuit:
    """In dx."""
    columns, moving = circuit.matrix[:, 1 : 1 + circuit.inputs], domain.radii > 0
    constants = circuit.matrix[:, 0] + enclose_product(columns, domain.anchor)
    return circuit.with_inputs(
        columns[:, moving] * Enclosure.exact(domain.radii[moving]), constants
    )


def _ranges(
    model: Model, circuit: Circuit, bounds: Sequence[Interval], slopes: Sequence[Interval]
) -> tuple[Floats, Floats, tuple[Enclosure, Enclosure]]:
    """Of w = (activation(a) - lo a) / (hi - lo), which rises with a; and a point of its graph."""
    found = [Enclosure.exact(np.zeros((4, 0)))]
    for number, activation in enumerate(model.activations):
        chosen = circuit.neurons[circuit.layers == number]
        (lower, upper), (lowest, highest) = (
            (Enclosure.exact(end[chosen]) for end in pair)
            for pair in (bounds[number], slopes[number])
        )
        points = Enclosure.exact([lower.mid, upper.mid, lower.mid / 2 + upper.mid / 2])
        values = (activation.enclose(points) - points * lowest) / (highest - lowest)
        found.append(Enclosure.concatenate([values, points[2:]]))
    whole = Enclosure.concatenate(found, axis=1)
    return whole[0].lower, whole[1].upper, (whole[3], whole[2])
