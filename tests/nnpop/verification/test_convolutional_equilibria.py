"""`certify` on monDEQs that keep their convolutions, against the same models written out."""

import numpy as np
import pytest
from budgets import expired
from clocks import ManualClock
from marks import slow
from networks import points_in

import momentsos as ms
import nnpop
from momentsos.rigorous import Enclosure
from nnpop.model import convolution
from nnpop.model.affine import Affine
from nnpop.model.convolution import Convolution
from nnpop.model.convolutional_mondeq import ConvolutionalMonDEQ
from nnpop.model.tiers import Tier, TieredFeedback

X = np.linspace(0, 1, 9)[None]


def both_forms(seed=0):
    rng = np.random.default_rng(seed)

    def layer(channels):
        kernel = Enclosure.exact(rng.normal(size=(2, channels, 3, 3)) / 4)
        return Convolution(kernel, None, (channels, 3, 3), (1, 1), (1,) * 4)

    feedback = TieredFeedback([Tier(layer(2), layer(2), None)], Enclosure.exact(0.5))
    injection = layer(1)
    head = Affine.of(rng.normal(size=(3, 18)))
    dense = nnpop.MonDEQ(feedback.dense, injection.dense, injection.bias, head.dense)
    return ConvolutionalMonDEQ(feedback, injection, head), dense


@pytest.mark.parametrize("norm", [2, *slow("inf")])
def test_verdicts_hold_and_their_certificate_checks(norm, tmp_path):
    model, dense = both_forms()
    (label,) = dense(X).argmax(axis=1)
    path = tmp_path / "proof"
    result = nnpop.certify(model, X, [label], norm, [0.01, 3], method="crown", certificate=path)
    near, far = result.samples
    assert (near.verdict, far.verdict) == ("robust", "falsified")
    scores = dense(points_in(nnpop.Ball(X[0], 0.01, norm), 300))
    assert (scores[:, label] - np.delete(scores, label, axis=1).max(axis=1)).min() >= near.margin
    assert dense(far.counterexample).argmax() != label
    assert nnpop.check(path, network=model, data=(X, [label]))


@pytest.mark.parametrize("method", ["auto", "crown"])
def test_past_the_time_limit_only_the_sample_itself_is_solved(method, monkeypatch):
    """Each product with W takes a second on this clock."""
    model, dense = both_forms()
    clock = ManualClock()
    forward = TieredFeedback.forward

    def timed(self, rows):
        clock.now += 1
        return forward(self, rows)

    monkeypatch.setattr(TieredFeedback, "forward", timed)
    model(X)
    one_solve = clock.now
    for limit in 1, 1.5 * one_solve, 2.5 * one_solve:
        clock.now = 0.0
        with ms.Budget(limit, clock=clock).applied():
            result = nnpop.certify(model, X, dense(X).argmax(axis=1), 2, 0.2, method=method)
        assert len(result.samples) == 1
        assert clock.now <= max(limit, one_solve) + 4


@pytest.mark.parametrize("norm", [2, "inf"])
def test_bounds_without_time_need_no_norm_of_a_convolution(norm, monkeypatch):
    model, dense = both_forms()
    found = []
    norm_of = convolution.convolution_norm
    monkeypatch.setattr(
        convolution, "convolution_norm", lambda layer: found.append(norm_of(layer)) or found[-1]
    )
    ball = nnpop.Ball(X[0], 0.3, norm)
    with expired().applied():
        bounds = nnpop.neuron_bounds(model, ball, "interval")
    assert not found
    received = dense.preactivations(points_in(ball, 300))
    for values, (lower, upper) in zip(received, bounds, strict=True):
        assert ((lower <= values) & (values <= upper)).all()
        assert np.isfinite([lower, upper]).all()


def test_the_lipschitz_model_without_time_leaves_the_sample_unknown():
    model, dense = both_forms()
    with expired().applied():
        result = nnpop.certify(model, X, dense(X).argmax(axis=1), 2, 0.2, model="lipschitz")
    assert result.unknown == 1
