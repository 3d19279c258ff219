"""Each function that takes a network also takes its file, or a PyTorch module."""

import numpy as np
import pytest

import momentsos as ms
import nnpop

FIRST = np.array([[1.0, -1.0], [2.0, 0.5], [0.0, 1.0]])
LAST = np.array([[1.0, 1.0, -1.0], [0.0, -1.0, 0.5]])
NETWORK = nnpop.Network([FIRST, LAST])
BOX = nnpop.Box([0.5, -1], [1, 1])
PROPERTY = """
(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real) (declare-const Y_1 Real)
(assert (and (>= X_0 0.5) (<= X_0 1) (>= X_1 -1) (<= X_1 1) (>= Y_1 Y_0)))
"""


@pytest.fixture(params=["path", "module"])
def given(request, tmp_path):
    if request.param == "path":
        np.savez(tmp_path / "net.npz", W1=FIRST, W2=LAST)
        return tmp_path / "net.npz"
    torch = pytest.importorskip("torch")
    layers = [torch.nn.Linear(*weights.shape[::-1], bias=False) for weights in (FIRST, LAST)]
    for layer, weights in zip(layers, (FIRST, LAST), strict=True):
        layer.weight.data = torch.tensor(weights, dtype=torch.float32)
    return torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1])


@pytest.mark.parametrize(
    "ask",
    [
        lambda network: nnpop.lipschitz(network, 2, method="product").bound,
        lambda network: nnpop.maximum(network, BOX, [1, 0], method="crown").bound,
        lambda network: nnpop.neuron_bounds(network, BOX, "interval")[-1][1][0],
        lambda network: len(nnpop.lift(network, BOX).constraints),
        lambda network: len(nnpop.robustness_problem(network, BOX, [1, 0]).x),
        lambda network: nnpop.certify(network, [1, 0], 0, "inf", 0.1).robust,
    ],
)
def test_the_answer_is_that_for_the_network(given, ask):
    assert ask(given) == pytest.approx(ask(NETWORK))


def test_properties_samples_and_certificates(given, tmp_path):
    prop, samples, proof = (tmp_path / name for name in ("p.vnnlib", "x.csv", "proof.npz"))
    prop.write_text(PROPERTY)
    samples.write_text("1,0.5,0\n2,0.25,0\n")
    assert nnpop.read_samples(samples, network=given)[1].tolist() == [0, 0]
    assert nnpop.verify(given, prop, method="sdp", certificate=proof).verdict == "unsat"
    assert nnpop.check(proof, network=given, property=prop).valid


def test_a_module_takes_the_shape_of_the_samples_or_says_how_to_give_one():
    torch = pytest.importorskip("torch")
    module = torch.nn.Sequential(torch.nn.Conv2d(2, 2, 2), torch.nn.Flatten())
    images = np.ones((1, 2, 2, 2))
    labels = module(torch.ones(1, 2, 2, 2)).argmax(1).numpy()
    assert len(nnpop.certify(module, images, labels, "inf", 1e-9, method="crown").samples) == 1
    with pytest.raises(ms.InputError, match=r"shape \(1, 8\) was taken.*from_torch"):
        nnpop.certify(module, images.reshape(1, 8), labels, "inf", 1e-9)
    with pytest.raises(ms.InputError, match=r"nothing here gives the shape.*from_torch"):
        nnpop.lipschitz(module, 2)


def test_anything_else_is_named():
    with pytest.raises(ms.InputError, match="or a PyTorch module, not list"):
        nnpop.neuron_bounds([FIRST, LAST], BOX)
