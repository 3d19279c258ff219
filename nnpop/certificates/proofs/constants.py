"""The proof of a whole Lipschitz constant, from those of its parts."""

import math
from dataclasses import dataclass, replace

from momentsos.proof.schema import require
from momentsos.runtime.budget import checkpoint
from nnpop.certificates.proofs.base import BoundsProof, LipschitzProof
from nnpop.certificates.proofs.neurons import StatedBounds, verified_bounds
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.model.intervals import unbounded


@dataclass(frozen=True)
class ConstantProof:
    """Bounds on the hidden layers, and proofs that take them for granted. The best count."""

    bounds: tuple[BoundsProof, ...]
    stated: StatedBounds | None
    """What the proofs are given. With none, nothing is known of the neurons."""
    proofs: tuple[LipschitzProof, ...]

    def verify(self, query: LipschitzQuery) -> float:
        """An upper bound on the constant."""
        bounds = [unbounded(size) for size in query.model.sizes[1:-1]]
        if self.stated is not None:
            require(bool(query.domain and self.bounds), "neuron bounds need a domain and a proof")
            assert query.domain is not None
            proved = verified_bounds(self.bounds, query.model, query.domain)
            bounds = self.stated.verify(proved[:-1])
        query = replace(query, given_bounds=bounds)
        best = dict.fromkeys(query.parts, math.inf)
        for proof in self.proofs:
            checkpoint()
            for part, bound in proof.verify(query).items():
                if part in best and bound < best[part]:
                    best[part] = float(bound)
        return max(best.values())
