"""Running a stored graph in its own precision, as a counterexample's judge would."""

from functools import cached_property
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from nnpop.model.source import Shape, unflattened
from nnpop.readers.guards import failing_as


class Replay:
    """From one input to the output, after any final softmax. Several lie one after another."""

    def __init__(self, model: onnx.ModelProto, shapes: dict[str, Shape]) -> None:
        self._model = model
        self._shapes = shapes

    def __call__(self, point: NDArray[Any]) -> Any:
        """The model's outputs, computed in its own precision."""
        feeds = dict(zip(self._shapes, unflattened(point, self._shapes.values()), strict=True))
        with failing_as("the ONNX model cannot be run"):
            outputs = self._evaluator.run(None, feeds)
        return np.concatenate([np.asarray(output, np.float64).ravel() for output in outputs])

    @cached_property
    def _evaluator(self) -> Any:
        from onnx.reference import ReferenceEvaluator

        from nnpop.readers.onnx.replay_operators import REPLACEMENTS

        return ReferenceEvaluator(self._model, new_ops=REPLACEMENTS)

    def __getstate__(self) -> dict[str, Any]:
        """The evaluator cannot be pickled or copied."""
        return {name: value for name, value in vars(self).items() if name != "_evaluator"}
