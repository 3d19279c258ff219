"""What a network knows about the model that it was read from: `network.source`.

Every `Network` and `MonDEQ` has one. It says

- which function results are about: `function`, `final_step`, `is_left_out` and `threshold`;
- what the classes are called: `classes`, `class_numbers` and `label_of`;
- what an input looks like: `shape`, `dtype`, `sample_shape` and `representable`;
- how to run the model itself, in its own precision: `can_replay`, `replay` and `class_scores`;
- which `files` it came from.

It can be pickled. `nnpop.model.models.normalized` keeps it true for a network of (x - mean) / std.
Labelled samples for a network come from `read_samples(path, labels, network=network)`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import accumulate
from operator import mul
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from momentsos import InputError
from momentsos.arrays import Floats, Ints
from momentsos.rigorous import Enclosure

if TYPE_CHECKING:
    from nnpop.model.network import Network

Shape = tuple[int, ...]
Label = int | float | str
Runner = Callable[[NDArray[Any]], ArrayLike]
"""Runs a model on one input of its own shape and type. It can be pickled."""

_MOST_CLASSES_SHOWN = 12


class FinalStep(StrEnum):
    """What turns a model's last layer into its answer."""

    NONE = "none"
    SOFTMAX = "softmax"
    LOG_SOFTMAX = "log-softmax"
    SIGMOID = "sigmoid"
    SIGMOID_MIX = "mix of sigmoids"
    """A probability with no one logit behind it, such as 1 - p or a mean of several."""
    EXPONENTIAL = "exponential"


@dataclass(frozen=True, eq=False)
class Clipping:
    """The network is `rest` of its inputs, clipped to these limits."""

    lower: Enclosure
    upper: Enclosure
    rest: Network


@dataclass(frozen=True)
class Source:
    """The defaults are those of a network that is given by its weights."""

    final_step: FinalStep = FinalStep.NONE
    is_left_out: bool = False
    """Whether the network stops before the model's final step. If not, it computes the model."""
    classes: tuple[Label, ...] | None = None
    """The label of each class, as scikit-learn's `classes_`. None stands for 0, 1, 2, ..."""
    is_multilabel: bool = False
    """Whether each output is a decision of its own, so that the highest is not the answer."""
    shape: Shape | None = None
    """Of the model's input, with any batch axis as 1. None if it has several, or only a size."""
    dtype: type = np.float64
    """The float type of that input."""
    runner: Runner | None = None
    clipping: Clipping | None = None
    """Only a short cut: the network's own layers clip too."""
    files: tuple[Path, ...] = ()
    """Those that it was read from, side files included, which no output may replace."""
    remarks: tuple[str, ...] = ()
    """Anything else in which the network differs from the model, as sentences."""

    @property
    def notes(self) -> tuple[str, ...]:
        """All in which the network differs from the model, as sentences."""
        if not self.is_left_out:
            return self.remarks
        return (f"Results are about {self.function}.", *self.remarks)

    @property
    def function(self) -> str:
        """What results are about, in words that can follow "of" or "about"."""
        if self.final_step is FinalStep.NONE:
            return "the network's outputs"
        if not self.is_left_out:
            return f"the network's outputs, after the final {self.final_step}"
        if self.final_step is FinalStep.EXPONENTIAL:
            return "the prediction's logarithm, before the final exponential"
        return f"the logits, before the final {self.final_step}"

    @property
    def threshold(self) -> float:
        """A network with one output says class 1 where that is above this, and class 0 below."""
        return 0.0 if self.is_left_out else self._model_threshold

    @property
    def _model_threshold(self) -> float:
        return 0.5 if self.final_step in (FinalStep.SIGMOID, FinalStep.SIGMOID_MIX) else 0.0

    def class_numbers(self, labels: ArrayLike, outputs: int) -> Ints:
        """The position of each label among the classes of a network with that many outputs."""
        if self.is_multilabel:
            raise InputError("this model gives several labels at once, so it has no one class")
        if outputs == 1 and self.final_step is FinalStep.SIGMOID_MIX:
            raise InputError(
                "the one output is a probability, but not a sigmoid's own value; end the model in "
                "a sigmoid, or subtract 0.5 so that class 1 is where the output is above 0"
            )
        classes = self.classes or tuple(range(max(outputs, 2)))
        positions = {_plain(label): number for number, label in enumerate(classes)}
        positions |= {label: number for number, label in enumerate(classes)}
        numbers = []
        for sample, label in enumerate(np.ravel(labels).tolist()):
            is_label = isinstance(label, Label | np.generic)
            number = positions.get(label, positions.get(_plain(label))) if is_label else None
            if number is None:
                shown = f"{label:g}" if isinstance(label, float) else repr(label)
                raise InputError(
                    f"sample {sample} has the label {shown}, not {self._any_class(len(classes))}"
                )
            numbers.append(number)
        return np.array(numbers, dtype=np.int64)

    def _any_class(self, count: int) -> str:
        if self.classes is None:
            return f"a class from 0 to {count - 1}"
        names = [repr(label) for label in self.classes[:_MOST_CLASSES_SHOWN]]
        if count > _MOST_CLASSES_SHOWN:
            names.append("...")
        return f"one of the model's classes {', '.join(names)}"

    def label_of(self, number: int) -> Label:
        """The model's name for the class at that position."""
        return number if self.classes is None else self.classes[number]

    def sample_shape(self, given: Shape, inputs: int, what: str = "a sample") -> Shape:
        """Check the shape of one input for a network of that many, and return it with all its axes.

        Axes of length 1 do not count, and neighbouring axes may be merged, as in a flat vector.
        Any other shape has its entries in another order, and is refused.
        """
        if math.prod(given) != inputs:
            raise InputError(f"the network takes {inputs} inputs, but {what} has the shape {given}")
        wanted = self.shape or (inputs,)
        if _cuts(wanted) <= _cuts(given):
            return given
        if _cuts(given) <= _cuts(wanted):
            return wanted[1:] if wanted[0] == 1 else wanted
        raise InputError(_layout_complaint(given, wanted, what))

    def representable(self, points: Floats, toward: Floats) -> Floats:
        """Each entry as a number of `dtype`, rounded in the direction of that of `toward`."""
        with np.errstate(over="ignore"):
            nearest: Any = points.astype(self.dtype)
        error = nearest.astype(np.float64) - points
        is_outward = np.sign(error) * np.sign(toward - points) < 0
        ends: Any = np.where(toward > points, np.inf, -np.inf).astype(self.dtype)
        return np.asarray(np.where(is_outward, np.nextafter(nearest, ends), nearest), np.float64)

    @property
    def can_replay(self) -> bool:
        """Whether the model itself is at hand: from ONNX, PyTorch or scikit-learn."""
        return self.runner is not None

    def replay(self, inputs: ArrayLike) -> Floats:
        """The model's own flat output, after any final step, for one flat input or for each row.

        The inputs are cast to `dtype`, and run one at a time. There are as many outputs as the
        network has.
        """
        if self.runner is None:
            raise InputError("this network is given by its weights, and has no model to replay")
        shape = (-1,) if self.shape is None else self.shape
        with np.errstate(all="ignore"):
            points: Any = np.asarray(inputs).astype(self.dtype)
            outputs = [
                np.asarray(self.runner(row.reshape(shape))).astype(np.float64).ravel()
                for row in np.atleast_2d(points)
            ]
        return np.array(outputs) if points.ndim > 1 else outputs[0]

    def class_scores(self, inputs: ArrayLike) -> Floats:
        """`replay` with a score for each class, the highest of which is the model's answer.

        A single output is the score of class 1, and that of class 0 is what it has to exceed.
        """
        outputs = self.replay(inputs)
        if outputs.shape[-1] > 1:
            return outputs
        return np.concatenate([np.full(outputs.shape, self._model_threshold), outputs], axis=-1)

    def after_normalizing(self, mean: Floats, std: Floats) -> Source:
        """For the model of (x - mean) / std, with a mean and a std for each input."""
        if self.runner is None:
            return self.without_replay()
        return replace(self.without_replay(), runner=_Normalizing(self.runner, mean, std))

    def combined_with(self, other: Source, inputs: int) -> Source:
        """For the sum or the difference of two networks, which is no classifier."""
        if other.shape is not None:
            self.sample_shape(other.shape, inputs, "the other network's input")
        return Source(
            shape=max(self.shape, other.shape, key=lambda shape: len(shape or ())),
            dtype=min(self.dtype, other.dtype, key=lambda kind: np.dtype(kind).itemsize),
            files=(*self.files, *other.files),
            remarks=tuple(dict.fromkeys([*self.notes, *other.notes])),
        )

    def without_replay(self) -> Source:
        """For a network that is derived from the model, and no longer computes it."""
        return replace(self, runner=None, clipping=None)


