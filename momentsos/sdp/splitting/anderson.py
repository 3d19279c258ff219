"""Anderson's acceleration of a fixed-point iteration, of type II."""

import numpy as np

from momentsos.linalg.devices import Array, Device, on_host

_MEMORY = 20
_DAMPING = 1e-6
"""The stored differences are nearly dependent, and in single precision."""


class Anderson:
    """The differences are kept in single precision, which only limits the gain of one step."""

    def __init__(self, length: int, device: Device) -> None:
        self._device = device
        self._steps, self._images = device.arrays.zeros((2, _MEMORY, length), np.float32)
        self._gram = np.zeros((_MEMORY, _MEMORY))
        self._projections = np.zeros(_MEMORY)
        self.forget()

    def forget(self) -> None:
        """Drop the history, as after a change of the map."""
        self._count = 0
        self._last: tuple[Array, Array] | None = None

    def next(self, image: Array, step: Array) -> Array:
        """From the plain next point, and the step that led to it."""
        last = self._last
        step = step.astype(np.float32)
        self._last = image, step
        if last is None:
            return image
        slot = self._count % _MEMORY
        self._count = self._count + 1
        used = min(self._count, _MEMORY)
        self._images[slot] = image - last[0]
        np.subtract(step, last[1], out=self._steps[slot])
        # One pass over the history gives both, as the newest difference is that of two steps.
        projections = on_host(self._steps[:used] @ step).astype(np.float64)
        column = projections - self._projections[:used]
        column[slot] = float(self._steps[slot] @ self._steps[slot])
        self._gram[slot, :used] = self._gram[:used, slot] = column
        self._projections[:used] = projections
        gram = self._gram[:used, :used]
        damping = _DAMPING * (gram.diagonal() + float(step @ step)) + 1e-300
        weights = np.linalg.solve(gram + np.diag(damping), projections).astype(np.float32)
        return image - self._device.put(weights) @ self._images[:used]
