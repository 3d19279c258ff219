"""Projecting packed vectors on the cone."""

import numpy as np

from momentsos.arrays import Floats
from momentsos.linalg.batched import nearest_root
from momentsos.linalg.devices import Array, Device, on_host
from momentsos.runtime.budget import OutOfTimeError
from momentsos.sdp.splitting.spectrum import Spectrum
from momentsos.sdp.transforms.packing import Packing, Triangle

_LARGE = 80
"""Up to this size, a full decomposition is quicker than following eigenvectors."""


class Cone:
    """Large blocks keep their eigenvectors from one projection to the next."""

    def __init__(self, packing: Packing, device: Device) -> None:
        self._groups = groups = packing.program.groups
        self._spans = packing.spans
        self._triangles = [Triangle(g.size, device) for g in groups]
        self._spectra = [
            [Spectrum() for _ in range(g.count)] if g.size > _LARGE else [] for g in groups
        ]

    def negative_part(self, vector: Array, tolerance: float) -> Array:
        """The N in the dual cone for which vector + N is the projection, to about `tolerance`."""
        part = np.zeros_like(vector)
        for span, triangle, spectra in zip(
            self._spans, self._triangles, self._spectra, strict=True
        ):
            stack = triangle.unpacked(vector[span])
            if spectra:
                for block, spectrum, target in zip(
                    stack, spectra, part[span].reshape(len(stack), -1), strict=True
                ):
                    target[:] = triangle.packed(spectrum.negative_part(block, tolerance)[None])
            else:
                root = nearest_root(-stack)
                part[span] = triangle.packed(root @ root.swapaxes(1, 2))
        return part

    def stacks(self, vector: Array) -> list[Array]:
        """The blocks of each group."""
        pairs = zip(self._spans, self._triangles, strict=True)
        return [triangle.unpacked(vector[span]) for span, triangle in pairs]

    def roots(self, vector: Array) -> list[Floats]:
        """For each group, the V for which V V' is the projection; 0 if there is no time for it."""
        stacks = self.stacks(vector)
        try:
            return [on_host(nearest_root(stack)) for stack in stacks]
        except OutOfTimeError:
            return self.no_roots()

    def no_roots(self) -> list[Floats]:
        """Those of the vector 0."""
        return [np.zeros((group.count, group.size, 1)) for group in self._groups]
