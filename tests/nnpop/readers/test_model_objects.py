"""scikit-learn's models, and state dicts of arrays."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import special
from sklearn.neural_network import MLPClassifier, MLPRegressor

import momentsos as ms
from nnpop.readers import from_sklearn, from_state_dict, load

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RNG = np.random.default_rng(0)
POINTS = RNG.normal(size=(12, 3))
A, B, U, C = (RNG.normal(size=shape) for shape in ((4, 4), (4, 4), (4, 3), (2, 4)))
STATE = {
    "mon.linear_module.U.weight": U,
    "mon.linear_module.U.bias": np.ones(4),
    "mon.linear_module.A.weight": A,
    "mon.linear_module.B.weight": B,
    "Wout.weight": C,
    "Wout.bias": np.ones(2),
}


@pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu"])
def test_regressors(activation):
    mlp = MLPRegressor(hidden_layer_sizes=(4, 3), activation=activation, max_iter=2, random_state=0)
    network = from_sklearn(mlp.fit(POINTS, POINTS[:, :2]))
    assert network(POINTS) == pytest.approx(mlp.predict(POINTS))
    assert not network.notes


@pytest.mark.parametrize("classes", [2, 3])
def test_classifiers_give_logits(classes):
    mlp = MLPClassifier((4,), max_iter=2, random_state=0).fit(POINTS, np.arange(12) % classes)
    logits = from_sklearn(mlp)(POINTS)
    logits = np.c_[np.zeros(12), logits] if classes == 2 else logits
    assert special.softmax(logits, axis=1) == pytest.approx(mlp.predict_proba(POINTS))
    assert "logits" in from_sklearn(mlp).notes[0]


@pytest.mark.parametrize(("mlp", "message"), [(MLPClassifier(), "not fitted"), ([], "not list")])
def test_other_objects_are_named(mlp, message):
    with pytest.raises(ms.InputError, match=message):
        from_sklearn(mlp)


def test_a_state_dict_encloses_the_exact_feedback():
    fractions = np.vectorize(Fraction, otypes=[object])
    a, b = fractions(A), fractions(B)
    exact = (1 - Fraction(0.1)) * fractions(np.eye(4)) - a.T @ a + b - b.T
    model = from_state_dict(STATE, 0.1)
    feedback = model.feedback.dense
    assert (abs(fractions(feedback.mid) - exact) <= fractions(feedback.radius)).all()
    assert feedback.radius.max() < 1e-13
    state = model.fixed_point(POINTS[0])
    assert state == pytest.approx((exact.astype(float) @ state + U @ POINTS[0] + 1).clip(min=0))
    assert model(POINTS[0]) == pytest.approx(C @ state + 1)


def test_a_saved_state_dict_needs_m(tmp_path):
    np.savez(tmp_path / "state.npz", **STATE)
    assert (load(tmp_path / "state.npz", m=2)(POINTS) == from_state_dict(STATE, 2)(POINTS)).all()
    with pytest.raises(ms.InputError, match="does not store m"):
        load(tmp_path / "state.npz")


@pytest.mark.parametrize(
    ("state", "m", "message"),
    [
        (STATE, 0, "positive number"),
        (STATE, "1", "positive number"),
        ([], 1, "expected a state dict"),
        ({"U.weight": U}, 1, "no key ending in A.weight"),
        (STATE | {"scale": 1}, 1, "unexpected key 'scale'"),
        (STATE | {"other.A.weight": A}, 1, "unexpected key"),
        (STATE | {"mon.linear_module.B.weight": U}, 1, "mismatched shapes"),
    ],
)
def test_bad_state_dicts_are_named(state, m, message):
    with pytest.raises(ms.InputError, match=message):
        from_state_dict(state, m)
