"""Convolutional monDEQs, against their definition by circular convolutions on a bordered grid."""

import itertools

import numpy as np
import pytest

import momentsos as ms
import nnpop
from momentsos.rigorous import Enclosure
from nnpop.model import convolutional_mondeq
from nnpop.model.jacobians import Linearized

M = 0.5
SIDE = 8
TAPS = list(itertools.product(range(3), repeat=2))


def circular(kernel, grid):
    shifted = (np.roll(grid, (1 - i, 1 - j), axis=(1, 2)) for i, j in TAPS)
    return np.einsum("fct,tcxy->fxy", kernel.reshape(*kernel.shape[:2], 9), np.array(list(shifted)))


def adjoint(kernel, grid):
    return circular(kernel.swapaxes(0, 1)[:, :, ::-1, ::-1], grid)


def bordered(image):
    return np.pad(image, [(0, 0), (1, 1), (1, 1)])


def random_state(channels):
    rng = np.random.default_rng(len(channels))
    state = {"U.weight": rng.normal(size=(channels[0], 1, 3, 3))}
    state["U.bias"] = rng.normal(size=channels[0])
    for k, count in enumerate(channels):
        names = ("A", "B", "g", "h")
        if len(channels) > 1:
            names = (f"A0.{k}", f"B0.{k}", f"g.{k}", f"h.{k}")
        state |= {f"{name}.weight": rng.normal(size=(count, count, 3, 3)) for name in names[:2]}
        state |= {name: rng.uniform(0.5, 1.5) for name in names[2:]}
        if k:
            state[f"A_n0.{k - 1}.weight"] = rng.normal(size=(count, channels[k - 1], 3, 3))
            state[f"gn.{k - 1}"] = 0.7
    side = (SIDE + 2) // 4 if len(channels) == 1 else SIDE // 2 ** (len(channels) - 1) + 2
    state["Wout.weight"] = rng.normal(size=(3, channels[-1] * side**2))
    state["Wout.bias"] = rng.normal(size=3)
    return state


