"""Problems whose maximum is at least a Lipschitz constant.

t is a change of the inputs, of norm at most 1, and v lists the changes of the unstable neurons. The
objective is the change of the one output, or its product with a vector u of dual norm at most 1. A
linear function peaks at a corner, so a vector of l-inf norm 1 consists of spins, and one of l1 norm
1 has a single entry.

A certificate names its problem and the checker states it again, so the variables and constraints
of each form, and their order, are part of the file format.
"""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats, Ints
from momentsos.rigorous import Enclosure, enclose_product, exact_values, row_norms_above
from momentsos.rigorous.norms import compressed
from nnpop import encodings
from nnpop.encodings import Constraints
from nnpop.formulations.circuit import Circuit
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.formulations.tangent_scales import equilibrium_bounds, tangent_bounds, typical_exponents
from nnpop.model.costs import afford
from nnpop.model.norms import dual_norm

FORMULATIONS = ("slope", "derivative")
_CELLS_PER_TERM = 20
"""Doubles that are held for each term of a polynomial while it is multiplied out."""


class LipschitzForm(StrEnum):
    """A way to state the problem, by the name that a certificate gives it."""

    SCALED_SLOPE = "scaled slope"
    SLOPE = "slope"
    DERIVATIVE = "derivative"
    DERIVATIVE_WITH_SIGNS = "derivative with signs"
    PRUNED_DERIVATIVE = "pruned derivative"
    MULTILINEAR = "multilinear"

    @staticmethod
    def of(formulation: str) -> "LipschitzForm":
        """The fullest form, with a box on every variable, of one of the `FORMULATIONS`."""
        is_slope = formulation == "slope"
        return LipschitzForm.SLOPE if is_slope else LipschitzForm.DERIVATIVE_WITH_SIGNS


@dataclass(frozen=True)
class ScaledSlope:
    """The slope formulation for order 1, where every variable is of about size 1 and has no box."""

    problem: ms.Problem
    circuit: Circuit
    exponents: Ints
    """The unit of each input and each neuron is 2 to this power."""
    changes: ms.Polynomial
    received: ms.Polynomial
    """What each neuron gives and what it receives, in its own unit."""
    slope_conditions: ms.Constraint


def boxed_problem(query: LipschitzQuery, part: Part, form: LipschitzForm) -> ms.Problem:
    """The problem of a part, in any form but the scaled one, which `scaled_slope` states."""
    assert form is not LipschitzForm.SCALED_SLOPE
    circuit = query.tangents(part)
    if form is LipschitzForm.SLOPE:
        return slope_problem(circuit, *query.norms)
    if form is LipschitzForm.MULTILINEAR and circuit.margin is None:
        return multilinear_problem(circuit.pruned(), *query.norms)
    if form is LipschitzForm.PRUNED_DERIVATIVE:
        circuit = circuit.pruned()
    problem = derivative_problem(circuit, *query.norms)
    if form is LipschitzForm.DERIVATIVE_WITH_SIGNS and query.has_signs:
        return problem.subject_to(sign_constraints(query))
    return problem


def compact(circuit: Circuit, norm: float, output_norm: float = 2) -> Circuit:
    """A circuit of the same constant or a hair more, with no more inputs than neurons read."""
    circuit = circuit.pruned().with_fewer_inputs(is_round=norm == 2)
    if output_norm == 2 and len(circuit.outer.mid) > circuit.outer.mid.shape[1]:
        return circuit.with_outputs(compressed(circuit.outer.transposed()).transposed())
    return circuit


def scaled_slope(
    circuit: Circuit, norm: float, exponents: Ints | None = None, output_norm: float = 2
) -> ScaledSlope:
    """State the scaled slope form of a `compact` circuit, by default in its typical units."""
    if exponents is None:
        exponents = typical_exponents(circuit, norm)
    units = np.ldexp(1.0, exponents)
    t, on_inputs = _unit_vector("t", circuit.inputs, norm, 1 / units[0])
    v = ms.variables("v", len(circuit.neurons))
    both = ms.concatenate([t, v])
    received = circuit.inner[:, 1:].scaled(units / units[circuit.inputs :, None]) @ both
    objective, on_outputs = _objective(circuit.outer[:, 1:].scaled(units) @ both, output_norm)
    conditions = v * (received - v) >= 0
    problem = ms.maximize(objective, [on_inputs, on_outputs, conditions])
    return ScaledSlope(problem, circuit, exponents, v, received, conditions)


