"""Closed loops, and outer sets by branching."""

import itertools
import json
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner
from clocks import ManualClock
from networks import exact_outputs, fractions, random_mondeq, random_network

import momentsos as ms
import nnpop
from nnpop.cli.main import main
from nnpop.model.activations import Reciprocal, Square
from nnpop.model.affine import Affine
from nnpop.model.graph import INPUT, Graph, Sum
from nnpop.reachability import branching

A = np.array([[1.0, 0.5], [0, 1]])
B = np.array([[0.125], [0.5]])
START = nnpop.Box([1, -0.5], [2, 0.5])
SQUARE = np.stack(np.meshgrid(*[np.linspace(-1, 1, 121)] * 2), axis=-1).reshape(-1, 2)


def controller(activation="relu"):
    """About u = -x0 - 1.5 x1, with some bends."""
    rng = np.random.default_rng(0)
    first = np.vstack([[1, 1.5], [-1, -1.5], rng.normal(size=(4, 2))])
    head = np.append([-1, 1], rng.normal(size=4) / 8)[None] / (1 + (activation == "tanh"))
    return nnpop.Network([first, head], [np.append([0, 0], rng.normal(size=4)), None], activation)


def simulated(network, states, steps):
    for _ in range(steps):
        states = states @ A.T + network(states).clip(-1, 1) @ B.T
        yield states


def assert_holds(outer, points, slack=np.inf):
    """The set holds the points, and each side is within that share of its width from one."""
    rows = np.vstack([np.eye(points.shape[1]), -np.eye(points.shape[1])])
    limits = np.append(outer.upper, -outer.lower)
    if outer.A is not None:
        rows = np.vstack([rows, outer.A])
        limits = np.append(limits, outer.b)
    values = points @ rows.T
    excess = limits - values.max(axis=0)
    assert (excess >= -1e-13).all()
    assert slack == np.inf or (excess <= slack * np.ptp(values, axis=0)).all()
    assert (values.max(axis=0) <= outer.support(rows) + 1e-13).all()
    if outer.Q is not None:
        assert 1 - 2 * slack <= np.linalg.norm(points @ outer.Q.T + outer.q, axis=1).max() <= 1


def test_a_loop_computes_the_next_state():
    network = random_network(0, (2, 5, 2))
    rng = np.random.default_rng(0)
    gain, states = rng.normal(size=(2, 2)), rng.normal(size=(50, 2))
    loop = nnpop.closed_loop(network, A, gain, c=[1, 2], clip=[(-1, 0.3), (0, np.inf)])
    expected = states @ A.T + network(states).clip([-1, 0], [0.3, np.inf]) @ gain.T + [1, 2]
    assert loop(states) == pytest.approx(expected)
    assert loop.after(2)(states) == pytest.approx(loop(expected))


def test_the_plant_and_the_limits_mean_their_decimals():
    network = nnpop.Network([np.ones((1, 1))])
    loop = nnpop.closed_loop(network, [[0.1]], [[0.3]], c=0.7, clip=(-0.1, 0.1))
    result = nnpop.reach(loop, nnpop.Box([3], [3]), "box")
    assert Fraction(result.lower[0]) <= Fraction(103, 100) <= Fraction(result.upper[0])
    assert result.upper - result.lower < 1e-13


@pytest.mark.parametrize(
    ("shape", "activation"), [("box", "tanh"), ("polytope", "relu"), ("ellipsoid", "relu")]
)
def test_every_step_is_enclosed_tightly(shape, activation):
    network = controller(activation)
    result = nnpop.reach(nnpop.closed_loop(network, A, B, clip=(-1, 1)), START, shape, steps=4)
    assert [each.step for each in result.sets] == [1, 2, 3, 4]
    assert result.stopped == "converged"
    states = simulated(network, START.center + START.radii * SQUARE, 4)
    for outer, points in zip(result.sets, states, strict=True):
        assert_holds(outer, points, 0.025)
        assert outer.gap <= 0.01


def test_a_state_is_enclosed_in_fractions_across_new_starts(monkeypatch):
    monkeypatch.setattr(branching, "_LONGEST_HORIZON", 2)
    network = controller()
    loop = nnpop.closed_loop(network, A, B, clip=(-1, 1))
    result = nnpop.reach(loop, nnpop.Box([1.5, 0.25], [1.5, 0.25]), "box", steps=5)
    state = fractions([1.5, 0.25])
    for outer in result.sets:
        state = fractions(A) @ state + fractions(B) @ exact_outputs(network, state).clip(-1, 1)
        assert (fractions(outer.lower) <= state).all()
        assert (state <= fractions(outer.upper)).all()
    assert (result.upper - result.lower).max() < 1e-10