def by_definition(state, channels, image):
    def kernel(name, gain, power):
        return (
            state[gain] ** power * state[f"{name}.weight"] / np.linalg.norm(state[f"{name}.weight"])
        )

    tiers = range(len(channels))
    is_single = len(channels) == 1
    a = [kernel(*(("A", "g") if is_single else (f"A0.{k}", f"g.{k}")), 0.5) for k in tiers]
    b = [kernel(*(("B", "h") if is_single else (f"B0.{k}", f"h.{k}")), 1) for k in tiers]
    down = [kernel(f"A_n0.{k}", f"gn.{k}", 0.5) for k in tiers[:-1]]
    z = [np.zeros((count, *[SIDE // 2**k + 2] * 2)) for k, count in enumerate(channels)]
    drive = circular(state["U.weight"], bordered(image)) + state["U.bias"][:, None, None]
    for _ in range(400):
        for k in tiers:
            received = (1 - M) * z[k] - adjoint(a[k], circular(a[k], z[k]))
            received += circular(b[k], z[k]) - adjoint(b[k], z[k]) + (0 if k else drive)
            if k < len(down):
                strided = np.zeros((channels[k + 1], *z[k].shape[1:]))
                strided[:, ::2, ::2] = circular(down[k], z[k])[:, ::2, ::2]
                received -= adjoint(down[k], strided)
            if k:
                halved = circular(down[k - 1], z[k - 1])[:, ::2, ::2]
                received -= 2 * adjoint(a[k], np.pad(halved, [(0, 0), (0, 1), (0, 1)]))
            z[k] = bordered((0.8 * z[k] + 0.2 * received).clip(min=0)[:, 1:-1, 1:-1])
    last = z[0][:, :8, :8].reshape(-1, 2, 4, 2, 4).mean(axis=(2, 4)) if is_single else z[-1]
    return state["Wout.weight"] @ last.ravel() + state["Wout.bias"]


@pytest.fixture(scope="module", params=[(2,), (2, 3, 2)], ids=["single", "tiers"])
def models(request):
    """The state, its channels, and its model with W written out and as an operator."""
    state = random_state(request.param)
    prefixed = {f"mon.linear_module.{name}": value for name, value in state.items()}
    image_size = SIDE if len(request.param) == 1 else None
    dense = nnpop.from_state_dict(prefixed, M, image_size)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(convolutional_mondeq, "_MOST_DENSE_STATES", 0)
        operator = nnpop.from_state_dict(prefixed, M, image_size)
    assert type(operator) is not type(dense)
    return state, request.param, dense, operator


IMAGE = np.random.default_rng(5).uniform(size=(1, SIDE, SIDE))


def test_both_forms_compute_the_defined_function(models):
    state, channels, dense, operator = models
    expected = by_definition(state, channels, IMAGE)
    for model in dense, operator:
        np.testing.assert_allclose(model(IMAGE.ravel()), expected, atol=1e-9)
    assert operator.margin == M <= dense.margin + 1e-12
    jacobians = [model.jacobian(IMAGE.ravel()) for model in (dense, operator)]
    np.testing.assert_allclose(*jacobians, atol=1e-7)


def test_the_operator_agrees_with_its_matrix(models):
    *_, dense, operator = models
    rng = np.random.default_rng(0)
    slopes, added, states = rng.uniform(size=(3, 2, dense.sizes[1]))
    weights = rng.normal(size=(2, 3))
    changes = rng.normal(size=(2, SIDE**2))
    first, second = (Linearized.of(model, [slopes]) for model in (dense, operator))
    for pair in zip(first.forward(changes), second.forward(changes), strict=True):
        np.testing.assert_allclose(*pair, atol=1e-7)
    gradients = [each.backward(weights, [added]).by_inputs for each in (first, second)]
    np.testing.assert_allclose(*gradients, atol=1e-7)
    matrix = dense.feedback.dense.mid
    found = operator.feedback.enclose(Enclosure(states[0], np.full(len(matrix), 1e-3)))
    assert (found.radius >= np.abs(matrix).sum(axis=1) * 0.999e-3).all()
    np.testing.assert_allclose(found.mid, matrix @ states[0], atol=1e-12)
    assert operator.feedback.norm(2) >= np.linalg.norm(matrix, 2)


@pytest.mark.parametrize("norm", [2, "inf"])
def test_bounds_by_operator_norms_hold_the_steepest_changes(models, norm):
    *_, dense, operator = models
    rows = dense.jacobian(IMAGE.ravel())
    steps = rows / np.linalg.norm(rows, axis=1, keepdims=True) if norm == 2 else np.sign(rows)
    points = IMAGE.ravel() + 0.01 * np.vstack([steps, -steps])
    bounds = nnpop.neuron_bounds(operator, nnpop.Ball(IMAGE, 0.01, norm), "interval")
    for values, (lower, upper) in zip(dense.preactivations(points), bounds, strict=True):
        assert ((lower <= values) & (values <= upper)).all()
        assert np.isfinite([lower, upper]).all()


def test_an_archive_gives_the_image_size(tmp_path):
    state = random_state((2,))
    np.savez(tmp_path / "model.npz", **state, image_size=SIDE)
    expected = nnpop.from_state_dict(state, M, SIDE)(IMAGE.ravel())
    assert (nnpop.load(tmp_path / "model.npz", m=M)(IMAGE.ravel()) == expected).all()


@pytest.mark.parametrize(
    ("changes", "image_size", "message"),
    [
        ({}, None, "does not store its image_size"),
        ({}, 12, "mismatched shapes"),
        ({"g": -1.0}, SIDE, "need not be monotone"),
        ({"gn.0": 1.0}, SIDE, "unexpected key"),
        ({"scale": 1.0}, SIDE, "unexpected key"),
        ({"A.weight": np.ones((2, 2, 5, 5))}, SIDE, "3 x 3"),
        ({"B.weight": np.ones((3, 2, 3, 3))}, SIDE, "do not fit"),
    ],
)
def test_a_state_that_does_not_fit_is_refused(changes, image_size, message):
    with pytest.raises(ms.InputError, match=message):
        nnpop.from_state_dict(random_state((2,)) | changes, M, image_size)