def slope_problem(circuit: Circuit, norm: float, output_norm: float = 2) -> ms.Problem:
    """The problem in which each neuron meets the slope condition."""
    t, constraints = _unit_vector("t", circuit.inputs, norm)
    v = _boxed("v", tangent_bounds(circuit, norm))
    both = ms.concatenate([t, v])
    objective, more = _objective(circuit.outer[:, 1:] @ both, output_norm)
    return ms.maximize(
        objective, [constraints, more, encodings.slope(circuit.inner[:, 1:] @ both, v)]
    )


def derivative_problem(circuit: Circuit, norm: float, output_norm: float = 2) -> ms.Problem:
    """A spin s says whether a neuron is on. A change that is multiplied again is a variable."""
    t, constraints = _unit_vector("t", circuit.inputs, norm)
    if circuit.margin is not None:
        return _adjoint_problem(circuit, t, output_norm).subject_to(constraints)
    is_named = circuit.is_read | (len(circuit.outer.mid) > 1)
    on = _switches(circuit)
    v = _boxed("v", tangent_bounds(circuit, norm)[is_named])
    both = ms.concatenate([t, v])
    columns = circuit.columns(is_named)[1:]
    received = circuit.inner[:, columns] @ both
    last = on[~is_named] * received[~is_named]
    changes = circuit.outer[:, 1 + circuit.inputs + np.flatnonzero(~is_named)] @ last
    objective, more = _objective(changes + circuit.outer[:, columns] @ both, output_norm)
    return ms.maximize(objective, [constraints, more, _gated(v, on[is_named], received[is_named])])


def _adjoint_problem(circuit: Circuit, t: ms.Polynomial, output_norm: float) -> ms.Problem:
    """q = diag(y) r, where r - W' q = C' u."""
    assert circuit.margin is not None
    first = 1 + circuit.inputs
    count = len(circuit.outer.mid)
    u, constraints = _weights(count, output_norm) if count > 1 else (ms.as_polynomial([1]), [])
    drive = circuit.outer[:, first:].transposed()
    largest = drive if output_norm != 1 else Enclosure.exact(row_norms_above(drive, 1)[:, None])
    q = _boxed("q", equilibrium_bounds(largest, circuit.margin))
    r = drive @ u + circuit.inner[:, first:].transposed() @ q
    objective = q @ (circuit.inner[:, 1:first] @ t) + u @ (circuit.outer[:, 1:first] @ t)
    return ms.maximize(objective, [constraints, _gated(q, _switches(circuit), r)])


def multilinear_problem(circuit: Circuit, norm: float, output_norm: float = 2) -> ms.Problem:
    """The chain rule multiplied out: one more degree for each layer, and no other variable."""
    changes, constraints = _unit_vector("t", circuit.inputs, norm)
    on = _switches(circuit)
    terms = np.ones(circuit.inputs)
    for members in circuit.stages:
        weights = circuit.inner[members, 1 : 1 + len(changes)]
        terms = np.append(terms, 2 * (weights.mid != 0).dot(terms))
        cells = _CELLS_PER_TERM * len(circuit.outer.mid) * terms.sum()
        afford("the chain rule multiplied out", cells=cells)
        changes = ms.concatenate([changes, (on[members] * (weights @ changes)).expand()])
    objective, more = _objective(circuit.outer[:, 1:] @ changes, output_norm)
    return ms.maximize(objective, [constraints, more])


