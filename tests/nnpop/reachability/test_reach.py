"""Outer ellipsoids and polytopes of a network's outputs."""

import json

import clarabel
import numpy as np
import pytest
from click.testing import CliRunner
from clocks import ManualClock
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import (
    exact_outputs,
    fractions,
    points_in,
    random_domain,
    random_mondeq,
    random_network,
)
from scipy import optimize, sparse

import momentsos as ms
import nnpop
from nnpop.cli.main import main
from nnpop.reachability import reach
from nnpop.reachability.ellipsoid import around_box
from nnpop.reachability.strategy import relaxations


def assert_holds(result, model, domain):
    outputs = model(points_in(domain, 500))
    directions = np.random.default_rng(0).normal(size=(4, outputs.shape[1]))
    room = 1e-11 * (1 + np.abs(outputs).max())  # for the rounding of `outputs`
    if result.shape == "ellipsoid":
        assert np.linalg.norm(outputs @ result.Q.T + result.q, axis=1).max() <= 1 + 1e-9
    else:
        assert (outputs @ result.A.T <= result.b + room).all()
    assert ((result.lower - room <= outputs) & (outputs <= result.upper + room)).all()
    assert (outputs @ directions.T <= result.support(directions) + room).all()


@settings(max_examples=30)
@given(
    seed=st.integers(0, 10**6),
    kind=st.sampled_from(["2", "inf", "box"]),
    activation=st.sampled_from(["relu", "leaky_relu", "tanh", "mondeq"]),
    outputs=st.integers(1, 4),
    options=st.sampled_from([{}, {}, {"level": 1}, {"order": 2}, {"shape": "polytope"}]),
)
def test_every_sampled_output_is_inside(seed, kind, activation, outputs, options):
    if activation == "mondeq":
        model = random_mondeq(seed, (2, 3, outputs))
    else:
        model = random_network(seed, (3, 2, 2, outputs), activation)
    domain = random_domain(seed, kind, model.sizes[0])
    assert_holds(reach(model, domain, **options), model, domain)


@pytest.mark.parametrize("options", [{}, {"order": 2}], ids=str)
def test_the_image_of_a_ball_under_a_linear_map_is_found(options):
    matrix = np.random.default_rng(1).normal(size=(3, 5))
    result = reach(nnpop.Network([matrix], [np.ones(3)]), nnpop.Ball(np.zeros(5), 2, 2), **options)
    assert result.Q @ matrix @ matrix.T @ result.Q * 4 == pytest.approx(np.eye(3), abs=1e-3)
    assert result.logdet == pytest.approx(
        -np.linalg.slogdet(4 * matrix @ matrix.T)[1] / 2, abs=1e-5
    )
    excess = result.support(np.eye(3)) - (1 + 2 * np.linalg.norm(matrix, axis=1))
    assert ((excess >= 0) & (excess < 1e-3)).all()


def test_the_image_of_a_cube_has_its_corners_inside_exactly():
    network = nnpop.Network([np.random.default_rng(2).normal(size=(3, 3))], [np.ones(3)])
    result = reach(network, lower=-1, upper=1)
    volume = abs(np.linalg.det(network.weights[0])) * 3**1.5
    assert result.logdet == pytest.approx(-np.log(volume), abs=1e-5)
    for corner in 2.0 * np.indices((2, 2, 2)).reshape(3, -1).T - 1:
        image = fractions(result.Q) @ exact_outputs(network, corner) + fractions(result.q)
        assert 0.9999 < sum(image**2) <= 1


def test_order_1_agrees_with_clarabel():
    """With the ellipsoid's shape fixed, Clarabel finds that it cannot shrink."""
    network = random_network(3, (3, 4, 2))
    domain = nnpop.Ball(np.zeros(3), 1, "inf")
    result = reach(network, domain)
    lifted = nnpop.lift(network, domain)
    image = result.Q @ lifted.outputs + result.q
    program = ms.relax(ms.maximize(image @ image, lifted.constraints), order=1).program
    units = np.eye(len(program.rhs) + 1)
    rows = []
    cones = []
    main, slacks = program.groups
    lower = np.tril_indices(main.size)
    weights = np.where(lower[0] == lower[1], 1, 2**0.5)
    rows.append(np.column_stack([main.combination(e).toarray()[lower] * weights for e in units]))
    rows.append(np.zeros((slacks.count, len(units))))
    rows[1][slacks.members, slacks.matrices] = slacks.values
    cones = [clarabel.PSDTriangleConeT(main.size), clarabel.NonnegativeConeT(slacks.count)]
    whole = np.vstack(rows)
    options = clarabel.DefaultSettings()
    options.verbose = False
    zero = sparse.csc_array((len(program.rhs),) * 2)
    matrix = sparse.csc_array(whole[:, :-1])
    solution = clarabel.DefaultSolver(zero, -program.rhs, matrix, whole[:, -1], cones, options)
    assert solution.solve().obj_val == pytest.approx(1, abs=1e-5)


