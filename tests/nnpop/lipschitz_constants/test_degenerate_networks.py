"""Networks with weights of -1, 0 and 1, whose neurons tie, cancel and sit at their kinks.

Their Jacobians are exact in floats, so the bounds are compared with no tolerance.
"""

import numpy as np
import pytest
from marks import slow

import nnpop
from nnpop.model.activations import Abs, Clip
from nnpop.model.affine import Affine
from nnpop.model.composites import Maxima, Product
from nnpop.model.graph import INPUT, Graph, Sum

SEEDS = [*range(4), *slow(*range(4, 100))]


def degenerate_network(seed, scale):
    rng = np.random.default_rng(seed)
    graph = Graph(2)

    def affine(size, operand, factor=1.0):
        rows = rng.integers(-1, 2, (size, graph.nodes[operand].size + 1))
        rows[-1] = rng.choice([-1, 1]) * rows[0]
        return graph.add(Affine.of(factor * rows[:, :-1], factor * rows[:, -1]), operand)

    for _ in range(2):
        operations = [
            nnpop.Relu(),
            nnpop.Relu(),
            Abs(),
            Clip(0, 1),
            Maxima(rng.integers(0, 4, (3, 2))),
        ]
        received = graph.add(Sum(), affine(4, graph.output), affine(4, INPUT))
        graph.add(operations[rng.integers(len(operations))], received)
    affine(3, graph.output, scale)
    return nnpop.Network.of_graph(graph)


def question(seed):
    """A network, a domain, and the Jacobians at points of that."""
    rng = np.random.default_rng(seed)
    network = degenerate_network(seed, 2.0 ** rng.choice([-300, -27, 0, 27, 300]))
    domain = [nnpop.Box([-1, 0], [1, 2]), nnpop.Box([0, 0], [1, 1e-9]), None][seed % 3]
    points = 3 * rng.normal(size=(60, 2))
    if domain is not None:
        points = domain.center + domain.radii * rng.uniform(-1, 1, (60, 2))
    return network, domain, np.array([network.jacobian(point) for point in points])


@pytest.mark.parametrize("seed", SEEDS)
def test_no_bound_is_below_a_jacobian(seed, tmp_path):
    network, domain, seen = question(seed)
    path = tmp_path / "proof"
    for norms, least in [
        ((1, 1), np.abs(seen).sum(axis=1).max()),
        ((1, "inf"), np.abs(seen).max()),
        (("inf", "inf"), np.abs(seen).sum(axis=2).max()),
    ]:
        result = nnpop.lipschitz(
            network, norms[0], output_norm=norms[1], domain=domain, time_limit=0.1, certificate=path
        )
        assert max(least, result.value) <= result.bound
        assert nnpop.check(path).bound == pytest.approx(result.bound, rel=1e-6, abs=1e-290)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_jacobian_is_between_the_bounds(seed, tmp_path):
    network, domain, seen = question(seed)
    path = tmp_path / "proof"
    lower, upper = nnpop.jacobian_bounds(network, domain, time_limit=0.1, certificate=path)
    assert ((lower <= seen) & (seen <= upper)).all()
    assert nnpop.check(path)


@pytest.mark.parametrize("method", ["product", "auto"])
def test_a_product_with_a_constant_first_factor_is_not_constant(method):
    graph = Graph(1)
    graph.add(Product(), graph.add(Affine.of([[0.0]], [2.0]), INPUT), INPUT)
    result = nnpop.lipschitz(nnpop.Network.of_graph(graph), 2, lower=0, upper=1, method=method)
    assert result.bound >= 2
