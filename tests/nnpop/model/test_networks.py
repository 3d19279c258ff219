import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import exact_outputs, points_in, random_domain, random_mondeq, random_network
from scipy import sparse
from scipy.optimize import linprog

import momentsos as ms
import nnpop
from nnpop import encodings

seeds, kinds = st.integers(0, 10**6), st.sampled_from(["box", 2, "inf"])
activations = st.sampled_from(["relu", "leaky_relu", "tanh", "sigmoid", None])


def model_with(activation, seed):
    sizes = (3, 6, 5, 4, 2)
    return random_network(seed, sizes, activation) if activation else random_mondeq(seed, (3, 6, 2))


@given(seeds, kinds, activations)
def test_neuron_bounds_hold_and_each_method_is_tighter(seed, kind, activation):
    model, domain = model_with(activation, seed), random_domain(seed, kind, 3)
    values, looser = model.preactivations(points_in(domain, 300)), None
    for method in ("interval", "crown", "optimized"):
        bounds = nnpop.neuron_bounds(model, domain, method)
        for (lower, upper), seen in zip(bounds, values, strict=True):
            assert (lower - 1e-10 <= seen).all()
            assert (seen <= upper + 1e-10).all()
        width = np.sum(bounds[-1][1] - bounds[-1][0])
        assert looser is None or width <= looser * (1 + 1e-9) + 1e-12
        looser = width


@given(
    seeds, st.sampled_from(["interval", "crown", "optimized"]), st.sampled_from([0, 1e-16, 1e-15])
)
def test_bounds_are_rounded_outward(seed, method, radius):
    network = random_network(seed, (3, 4, 4, 2), nnpop.Relu(0.1))
    point = np.random.default_rng(seed).normal(size=3)
    lower, upper = nnpop.neuron_bounds(network, nnpop.Box(point, point + radius), method)[-1]
    for corner in (point, point + radius):
        exact = exact_outputs(network, corner)
        assert all(float(a) <= b <= float(c) for a, b, c in zip(lower, exact, upper, strict=True))
    assert (upper - lower < 1e-11).all()


@settings(max_examples=10)
@given(seeds)
def test_optimized_slopes_come_near_the_triangle_lp(seed):
    network, box = random_network(seed, (4, 8, 1)), nnpop.Ball(np.zeros(4), 1)
    (lower, upper), (least, _) = nnpop.neuron_bounds(network, box)
    (first, last), (bias, offset) = network.weights, network.biases
    chords = (upper.clip(min=0) - lower.clip(min=0)) / (upper - lower)
    rows = np.block([[first, -np.eye(8)], [-chords[:, None] * first, np.eye(8)]])
    rhs = np.append(-bias, chords * (bias - lower) + lower.clip(min=0))
    best = linprog(np.append(np.zeros(4), last), rows, rhs, bounds=[(-1, 1)] * 4 + [(0, None)] * 8)
    assert best.fun - 0.05 * np.abs(last).sum() <= least[0] - offset[0] <= best.fun + 1e-9


@given(seeds, activations)
def test_jacobians_match_differences(seed, activation):
    model, point = model_with(activation, seed), np.random.default_rng(seed).normal(size=3)
    steps = 1e-6 * np.eye(3)
    differences = (model(point + steps) - model(point - steps)).T / 2e-6
    assert model.jacobian(point) == pytest.approx(differences, abs=1e-4)


@pytest.mark.parametrize("method", ["peaceman-rachford", "forward-backward"])
def test_fixed_points(method):
    model, points = random_mondeq(0, (3, 7, 2)), np.random.default_rng(0).normal(size=(5, 3))
    states = model.fixed_point(points, method)
    again = np.maximum(states @ model.feedback.matrix.T + model.injection(points), 0)
    assert states == pytest.approx(again, abs=1e-10)


@given(seeds)
def test_the_margin_is_just_below_the_least_eigenvalue(seed):
    model = random_mondeq(seed, (2, 5, 1))
    operator = np.eye(5) - model.feedback.matrix
    assert 0 < np.linalg.eigvalsh(operator + operator.T)[0] / 2 - model.margin < 1e-10


@pytest.mark.parametrize("feedback", [np.eye(2), [[0, 3], [0, 0]]])
def test_a_feedback_that_is_not_monotone_is_refused(feedback):
    with pytest.raises(ms.InputError, match="not strongly monotone"):
        nnpop.MonDEQ(feedback, np.eye(2), None, np.eye(2))


def test_sparse_weights():
    dense = random_network(0, (3, 4, 2))
    network = nnpop.Network([sparse.coo_array(weight) for weight in dense.weights], dense.biases)
    assert network([1, 2, 3]) == pytest.approx(dense([1, 2, 3]))


@pytest.mark.parametrize("kind", ["box", 2, "inf"])
def test_encodings_give_the_maximum_of_a_mondeq(kind):
    model, domain = random_mondeq(3, (2, 2, 1)), random_domain(1, kind, 2)
    x, z = ms.variables("x", 2, lower=-9, upper=9), ms.variables("z", 2, lower=0, upper=20)
    constraints = [encodings.within(x, domain), encodings.equilibrium(model, x, z)]
    result = ms.solve(ms.maximize(model.head.matrix[0] @ z + model.head.bias.mid[0], constraints))
    assert result.status == "optimal"
    assert result.value == pytest.approx(model(points_in(domain, 20000)).max(), abs=2e-3)


@pytest.mark.parametrize("clarke", [False, True])
@pytest.mark.parametrize(("a", "least", "most"), [(-0.5, 0, 0), (0, 0, 1), (2, 1, 1)])
def test_the_derivative_of_relu(clarke, a, least, most):
    y = ms.variables("y", lower=0, upper=1)
    constraints = encodings.relu_derivative(a, y, clarke=clarke)
    ends = [ms.solve(state(y, constraints)).value for state in (ms.minimize, ms.maximize)]
    assert ends == pytest.approx([least, most], abs=1e-6)


def test_the_triangle_tightens_the_relu():
    a, z = ms.variables("a", lower=-1, upper=3), ms.variables("z", lower=0, upper=9)
    triangle = encodings.relu(a, z, (np.array(-1.0), np.array(3.0)))
    assert ms.solve(ms.maximize(4 * z - 3 * a, triangle), order=1).bound == pytest.approx(3)
