from dataclasses import replace
from fractions import Fraction

import clarabel
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from marks import slow
from networks import (
    exact_constant,
    exact_squared_quotient,
    points_in,
    random_domain,
    random_mondeq,
    random_network,
)
from scipy import linalg, sparse

import momentsos as ms
import nnpop

seeds = st.integers(0, 10**6)
norms = st.sampled_from([2, "inf"])
kinds = st.sampled_from(["global", "box", 2, "inf"])
SHARED_METHODS = [
    {"method": "auto", "time_limit": 0.5},
    {"method": "shor", "formulation": "slope"},
    {"method": "shor", "formulation": "derivative"},
    {"method": "sublevel", "formulation": "slope", "level": 3},
    {"method": "sublevel", "formulation": "derivative", "level": 3, "depth": 2},
    {"method": "sublevel", "rounds": 1},
    {"method": "lipsdp"},
    {"method": "lipopt", "degree": 3, "time_limit": 1},
    {"method": "sampling", "samples": 200},
]


def assert_encloses(model, norm, domain, constant, **options):
    result = nnpop.lipschitz(model, norm, domain=domain, **options)
    assert result.value <= constant * (1 + 1e-9) + 1e-12
    assert domain is None or all(map(domain.contains, result.witness))
    if options.get("method") == "sampling":
        assert (result.status, result.bound) == ("estimate", None)
    else:
        assert constant * (1 - 1e-12) <= result.bound
    return result


