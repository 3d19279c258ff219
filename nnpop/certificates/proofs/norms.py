"""Proofs of Lipschitz constants that need no solver's answer: norms, and layer-wise multipliers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from momentsos.proof.schema import Numbers, require
from momentsos.rigorous.enclosure import quietly
from nnpop.bounds.operator_norms import coarse_spectral_norm, times
from nnpop.certificates.proofs.base import LipschitzProof
from nnpop.formulations import closed_forms
from nnpop.formulations.layerwise.queries import Layerwise
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.model.network import Network


@dataclass(frozen=True)
class ProductProof(LipschitzProof, name="product"):
    """The product of the layers' norms, or a monDEQ's closed form."""

    is_coarse: bool
    """Whether sums of the weights stand for the spectral norms."""

    def verify(self, query: LipschitzQuery) -> Mapping[Part, float]:
        """A bound on every part."""
        if self.is_coarse:
            return closed_forms.product(query, coarse_spectral_norm)
        return closed_forms.product(query, lambda layer: layer.norm(2))


@dataclass(frozen=True)
class IntervalsProof(LipschitzProof, name="interval jacobian"):
    """Interval arithmetic on the chain rule."""

    def verify(self, query: LipschitzQuery) -> Mapping[Part, float]:
        """A bound on every part."""
        require(isinstance(query.model, Network), "bounds on a Jacobian need a network")
        return closed_forms.interval_jacobian(query)


@dataclass(frozen=True)
class LayerwiseProof(LipschitzProof, name="layerwise"):
    """The multipliers of LipSDP, in the order and the units of `Recursion.proved`."""

    is_by_channel: bool
    multipliers: Numbers

    @quietly
    def verify(self, query: LipschitzQuery) -> Mapping[Part, float]:
        """A bound on every part, by one pass."""
        layerwise = Layerwise.of(query, is_by_channel=self.is_by_channel)
        require(layerwise is not None, "the model has no such layer-wise bound")
        assert layerwise is not None
        return layerwise.proved(self.multipliers)


@dataclass(frozen=True)
class EuclideanProof(LipschitzProof, name="through l2"):
    """A proof for the l2 norm with no neuron bounds, converted to the norms of the claim."""

    proof: LipschitzProof

    def verify(self, query: LipschitzQuery) -> Mapping[Part, float]:
        """The bounds of that proof, times the factor of the conversion."""
        bounds = self.proof.verify(query.without_bounds().in_l2())
        return {part: times(query.widening, bound) for part, bound in bounds.items()}
