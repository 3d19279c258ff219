"""scikit-learn's multi-layer perceptrons."""

import copy
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from momentsos import InputError
from nnpop.model.activations import ACTIVATIONS, Activation
from nnpop.model.affine import Affine
from nnpop.model.network import Network
from nnpop.model.source import FinalStep, Source

_HIDDEN = {
    "identity": [],
    "logistic": [ACTIVATIONS["sigmoid"]],
    "relu": [ACTIVATIONS["relu"]],
    "tanh": [ACTIVATIONS["tanh"]],
}
_FINAL_STEPS = {
    "identity": FinalStep.NONE,
    "softmax": FinalStep.SOFTMAX,
    "logistic": FinalStep.SIGMOID,
    "exp": FinalStep.EXPONENTIAL,
}


def from_sklearn(mlp: Any) -> Network:
    """A fitted `MLPClassifier`, as far as its logits, or a fitted `MLPRegressor`."""
    kind = type(mlp).__name__
    if not hasattr(mlp, "hidden_layer_sizes"):
        raise InputError(f"expected an MLPClassifier or an MLPRegressor, not {kind}")
    if not hasattr(mlp, "coefs_"):
        raise InputError(f"this {kind} is not fitted; call its fit method first")
    for name, known in (mlp.activation, _HIDDEN), (mlp.out_activation_, _FINAL_STEPS):
        if name not in known:
            raise InputError(f"the activation {name!r} is not supported")
    steps: list[Affine | Activation] = []
    for number, (weight, bias) in enumerate(zip(mlp.coefs_, mlp.intercepts_, strict=True)):
        names = f"coefs_[{number}]", f"intercepts_[{number}]"
        if number:
            steps += _HIDDEN[mlp.activation]
        steps.append(Affine.of(np.transpose(weight), bias, names))
    network = Network.of(len(mlp.coefs_[0]), steps)
    network.source = _source(mlp)
    return network


def _source(mlp: Any) -> Source:
    final_step = _FINAL_STEPS[mlp.out_activation_]
    outputs = len(mlp.intercepts_[-1])
    is_classifier = hasattr(mlp, "classes_")
    if is_classifier and len(mlp.classes_) < 2:
        raise InputError("this classifier was fitted to one class, and so predicts nothing else")
    return Source(
        final_step=final_step,
        is_left_out=final_step is not FinalStep.NONE,
        classes=tuple(np.asarray(mlp.classes_).tolist()) if is_classifier else None,
        is_multilabel=final_step is FinalStep.SIGMOID and outputs > 1,
        dtype=np.asarray(mlp.coefs_[0]).dtype.type,
        runner=_Prediction(copy.deepcopy(mlp), outputs),
    )


@dataclass(frozen=True)
class _Prediction:
    """A regressor's prediction, or a classifier's probabilities: of two classes, the second's."""

    mlp: Any
    outputs: int

    def __call__(self, point: NDArray[Any]) -> Any:
        predict = getattr(self.mlp, "predict_proba", self.mlp.predict)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return predict(point[None]).ravel()[-self.outputs :]