@pytest.mark.parametrize(
    "options",
    [*SHARED_METHODS, *({"method": m} for m in ("product", "propagation", "layerwise"))],
    ids=str,
)
@pytest.mark.parametrize("depth", [2, *slow(1, 3, 4)])
@settings(max_examples=3)
@given(seeds, norms, kinds, st.sampled_from(["relu", nnpop.Relu(0.25)]))
def test_witness_and_bound_enclose_the_exact_constant(options, depth, seed, norm, kind, activation):
    rng = np.random.default_rng(seed + depth)
    sizes = [rng.integers(1, 4), *rng.integers(2, 3 + 3 // depth, depth), rng.integers(1, 3)]
    network = random_network(seed, sizes, activation)
    domain = random_domain(seed, kind, sizes[0])
    result = assert_encloses(
        network, norm, domain, exact_constant(network, norm, domain), **options
    )
    assert Fraction(result.value) ** 2 <= exact_squared_quotient(network, result.witness, norm)


@pytest.mark.parametrize(
    "options", [*SHARED_METHODS[:2], *slow(*SHARED_METHODS[2:]), {"method": "pabbaraju"}], ids=str
)
@settings(max_examples=5)
@given(seeds, norms, kinds)
def test_the_same_for_mondeqs(options, seed, norm, kind):
    sizes = np.random.default_rng(seed).integers(1, [4, 5, 3])
    model = random_mondeq(seed, sizes)
    domain = random_domain(seed, kind, sizes[0])
    result = assert_encloses(model, norm, domain, exact_constant(model, norm, domain), **options)
    rise, run = (
        np.linalg.norm(np.subtract(*x), float(norm))
        for x in (model(result.witness), result.witness)
    )
    assert result.value == pytest.approx(rise / run, rel=1e-5, abs=1e-9)


@pytest.mark.slow
@settings(max_examples=12)
@given(seeds, norms, kinds, st.booleans())
def test_the_search_finds_the_steepest_region_of_small_networks(seed, norm, kind, is_implicit):
    model = random_mondeq(seed, (3, 4, 2)) if is_implicit else random_network(seed, (3, 4, 3, 2))
    domain = random_domain(seed, kind, 3)
    result = nnpop.lipschitz(model, norm, domain=domain, method="shor", formulation="slope")
    assert result.value >= 0.97 * exact_constant(model, norm, domain)


@pytest.mark.parametrize("norm", [2, "inf"])
@pytest.mark.parametrize("model", [random_network(1, (7, 6, 2)), random_mondeq(1, (6, 5, 2))])
def test_auto_closes_the_gap_where_every_pattern_is_reachable(model, norm):
    result = nnpop.lipschitz(model, norm)
    assert result.status == "optimal"
    assert result.bound == pytest.approx(exact_constant(model, norm), rel=2e-5)


@pytest.mark.slow
@settings(max_examples=4)
@given(seeds, norms, kinds)
def test_auto_is_no_looser_than_a_baseline(seed, norm, kind):
    network = random_network(seed, (2, 3, 3, 1))
    domain = random_domain(seed, kind, 2)
    bounds = {
        method: nnpop.lipschitz(network, norm, domain=domain, method=method, time_limit=2).bound
        for method in ("auto", "product", "propagation", "lipsdp", "lipopt", "shor")
    }
    assert bounds["auto"] <= min(bounds.values()) * (1 + 2e-5) + 1e-9


@pytest.mark.parametrize("norm", [2, "inf"])
def test_one_output_and_a_difference(norm):
    network = random_network(3, (2, 4, 3))
    for options, weights in ({"output": 2}, [0, 0, 1]), ({"output": 2, "minus": 0}, [-1, 0, 1]):
        constant = exact_constant(network, norm, None, weights)
        result = assert_encloses(network, norm, None, constant, method="shor", **options)
        assert result.value == pytest.approx(constant, rel=1e-6)
        assert (result.output, list(result.results)) == (2, [2])
        assert ms.check(result.results[2].certificate)


def test_inputs_that_a_box_fixes_do_not_count():
    network = nnpop.Network([[[1, 100]], [[1]]], [[5], [0]])
    result = nnpop.lipschitz(network, 2, lower=[0, 1], upper=[1, 1])
    assert (result.status, result.bound) == ("optimal", pytest.approx(1))


@pytest.mark.parametrize("activation", ["tanh", "sigmoid"])
@pytest.mark.parametrize("method", [*slow("auto"), "shor", "lipopt", "propagation"])
@pytest.mark.parametrize("norm", [2, "inf"])
def test_smooth_activations_against_a_dense_grid(activation, method, norm):
    network = random_network(2, (2, 3, 2, 2), activation)
    ball = nnpop.Ball([0.3, -1], 0.7, norm)
    steepest = max(np.linalg.norm(network.jacobian(x), float(norm)) for x in points_in(ball, 600))
    result = nnpop.lipschitz(network, norm, domain=ball, method=method)
    assert 0.99 * steepest <= result.value <= 1.03 * steepest
    assert max(steepest, result.value) <= result.bound


def test_a_last_relu_on_positive_weights_has_their_norm():
    weight = np.random.default_rng(0).random((4, 3))
    result = nnpop.lipschitz(nnpop.Network([weight], [np.ones(4)], ["relu"]), 2)
    assert (result.status, result.bound) == ("optimal", pytest.approx(np.linalg.norm(weight, 2)))


@pytest.mark.parametrize("method", ["auto", "shor", "sublevel", "lipsdp", "lipopt"])
@pytest.mark.parametrize("norm", [2, "inf"])
def test_a_difference_of_two_relus_has_the_constant_1(method, norm):
    network = nnpop.Network([[[1], [1]], [[1, -1]]], [[1, 0], [0]])
    result = nnpop.lipschitz(network, norm, method=method)
    assert result.status == "optimal"
    assert result.value <= 1 <= result.bound


@pytest.mark.parametrize("options", SHARED_METHODS[:-1], ids=str)
@pytest.mark.parametrize("norm", [2, "inf"])
@pytest.mark.parametrize(
    ("weights", "constant"),
    [([np.zeros((2, 3)), [[1, 1]]], 0), ([[[1], [2]], [[0, 0]]], 0), ([[[-3]]], 3)],
)
def test_networks_with_nothing_to_relax(options, norm, weights, constant):
    result = assert_encloses(nnpop.Network(weights), norm, None, constant, **options)
    assert result.status == "optimal"


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize("sizes", [(4, 6, 6, 2), (5, 60, 60, 2)])
def test_the_bound_scales_with_the_weights(scale, sizes):
    network = random_network(0, sizes)
    scaled = nnpop.Network([scale * network.weights[0], *network.weights[1:]])
    plain, other = (nnpop.lipschitz(net, 2, method="shor").bound for net in (network, scaled))
    assert other / scale == pytest.approx(plain, rel=1e-5)


def lipsdp_by_clarabel(weights):
    """The published linear matrix inequality, in the multipliers and the squared constant."""
    first = linalg.block_diag(*weights[:-1])
    last = weights[-1]
    neurons = len(first)
    inputs = weights[0].shape[1]
    size = inputs + neurons
    received = np.pad(first, ((0, 0), (0, last.shape[1])))
    given = np.eye(size)[inputs:]
    rows, columns = np.tril_indices(size)

    def packed(matrix):
        return (matrix + matrix.T)[rows, columns] / np.where(rows == columns, 2, 2**0.5)

    terms = [np.outer(v, a - v) for v, a in zip(given, received, strict=True)]
    terms.append(-np.diag(np.arange(size) < inputs).astype(float))
    output = np.pad(last, ((0, 0), (size - last.shape[1], 0)))
    matrix = sparse.csc_array(
        np.vstack([np.transpose([*map(packed, terms)]), -np.eye(neurons + 1)])
    )
    rhs = np.append(-packed(output.T @ output), np.zeros(neurons + 1))
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    cones = [clarabel.PSDTriangleConeT(size), clarabel.NonnegativeConeT(neurons + 1)]
    zero = sparse.csc_array((neurons + 1,) * 2)
    cost = np.eye(neurons + 1)[-1]
    return clarabel.DefaultSolver(zero, cost, matrix, rhs, cones, settings).solve().obj_val ** 0.5


@pytest.mark.parametrize("solver", ["arrow", "lowrank", "interior"])
@pytest.mark.parametrize("sizes", [(12, 5, 3), (3, 6, 5, 4, 2), (4, 5, 5, 1)])
def test_lipsdp_agrees_with_another_solver(solver, sizes):
    network = random_network(4, sizes)
    result = nnpop.lipschitz(network, 2, method="lipsdp", solver=solver)
    assert result.method == "lipsdp"
    assert result.bound == pytest.approx(lipsdp_by_clarabel(network.weights), rel=1e-5)


@pytest.mark.slow
def test_a_deep_network_on_a_small_ball_keeps_its_digits():
    network = random_network(0, [20] * 26, "leaky_relu")
    result = nnpop.lipschitz(network, 2, center=1.0, radius=1e-7, method="shor")
    steepness = np.linalg.norm(network.jacobian(np.ones(20)), 2)
    assert result.value == pytest.approx(steepness, rel=1e-2)
    assert steepness <= result.bound < nnpop.lipschitz(network, 2, method="shor").bound / 10


@pytest.mark.parametrize("norm", [2, "inf"])
def test_a_network_too_large_for_one_sdp_is_solved_layer_by_layer(monkeypatch, norm):
    network = random_network(0, (6, 8, 8, 40, 8, 8, 8, 8, 2))
    whole = nnpop.lipschitz(network, norm, method="shor").bound
    estimate = ms.estimate
    asked = []

    def slow_if_large(variables, constraints, **sizes):
        asked.append(variables)
        found = estimate(variables, constraints, **sizes)
        return replace(found, seconds=1e6) if variables * constraints > 900 else found

    monkeypatch.setattr(ms, "estimate", slow_if_large)
    result = nnpop.lipschitz(network, norm)
    assert asked
    assert result.method == "layerwise"
    assert whole * (1 - 1e-6) <= result.bound < 1.02 * whole


@pytest.mark.parametrize("method", ["auto", "shor"])
@pytest.mark.parametrize("model", [random_network(0, (4, 5, 3)), random_mondeq(0, (3, 4, 2))])
def test_a_time_limit_leaves_a_bound_on_every_output(model, method):
    result = nnpop.lipschitz(model, "inf", method=method, time_limit=1e-6)
    assert result.stopped == "time limit"
    assert result.bound >= exact_constant(model, "inf")


def test_ctrl_c_leaves_a_bound_and_a_witness():
    def interrupt(progress):
        if progress.stage.startswith("branching"):
            raise KeyboardInterrupt

    network = random_network(0, (3, 5, 5, 1))
    result = nnpop.lipschitz(network, "inf", progress=interrupt)
    assert result.stopped == "interrupted"
    assert 0 < result.value <= exact_constant(network, "inf") * (1 + 1e-9) <= result.bound


@pytest.mark.parametrize("formulation", ["slope", "derivative"])
def test_a_problem_takes_constraints_and_higher_orders(formulation):
    network = nnpop.Network([[[1, 2], [1, -1]], [[1, 1]]])
    problem = nnpop.lipschitz_problem(network, norm=2, formulation=formulation)
    assert ms.solve(problem, order=2).bound == pytest.approx(5**0.5, rel=1e-5)
    along_first_input = problem.subject_to(ms.variables("t", 2)[1] == 0)
    assert ms.solve(along_first_input, order=2).bound == pytest.approx(2, rel=1e-5)


def test_sign_constraints_rule_out_a_pattern_that_the_domain_misses():
    network = nnpop.Network([[[1], [-1]], [[1, -1]]], [[-0.5, -0.5], [0]])
    assert nnpop.lipschitz(network, 2, center=0, radius=1, method="lipsdp").bound >= 2
    assert nnpop.lipschitz(network, 2, center=0, radius=1).bound == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"norm": 3}, "norm"),
        ({"output_norm": 0}, "output_norm"),
        ({"output": 2}, "output"),
        ({"minus": 1}, "minus"),
        ({"center": [0, 0]}, "radius"),
        ({"center": [0, 0, 0], "radius": 1}, "2 inputs"),
        ({"center": 0, "radius": -1}, "radius"),
        ({"center": 0, "radius": 0}, "single point"),
        ({"lower": 1, "upper": 0}, "above"),
        ({"center": 0, "radius": 1, "lower": 0, "upper": 1}, "one domain"),
        ({"method": "pabbaraju"}, "try product"),
        ({"method": "shor", "level": 4}, "sublevel"),
        ({"method": "product", "formulation": "slope"}, "formulation"),
        ({"degree": 3}, "lipopt"),
        ({"levle": 3}, "unknown option"),
    ],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises(ms.InputError, match=message):
        nnpop.lipschitz(random_network(0, (2, 2, 2)), **{"norm": 2} | options)


@pytest.mark.parametrize(
    ("name", "norm", "bound", "attained"),
    [
        ("chen/random_20_20.npz", "inf", 2.87919, 2.686),
        ("chen/mnist_784_500.npz", "inf", 17.84867, 15.1),
        ("chen/mondeq_784_87.npz", 2, 3.68106, 3.5),
        ("networks/lipsdp/mnist_weights.mat", 2, 24.3663, 22),
        ("networks/raghunathan/nips_pgd.npz", 2, 117.192, 55),
    ],
)
def test_published_values(data, name, norm, bound, attained):
    result = nnpop.lipschitz(nnpop.load(data / name), norm, method="shor")
    assert result.bound == pytest.approx(bound, rel=1e-5)
    assert result.value >= attained


@pytest.mark.slow
def test_lipopt_below_the_depth_and_beyond_memory():
    small = random_network(0, (2, 3, 3, 1))
    assert nnpop.lipschitz(small, 2, method="lipopt", degree=2).bound >= exact_constant(small, 2)
    with pytest.raises(ms.TooLargeError, match="lower degree"):
        nnpop.lipschitz(random_network(0, (30, 30, 30, 1)), "inf", method="lipopt", memory_limit=2)