def test_new_starts_keep_all_states_and_report_their_loss(monkeypatch):
    monkeypatch.setattr(branching, "_LONGEST_HORIZON", 2)
    network = controller()
    result = nnpop.reach(nnpop.closed_loop(network, A, B, clip=(-1, 1)), START, "box", steps=5)
    states = simulated(network, START.center + START.radii * SQUARE, 5)
    for outer, points in zip(result.sets, states, strict=True):
        assert_holds(outer, points, 0.02 + 2 * outer.gap)
    assert 0.01 < result.gap < 0.5
    assert result.stopped == "stalled"


@pytest.mark.parametrize("kind", ["ellipsoid", "polytope", "segment"])
def test_a_loop_starts_from_any_set(kind):
    x = np.add(SQUARE, [1, 0])
    domain, is_inside = {
        "ellipsoid": (
            nnpop.Ellipsoid([[2, 1], [0, 2]], [-2, 0]),
            np.hypot(2 * x[:, 0] + x[:, 1] - 2, 2 * x[:, 1]) <= 1,
        ),
        "polytope": (
            nnpop.Polytope([[1, 1]], [1], [0, -1], [2, 1]),
            x.sum(axis=1) <= 1 + 1e-15,
        ),
        "segment": (
            nnpop.Polytope([[1, 1], [-1, -1]], [1, -1], [0, -1], [2, 1]),
            np.abs(x.sum(axis=1) - 1) <= 1e-15,
        ),
    }[kind]
    network = controller()
    result = nnpop.reach(nnpop.closed_loop(network, A, B, clip=(-1, 1)), domain, "box", steps=2)
    for outer, points in zip(result.sets, simulated(network, x[is_inside], 2), strict=True):
        assert_holds(outer, points, 0.04)


def residual(activation):
    inner = random_network(1, (2, 3, 2))
    graph = Graph(2)
    hidden = graph.add(activation, graph.add(inner.layers[0], INPUT))
    graph.add(Sum(), INPUT, graph.add(Affine.of(inner.weights[1]), hidden))
    return nnpop.Network.of_graph(graph)


@pytest.mark.parametrize("method", ["branch", "sos"])
@pytest.mark.parametrize("name", ["gelu", "square", "hardtanh"])
def test_a_graph_with_any_activation(name, method):
    activation = Square() if name == "square" else random_network(0, (1, 1, 1), name).activations[0]
    network = residual(activation)
    shape = "box" if method == "branch" else "ellipsoid"
    result = nnpop.reach(network, nnpop.Box([-1, -1], [1, 1]), shape, method=method)
    assert_holds(result, network(SQUARE), 0.02 if method == "branch" else np.inf)


def test_many_inputs_are_not_split_but_the_neurons_are():
    network = random_network(2, (20, 4, 1))
    domain = nnpop.Ball(np.zeros(20), 0.1)
    result = nnpop.reach(network, domain, "box", gap_tolerance=1e-4)
    exact = [nnpop.maximum(network, domain, [sign], method="milp").value for sign in (1, -1)]
    excess = np.append(result.upper, -result.lower) - exact
    assert ((excess >= 0) & (excess <= 2e-4 * sum(exact))).all()


def test_a_relaxation_gives_boxes_and_steps_too():
    model = random_mondeq(0, (2, 3, 2))
    assert_holds(nnpop.reach(model, nnpop.Box([-1, -1], [1, 1]), "box"), model(SQUARE[::37]))
    network = controller()
    loop = nnpop.closed_loop(network, A, B, clip=(-1, 1))
    result = nnpop.reach(loop, START, steps=2, method="sos")
    assert result.relaxation == "order 1"
    states = simulated(network, START.center + START.radii * SQUARE, 2)
    for outer, points in zip(result.sets, states, strict=True):
        assert_holds(outer, points)


@pytest.mark.parametrize("ticks", [0.1, 30, 200, "ctrl-c"])
def test_a_run_that_is_cut_short_has_a_set_for_each_step(ticks):
    def press(_):
        if ticks == "ctrl-c":
            raise KeyboardInterrupt

    network = controller("tanh")
    loop = nnpop.closed_loop(network, A, B, clip=(-1, 1))
    with ms.Budget(None if ticks == "ctrl-c" else ticks, clock=ManualClock(tick=1.0)).applied():
        result = nnpop.reach(loop, START, steps=3, gap_tolerance=1e-6, progress=press)
    assert result.stopped == ("interrupted" if ticks == "ctrl-c" else "time limit")
    states = simulated(network, START.center + START.radii * SQUARE, 3)
    for outer, points in zip(result.sets, states, strict=True):
        assert_holds(outer, points)