def test_order_2_is_near_the_least_ellipsoid_around_the_samples():
    network = random_network(4, (2, 2, 2))
    domain = nnpop.Ball(np.zeros(2), 2, "inf")
    steps = np.linspace(-2, 2, 401)
    edge = np.vstack([np.column_stack([steps, 0 * steps + side]) for side in (-2, 2)])
    outputs = network(np.vstack([edge, edge[:, ::-1], points_in(domain, 300)]))
    found = [reach(network, domain, **options) for options in ({}, {"level": 1}, {"order": 2})]

    def room(v):
        return 1 - ((outputs @ np.array([[v[0], v[1]], [v[1], v[2]]]) + v[3:]) ** 2).sum(axis=1)

    least = optimize.minimize(
        lambda v: -np.log(abs(v[0] * v[2] - v[1] ** 2)),
        np.append(found[0].Q[np.triu_indices(2)], found[0].q),
        constraints={"type": "ineq", "fun": room},
    )
    logdets = [result.logdet for result in found] + [-least.fun]
    assert (np.diff(logdets) > -1e-4).all()
    assert logdets[-1] - logdets[-2] < 0.01


def test_level_2_closes_most_of_the_gap_to_order_2():
    network = random_network(0, (7, 2, 2))
    domain = nnpop.Ball(np.zeros(7), 1, "inf")
    first, between, second = (reach(network, domain, **o) for o in ({}, {"level": 2}, {"order": 2}))
    assert between.relaxation == "order 1, level 2"
    assert between.logdet - first.logdet > 0.85 * (second.logdet - first.logdet) > 0.05


@pytest.mark.parametrize("shape", ["ellipsoid", "polytope"])
@pytest.mark.parametrize(
    ("head", "radius"),
    [
        ([[1, 2], [2, 4], [0, 0]], 1),
        ([[1, 2], [3, 4]], 0),
        ([[0, 0], [0, 0]], 1),
        ([[1e-12, 2e-12], [3e9, 4e9]], 1),
        ([[1, 2], [3, 4]], 1e-13),
    ],
)
def test_flat_sets_and_points(head, radius, shape):
    network = nnpop.Network([np.array([[1.0, 2], [-1, 1]]), np.array(head, float)], [None, None])
    domain = nnpop.Ball([0.25, 0.5], radius, 2)
    result = reach(network, domain, shape)
    assert_holds(result, network, domain)
    units = np.eye(len(head))
    widths = result.support(units) + result.support(-units)
    assert (widths <= 2 * (result.upper - result.lower) + 1e-6 * (1 + result.upper.max())).all()


def test_a_set_that_only_the_constraints_flatten():
    network = nnpop.Network([np.ones((2, 2)), np.array([[1.0, -1], [1, 1]])], [None, None])
    domain = nnpop.Ball([0, 0], 1, "inf")
    for options in ({}, {"order": 2}):
        assert_holds(reach(network, domain, **options), network, domain)


@pytest.mark.parametrize("seconds", [1e-6, 0.08])
@pytest.mark.parametrize("options", [{}, {"level": 1}, {"shape": "polytope"}], ids=str)
def test_a_time_limit_still_gives_an_outer_set(seconds, options):
    network = random_network(5, (8, 12, 3))
    domain = nnpop.Ball(np.zeros(8), 1, "inf")
    result = reach(network, domain, time_limit=seconds, **options)
    assert_holds(result, network, domain)
    assert seconds > 1e-3 or result.stopped == "time limit"


@pytest.mark.parametrize("shape", ["ellipsoid", "polytope"])
@pytest.mark.parametrize("kind", ["network", "mondeq"])
def test_a_run_that_is_cut_short_at_any_step_gives_an_outer_set(kind, shape, monkeypatch):
    model = random_mondeq(0, (3, 4, 3)) if kind == "mondeq" else random_network(5, (3, 4, 4, 3))
    domain = nnpop.Ball(np.zeros(3), 1, 2)
    # Every step asks the budget, as those of a large network do.
    monkeypatch.setattr("momentsos.runtime.steps._NOTICEABLE_SECONDS", -1.0)
    clock = ManualClock()
    for ticks in (0.1, 10, 40, 120, 300, 600):
        clock.tick = 0.0  # until the search begins
        with ms.Budget(ticks, clock=clock).applied():
            result = reach(model, domain, shape, progress=lambda _: setattr(clock, "tick", 1.0))
        assert result.stopped == "time limit"
        assert_holds(result, model, domain)


@pytest.mark.parametrize("stage", ["neuron bounds", "order 1", "order 2"])
@pytest.mark.parametrize("shape", ["ellipsoid", "polytope"])
def test_ctrl_c_keeps_the_best_set_so_far(shape, stage):
    def press(progress):
        if progress.stage == stage:
            raise KeyboardInterrupt

    network = random_network(4, (2, 2, 2))
    domain = nnpop.Ball(np.zeros(2), 2)
    directions = [[1, 1]] if shape == "polytope" else None
    result = reach(network, domain, shape, directions=directions, order=2, progress=press)
    assert result.stopped == "interrupted"
    assert result.relaxation == ("order 1" if stage == "order 2" else "intervals")
    assert_holds(result, network, domain)


