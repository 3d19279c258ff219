"""Monotone operator equilibrium networks (Winston and Kolter, 2020)."""

from __future__ import annotations

import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from momentsos import InputError
from momentsos.arrays import Bools, Floats, Ints
from momentsos.rigorous import (
    Enclosure,
    largest_eigenvalue_above,
    row_norms_above,
    spectral_norm_above,
)
from momentsos.runtime.budget import UNAFFORDABLE
from momentsos.validation import require_choice
from nnpop.model.activations import Activation, Relu
from nnpop.model.affine import Affine
from nnpop.model.costs import afford
from nnpop.model.network import as_inputs, one_input
from nnpop.model.source import Source
from nnpop.model.stages import Stage

SPLITTINGS = ("peaceman-rachford", "forward-backward")
TOLERANCE = 1e-13
_MOST_ITERATIONS = dict(zip(SPLITTINGS, (100, 2000), strict=True))
_BLOCK_PIVOTS = 8
"""Pivots that switch all wrong neurons at once. That is quick, but can cycle."""
_CELLS_AT_ONCE = 2_000_000
"""Of the linear systems that are solved together."""
_FIXED_POINT = "the monDEQ's fixed point"


class MonDEQ:
    """C z + c, where z = relu(W z + U x + u). A bias of None is zero.

    `margin` is a proved m > 0 such that the symmetric part of I - W is at least m I. That makes z
    unique; a W without one is refused.
    """

    source: Source = Source()
    notes: tuple[str, ...] = ()

    def __init__(self, W: Any, U: Any, u: Any, C: Any, c: Any = None) -> None:  # noqa: N803
        self.feedback = Affine.of(W, None, ("W", ""))
        self.injection = Affine.of(U, u, ("U", "u"))
        self.head = Affine.of(C, c, ("C", "c"))
        shapes = self.feedback.shape, self.injection.shape, self.head.shape
        if len({*shapes[0], shapes[1][0], shapes[2][1]}) > 1:
            raise InputError(
                f"mismatched shapes: W is {shapes[0]}, U is {shapes[1]} and C is {shapes[2]}; they "
                "must be (hidden, hidden), (hidden, inputs) and (outputs, hidden)"
            )
        self.activations: list[Activation] = [Relu()]
        self.operator = Enclosure.exact(np.eye(shapes[0][0])) - self.feedback.dense
        """I - W."""
        symmetric = (self.operator + self.operator.transposed()) * Enclosure.exact(-0.5)
        self.margin = -largest_eigenvalue_above(symmetric)
        self._steepness = spectral_norm_above(self.operator)
        if not self._steepness < 1e150:
            raise InputError("W is too large for double precision; rescale the network")
        if not self.margin > 0:
            raise InputError(
                "W is not strongly monotone: the symmetric part of I - W must be positive "
                f"definite, but its least eigenvalue is about {self.margin:.3g}"
            )

    @property
    def sizes(self) -> tuple[int, ...]:
        """The widths of the input, the hidden state and the output."""
        return self.injection.shape[1], self.injection.shape[0], self.head.shape[0]

    @property
    def entry(self) -> Affine:
        """The layer that reads the inputs."""
        return self.injection

    @property
    def stages(self) -> list[Stage]:
        """What the hidden layer receives, from the inputs and from itself, and the output."""
        return [Stage({0: self.injection, 1: self.feedback}), Stage({1: self.head})]

    def followed_by(self, step: Affine) -> MonDEQ:
        """The network that applies an affine step to this one's outputs."""
        other = copy.copy(self)
        other.head = step.after(self.head)
        return other

    def outputs(self, chosen: Ints) -> MonDEQ:
        """The network of the chosen outputs alone."""
        other = copy.copy(self)
        other.head = self.head.rows(chosen)
        return other

    def preceded_by(self, step: Affine) -> MonDEQ:
        """The network that applies an affine step to its inputs, and then this one."""
        other = copy.copy(self)
        other.injection = self.injection.after(step)
        return other

    @property
    def content(self) -> list[Any]:
        """All that defines the function."""
        return [layer.content for layer in (self.feedback, self.injection, self.head)]

    @cached_property
    def _resolvent(self) -> tuple[float, Floats]:
        """Peaceman-Rachford's best step, and the inverse of I + step (I - W)."""
        step = 1 / (self.margin**0.5 * self._steepness**0.5)
        size = self.sizes[1]
        afford(_FIXED_POINT, products=2 * size**3, cells=4 * size**2)
        return step, np.linalg.inv(np.eye(size) + step * self.operator.mid)

    def fixed_point(
        self, inputs: ArrayLike, method: str = SPLITTINGS[0], tolerance: float = TOLERANCE
    ) -> Floats:
        """z for one input or for each row, by "peaceman-rachford" or "forward-backward" splitting.

        The iteration ends when z and relu(W z + U x + u) differ by `tolerance`, relative to their
        terms. Where a small margin makes it slow, pivoting finishes the job.
        """
        require_choice("method", method, SPLITTINGS)
        return self._state(as_inputs(inputs, self.sizes[0]), method, tolerance)

    def _state(
        self, inputs: Floats, method: str = SPLITTINGS[0], tolerance: float = TOLERANCE
    ) -> Floats:
        drive = self.injection(inputs)
        state = np.zeros_like(drive)
        shadow = np.zeros_like(drive)
        size = self.sizes[1]
        step, resolvent = self._resolvent
        for _ in range(_MOST_ITERATIONS[method]):
            afford(_FIXED_POINT, products=2 * drive.size * size, cells=4 * drive.size)
            if not self._is_unsettled(state, drive, tolerance).any():
                return state
            if method == "forward-backward":
                length = self.margin / self._steepness / self._steepness
                state = (state - length * (state @ self.operator.mid.T - drive)).clip(min=0)
            else:
                reflected = 2 * state - shadow
                shadow = 2 * (reflected + step * drive) @ resolvent.T - reflected
                state = shadow.clip(min=0)
        states = self._pivoted(state.reshape(-1, size), drive.reshape(-1, size), tolerance)
        return states.reshape(drive.shape)

    def _is_unsettled(self, state: Floats, drive: Floats, tolerance: float) -> Bools:
        excess = state @ self.operator.mid.T - drive
        terms = np.abs(drive).max(axis=-1) + self._steepness * np.abs(state).max(axis=-1)
        error = np.abs(np.minimum(self._steepness * state, excess)).max(axis=-1)
        return np.asarray(error > tolerance * terms)

    def _pivoted(self, states: Floats, drives: Floats, tolerance: float) -> Floats:
        """Solve on the active neurons, and switch those that are wrong.

        At first all are switched, and then by Murty's rule only the first, which cannot cycle.
        """
        operator = self.operator.mid
        size = self.sizes[1]
        rows = np.flatnonzero(self._is_unsettled(states, drives, tolerance))
        active = states > 0
        for part in np.array_split(rows, 1 + len(rows) * size**2 // _CELLS_AT_ONCE):
            for turn in range(_BLOCK_PIVOTS + 20 * size):
                afford(_FIXED_POINT, products=len(part) * size**3, cells=3 * len(part) * size**2)
                is_on = active[part]
                systems = np.where(is_on[:, :, None] & is_on[:, None, :], operator, np.eye(size))
                sides = np.where(is_on, drives[part], 0.0)
                states[part] = np.linalg.solve(systems, sides[..., None])[..., 0]
                excess = states[part] @ operator.T - drives[part]
                is_wrong = np.where(is_on, states[part], excess) < 0
                active[part] ^= is_wrong & ((turn < _BLOCK_PIVOTS) | (is_wrong.cumsum(axis=1) == 1))
                is_unsettled = self._is_unsettled(states[part], drives[part], tolerance)
                part = part[is_wrong.any(axis=1) & is_unsettled]
                if not len(part):
                    break
        return states.clip(min=0)

    def preactivations(self, inputs: Floats, tolerance: float = TOLERANCE) -> list[Floats]:
        """W z + U x + u, and the output."""
        state = self._state(inputs, tolerance=tolerance)
        return [self.feedback.forward(state) + self.injection(inputs), self.head(state)]

    def __call__(self, inputs: ArrayLike) -> Floats:
        """The output for one input, or for each row."""
        return self.head(self.fixed_point(inputs))

    def enclose_state(self, point: Floats) -> Enclosure:
        """The exact z for one input. If the budget has no room to find it, a wide enclosure."""
        try:
            state = self._state(point)
        except UNAFFORDABLE:
            state = np.zeros(self.sizes[1])
        excess = self.feedback.enclose(Enclosure.exact(state)) - Enclosure.exact(state)
        excess = excess + self.injection.enclose(Enclosure.exact(point))
        # `state` is the exact solution for a u that is off by this much.
        change = np.where(state > 0, excess.magnitude, excess.upper.clip(min=0))
        distance = Enclosure.exact(row_norms_above(Enclosure.exact(change), 2))
        return Enclosure(
            state, np.full(len(state), (distance / Enclosure.exact(self.margin)).upper)
        )

    def jacobian(self, point: ArrayLike) -> Floats:
        """C (I - D W)^-1 D U at one input, with D marking the active neurons."""
        active = self.fixed_point(one_input(point, self.sizes[0])) > 0
        afford("the monDEQ's Jacobian", products=active.sum() ** 3, cells=2 * active.sum() ** 2)
        adjoint = np.zeros(self.head.shape)
        block = self.operator.mid[np.ix_(active, active)]
        adjoint[:, active] = np.linalg.solve(block.T, self.head.dense.mid[:, active].T).T
        return self.injection.backward(adjoint)

    def __repr__(self) -> str:
        return f"<monDEQ {'-'.join(map(str, self.sizes))}, margin {self.margin:.6g}>"
