"""Verdicts and certificates are about the samples and the networks that the files state."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import nnpop
from nnpop.cli.main import main

OLD = Path(__file__).parents[2] / "release_0_2_0"
W1 = [[1.5, -0.75], [0.25, 1.25], [-1.0, -0.5]]
W2 = [[1.0, -0.5, 0.75], [-0.25, 1.0, 0.5]]
B1 = [0.25, -0.5, 0.125]
B2 = [0.5, 0.0]
UNCLIPPED = nnpop.Network([W1, W2], [B1, B2])


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def nnet_text(limit):
    head = ["2,2,2,3", "2,3,2", "0", f"-{limit},-{limit}", f"{limit},{limit}", "0,0,0", "1,1,1"]
    rows = [",".join(map(str, np.ravel(row))) for part in (W1, B1, W2, B2) for row in part]
    return "\n".join([*head, *rows, ""])


def mondeq():
    rng = np.random.default_rng(1)
    shapes = {"A.weight": (4, 4), "B.weight": (4, 4), "U.weight": (4, 3), "Wout.weight": (3, 4)}
    state = {name: rng.integers(-8, 9, shape) / 8 for name, shape in shapes.items()}
    return nnpop.from_state_dict(state, 0.1)


@pytest.mark.parametrize("rest", [["--tme-limit", "1"], ["--time-limit"], ["-x"]])
@pytest.mark.parametrize("is_joined", [False, True])
def test_a_line_that_cannot_be_parsed_leaves_no_earlier_verdict(write, rest, is_joined):
    result = write("result.txt", "unsat\n")
    option = [f"--result={result}"] if is_joined else ["--result", result]
    assert run("verify", "net.npz", "p.vnnlib", *option, *rest).exit_code == 2
    assert not result.exists()


def test_a_long_decimal_in_a_table_is_not_taken_for_its_double(write, tmp_path):
    # The output is x - 1. The sample's double is 1, so its class is 1 only as it is written.
    np.savez(tmp_path / "net.npz", W1=[[1.0]], b1=[-1.0])
    verdicts = {}
    for cell in "1", "1.00000000000000001":
        data = write("data.csv", f"x0,label\n{cell},1\n")
        arguments = "--norm", "inf", "--radius", "0", "--method", "crown", "--json"
        printed = run("certify", tmp_path / "net.npz", data, *arguments).stdout
        verdicts[cell] = json.loads(printed)["samples"][0]["verdict"]
    assert verdicts["1"] == "falsified"
    assert verdicts["1.00000000000000001"] != "falsified"


def test_a_certificate_is_checked_for_the_long_decimals_of_the_data(write, tmp_path):
    net = tmp_path / "net.npz"
    certificate = tmp_path / "robust.cert"
    np.savez(net, W1=W1, b1=B1, W2=W2, b2=B2)
    x = np.array([[1 / 3, 1 / 7], [-1 / 3, 8 / 7]])
    y = UNCLIPPED(x).argmax(axis=1)
    np.savetxt(data := tmp_path / "data.csv", np.c_[x, y], delimiter=",")
    options = "--radius", "8/255", "--method", "lp", "--certificate", certificate
    assert "2 robust" in run("certify", net, data, "--norm", "inf", *options).stdout
    assert nnpop.check(certificate)
    assert not nnpop.check(certificate, data=(x, y)).message
    for given in data, ([[Fraction(1, 3), Fraction(1, 7)], [Fraction(-1, 3), Fraction(8, 7)]], y):
        checked = nnpop.check(certificate, data=given)
        assert checked
        assert "not the decimals of your data, but its proofs hold" in checked.message


def test_limits_that_stand_for_none_cost_no_tightness(write):
    network = nnpop.load(write("n.nnet", nnet_text("3.4028235e38")))
    for center in np.random.default_rng(0).uniform(-0.5, 0.5, size=(5, 2)):
        ball = nnpop.Ball(center, 0.6)
        found, wanted = (
            nnpop.neuron_bounds(net, ball, "crown")[-1] for net in (network, UNCLIPPED)
        )
        assert np.allclose(found, wanted, rtol=0, atol=1e-8)
    found, wanted = (nnpop.lipschitz(net, 2, method="shor") for net in (network, UNCLIPPED))
    assert found.bound == pytest.approx(wanted.bound)
    first, second = found.witness
    rise = np.linalg.norm(network(first) - network(second))
    assert found.value == pytest.approx(rise / np.linalg.norm(first - second), rel=1e-3)
    assert network([1e39, 0]) == pytest.approx(UNCLIPPED([3.4028235e38, 0]))


def test_a_certificate_without_the_clipping_holds_within_the_limits(write, tmp_path):
    network = nnpop.load(write("n.nnet", nnet_text(1)))
    path = tmp_path / "a.cert"
    nnpop.lipschitz(UNCLIPPED, 2, method="shor", certificate=path)
    assert nnpop.check(path, network=network)
    for upper, holds in (1, True), (1.001, False):
        nnpop.maximum(UNCLIPPED, nnpop.Box([-1, 0], upper), [1, 0], method="lp", certificate=path)
        checked = nnpop.check(path, network=network)
        assert checked.valid == holds
        assert ("does not clip" in checked.message) != holds
    other = nnpop.Network([W1, W2])
    nnpop.maximum(other, nnpop.Box([0, 0], 1), [1, 0], method="lp", certificate=path)
    assert "another network" in nnpop.check(path, network=network).message


@pytest.mark.parametrize("name", ["mondeq_maximum", "mondeq_lipschitz"])
def test_certificates_of_release_0_2_0_hold_for_a_decimal_m(name):
    checked = nnpop.check(OLD / f"{name}.cert", network=mondeq())
    assert checked
    assert "its proofs hold for those too" in checked.message


@pytest.mark.parametrize("step", ["in place", "assigned"])
def test_a_mask_that_is_applied_in_every_call_is_read(step):
    torch = pytest.importorskip("torch")

    class Pruned(torch.nn.Linear):
        def forward(self, x):
            if step == "in place":
                self.weight.data.mul_(self.mask)
            else:
                self.weight.data = self.weight.data * self.mask
            return super().forward(x)

    module = Pruned(2, 2, bias=False)
    module.register_buffer("mask", torch.eye(2))
    module.weight.data = torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    assert nnpop.from_torch(module, torch.zeros(1, 2))([1, 10]).tolist() == [1, 40]