def sign_constraints(query: LipschitzQuery) -> Constraints:
    """Tie the spins to an input center + radii * dx of the domain, and to the ReLUs' values z."""
    circuit = query.circuit
    domain = query.domain
    assert domain is not None
    weights, offsets = received_on_box(query)
    is_read = circuit.is_read
    lower, upper = (end[is_read] for end in circuit.of_neurons(query.bounds))
    dx = _boxed("dx", np.ones(int(query.moving.sum())))
    z = ms.variables("z", len(upper), lower=0, upper=_as_computed(upper.clip(min=0)))
    of_neurons = circuit.inner[:, circuit.columns(is_read)[1 + circuit.inputs :]]
    received = weights @ dx + of_neurons @ z + offsets
    return [
        spins(circuit) * received >= 0,
        z == _switches(circuit)[is_read] * received[is_read],
        *encodings.relu(received[is_read], z, _if_finite(lower, upper))[1:],
        *(encodings.ball(dx) if domain.norm == 2 else []),
    ]


def weighed_signs_problem(query: LipschitzQuery, part: Part, multipliers: Floats) -> ms.Problem:
    """The derivative problem in spins, with its sign constraints moved into the objective.

    The multipliers must not be negative. The objective is linear in dx, so it peaks at a corner.
    """
    circuit = query.tangents(part)
    weights, offsets = received_on_box(query)
    received = weights @ ms.variables("dx", int(query.moving.sum()), domain="spin") + offsets
    on, off = (_as_computed(row) for row in multipliers)
    switches = _switches(circuit)
    slacks = (switches * on + (switches - 1) * off) @ received
    return ms.maximize(derivative_problem(circuit, *query.norms).objective + slacks)


def received_on_box(query: LipschitzQuery) -> tuple[Enclosure, Enclosure]:
    """A and b: from the input center + radii * dx, the unstable neurons receive A dx + b."""
    circuit = query.circuit
    domain = query.domain
    assert domain is not None
    of_inputs = circuit.inner[:, 1 : 1 + circuit.inputs]
    weights = (of_inputs * Enclosure.exact(domain.radii))[:, query.moving]
    return weights, circuit.inner[:, 0] + enclose_product(of_inputs, domain.anchor)


def _if_finite(lower: Floats, upper: Floats) -> tuple[Enclosure, Enclosure] | None:
    is_finite = np.isfinite([lower, upper]).all()
    return (Enclosure.exact(lower), Enclosure.exact(upper)) if is_finite else None


def spins(circuit: Circuit) -> ms.Polynomial:
    """The derivative formulation's variables s: 1 for a neuron that is on, and -1 for one off."""
    return ms.variables("s", len(circuit.neurons), domain="spin")


def _switches(circuit: Circuit) -> ms.Polynomial:
    return (1 + spins(circuit)) / 2


def _gated(v: ms.Polynomial, on: ms.Polynomial, received: ms.Polynomial) -> Constraints:
    """v = on * received. The other two follow from that, but not at order 1."""
    return [v == on * received, v * (received - v) == 0, on * v == v]


def _as_computed(bounds: Floats) -> Any:
    """As floats, some would be taken for typed decimals, and change what a certificate is of."""
    return exact_values(Enclosure.exact(bounds))


def _boxed(name: str, bounds: Floats) -> ms.Polynomial:
    return ms.variables(name, len(bounds), lower=_as_computed(-bounds), upper=_as_computed(bounds))


def _unit_vector(
    name: str, size: int, norm: float, radius: float = 1.0
) -> tuple[ms.Polynomial, Constraints]:
    if norm == math.inf:
        return ms.variables(name, size, domain="spin"), []
    vector = ms.variables(name, size)
    constraints = encodings.ball(vector, radius=Enclosure.exact(radius))
    if norm == 1 and size > 1:
        afford("the corners of an l1 ball", cells=_CELLS_PER_TERM * size**2)
        first, second = np.triu_indices(size, 1)
        constraints.append(vector[first] * vector[second] == 0)
    return vector, constraints


def _weights(count: int, output_norm: float) -> tuple[ms.Polynomial, Constraints]:
    return _unit_vector("u", count, dual_norm(output_norm))


def _objective(changes: ms.Polynomial, output_norm: float) -> tuple[ms.Polynomial, Constraints]:
    if len(changes) == 1:
        return changes[0], []
    u, constraints = _weights(len(changes), output_norm)
    return u @ changes, constraints
