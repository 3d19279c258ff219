"""Certificates about networks, and `nnpop check`."""

import json

import numpy as np
import pytest
from certificate_files import STORED, mutate, packed, unpacked
from click.testing import CliRunner
from networks import random_mondeq, random_network

import momentsos as ms
import nnpop
from nnpop.cli.main import main

CHAIN = random_network(1, (3, 4, 3, 2))
SHALLOW = random_network(2, (3, 4, 2))
MONDEQ = random_mondeq(1, (3, 4, 2))
SMOOTH = random_network(3, (3, 4, 2), "tanh")
CENTER = np.array([0.1, 0.5, 0.9])
CUBE = nnpop.Ball(CENTER, 0.5)
BALL = nnpop.Ball(CENTER, 0.5, 2)
FILES = [STORED / "lipschitz.v1.cert", STORED / "maximum.v1.cert"]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def require_checked(path, network, bound):
    checked = nnpop.check(path, network=network)
    assert (checked.valid, checked.arithmetic) == (True, "exact"), checked
    assert bound <= checked.bound <= bound + 2e-9 * abs(bound)
    # Another machine's rounding moves the problem's coefficients about as much as this does.
    tree = unpacked(path)
    record = tree["content"]["network"]
    steps = [node["operation"] for node in record.get("nodes", [])]
    for layer in steps[::2] or [record["injection"], record["head"]]:
        layer["mid"]["values"] = np.nextafter(layer["mid"]["values"], np.inf)
    assert nnpop.check(packed(tree, path))


@pytest.mark.parametrize(
    ("network", "options"),
    [
        (CHAIN, {"norm": "inf", "method": "shor"}),
        (CHAIN, {"norm": 2, "method": "shor", "domain": BALL}),
        (SHALLOW, {"norm": "inf", "method": "shor", "domain": CUBE, "output": 1, "minus": 0}),
        (SHALLOW, {"norm": "inf", "method": "sublevel", "level": 4, "output": 0}),
        (SHALLOW, {"norm": 2, "method": "sublevel", "level": 3, "output": 0}),
        (SMOOTH, {"norm": 2, "method": "shor", "lower": -1, "upper": 1}),
        (MONDEQ, {"norm": 2, "method": "shor"}),
    ],
)
def test_lipschitz_bounds(network, options, tmp_path):
    result = nnpop.lipschitz(network, certificate=tmp_path / "file", **options)
    require_checked(tmp_path / "file", network, result.bound)


@pytest.mark.parametrize(
    ("network", "domain", "options"),
    [
        *((CHAIN, CUBE, {"method": name}) for name in ("lp", "sdp", "sdp+", "sdp-layers", "qc")),
        (SHALLOW, BALL, {"method": "sos"}),
        (SHALLOW, CUBE, {"method": "sdp", "max_changed": 1}),
        (SHALLOW, BALL, {"quadratic": np.eye(2), "method": "qc"}),
        (MONDEQ, BALL, {"method": "sdp"}),
    ],
)
def test_maxima(network, domain, options, tmp_path):
    result = nnpop.maximum(network, domain, [1, -1], certificate=tmp_path / "file", **options)
    require_checked(tmp_path / "file", network, result.bound)


def test_the_commands(tmp_path, write):
    net = tmp_path / "net.npz"
    data = tmp_path / "data.npz"
    path = tmp_path / "file"
    np.savez(net, W1=[[1, 1], [1, -1]], b1=[0, 0], W2=[[1, 1], [0, 0]], b2=[0, 1])
    np.savez(data, x=[[0, 0], [0, 0.1], [1, 1]], y=[1, 0, 0])
    declared = "".join(f"(declare-const {name} Real)" for name in ("X_0", "X_1", "Y_0", "Y_1"))
    box = "".join(f"(assert (<= X_{i} 1))(assert (>= X_{i} -1))" for i in range(2))
    safe, other = (
        write(f"{top}.vnnlib", f"{declared}{box}(assert (>= Y_0 {top}))(assert (>= Y_1 0))")
        for top in (3.5, 1)
    )
    jobs = {
        "Lipschitz constant": ["lipschitz", net, "--norm", 2, "--method", "shor"],
        "2 robust": ["certify", net, data, "--norm", 2, "--radius", 0.1, "--clip", 0, 1],
        "unsat": ["verify", net, safe],
    }
    for words, job in jobs.items():
        method = [] if "--method" in job else ["--method", "sdp", "--workers", 1]
        assert run(*job, *method, "--certificate", path).exit_code == 0
        outcome = run("check", path, "--network", net, "--json")
        assert (outcome.exit_code, words in json.loads(outcome.stdout)["statement"]) == (0, True)
    assert [run("check", path, "--property", prop).exit_code for prop in (safe, other)] == [0, 1]
    assert "another network" in nnpop.check(path, network=SHALLOW).message
    before = path.read_bytes()
    outcome = run("verify", net, other, "--method", "sdp", "--certificate", path)
    assert ("No certificate" in outcome.stdout, path.read_bytes()) == (True, before)
    tree = unpacked(path)
    tree["content"]["claim"]["regions"][0]["proof"] |= {"bounds": [], "proofs": []}
    assert "not positive" in nnpop.check(packed(tree, path)).message
    assert run("check", STORED / "every_lemma.v1.cert").exit_code == 2


def test_methods_with_no_bound_say_so(tmp_path):
    path = tmp_path / "file"
    with pytest.raises(ms.InputError, match="sampling gives none"):
        nnpop.lipschitz(CHAIN, 2, method="sampling", certificate=path)
    unbounded = nnpop.Network([[[1.0]], [[1.0]]], activation="square")
    assert "No certificate" in nnpop.lipschitz(unbounded, 2, certificate=path).message
    assert not path.exists()


@pytest.mark.parametrize("stored", FILES, ids=lambda path: path.name)
@pytest.mark.parametrize("what", ["nothing", "bound", "weight", "radius", "neurons", "multiplier"])
def test_stored_files_check_unless_they_are_altered(stored, what, tmp_path):
    tree = unpacked(stored)
    claim = tree["content"]["claim"]
    proofs = claim.get("proofs") or [part["proof"] for part in claim["parts"]]
    change = {"bound": 0, "weight": 0, "radius": 0, "neurons": 0, "multiplier": 0} | {what: 1}
    for proof in proofs:
        proof["bound"] += change["bound"] * (1e-4 if "proofs" in claim else -1e-4)
        for squares in proof["identity"]["squares"]:
            squares["factors"] *= 1 - change["multiplier"] / 2
    tree["content"]["network"]["layers"][-1]["mid"]["values"] *= 1 + change["weight"] / 10
    claim["domain"]["radius"] *= 1 + change["radius"] / 100
    claim["bounds"]["layers"][0]["upper"] -= change["neurons"] * 1e-5
    assert run("check", packed(tree, tmp_path / "file")).exit_code == (what != "nothing")


def test_damaged_files_give_a_verdict_or_a_clear_error(tmp_path):
    rng = np.random.default_rng(0)
    seen = set()
    for turn in range(100):
        mutate((tree := unpacked(FILES[turn % 2]))["content"], rng)
        seen.add(run("check", packed(tree, tmp_path / "file")).exit_code)
    assert seen >= {1, 2}
