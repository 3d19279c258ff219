"""Convolutional layers, which multiply by their kernel and write out no matrix unless asked to."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.rigorous import EnclosedMatrix, Enclosure, gamma
from momentsos.rigorous.enclosure import quietly
from momentsos.rigorous.products import Matrix, clear_of_underflow
from nnpop.model.affine import Affine, require_finite
from nnpop.model.convolution_norms import convolution_norm
from nnpop.model.costs import despite_deadline, require_weight_count
from nnpop.model.sliding import Axis, Sliding


class Convolution(Affine):
    """What PyTorch's and ONNX's convolutions compute, on one image that is flat, channels first.

    `kernel` has the shape (filters, channels / groups, *taps). `pads` are the zeros before each
    spatial axis, and then those after each. `bias` has an entry for each output, or is None.
    """

    kernel: Enclosure
    sliding: Sliding

    def __init__(
        self,
        kernel: Enclosure,
        bias: Enclosure | None,
        input_shape: Sequence[int],
        strides: Sequence[int] = (),
        pads: Sequence[int] = (),
        dilations: Sequence[int] = (),
        groups: int = 1,
    ) -> None:
        shape = kernel.mid.shape
        axes = _axes(input_shape[1:], shape[2:], strides, pads, dilations)
        if min(groups, *shape) < 1 or shape[0] % groups or shape[1] * groups != input_shape[0]:
            raise InputError(
                f"mismatched shapes: input {tuple(input_shape)}, kernel {shape}, {groups} groups"
            )
        size = shape[0] * math.prod(axis.places for axis in axes)
        require_weight_count(size)
        bias = Enclosure.exact(np.zeros(size)) if bias is None else bias
        if bias.mid.shape != (size,):
            raise InputError(f"mismatched shapes: {size} outputs, and a bias {bias.mid.shape}")
        require_finite(kernel.mid, kernel.radius, bias.mid, bias.radius)
        vars(self).update(kernel=kernel, bias=bias, sliding=Sliding(axes, int(groups)))

    @staticmethod
    def mean(
        input_shape: Sequence[int],
        taps: Sequence[int],
        strides: Sequence[int] = (),
        pads: Sequence[int] = (),
        dilations: Sequence[int] = (),
    ) -> Convolution:
        """Average pooling, in which the padding counts as zeros."""
        channels = input_shape[0]
        ones = Enclosure.exact(np.ones((channels, 1, *taps)))
        kernel = ones / Enclosure.exact(math.prod(taps))
        return Convolution(kernel, None, input_shape, strides, pads, dilations, channels)

    def _changed(self, **fields: Any) -> Convolution:
        layer = Convolution.__new__(Convolution)
        vars(layer).update({"kernel": self.kernel, "bias": self.bias, "sliding": self.sliding})
        vars(layer).update(fields)
        require_finite(layer.kernel.mid, layer.kernel.radius, layer.bias.mid, layer.bias.radius)
        return layer

    @property
    def input_shape(self) -> tuple[int, ...]:
        """(channels, *sizes)."""
        return (self.kernel.mid.shape[1] * self.groups, *self.sliding.sizes)

    @property
    def output_shape(self) -> tuple[int, ...]:
        """(filters, *places)."""
        return (len(self.kernel.mid), *self.sliding.places)

    @property
    def groups(self) -> int:
        """The channels fall into this many groups, each with filters of its own."""
        return self.sliding.groups

    @property
    def strides(self) -> tuple[int, ...]:
        """For each spatial axis."""
        return tuple(axis.stride for axis in self.sliding.axes)

    @property
    def dilations(self) -> tuple[int, ...]:
        """For each spatial axis."""
        return tuple(axis.dilation for axis in self.sliding.axes)

    @property
    def pads(self) -> tuple[int, ...]:
        """Before each spatial axis, and then after each as far as a window reaches."""
        axes = self.sliding.axes
        lasts = ((a.places - 1) * a.stride + (a.taps - 1) * a.dilation - a.before for a in axes)
        afters = (max(last + 1 - axis.size, 0) for last, axis in zip(lasts, axes, strict=True))
        return (*(axis.before for axis in axes), *afters)

    @cached_property
    def shape(self) -> tuple[int, int]:
        """(outputs, inputs)."""
        return math.prod(self.output_shape), math.prod(self.input_shape)

    @property
    def entries(self) -> int:
        """How many weights it multiplies by, with those that meet the padding."""
        return self.kernel.mid.size * math.prod(self.sliding.places)

    @cached_property
    def weight(self) -> EnclosedMatrix:
        """W written out. That is dear, and most uses do without."""
        require_weight_count(self.entries)
        filters, depth = self.kernel.mid.shape[:2]
        sources = self.sliding.sources()[:, None]
        # The axes are filter, place, channel of the filter's group, and tap.
        full = (filters, len(sources), depth, sources.shape[2])
        mid, radius = (
            np.broadcast_to(part.reshape(filters, 1, depth, -1), full)
            for part in (self.kernel.mid, self.kernel.radius)
        )
        is_entry = (sources >= 0) & ((mid != 0) | (radius != 0))
        channels = np.arange(filters)[:, None] // (filters // self.groups) * depth
        starts = (channels + np.arange(depth)) * math.prod(self.sliding.sizes)
        columns = (starts[:, None, :, None] + sources)[is_entry]
        rows = np.repeat(np.arange(self.shape[0]), is_entry.sum(axis=(2, 3)).ravel())
        values = Enclosure(mid[is_entry], radius[is_entry])
        return EnclosedMatrix.of_entries(rows, columns, values, self.shape)

    @property
    def content(self) -> list[Any]:
        """All that defines the map."""
        arrays = self.kernel.mid, self.kernel.radius, self.bias.mid, self.bias.radius
        return [repr(self), *arrays]

    def forward(self, rows: Floats) -> Floats:
        """W x for each row x, in the rows' precision."""
        return _slid(self.sliding.forward, self.kernel.mid, rows)

    def backward(self, rows: Matrix) -> Floats:
        """W' y for each row y of a dense or sparse matrix, in the rows' precision."""
        dense = rows.toarray(order="F") if sparse.issparse(rows) else rows
        return _slid(self.sliding.backward, self.kernel.mid, dense)

    @cached_property
    def _kernel_sizes(self) -> tuple[Floats, Floats]:
        return clear_of_underflow(self.kernel.mid), clear_of_underflow(self.kernel.radius)

    def magnitudes(self, sizes: Floats, *, is_transposed: bool = False) -> tuple[Floats, Floats]:
        """|W| s and R s for each row s, where R holds W's radii, up to rounding."""
        slide = self.sliding.backward if is_transposed else self.sliding.forward
        mid, radius = self._kernel_sizes
        found = _slid(slide, mid, sizes)
        return found, _slid(slide, radius, sizes) if radius.any() else np.zeros_like(found)

    @despite_deadline
    @quietly
    def enclose(self, vector: Enclosure) -> Enclosure:
        """W x + b for every x in the enclosure, or in each of its rows."""
        mid, radius = self._kernel_sizes
        rounding = gamma(mid[0].size)
        size = clear_of_underflow(vector.mid)
        spread = clear_of_underflow(vector.radius)
        error = _slid(self.sliding.forward, mid, rounding * size + spread)
        if radius.any():
            error += _slid(self.sliding.forward, radius, size + spread)
        return Enclosure(self.forward(vector.mid), error * (1 + rounding)) + self.bias

    @cached_property
    def _spectral_norm(self) -> float:
        return convolution_norm(self)

    def with_bias(self, bias: Enclosure) -> Convolution:
        """x -> W x + bias."""
        return self._changed(bias=bias)

    def after(self, first: Affine) -> Affine:
        """A step that scales each channel goes into the kernel."""
        scales = channel_scales(first, self.input_shape)
        if scales is None:
            return super().after(first)
        filters, depth = self.kernel.mid.shape[:2]
        channels = np.arange(filters)[:, None] // (filters // self.groups) * depth
        kernel = self._scaled(scales[channels + np.arange(depth)])
        return self._changed(kernel=kernel, bias=self.enclose(first.bias))

    def absorbing(self, second: Affine) -> Affine | None:
        """A step that scales each filter goes into the kernel."""
        scales = channel_scales(second, self.output_shape)
        if scales is None:
            return None
        return self._changed(kernel=self._scaled(scales[:, None]), bias=second.enclose(self.bias))

    def _scaled(self, scales: Enclosure) -> Enclosure:
        return self.kernel * scales[(..., *[None] * len(self.sliding.axes))]

    def plus(self, other: Affine) -> Affine:
        """The sum of two maps of one shape. Kernels that slide alike are added."""
        if not isinstance(other, Convolution) or other.sliding != self.sliding:
            return super().plus(other)
        return self._changed(kernel=self.kernel + other.kernel, bias=self.bias + other.bias)

    def widened(self, share: float) -> Affine:
        """With room for each weight to be off by that share, a small one, of itself."""
        sizes = self.kernel.magnitude
        room = np.where(sizes > 0, np.maximum(2 * share * sizes, np.finfo(np.float64).tiny), 0.0)
        kernel = Enclosure(self.kernel.mid, (self.kernel.radius + room) * (1 + gamma(1)))
        return self._changed(kernel=kernel, unwidened=self)

    def cropped(self, places: Sequence[range], entries: Sequence[range]) -> Convolution:
        """The map to a box of its places from a box of the image, with the rest of that at 0."""
        axes = tuple(map(Axis.cropped, self.sliding.axes, places, entries))
        box = (slice(None), *(slice(span.start, span.stop) for span in places))
        parts = self.bias.mid, self.bias.radius
        bias = Enclosure(*(part.reshape(self.output_shape)[box].ravel() for part in parts))
        return self._changed(bias=bias, sliding=Sliding(axes, self.groups))

    def __repr__(self) -> str:
        return (
            f"<convolution of {self.input_shape} with a kernel {self.kernel.mid.shape}, "
            f"strides {self.strides}, pads {self.pads}, dilations {self.dilations}>"
        )


