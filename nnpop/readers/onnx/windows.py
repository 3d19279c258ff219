"""Where the sliding windows of a convolution or a pooling lie."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from momentsos import InputError
from momentsos.arrays import Ints
from nnpop.model.costs import require_weight_count
from nnpop.readers.onnx.values import NOWHERE, Shape


class Windows(NamedTuple):
    """The entries that each window of a tensor covers."""

    sources: Ints
    """Positions in the tensor, or NOWHERE, with the axes (batch, channel, *places, tap)."""
    padded_sizes: Ints
    """For each place, the taps on the tensor or its padding. `ceil_mode` can add others."""


class _Axis(NamedTuple):
    size: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int

    @property
    def reach(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    def padded_to_same(self, extra_before: bool) -> "_Axis":
        total = (self.size - 1) // self.stride * self.stride + self.reach - self.size
        if total < -1 or self.dilation > 1:
            raise InputError(
                "runtimes disagree on auto_pad with this stride or dilation; give pads"
            )
        before = (max(total, 0) + (1 if extra_before else 0)) // 2
        return self._replace(before=before, after=max(total, 0) - before)

    def places(self, ceil_mode: int) -> int:
        room = self.size + self.before + self.after - self.reach
        last = -(-room // self.stride) if ceil_mode else room // self.stride
        if ceil_mode and last * self.stride >= self.size + self.before:
            last -= 1
        if last < 0:
            raise InputError(f"a window of {self.reach} does not fit an axis of {self.size}")
        return last + 1


class Geometry(NamedTuple):
    """ONNX's attributes with their defaults and `auto_pad` worked out."""

    axes: list[_Axis]
    places: list[int]
    """How many windows lie along each spatial axis."""

    @property
    def sliding(self) -> dict[str, list[int]]:
        """The keywords of a `Convolution`."""
        return {
            "strides": [axis.stride for axis in self.axes],
            "pads": [axis.before for axis in self.axes] + [axis.after for axis in self.axes],
            "dilations": [axis.dilation for axis in self.axes],
        }


def geometry(
    shape: Shape,
    kernel_shape: Sequence[int],
    *,
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> Geometry:
    """That of the windows of a tensor of this shape. The keywords are ONNX's attributes."""
    axes = _axes(shape, kernel_shape, strides, dilations, pads)
    if auto_pad not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"):
        raise InputError(f"auto_pad {auto_pad!r} is not supported")
    if auto_pad != "NOTSET" and (any(pads) or ceil_mode):
        raise InputError("auto_pad is not supported together with pads or ceil_mode")
    if auto_pad.startswith("SAME"):
        axes = [axis.padded_to_same(auto_pad == "SAME_LOWER") for axis in axes]
    places = [axis.places(ceil_mode) for axis in axes]
    require_weight_count(math.prod((*shape[:2], *places, *kernel_shape)))
    return Geometry(axes, places)


def windows(shape: Shape, kernel_shape: Sequence[int], **placement: Any) -> Windows:
    """The windows of a tensor of this shape. The keywords are those of `geometry`."""
    axes, places = geometry(shape, kernel_shape, **placement)
    grid = np.indices((*shape[:2], *places, *kernel_shape), sparse=True)
    sources = grid[0] * shape[1] + grid[1]
    inside = np.array(True)
    within_pads = np.array(True)
    for axis, place, tap in zip(axes, grid[2:], grid[2 + len(axes) :], strict=False):
        coordinate = place * axis.stride + tap * axis.dilation - axis.before
        sources = sources * axis.size + coordinate
        inside = inside & (coordinate >= 0) & (coordinate < axis.size)
        within_pads = within_pads & (coordinate < axis.size + axis.after)
    return Windows(
        np.where(inside, sources, NOWHERE).reshape(*shape[:2], *places, -1),
        within_pads.reshape(*places, -1).sum(axis=-1),
    )


def _axes(
    shape: Shape,
    kernel: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int],
    pads: Sequence[int],
) -> list[_Axis]:
    rank = len(shape) - 2
    strides = strides or [1] * rank
    dilations = dilations or [1] * rank
    pads = pads or [0, 0] * rank
    if rank < 1 or {len(kernel), len(strides), len(dilations), len(pads) / 2} != {rank}:
        raise InputError(f"the kernel, strides, dilations or pads do not suit the shape {shape}")
    if min(*kernel, *strides, *dilations) < 1 or min(pads) < 0:
        raise InputError("kernels, strides and dilations must be positive, and pads nonnegative")
    if max(*strides, *dilations, *pads) >= 2**31:
        raise InputError("a stride, dilation or pad is too large")
    return list(map(_Axis, shape[2:], kernel, strides, dilations, pads[:rank], pads[rank:]))
