"""Every method's bound on an output, against the exact maximum over all linear regions."""

import itertools
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from linear_regions import exact_maximum, small_model
from networks import points_in, random_domain, random_network

import momentsos as ms
import nnpop

PROVING = ("interval", "crown", "lp", "sdp", "sdp-layers", "sdp+", "qc", "branch", "auto")
seeds = st.integers(0, 10**6)


@settings(max_examples=8)
@given(seeds, st.sampled_from(["relu", "leaky_relu", "mondeq"]), st.sampled_from(["inf", "box"]))
def test_bounds_enclose_the_exact_maximum(seed, kind, shape):
    model = small_model(seed, kind)
    box = random_domain(seed, shape, 2)
    weights = np.array([1, -1])
    exact = exact_maximum(model, box, weights)
    bounds = {}
    for method in PROVING:
        found = nnpop.maximum(model, box, weights, method=method, time_limit=5)
        assert found.value - 1e-7 <= exact <= found.bound + 1e-9, method
        assert box.contains(found.point)
        assert weights @ model(found.point) == pytest.approx(found.value, abs=1e-7)
        bounds[method] = found.bound
    slack = 1e-4 * max(1, abs(exact))
    for tight, loose in (("sdp+", "sdp"), ("sdp", "lp"), ("sdp", "sdp-layers"), ("auto", "crown")):
        assert bounds[tight] <= bounds[loose] + slack, (tight, loose)
    assert bounds["branch"] <= exact + 10 * slack
    reference = nnpop.maximum(model, box, weights, method="milp")
    assert (reference.bound, reference.estimate) == (None, pytest.approx(exact, abs=1e-5))


@pytest.mark.slow
@settings(max_examples=8)
@given(seeds, st.sampled_from(["relu", "tanh", "sigmoid", "mondeq"]), st.sampled_from([2, "inf"]))
def test_bounds_are_above_all_samples_on_balls_and_for_smooth_activations(seed, kind, norm):
    model = small_model(seed, kind)
    ball = random_domain(seed, norm, 2)
    sampled = (model(points_in(ball, 2000)) @ [2, 1]).max()
    for method in PROVING:
        found = nnpop.maximum(model, ball, [2, 1], method=method, time_limit=0.5)
        assert found.bound >= max(sampled, found.value) - 1e-9, method


def test_order_2_and_sublevel_lie_below_order_1():
    network = random_network(3, (2, 4, 1))
    box = nnpop.Box([-1, -1], [1, 1])
    first, middle, second = (
        nnpop.maximum(network, box, [1], method="sos", **options).bound
        for options in ({"order": 1}, {"level": 3}, {"order": 2})
    )
    assert exact_maximum(network, box, np.ones(1)) <= second + 1e-9
    assert second <= middle + 1e-4 <= first + 2e-4
    assert second < first - 1e-2


@pytest.mark.parametrize("seed", range(2))
def test_the_l1_model_is_never_below_enumeration_and_equals_it_when_all_inputs_change(seed):
    network = random_network(seed, (4, 6, 1))
    ball = nnpop.Ball(np.zeros(4), 0.7)
    for count in (1, 2, 4):
        l1, listed = (
            nnpop.maximum(network, ball, [1], max_changed=count, method="sdp", sparse=sparse)
            for sparse in ("l1", "enumeration")
        )
        exact = max(
            exact_maximum(network, nnpop.Box(-radii, radii), np.ones(1))
            for subset in itertools.combinations(range(4), count)
            for radii in [0.7 * np.isin(range(4), subset)]
        )
        assert max(l1.value, listed.value) - 1e-9 <= exact <= listed.bound + 1e-9
        assert listed.bound <= l1.bound + 1e-4
        assert np.count_nonzero(l1.point) <= count
    assert l1.bound == pytest.approx(listed.bound, abs=1e-4)


@pytest.mark.slow
def test_products_of_constraints_certify_an_iris_point_that_the_sdp_cannot():
    from sklearn.datasets import load_iris
    from sklearn.neural_network import MLPClassifier

    x, y = load_iris(return_X_y=True)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    with warnings.catch_warnings(action="ignore"):
        fitted = MLPClassifier((10,) * 4, max_iter=300, learning_rate_init=0.01, random_state=0)
        network = nnpop.from_sklearn(fitted.fit(x, y))

    def robust(method):
        result = nnpop.certify(
            network, x, y, "inf", [0.75, 0.8], method=method, first=12, workers=1
        )
        return {(each.index, each.radius) for each in result.samples if each.verdict == "robust"}

    assert robust("sdp") < robust("sdp+")


@pytest.mark.parametrize("grid", [4, "adaptive"])
def test_a_grid_proves_what_one_cell_cannot(grid):
    network = random_network(1, (2, 6, 6, 1))
    box = nnpop.Box([-1, -1], [1, 1])
    whole, best = (nnpop.maximum(network, box, [1], method=m) for m in ("sdp", "branch"))
    unsafe = nnpop.Clause(-np.ones((1, 1)), np.array([(whole.bound + best.bound) / 2]))
    prop = nnpop.Property(2, 1, (nnpop.Region(box, (unsafe,)),))
    assert nnpop.verify(network, prop, method="sdp").verdict == "unknown"
    assert nnpop.verify(network, prop, method="sdp", grid=grid).verdict == "unsat"


@pytest.mark.parametrize("kind", ["relu", "mondeq"])
def test_a_quadratic_safety_set_with_its_multipliers(kind):
    model = small_model(4, kind)
    ball = nnpop.Ball([0, 0], 1, 2)
    matrix = np.array([[1, 0.5], [0.5, -1]])
    weights = np.array([1.0, 0])
    outputs = model(points_in(ball, 2000))
    sampled = (outputs @ weights + np.vecdot(outputs @ matrix, outputs)).max()
    found = nnpop.maximum(model, ball, weights, quadratic=matrix, method="qc")
    assert found.bound >= max(sampled, found.value)
    assert nnpop.maximum(model, ball, weights, quadratic=matrix, order=2).bound >= sampled
    # The multipliers alone, with no constraint, must show the bound.
    lifted = nnpop.lift(model, ball, declare=False)
    multipliers = found.multipliers
    rest = found.bound - weights @ lifted.outputs - lifted.outputs @ (matrix @ lifted.outputs)
    for name, values in multipliers.weights.items():
        assert name == "complementary" or (values >= 0).all()
        rest = rest - values @ multipliers.constraints[name]
    assert ms.solve(ms.minimize(rest), order=1).estimate > -1e-4


def test_the_problem_takes_more_constraints():
    network = random_network(0, (2, 3, 1))
    box = nnpop.Box([-1, -1], [1, 1])
    problem = nnpop.robustness_problem(network, box, [1])
    left = problem.subject_to(problem.x[problem.variables.positions["dx[0]"]] <= 0)
    exact = exact_maximum(network, nnpop.Box([-1, -1], [0, 1]), np.ones(1))
    assert ms.solve(left).bound == pytest.approx(exact, abs=1e-4)


def test_multipliers_of_one_objective_start_another():
    lifted = nnpop.lift(random_network(0, (5, 8, 2)), nnpop.Ball(np.zeros(5), 1), declare=False)
    options = {"order": 1, "sparsity": "dense", "solver": "arrow", "presolve": False}
    first, second = (ms.maximize(output, lifted.constraints) for output in lifted.outputs)
    resumed = ms.solve(second, start=ms.solve(first, **options), **options)
    assert resumed.bound == pytest.approx(ms.solve(second, **options).bound, rel=1e-4)
    with pytest.raises(ms.InputError, match="result of a solve"):
        ms.solve(second, start=1)
