"""The Newton system for the HKM direction, with Z the inverse of S:

    A(dX) = r                                  r = b - A(X)
    A*(dy) + dS = R                            R = C - A*(y) - S
    dX = sym(target Z - X - (Q + X dS) Z)      Q = 0, or the predictor's dX dS

Eliminating dS and dX leaves M dy = b - A(target Z - (Q + X R) Z), with M = A(X A*(.) Z).
"""

from dataclasses import dataclass

import numpy as np

from momentsos.arrays import Floats
from momentsos.linalg.batched import invert_lower, multiply, symmetrized, transposed
from momentsos.sdp.interior.iterate import Iterate
from momentsos.sdp.interior.scaled import Blocks
from momentsos.sdp.interior.schur import DenseSchur

_MOST_REFINEMENTS = 30


@dataclass(frozen=True)
class Direction:
    primal: Blocks
    dual: Floats
    slack: Blocks


def products(left: Blocks, right: Blocks) -> Blocks:
    return list(map(multiply, left, right))


def moved(point: Blocks, direction: Blocks, length: float) -> Blocks:
    return [a + length * b for a, b in zip(point, direction, strict=True)]


class NewtonSystem:
    """The factored system at one iterate."""

    def __init__(self, iterate: Iterate, schur: DenseSchur) -> None:
        self._iterate, self._program, self._schur = iterate, iterate.program, schur
        self.primal_whitening = list(map(invert_lower, iterate.primal.factors))
        self.slack_whitening = list(map(invert_lower, iterate.slack.factors))
        self._inverse = [multiply(transposed(g), g) for g in self.slack_whitening]
        self._carried = products(iterate.primal.blocks, iterate.dual_residual)
        self.most_refinements = 0
        schur.factor(iterate.primal.blocks, self._inverse)

    def direction(self, target: float, predictor: Direction | None) -> Direction:
        iterate, program = self._iterate, self._program
        known = self._carried
        if predictor is not None:
            known = moved(known, products(predictor.primal, predictor.slack), 1.0)
        base = [target * z - multiply(k, z) for z, k in zip(self._inverse, known, strict=True)]
        dual = self._schur.solve(program.rhs - program.apply(base))
        combination = program.adjoint(dual)
        primal = moved(moved(base, iterate.primal.blocks, -1.0), self._response(combination), 1.0)
        if predictor is not None:
            primal, correction = self._refined(primal)
            if correction.any():
                dual = dual + correction
                combination = program.adjoint(dual)
        return Direction(
            list(map(symmetrized, primal)), dual, moved(iterate.dual_residual, combination, -1.0)
        )

    def _response(self, combination: Blocks) -> Blocks:
        return products(products(self._iterate.primal.blocks, combination), self._inverse)

    def _refined(self, primal: Blocks) -> tuple[Blocks, Floats]:
        """Restore A(dX) = r by conjugate gradients, preconditioned with the factored M.

        Near the end M is too ill-conditioned for one solve, and whatever is left of r is paid for
        in the proved bound. Returns the best dX met, and the change to dy that goes with it.
        """
        iterate, program = self._iterate, self._program
        residual = iterate.primal_residual - program.apply(primal)
        enough = max(
            1e-3 * float(np.linalg.norm(iterate.primal_residual)),
            1e-3 * iterate.complementarity / (1 + float(np.linalg.norm(iterate.dual))),
        )
        enough = max(min(enough, 1e-5 if self._schur.is_single else 1e-9), 1e-15)
        correction = search = np.zeros(len(residual))
        best, least, previous = (primal, correction), float(np.linalg.norm(residual)), 1.0
        for done in range(_MOST_REFINEMENTS):
            if least <= enough:
                break
            self.most_refinements = max(self.most_refinements, done + 1)
            preconditioned = self._schur.solve(residual)
            energy = float(residual @ preconditioned)
            search = preconditioned + (energy / previous) * search
            response = self._response(program.adjoint(search))
            image = program.apply(response)
            curvature = float(search @ image)
            if not (curvature > 0 and energy > 0):
                break
            length, previous = energy / curvature, energy
            primal, correction = moved(primal, response, length), correction + length * search
            residual = residual - length * image
            if (size := float(np.linalg.norm(residual))) < least:
                best, least = (primal, correction), size
        return best
