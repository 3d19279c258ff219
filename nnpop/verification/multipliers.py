"""The multipliers of the linear matrix inequality of Fazlyab, Morari and Pappas.

That inequality is the dual of the order-1 relaxation, so they are read from its certificate.
"""

from dataclasses import dataclass

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from nnpop.formulations.circuit import Neuron
from nnpop.formulations.lift import Lifted


@dataclass(frozen=True)
class Multipliers:
    """bound - function - sum(weights[name] @ constraints[name]) is a nonnegative quadratic.

    The constraints are in the variables of `lift`. Those named "complementary" are equalities, with
    weights of any sign; all others are nonnegative, and so are their weights.
    """

    weights: dict[str, Floats]
    constraints: dict[str, ms.Polynomial]
    neurons: list[Neuron]
    """The unstable ones, which the variables z stand for."""


def multipliers_of(lifted: Lifted, result: ms.Result) -> Multipliers | None:
    identity = result.certificate and result.certificate.identity
    if not result.certificate or not identity:
        return None
    problem = result.certificate.problem
    found = np.zeros(problem.inequalities.size + 1), np.zeros(problem.equalities.size)
    for squares in identity.squares:
        found[0][squares.constraints[:, 0]] = squares.factors[:, 0, 0] ** 2
    for multiples in identity.multiples:
        found[1][multiples.equalities] = multiples.coefficients[:, 0]
    weights, starts = {}, [0, 0]
    for name, constraint in lifted.named.items():
        kind, size = int(constraint.is_equality), constraint.expression.size
        weights[name] = found[kind][starts[kind] : starts[kind] + size]
        starts[kind] += size
    constraints = {name: own.expression.ravel() for name, own in lifted.named.items()}
    neurons = zip(lifted.circuit.layers.tolist(), lifted.circuit.neurons.tolist(), strict=True)
    return Multipliers(weights, constraints, list(neurons))
