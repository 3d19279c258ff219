"""The sweeps of `kernels.relax_rows` on a GPU. Rows that no cost links can move at once."""

import numpy as np
from scipy import sparse

from momentsos.arrays import Floats, Ints
from momentsos.linalg.devices import Device, on_host

_FEWEST_ROWS_PER_COLOUR = 20
"""With fewer, starting the GPU's kernels takes longer than the CPU's sweep."""


class ColouredSweeps:
    """A sweep that moves all rows of one colour at once, colour after colour."""

    def __init__(self, cost: sparse.csr_array, colours: Ints, device: Device) -> None:
        classes = [np.flatnonzero(colours == colour) for colour in range(colours.max() + 1)]
        self._device = device
        self._classes = [(device.put(rows), device.put_sparse(-cost[rows])) for rows in classes]

    @staticmethod
    def of(cost: sparse.csr_array, device: Device) -> "ColouredSweeps | None":
        """None where the CPU is quicker."""
        if device.is_cpu:
            return None
        colours = np.full(cost.shape[0], -1)
        for row in range(len(colours)):
            taken = colours[cost.indices[cost.indptr[row] : cost.indptr[row + 1]]]
            colours[row] = np.bincount(taken + 1, minlength=taken.max(initial=0) + 3)[1:].argmin()
        is_wide = len(colours) >= _FEWEST_ROWS_PER_COLOUR * (colours.max() + 1)
        return ColouredSweeps(cost, colours, device) if is_wide else None

    def __call__(self, factor: Floats, weights: Floats) -> None:
        """Move the factor's rows in place, in one sweep for each weight."""
        moved = self._device.put(factor)
        for weight in weights.tolist():
            for rows, pulls in self._classes:
                target = pulls @ moved
                lengths = np.sqrt((target * target).sum(axis=1, keepdims=True) + 1e-280)
                kept = np.where(lengths > 2e-140, 1 - weight, 1.0)  # a row with no pull stays
                target = weight * target / lengths + kept * moved[rows]
                moved[rows] = target / np.sqrt((target * target).sum(axis=1, keepdims=True))
        factor[:] = on_host(moved)