@dataclass(frozen=True, eq=False)
class _Normalizing:
    """Normalises in the input's own type, as a data loader does."""

    runner: Runner
    mean: Floats
    std: Floats

    def __call__(self, point: NDArray[Any]) -> ArrayLike:
        mean = self.mean.astype(point.dtype).reshape(point.shape)
        std = self.std.astype(point.dtype).reshape(point.shape)
        return self.runner((point - mean) / std)


def unflattened(point: NDArray[Any], shapes: Collection[Shape]) -> list[NDArray[Any]]:
    """The inputs of a model, from all their entries one after another."""
    parts = np.split(point.ravel(), list(accumulate(map(math.prod, shapes)))[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def _plain(label: Any) -> float | str:
    """What a label and its spelling in a text file have in common."""
    text = str(label).strip()
    try:
        return float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return text


def _cuts(shape: Shape) -> set[int]:
    """Where a flat vector is cut into these axes."""
    return {1, *accumulate(shape, mul)}


def _layout_complaint(given: Shape, wanted: Shape, what: str) -> str:
    complaint = f"the layout differs: {what} has the shape {given}, but the model takes {wanted}"
    axes = [size for size in given if size > 1]
    wanted_axes = [size for size in wanted if size > 1]
    if len(axes) > 2 and [axes[-1], *axes[:-1]] == wanted_axes:
        return (
            f"{complaint}. The channels are last (NHWC), and the model has them first (NCHW); "
            f"reorder with numpy.moveaxis(x, -1, {-len(axes)})"
        )
    if len(axes) > 2 and [*axes[1:], axes[0]] == wanted_axes:
        return (
            f"{complaint}. The channels are first (NCHW), and the model has them last (NHWC); "
            f"reorder with numpy.moveaxis(x, {-len(axes)}, -1)"
        )
    return f"{complaint}; put the axes in the model's order"
