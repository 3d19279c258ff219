"""Tightening the slope relaxation by cases: a neuron has its least slope, or its greatest.

The norm of the Jacobian is quasiconvex in each slope, so one of the two cases holds the maximum.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats, Ints
from momentsos.runtime.budget import checkpoint
from momentsos.tree.brancher import Growth
from nnpop.certificates.proofs.jacobians import SlopeLeaf, SlopeTreeProof
from nnpop.certificates.proofs.polynomial import PolynomialProof
from nnpop.formulations.branching import least_decided
from nnpop.formulations.jacobians import fixed_circuit, linear_constant
from nnpop.formulations.lipschitz import ScaledSlope
from nnpop.formulations.lipschitz_query import Part
from nnpop.lipschitz_constants.case_trees import Case, CaseBrancher, Evidence, Path, stored_trees
from nnpop.lipschitz_constants.relaxations import proved_bound, solve_slope
from nnpop.lipschitz_constants.run import LipschitzRun, PartBound
from nnpop.lipschitz_constants.witness import Witness
from nnpop.model.intervals import Interval

SlopeGrowth = Growth[Case, Evidence, Witness]


class SlopeBrancher(CaseBrancher[Case]):
    """Its aims are the run's parts. A cut names a hidden neuron, numbered in one run."""

    def __init__(self, run: LipschitzRun, case_seconds: float) -> None:
        self._run = run
        self._parts = run.query.parts
        self._case_seconds = case_seconds
        super().__init__(len(self._parts), is_recorded=run.is_recorded)

    def start(self, cutoff: float) -> SlopeGrowth:
        """A case for each part, with the bound that the run has."""
        bounds = enumerate(self._run.bounds[part].bound for part in self._parts)
        return Growth([Case(-bound, Evidence(aim, bound), (), None) for aim, bound in bounds])

    def expand_open(self, nodes: Sequence[Case], cutoff: float) -> SlopeGrowth:
        """Relax a case that has only inherited its bound, or else its two halves."""
        growth: SlopeGrowth = Growth()
        for node in nodes:
            paths = [(*node.path, (*cut, side)) for cut in node.cuts or () for side in (-1, 1)]
            if node.cuts is None:
                paths = [node.path]
            checkpoint(len(paths) * self._case_seconds)
            growth.children += [self._relaxed(node.evidence, path, -cutoff) for path in paths]
            growth.nodes += len(paths)
            growth.seconds += len(paths) * self._case_seconds
            if not paths:
                self.close(node, growth)
        return growth

    def _relaxed(self, inherited: Evidence, path: Path, enough: float) -> Case:
        query = self._run.query
        circuit, slopes = fixed_circuit(query, self._parts[inherited.aim], path)
        cuts = []
        leaf = None
        if len(circuit.neurons):
            result, stated = solve_slope(self._run, circuit, query.norms, "branching", 1.0, enough)
            bound = proved_bound(result)
            if bound > enough:
                cuts = [(neuron, 0.0) for neuron in _least_decided(result, stated, slopes)]
            if self.is_recorded and result.certificate:
                leaf = stated.exponents, result.certificate
        else:
            bound = linear_constant(circuit, query.norms)
        is_better = bound < inherited.value or (inherited.path is None and bound < math.inf)
        evidence = Evidence(inherited.aim, bound, path, leaf) if is_better else inherited
        return Case(-evidence.value, evidence, path, cuts)

    def known_bounds(self, bounds: dict[Part, PartBound]) -> Floats:
        """Those of the parts."""
        return np.array([bounds[part].bound for part in self._parts])

    def offers(self, bounds: Floats, evidence: Sequence[Evidence]) -> dict[Part, PartBound]:
        """A tree of its own for each part."""
        found = {}
        for aim, (part, bound) in enumerate(zip(self._parts, bounds.tolist(), strict=True)):
            of_part = [each for each in evidence if each.aim == aim]
            is_stored = of_part and all(each.path is not None for each in of_part)
            proof = partial(_proof, part, of_part) if is_stored else None
            found[part] = PartBound(bound, "branching", "slope", proof=proof)
        return found


def _proof(part: Part, evidence: list[Evidence]) -> SlopeTreeProof:
    ((splits, cases, leaves),) = stored_trees(evidence).values()
    return SlopeTreeProof(part, splits, cases, tuple(leaf and _leaf(*leaf) for leaf in leaves))


def _leaf(exponents: Ints, certificate: ms.Certificate) -> SlopeLeaf:
    return SlopeLeaf(exponents, PolynomialProof.of(certificate))


def _least_decided(result: ms.Result, stated: ScaledSlope, slopes: list[Interval]) -> list[int]:
    """The neuron that the relaxation has furthest from both on and off, if there is one."""
    circuit = stated.circuit
    is_free = np.less(*circuit.of_neurons(slopes))
    if not (is_free.any() and result.moments and result.decomposition):
        return []
    weights = np.asarray(result.decomposition.weights(stated.slope_conditions))
    layer, position = least_decided(
        result.moments, circuit, stated.changes, stated.received, weights, is_free
    )
    return [sum(len(lowest) for lowest, _ in slopes[:layer]) + position]
