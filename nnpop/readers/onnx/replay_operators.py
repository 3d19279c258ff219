"""Operators on which ONNX's reference evaluator disagrees with ONNX Runtime.

The evaluator finds each by its class's name.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import helper
from onnx.reference.op_run import OpRun
from scipy import special

from nnpop.readers.onnx.layout import padded_positions, slice_
from nnpop.readers.onnx.spatial import reduced_positions
from nnpop.readers.onnx.values import NOWHERE, Signal, as_integers
from nnpop.readers.onnx.windows import windows

_Tensor = NDArray[Any]


class _Operator(OpRun):
    op_domain = ""

    def _run(self, *tensors: Any, **_: Any) -> tuple[_Tensor]:
        # The evaluator would fill in the newest opset's defaults.
        stored = {each.name: helper.get_attribute_value(each) for each in self.onnx_node.attribute}
        attributes = {k: v.decode() if isinstance(v, bytes) else v for k, v in stored.items()}
        return (np.asarray(self._apply(*tensors, **attributes)).astype(tensors[0].dtype),)

    _apply: Any
    """From the inputs and the attributes to the output."""


class MaxPool(_Operator):
    """The largest entry of each window, in which padding never wins."""

    def _apply(self, data: _Tensor, storage_order: int = 0, **placement: Any) -> Any:
        sources = windows(data.shape, **placement).sources
        return np.where(sources == NOWHERE, -np.inf, data.ravel()[sources]).max(axis=-1)


class GlobalMaxPool(_Operator):
    """The largest entry of each channel, for any number of spatial axes."""

    def _apply(self, data: _Tensor) -> Any:
        return data.max(axis=tuple(range(2, data.ndim)), keepdims=True)


class AveragePool(_Operator):
    """The mean of each window, with the windows that the reader places."""

    def _apply(self, data: _Tensor, count_include_pad: int = 0, **placement: Any) -> Any:
        sources, padded_sizes = windows(data.shape, **placement)
        present = sources != NOWHERE
        sizes = padded_sizes if count_include_pad else present.sum(axis=-1)
        return np.where(present, data.ravel()[sources], 0).sum(axis=-1) / sizes


class BatchNormalization(_Operator):
    """With the stored statistics, as in eval mode."""

    def _apply(self, data: _Tensor, *statistics: _Tensor, epsilon: float = 1e-5, **_: Any) -> Any:
        scale, bias, mean, variance = (
            each.reshape(each.shape + (1,) * (data.ndim - 1 - each.ndim)) for each in statistics
        )
        return (data - mean) / np.sqrt(variance + epsilon) * scale + bias


class Conv(_Operator):
    """Before onnx 1.23 the evaluator pads for auto_pad=VALID, and misplaces SAME's padding."""

    def _apply(
        self,
        data: _Tensor,
        kernels: _Tensor,
        bias: _Tensor | None = None,
        group: int = 1,
        kernel_shape: Any = None,
        **placement: Any,
    ) -> Any:
        filters, depth, *kernel = kernels.shape
        sources = windows(data.shape, kernel, **placement).sources
        batch, _, *places, taps = sources.shape
        patches = np.where(sources == NOWHERE, data.dtype.type(0), data.ravel()[sources])
        # To the axes (batch, group, channel of the group and tap, place).
        patches = patches.reshape(batch, group, depth, -1, taps).swapaxes(3, 4)
        patches = patches.reshape(batch, group, depth * taps, -1)
        sums = kernels.reshape(group, filters // group, depth * taps) @ patches
        sums = sums.reshape(batch, filters, *places)
        return sums if bias is None else sums + bias.reshape(filters, *[1] * len(places))


class Pad(_Operator):
    """Older evaluators take no negative pads."""

    def _apply(
        self,
        data: _Tensor,
        pads: Any,
        value: Any = None,
        axes: Any = None,
        mode: str = "constant",
    ) -> Any:
        sources = padded_positions(data.shape, pads, axes, mode)
        fill = np.asarray(0 if value is None else value).astype(data.dtype).ravel()[0]
        return np.where(sources == NOWHERE, fill, data.ravel()[sources])


class Slice(_Operator):
    """The evaluator goes backwards from before the first entry as Python does."""

    def _apply(self, data: _Tensor, *cuts: Any, **named: Any) -> Any:
        positions = np.arange(data.size).reshape(data.shape)
        return data.ravel()[as_integers(slice_(positions, *cuts, **named))]


class ReduceMax(_Operator):
    """Older evaluators take an empty list of axes for all of them."""

    def _apply(self, data: _Tensor, axes: Any = None, **options: int) -> Any:
        return data.ravel()[reduced_positions(Signal(data.shape), axes, **options)].max(axis=-1)


class ReduceMean(_Operator):
    """The mean over the axes that the reader reduces."""

    def _apply(self, data: _Tensor, axes: Any = None, **options: int) -> Any:
        return data.ravel()[reduced_positions(Signal(data.shape), axes, **options)].mean(axis=-1)


class Softmax(_Operator):
    """Of all the values, as the reader refuses any other."""

    def _apply(self, data: _Tensor, **_: Any) -> Any:
        return special.softmax(data)


class LogSoftmax(_Operator):
    """Of all the values, as the reader refuses any other."""

    def _apply(self, data: _Tensor, **_: Any) -> Any:
        return special.log_softmax(data)


REPLACEMENTS: list[type[OpRun]] = [
    AveragePool,
    BatchNormalization,
    Conv,
    GlobalMaxPool,
    LogSoftmax,
    MaxPool,
    Pad,
    ReduceMax,
    ReduceMean,
    Slice,
    Softmax,
]
