"""MonDEQs whose W stays an operator, so that their equations are solved by iteration alone."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from momentsos.runtime.budget import checkpoint
from nnpop.model.activations import Relu
from nnpop.model.affine import Affine
from nnpop.model.costs import afford, require_weight_count
from nnpop.model.mondeq import SPLITTINGS, TOLERANCE, MonDEQ
from nnpop.model.network import one_input
from nnpop.model.tiers import TieredFeedback

_MOST_DENSE_STATES = 1500
"""Up to this size, factorising W is quicker than iterating, and relaxations are affordable."""
_POWER_STEPS = 20
_STEP_SHARE = 0.8
"""Of 1 / |I - W|, the longest step at which the extragradient method converges."""
_MEMORY = 8
"""Earlier steps that Anderson's acceleration combines."""
_RIDGE = 1e-12
_MOST_ITERATIONS = 2000
_DERIVATIVE_TOLERANCE = 1e-10
_WHAT = "the monDEQ's fixed point"


def tiered_mondeq(feedback: TieredFeedback, injection: Affine, head: Affine) -> MonDEQ:
    """The monDEQ of these maps: written out if it is small."""
    model = ConvolutionalMonDEQ(feedback, injection, head)
    if feedback.shape[0] > _MOST_DENSE_STATES:
        return model
    return MonDEQ(feedback.dense, injection.dense, injection.bias, head.dense, head.bias)


class ConvolutionalMonDEQ(MonDEQ):
    """Its margin is the m that W has by its form."""

    feedback: TieredFeedback

    def __init__(self, feedback: TieredFeedback, injection: Affine, head: Affine) -> None:
        if not feedback.shape[0] == injection.shape[0] == head.shape[1]:
            raise InputError(
                f"mismatched shapes: the tiers have {feedback.shape[0]} states, U gives "
                f"{injection.shape[0]} and C takes {head.shape[1]}"
            )
        self.feedback = feedback
        self.injection = injection
        self.head = head
        self.activations = [Relu()]
        self.margin = float(feedback.m.lower)
        self._step = _STEP_SHARE / self._estimated_norm()

    @cached_property
    def operator(self) -> Enclosure:  # type: ignore[override]
        """I - W, written out."""
        require_weight_count(self.sizes[1] ** 2)
        return Enclosure.exact(np.eye(self.sizes[1])) - self.feedback.dense

    def _estimated_norm(self) -> float:
        """Of I - W, by the power method."""
        vector = np.random.default_rng(0).standard_normal(self.sizes[1])
        for _ in range(_POWER_STEPS):
            vector /= np.linalg.norm(vector)
            image = vector - self.feedback.forward(vector)
            vector = image - self.feedback.backward(image)
        if not 0 < (norm := math.sqrt(np.linalg.norm(vector))) < 1e75:
            raise InputError("W is too large for double precision; rescale the network")
        return norm

    def _state(
        self, inputs: Floats, method: str = SPLITTINGS[0], tolerance: float = TOLERANCE
    ) -> Floats:
        drives = self.injection(inputs)
        rows = np.atleast_2d(drives)
        found = self._solved(self.feedback.forward, rows, lambda z: z.clip(min=0), tolerance)
        return found.reshape(drives.shape)

    def response(self, slopes: Floats, drives: Floats, *, is_transposed: bool = False) -> Floats:
        """For each row, the z with z = slopes * (W z + drive), or with W' in place of W."""
        shares = slopes / (slopes + self._step * (1 - slopes))
        times = self.feedback.backward if is_transposed else self.feedback.forward
        return self._solved(times, drives, lambda z: shares * z, _DERIVATIVE_TOLERANCE)

    def _solved(
        self,
        times: Callable[[Floats], Floats],
        drives: Floats,
        proximal: Callable[[Floats], Floats],
        tolerance: float,
    ) -> Floats:
        """By the extragradient method, which is a contraction for any monotone W."""

        def contraction(states: Floats) -> Floats:
            checkpoint()  # `afford` lets each short step pass, and there may be thousands
            products = 2 * len(states) * self.feedback.entries
            afford(_WHAT, products=products, cells=4 * _MEMORY * states.size)
            ahead = proximal(states + self._step * (times(states) + drives - states))
            return proximal(states + self._step * (times(ahead) + drives - ahead))

        return _accelerated(contraction, np.zeros_like(drives), tolerance)

    def jacobian(self, point: ArrayLike) -> Floats:
        """C (I - D W)^-1 D U at one input, with D marking the active neurons."""
        active = self.fixed_point(one_input(point, self.sizes[0])) > 0
        adjoints = self.response(active.astype(np.float64), self.head.dense.mid, is_transposed=True)
        return self.injection.backward(adjoints)


def _accelerated(
    contraction: Callable[[Floats], Floats], start: Floats, tolerance: float
) -> Floats:
    """The fixed point of each row, by Anderson's method. A step that does harm is taken back."""
    image = contraction(start)
    residual = image - start
    of_images = np.zeros((len(start), _MEMORY, start.shape[1]))
    of_residuals = np.zeros_like(of_images)
    for iteration in range(_MOST_ITERATIONS):
        errors = np.linalg.norm(residual, axis=1, keepdims=True)
        if not (errors > tolerance * np.linalg.norm(image, axis=1, keepdims=True)).any():
            break
        gram = of_residuals @ of_residuals.mT
        ridges = _RIDGE * gram.max(axis=(1, 2), keepdims=True) + np.finfo(np.float64).tiny
        sides = of_residuals @ residual[:, :, None]
        weights = np.linalg.solve(gram + ridges * np.eye(_MEMORY), sides)
        trial = image - (weights.mT @ of_images)[:, 0]
        new_image = contraction(trial)
        new_residual = new_image - trial
        of_images[:, iteration % _MEMORY] = new_image - image
        of_residuals[:, iteration % _MEMORY] = new_residual - residual
        # With no memory left, the next step is a plain one, which always gains.
        is_worse = (np.linalg.norm(new_residual, axis=1) > errors[:, 0]) & weights.any(axis=(1, 2))
        of_images[is_worse] = of_residuals[is_worse] = 0
        image = np.where(is_worse[:, None], image, new_image)
        residual = np.where(is_worse[:, None], residual, new_residual)
    return image
