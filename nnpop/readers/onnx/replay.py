"""Running a stored graph in its own precision, as a counterexample's judge would."""

from functools import cached_property
from typing import Any

import onnx
from numpy.typing import NDArray

from nnpop.readers.guards import failing_as


class Replay:
    """From one input to the output, after any final softmax."""

    def __init__(self, model: onnx.ModelProto, input_name: str) -> None:
        self._model = model
        self._input_name = input_name

    def __call__(self, point: NDArray[Any]) -> Any:
        """The model's first output, computed in its own precision."""
        with failing_as("the ONNX model cannot be run"):
            return self._evaluator.run(None, {self._input_name: point})[0]

    @cached_property
    def _evaluator(self) -> Any:
        from onnx.reference import ReferenceEvaluator

        from nnpop.readers.onnx.replay_operators import REPLACEMENTS

        return ReferenceEvaluator(self._model, new_ops=REPLACEMENTS)

    def __getstate__(self) -> dict[str, Any]:
        """The evaluator cannot be pickled or copied."""
        return {name: value for name, value in vars(self).items() if name != "_evaluator"}