def _slid(slide: Callable[[Floats, Floats], Floats], kernel: Floats, rows: Floats) -> Floats:
    """For rows with any number of leading axes."""
    kernel = kernel.astype(np.float32) if rows.dtype == np.float32 else kernel
    found = slide(kernel, rows.reshape(-1, rows.shape[-1]).astype(kernel.dtype, copy=False))
    return found.reshape(*rows.shape[:-1], found.shape[1])


def channel_scales(step: Affine, shape: tuple[int, ...]) -> Enclosure | None:
    """The factor of each channel, if all that the step's weights do is to scale them."""
    size = math.prod(shape)
    if step.shape != (size, size) or step.entries > size:
        return None
    parts = step.weight.mid, step.weight.radius
    if any(part.count_nonzero() != np.count_nonzero(part.diagonal()) for part in parts):
        return None
    mid, radius = (part.diagonal().reshape(shape[0], -1) for part in parts)
    return Enclosure(mid[:, 0], radius.max(axis=1)) if (mid == mid[:, :1]).all() else None


def _axes(
    sizes: Sequence[int],
    taps: Sequence[int],
    strides: Sequence[int],
    pads: Sequence[int],
    dilations: Sequence[int],
) -> tuple[Axis, ...]:
    rank = len(sizes)
    strides = tuple(strides) or (1,) * rank
    dilations = tuple(dilations) or (1,) * rank
    pads = tuple(pads) or (0, 0) * rank
    if rank < 1 or {len(taps), len(strides), len(dilations), len(pads) / 2} != {rank}:
        raise InputError(f"the kernel, strides, dilations or pads do not suit the sizes {sizes}")
    if min(*sizes, *taps, *strides, *dilations) < 1 or min(pads) < 0:
        raise InputError("kernels, strides and dilations must be positive, and pads nonnegative")
    axes = []
    for numbers in zip(sizes, taps, strides, dilations, pads[:rank], pads[rank:], strict=True):
        size, count, stride, dilation, before, after = map(int, numbers)
        reach = dilation * (count - 1) + 1
        if reach > size + before + after:
            raise InputError(f"a window of {reach} does not fit an axis of {size}")
        places = (size + before + after - reach) // stride + 1
        axes.append(Axis(size, places, count, stride, dilation, before))
    return tuple(axes)
