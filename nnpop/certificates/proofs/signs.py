"""The proof of a Lipschitz bound that has multipliers for the signs of the neurons."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.proof.schema import Numbers, require
from nnpop.certificates.proofs.base import LipschitzProof
from nnpop.certificates.proofs.polynomial import PolynomialProof
from nnpop.formulations.lipschitz import weighed_signs_problem
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part


@dataclass(frozen=True)
class WeighedSigns(LipschitzProof, name="weighed signs"):
    """A bound on one part's problem with these multipliers, one for each unstable neuron."""

    part: int | None
    on: Numbers
    off: Numbers
    proof: PolynomialProof

    @staticmethod
    def of(part: Part, multipliers: Floats, certificate: ms.Certificate) -> WeighedSigns:
        """From the core's certificate for that problem."""
        return WeighedSigns(part, multipliers[0], multipliers[1], PolynomialProof.of(certificate))

    def verify(self, query: LipschitzQuery) -> Mapping[Part, float]:
        """The bound on that part."""
        require(self.part in query.parts, "an output is out of range")
        require(query.is_in_spins and query.has_signs, "signs are weighed in one layer of ReLUs")
        count = len(query.circuit.neurons)
        require(len(self.on) == len(self.off) == count, "the multipliers do not fit the neurons")
        multipliers = np.stack([self.on, self.off])
        is_valid = np.isfinite(multipliers).all() and (multipliers >= 0).all()
        require(bool(is_valid), "a multiplier of a sign is negative or not finite")
        return {self.part: self.proof.verify(weighed_signs_problem(query, self.part, multipliers))}
