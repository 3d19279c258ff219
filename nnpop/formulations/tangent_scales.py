"""How large each tangent variable is: a typical size to scale by, and a proved bound."""

import numpy as np

from momentsos.arrays import Floats, Ints
from momentsos.rigorous import Enclosure, enclose_product, spectral_norm_above
from momentsos.rigorous.products import product
from nnpop.bounds.operator_norms import norms_above
from nnpop.formulations.circuit import Circuit
from nnpop.model.norms import dual_norm

_RANK = 8
_SWEEPS = 6
"""Of the power method, which need only be right to within a factor of two."""
LARGEST_EXPONENT = 400
"""Of a unit, so that the product of two stays within double precision."""


def typical_exponents(circuit: Circuit, norm: float) -> Ints:
    """The binary logarithms of about the sizes of the inputs and neurons in the order-1 relaxation.

    Those grow exponentially with depth, at a rate that no norm predicts, and each wrong digit
    costs the solver iterations. A few sweeps of a power method find the rate.
    """
    inputs = circuit.inputs
    inner = circuit.inner.mid[:, 1:]
    variances = np.append(
        np.full(inputs, 1 if norm == np.inf else 1 / inputs), np.zeros(len(inner))
    )
    vectors = _power_method(circuit, norm)
    for members in circuit.stages:
        # Within a layer, sizes follow the norms of the rows.
        shares = np.square(inner[members]) @ variances
        shares += 1e-6 * shares.mean() if circuit.margin is None else shares.mean()
        total = np.square(vectors[inputs:][members]).sum()
        variances[inputs:][members] = shares * (total / shares.sum() if total > 0 else 1)
    exponents = np.nan_to_num(np.log2(variances) / 2).clip(-LARGEST_EXPONENT, LARGEST_EXPONENT)
    return np.asarray(np.round(exponents), dtype=np.int64)


def _power_method(circuit: Circuit, norm: float) -> Floats:
    """A row for each variable. Each neuron turns as far toward its gradient as its slopes allow."""
    inputs = circuit.inputs
    inner = circuit.inner.mid[:, 1:]
    outer = circuit.outer.mid[:, 1:]
    gradients = np.random.default_rng(0).standard_normal((inner.shape[1], _RANK))
    vectors = np.zeros_like(gradients)
    received = np.zeros((len(inner), _RANK))

    def turned(rows: Floats, toward: Floats) -> Floats:
        return np.asarray((rows + np.linalg.norm(rows, axis=1)[:, None] * _unit(toward, 1)) / 2)

    if circuit.margin is not None:
        responses = np.linalg.solve(np.eye(len(inner)) - inner[:, inputs:], inner[:, :inputs])
        outer = outer[:, :inputs] + outer[:, inputs:] @ responses
    for _ in range(_SWEEPS):
        vectors[:inputs] = _unit(gradients[:inputs], 1 if norm == np.inf else None)
        if circuit.margin is not None:
            vectors[inputs:] = responses @ vectors[:inputs]
            gradients[:inputs] = outer.T @ _unit(outer @ vectors[:inputs], None)
            continue
        for members in circuit.stages:
            received[members] = product(inner[members], vectors)
            vectors[inputs:][members] = turned(received[members], gradients[inputs:][members])
        gradients = outer.T @ _unit(outer @ vectors, None)
        for members in reversed(circuit.stages):
            gradients += inner[members].T @ turned(gradients[inputs:][members], received[members])
    return vectors


def _unit(rows: Floats, axis: int | None) -> Floats:
    return np.asarray(rows / np.linalg.norm(rows, axis=axis, keepdims=True).clip(min=1e-300))


def tangent_bounds(circuit: Circuit, norm: float) -> Floats:
    """Bounds on the absolute value of each w, when the inputs change by at most 1."""
    first = 1 + circuit.inputs
    of_inputs = circuit.inner[:, 1:first]
    of_neurons = circuit.inner[:, first:]
    direct = norms_above(of_inputs, dual_norm(norm))
    if circuit.margin is not None:
        return equilibrium_bounds(
            of_inputs if norm == 2 else Enclosure.exact(direct[:, None]), circuit.margin
        )
    bounds = np.zeros(len(direct))
    for members in circuit.stages:
        carried = enclose_product(of_neurons[members], Enclosure(0 * bounds, bounds))
        bounds[members] = (carried + Enclosure.exact(direct[members])).upper
    return bounds


def equilibrium_bounds(drive: Enclosure, margin: float) -> Floats:
    """The state of a monotone equilibrium is at most the norm of its drive over the margin."""
    norm = Enclosure.exact(spectral_norm_above(drive) if drive.mid.size else 0.0)
    return np.full(len(drive.mid), (norm / Enclosure.exact(margin)).upper)
