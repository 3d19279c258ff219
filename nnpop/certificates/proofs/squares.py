"""The proof of a quadratic objective's bound, by any proof of a margin."""

from dataclasses import dataclass

from momentsos.proof.schema import NumberRows, Numbers, require
from momentsos.rigorous import Enclosure
from nnpop.certificates.proofs.base import MarginProof, Premises, QuadraticProof
from nnpop.formulations.margins import ClauseRows
from nnpop.formulations.squares import with_squares
from nnpop.model.domains import Domain
from nnpop.model.models import Model
from nnpop.model.network import Network
from nnpop.model.properties import Clause


@dataclass(frozen=True)
class SquaresProof(QuadraticProof, name="squares"):
    """About the eigenvectors and eigenvalues of the matrix, and a proof for `with_squares`."""

    axes: NumberRows
    curvatures: Numbers
    proof: MarginProof

    def verify(self, model: Model, domain: Domain, linear: Enclosure, matrix: Enclosure) -> float:
        """The negative of that proof's margin."""
        require(isinstance(model, Network), "squares of the outputs need a network")
        assert isinstance(model, Network)
        is_fitting = self.axes.shape == matrix.mid.shape == (len(self.curvatures),) * 2
        require(is_fitting, "the axes have a wrong size")
        found = with_squares(model, linear, matrix, self.axes, self.curvatures)
        require(found is not None, "the axes are not orthonormal")
        assert found is not None
        clauses = ClauseRows.of(found[0], [Clause.at_most_zero(-found[1])])
        return 0.0 - float(self.proof.verify(Premises(clauses, domain))[0])