@pytest.mark.parametrize("reads", [4, 8, 12, 20, 40])
def test_a_run_that_another_thread_cancels_has_a_set_for_each_step(reads):
    counter = itertools.count()

    def clock():
        if next(counter) == reads:
            budget.cancel()
        return 0.0

    network = controller("tanh")
    budget = ms.Budget(100, clock=clock)
    with budget.applied():
        result = nnpop.reach(nnpop.closed_loop(network, A, B, clip=(-1, 1)), START, steps=3)
    assert result.stopped == "interrupted"
    states = simulated(network, START.center + START.radii * SQUARE, 3)
    for outer, points in zip(result.sets, states, strict=True):
        assert_holds(outer, points)


def test_a_pole_is_refused_unless_the_control_is_clipped():
    graph = Graph(1)
    pole = graph.add(Reciprocal(), INPUT)
    hidden = graph.add(nnpop.Relu(), graph.add(Affine.of([[1], [0], [0]], [0, 1, -1]), pole))
    graph.add(Affine.of([[1, 1, 1]]), hidden)
    network = nnpop.Network.of_graph(graph)
    box = nnpop.Box([-1], [2])
    with pytest.raises(ms.InputError, match="too large"):
        nnpop.reach(network, box, "box")
    result = nnpop.reach(nnpop.closed_loop(network, [[0]], [[1]], clip=(0, 3)), box, "box")
    assert -1e-9 < result.lower[0] <= 1
    assert 3 <= result.upper[0] < 3 + 1e-9


def test_a_property_of_a_later_state_is_verified():
    loop = nnpop.closed_loop(controller(), A, B, clip=(-1, 1))
    highest = loop.after(3)(START.center + START.radii * SQUARE)[:, 0].max()
    for excess, verdict in ((0.02, "unsat"), (-0.02, "sat")):
        region = nnpop.Region(START, (nnpop.Clause([[-1, 0]], [highest + excess]),))
        assert nnpop.verify(loop.after(3), nnpop.Property(2, 2, (region,))).verdict == verdict


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"A": np.eye(3)}, "A must be 2 by 2"),
        ({"B": [[1, 2]]}, "B must be 2 by 1"),
        ({"B": [[1], [np.nan]]}, "B"),
        ({"c": [1, 2, 3]}, "c needs"),
        ({"clip": [1, 2, 3]}, "pair"),
        ({"clip": (1, -1)}, "lower, upper"),
        ({"controller": random_mondeq(0, (2, 3, 1))}, "monDEQ"),
    ],
)
def test_a_bad_loop_is_refused(keywords, words):
    with pytest.raises(ms.InputError, match=words):
        nnpop.closed_loop(**{"controller": controller(), "A": A, "B": B} | keywords)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"steps": 0}, "positive whole"),
        ({"steps": 1.5}, "positive whole"),
        ({"steps": 10**9}, "limit"),
        ({"network": controller(), "steps": 2}, "as many outputs"),
        ({"method": "branch", "order": 2}, "order goes with"),
        ({"method": "sos", "gap_tolerance": 0.1}, "gap_tolerance goes with"),
        ({"gap_tolerance": 0}, "gap_tolerance"),
        ({"network": random_mondeq(0, (2, 3, 1)), "method": "branch"}, "monDEQ"),
    ],
)
def test_a_bad_question_is_refused(keywords, words):
    loop = nnpop.closed_loop(controller(), A, B)
    with pytest.raises((ms.InputError, ms.TooLargeError), match=words):
        nnpop.reach(**{"network": loop, "domain": START} | keywords)


def test_the_command_closes_the_loop_and_draws(tmp_path):
    network = controller()
    path = tmp_path / "net.npz"
    np.savez(path, W1=network.weights[0], b1=network.biases[0], W2=network.weights[1], b2=[0.0])
    (tmp_path / "start.json").write_text('{"A": [[1, 1]], "b": [2], "lower": [1, 0]}')
    arguments = ["reach", str(path), "--A", "1 .5, 0 1", "--B", "1/8,1/2", "--clip", "-1,1"]
    arguments += ["--domain", str(tmp_path / "start.json"), "--steps", "2", "--shape", "box"]
    run = CliRunner().invoke(main, [*arguments, "--json", "--plot", str(tmp_path / "sets.png")])
    loop = nnpop.closed_loop(path, A, B, clip=(-1, 1))
    expected = nnpop.reach(loop, nnpop.Polytope([[1, 1]], [2], [1, 0]), "box", steps=2)
    for fields, outer in zip(json.loads(run.stdout)["sets"], expected.sets, strict=True):
        assert fields["lower"] == pytest.approx(outer.lower)
    assert (tmp_path / "sets.png").read_bytes().startswith(b"\x89PNG")
    assert "--A and --B" in CliRunner().invoke(main, arguments[:4]).output
