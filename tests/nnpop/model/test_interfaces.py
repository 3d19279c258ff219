"""The one network that stands for tied or normalised inputs, and for several networks."""

import numpy as np
import pytest

import momentsos as ms
import nnpop
from momentsos.files.layouts import first_difference
from momentsos.rigorous import Enclosure
from nnpop.certificates.networks import network_of, network_record
from nnpop.model.affine import Affine
from nnpop.model.composites import Product
from nnpop.model.graph import INPUT, Graph
from nnpop.model.models import normalized

TWO_NETWORKS = """
(vnnlib-version <2.0>)
(declare-network f (declare-input A Real [2]) (declare-output Y Real [1]))
(declare-network g (declare-input B Real [2]) (declare-output Z Real [1]))
(assert (and (<= 0 A[0] 1) (<= 0 A[1] 2) (== A[0] B[1]) (== A[1] B[0])))
"""


def product_of_inputs():
    graph = Graph(2)
    factors = [graph.add(Affine.selection(np.array([each]), 2), INPUT) for each in range(2)]
    graph.add(Product(), *factors)
    return nnpop.Network.of_graph(graph)


def test_ties_that_simplify_a_graph_leave_its_certificate_valid(tmp_path):
    prop, proof = tmp_path / "p.vnnlib", tmp_path / "proof.npz"
    prop.write_text(
        "(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real)"
        "(assert (and (<= -1 X_0 1) (= X_0 X_1) (> Y_0 1.25)))"
    )
    network = product_of_inputs()
    assert nnpop.verify(network, prop, certificate=proof).verdict == "unsat"
    assert nnpop.check(proof, network=network, property=prop).valid


@pytest.mark.parametrize("std", [1, 0.3])
def test_a_normalised_graph_is_the_one_that_a_certificate_restores(std):
    network = normalized(product_of_inputs(), Enclosure.exact([0, 0]), Enclosure.exact([std, std]))
    stored = network_of(network_record(network))
    assert first_difference(network_record(stored), network_record(network), "network") is None
    assert network([2, 3]) == pytest.approx(6 / std**2)


@pytest.mark.parametrize(("gap", "verdict"), [(0.9, "sat"), (1.1, "unsat")])
def test_each_network_reads_its_own_tied_inputs(tmp_path, gap, verdict):
    prop = tmp_path / "p.vnnlib"
    prop.write_text(f"{TWO_NETWORKS} (assert (not (<= (- Y[0] Z[0]) {gap})))")
    first_input = nnpop.Network([[[1, 0]], [[1]]])
    assert nnpop.verify(first_input, prop, others={"g": first_input}).verdict == verdict
    with pytest.raises(ms.InputError, match="network g too"):
        nnpop.verify(first_input, prop)
