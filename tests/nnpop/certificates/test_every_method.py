"""Each method writes a certificate for each kind of model, and no change to one proves too much."""

import numpy as np
import pytest
from certificate_files import mutate, packed, unpacked
from graph_networks import random_cnn, random_graph
from marks import slow
from networks import points_in, random_mondeq, random_network

import momentsos as ms
import nnpop

MODELS = {
    "chain": random_network(1, (3, 5, 4, 2)),
    "wide": random_network(1, (12, 8, 6, 2)),
    "smooth": random_network(2, (3, 4, 3, 2), "gelu"),
    "graph": random_graph(0, activation="relu6")[0],
    "cnn": random_cnn(4),
    "mondeq": random_mondeq(0, (3, 4, 2)),
}
NAMES = ["chain", "graph", "cnn", "mondeq", *slow("wide", "smooth")]


def ball_of(model, norm):
    return nnpop.Ball(np.linspace(-0.5, 0.5, model.sizes[0]), 0.25, norm)


@pytest.mark.parametrize("is_local", [True, *slow(False)])
@pytest.mark.parametrize("norm", ["inf", *slow(2)])
@pytest.mark.parametrize("name", NAMES)
def test_lipschitz_bounds(name, norm, is_local, tmp_path):
    model = MODELS[name]
    methods = ["pabbaraju"] if name == "mondeq" else ["product", "propagation", "layerwise"]
    methods += ["auto", "shor", "lipsdp"] + ["lipopt"] * (name == "chain")
    domain = ball_of(model, norm) if is_local else None
    for method in methods:
        path = tmp_path / method
        limit = 0.3 if method == "auto" else None
        result = nnpop.lipschitz(
            model, norm, domain=domain, method=method, time_limit=limit, certificate=path
        )
        checked = nnpop.check(path, network=model)
        assert checked, (method, checked.message)
        assert checked.bound == pytest.approx(result.bound, rel=1e-6), method


@pytest.mark.parametrize("norm", ["inf", 2])
@pytest.mark.parametrize("name", NAMES)
def test_maxima(name, norm, tmp_path):
    model = MODELS[name]
    ball = ball_of(model, norm)
    weights = np.linspace(-1, 1, model.sizes[-1])
    for method in "auto", "interval", "crown", "lp", "sdp", "branch":
        path = tmp_path / method
        limit = 0.3 if method in ("auto", "branch") else None
        result = nnpop.maximum(
            model, ball, weights, method=method, time_limit=limit, certificate=path
        )
        checked = nnpop.check(path, network=model)
        assert checked, (method, checked.message)
        assert checked.bound == pytest.approx(result.bound, rel=1e-5), method
        assert (model(points_in(ball, 200)) @ weights).max() <= checked.bound


def write_lipschitz(model, path, **keywords):
    result = nnpop.lipschitz(model, "inf", output=0, certificate=path, time_limit=2, **keywords)
    return result.value


def write_maximum(model, path, norm="inf", **keywords):
    ball = nnpop.Ball(np.zeros(model.sizes[0]), 1, norm)
    weights = np.eye(model.sizes[-1])[0]
    return nnpop.maximum(model, ball, weights, certificate=path, time_limit=2, **keywords).value


@pytest.mark.parametrize("count", [10, *slow(25, 400)])
@pytest.mark.parametrize(
    ("write", "name", "keywords"),
    [
        (write_lipschitz, "chain", {"lower": -1, "upper": 1}),
        (write_lipschitz, "chain", {}),
        (write_lipschitz, "chain", {"formulation": "slope"}),
        (write_lipschitz, "cnn", {"method": "layerwise"}),
        (write_maximum, "chain", {"method": "branch"}),
        (write_maximum, "wide", {"method": "branch"}),
        (write_maximum, "graph", {"method": "crown"}),
        (write_maximum, "wide", {"method": "sdp", "norm": 2}),
        (write_maximum, "mondeq", {}),
    ],
)
def test_a_changed_proof_gives_no_bound_below_a_witness(write, name, keywords, count, tmp_path):
    attained = write(MODELS[name], tmp_path / "proof", **keywords)
    rng = np.random.default_rng(count)
    for _ in range(count):
        tree = unpacked(tmp_path / "proof")
        claim = tree["content"]["claim"]
        claim["bound"] = attained - 1e-3 * abs(attained)
        for _ in range(rng.integers(1, 4)):
            mutate(claim["proof"], rng)
        try:
            assert not nnpop.check(packed(tree, tmp_path / "changed"), memory_limit=1)
        except ms.InputError:
            continue


@pytest.mark.parametrize("end", ["lower", "upper"])
def test_narrower_bounds_on_a_jacobian_are_rejected(end, tmp_path):
    model = MODELS["chain"]
    nnpop.jacobian_bounds(model, ball_of(model, "inf"), certificate=tmp_path / "proof")
    tree = unpacked(tmp_path / "proof")
    tree["content"]["claim"][end][1, 2] += 0.01 if end == "lower" else -0.01
    assert not nnpop.check(packed(tree, tmp_path / "changed"))
