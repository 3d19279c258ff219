"""LipSDP by its recursion, against the solver's value and against Jacobians."""

import numpy as np
import pytest
from graph_networks import random_cnn, random_graph
from marks import slow
from networks import random_network
from onnx_models import chain, step, weights

import nnpop
from nnpop.formulations.layerwise.queries import Layerwise
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.lipschitz_constants.multipliers import MultiplierSearch, first_multipliers


def steepest_seen(network, count=60):
    points = 3 * np.random.default_rng(0).normal(size=(count, network.sizes[0]))
    return max(np.linalg.norm(network.jacobian(point), 2) for point in points)


@pytest.mark.parametrize("norms", [(2, 2), ("inf", "inf"), (2, "inf")])
@pytest.mark.parametrize(
    "network",
    [random_network(1, (5, 8, 7, 3)), random_network(2, (9, 4, 6, 2), "gelu"), random_graph(3)[0]],
    ids=repr,
)
def test_it_reaches_the_value_of_the_sdp(network, norms):
    layerwise, whole = (
        nnpop.lipschitz(network, norms[0], output_norm=norms[1], method=method, points=False)
        for method in ("layerwise", "shor")
    )
    assert whole.bound * (1 - 1e-6) <= layerwise.bound <= whole.bound * 1.005


@pytest.mark.parametrize("seed", [*range(6), *slow(*range(6, 120))])
def test_no_multipliers_for_channels_prove_less_than_a_jacobian(seed):
    network = random_cnn(seed, ["relu", "tanh", "silu", "abs"][seed % 4])
    query = LipschitzQuery.of(network, 2, None, None, None)
    layerwise = Layerwise.of(query, is_by_channel=True)
    start = first_multipliers(layerwise.recursion)
    *_, last = MultiplierSearch(layerwise.recursion).trials(start, 1e-3)
    witness = nnpop.lipschitz(network, 2, method="product").value
    least = max(steepest_seen(network), witness)
    (best,) = layerwise.proved(last.multipliers).values()
    assert least <= best == pytest.approx(last.estimate * layerwise.recursion.factor, rel=1e-6)
    rng = np.random.default_rng(seed)
    for _ in range(5):
        shaken = last.multipliers * np.exp(rng.normal(size=len(start)) * rng.choice([0.01, 1]))
        assert least <= min(layerwise.proved(shaken).values())


@pytest.mark.parametrize("norm", [1, 2, "inf"])
@pytest.mark.parametrize("seed", [1, *slow(0, 2, 3, 4, 5)])
def test_auto_is_never_looser_than_the_product(seed, norm):
    network = random_cnn(seed)
    product = nnpop.lipschitz(network, norm, method="product")
    found = nnpop.lipschitz(network, norm, time_limit=0.3)
    assert product.value <= found.bound <= product.bound


def saved(model, tmp_path):
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    return tmp_path / "model.onnx"


@pytest.mark.parametrize("norm", [2, "inf"])
def test_case_57_max_pooling_has_the_constant_one(norm, tmp_path):
    model = chain([1, 3, 8, 8], step("MaxPool", kernel_shape=[2, 2], strides=[2, 2]))
    result = nnpop.lipschitz(saved(model, tmp_path), norm)
    assert (result.status, result.bound) == ("optimal", pytest.approx(1))


def test_case_58_a_convolution_has_its_norm(tmp_path):
    model = chain([1, 8, 12, 12], step("Conv", weights(8, 8, 3, 3)))
    network = nnpop.load(saved(model, tmp_path))
    norm = np.linalg.norm(network(np.eye(network.sizes[0])), 2)
    result = nnpop.lipschitz(network, 2)
    assert result.status == "optimal"
    assert result.value <= norm * (1 + 1e-12) <= result.bound * (1 + 2e-12)


@pytest.mark.parametrize("network", [random_network(0, (4, 9, 9, 2), "tanh"), random_cnn(1)])
def test_case_62_a_network_less_itself_is_constant(network):
    result = nnpop.lipschitz(network - network, 2)
    assert (result.status, result.bound) == ("optimal", pytest.approx(0, abs=1e-290))


def test_a_deep_chain_has_its_published_value(data):
    result = nnpop.lipschitz(data / "glipsdp/glipsdp_w64_d16.npz", 2, method="lipsdp")
    assert 0.014630 <= result.bound <= 0.014631 * 1.002