@pytest.mark.parametrize("shape", ["ellipsoid", "polytope"])
def test_a_relaxation_too_large_for_the_memory_leaves_the_neuron_bounds(shape):
    network = random_network(0, (600, 600, 3))
    domain = nnpop.Ball(np.zeros(600), 1)
    result = reach(network, domain, shape, memory_limit=0.06)
    assert (result.stopped, result.relaxation) == ("memory", "intervals")
    assert "600 unstable neurons" in result.message
    assert_holds(result, network, domain)


def test_the_ellipsoid_around_a_box_has_its_corners_inside_exactly():
    ends = np.array([[0.1, 0, 1e9, -3e-20], [0.7, 0, 1e9 + 1e-3, 1e-20]])
    found = around_box(tuple(ends))
    for corner in np.choose(np.indices((2,) * 4).reshape(4, -1).T, ends):
        image = fractions(found.matrix) @ fractions(corner) + fractions(found.offset)
        assert 0.4999 < sum(image**2) <= 1


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [("order 1", {"sparsity": "dense"})]),
        ({"sparsity": "term"}, [("order 1", {"sparsity": "term"})]),
        ({"cliques": [["x"]]}, [("order 1", {"cliques": [["x"]]})]),
        ({"order": 2}, [("order 1", {"sparsity": "dense"}), ("order 2", {"order": 2})]),
        ({"level": 3}, [("order 1", {"sparsity": "dense"}), ("order 1, level 3", {"level": 3})]),
    ],
)
def test_order_1_comes_before_any_higher_relaxation(options, expected):
    assert relaxations(options) == expected


def test_a_polytope_supports_a_linear_image_in_given_directions():
    matrix = np.array([[1.0, 2], [3, -4]])
    directions = np.array([[1.0, 1], [-2, 1], [0, 0]])
    network = nnpop.Network([matrix], [None])
    domain = nnpop.Ball([0, 0], 1, 2)
    bounds = nnpop.neuron_bounds(network, domain)
    result = reach(network, domain, "polytope", directions=directions, bounds=bounds)
    assert result.b == pytest.approx(np.linalg.norm(directions @ matrix, axis=1))
    assert result.support(directions) == pytest.approx(result.b)


def test_the_published_mondeq(data):
    model = nnpop.load(data / "chen" / "mondeq_784_87.npz")
    samples = np.load(data / "chen" / "mnist_100_normalised.npz")
    result = reach(model, nnpop.Ball(samples["x"][0], 0.32457, 2))
    label = int(samples["y"][0])
    assert result.logdet > 2.9494
    assert (result.support(np.delete(np.eye(10) - np.eye(10)[label], label, 0)) < 0).all()


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"domain": None}, "give a domain"),
        ({"domain": nnpop.Ball([0], 1)}, "inputs"),
        ({"domain": None, "center": 0, "radius": 1}, "norm"),
        ({"shape": "cube"}, "shape"),
        ({"directions": [[1, 0]]}, "polytope"),
        ({"shape": "polytope", "directions": [[1, 0, 0]]}, "2 entries"),
        ({"bounds": [([0], [1])]}, "bounds"),
        ({"outputs": (0, 1)}, "plot"),
        ({"plot": "unused.png", "outputs": (0, 2)}, "outputs"),
        ({"subsets": "adaptive"}, "adaptive"),
        ({"depth": 2}, "level"),
        ({"rounds": 2, "level": 1}, "rounds"),
        ({"target": 0.0}, "target"),
        ({"time_limit": -1}, "time_limit"),
        ({"color": 1}, "unknown option"),
    ],
)
def test_bad_input(keywords, words):
    with pytest.raises(ms.InputError, match=words):
        reach(random_network(0, (2, 3, 2)), **{"domain": nnpop.Ball([0, 0], 1)} | keywords)


@pytest.mark.parametrize("shape", ["ellipsoid", "polytope"])
def test_the_command_prints_json_and_draws(shape, tmp_path):
    network = random_network(6, (2, 3, 2))
    path = tmp_path / "net.npz"
    (first, second) = network.weights
    (shift, offset) = network.biases
    np.savez(path, W1=first, b1=shift, W2=second, b2=offset)
    arguments = [str(path), "--center", "0", "--radius", "1", "--norm", "2", "--shape", shape]
    run = CliRunner().invoke(
        main, ["reach", *arguments, "--json", "--plot", str(tmp_path / "set.png")]
    )
    fields = json.loads(run.stdout)
    expected = reach(network, nnpop.Ball([0, 0], 1, 2), shape).to_dict()
    assert fields | {"seconds": 0} == expected | {"seconds": 0, "stages": fields["stages"]}
    assert (tmp_path / "set.png").read_bytes().startswith(b"\x89PNG")
