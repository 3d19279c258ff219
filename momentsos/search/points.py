"""Looking for feasible points and minimisers after a solve."""

from dataclasses import dataclass

import numpy as np

from momentsos.heuristics.search import PointSearch
from momentsos.model.moments import MomentTable
from momentsos.runtime.stages import stage
from momentsos.search.ledger import Ledger
from momentsos.search.proving import Outcome
from momentsos.search.reporting import Findings

_MOST_RIVALS = 100
"""Comparing them takes time that grows with the square of their number."""


@dataclass(frozen=True)
class Scout:
    search: PointSearch
    ledger: Ledger
    findings: Findings
    wants_all: bool
    is_active: bool

    @stage("points")
    def look(self, outcome: Outcome | None, effort: int = 1) -> None:
        """Try the atoms of the moments, then rounding. `effort` lengthens a search over spins."""
        if not self.is_active:
            return
        moments = outcome.moments if outcome else None
        if outcome and moments and self._take_atoms(outcome, moments):
            return
        for number, candidate in enumerate(self.search.rounded(moments, effort)):
            self.ledger.candidates.append(candidate)
            if outcome is None or (self.search.is_large and self.ledger.is_closed):
                break
            # The mean comes first, and can meet an absolute tolerance without being a minimiser.
            if number and self.ledger.is_closed:
                break

    @stage("points")
    def list_minimizers(self, may_search: bool) -> None:
        """Leave in the findings the best point, followed by the others that are as good."""
        ledger, findings = self.ledger, self.findings
        if may_search and self.wants_all and ledger.is_closed and not findings.minimizers_complete:
            ledger.candidates += self.search.scattered()
        best = ledger.best
        if best is None or not (ledger.is_optimal(best) or findings.minimizers_complete):
            findings.minimizers, findings.minimizers_complete = [], False
            return
        atoms = [atom for atom in findings.minimizers if ledger.agrees(atom, best.cost)]
        listed = [best, *(atom for atom in atoms if not self.search.is_same(atom, best))]
        findings.minimizers_complete &= len(listed) == len(atoms) == len(findings.minimizers)
        if self.wants_all and not findings.minimizers_complete:
            rivals = [rival for rival in ledger.candidates if ledger.agrees(rival, best.cost)]
            for rival in filter(ledger.is_credible, rivals[-_MOST_RIVALS:]):
                if not any(self.search.is_same(rival, other) for other in listed):
                    listed.append(rival)
        findings.minimizers = listed

    def _take_atoms(self, outcome: Outcome, moments: MomentTable) -> bool:
        """Whether the moments are flat, with an atom that attains the relaxation's value."""
        ledger, findings = self.ledger, self.findings
        atoms = self.search.atoms(moments, outcome.relaxation.clique_sets)
        found = [self.search.near(atom) for atom in atoms.points]
        polished = [candidate for candidate in found if candidate]
        ledger.candidates += polished
        attained = [
            candidate for candidate in polished if ledger.agrees(candidate, outcome.estimate)
        ]
        if attained and not findings.minimizers_complete:
            findings.minimizers = self.search.distinct(attained)
            if atoms.flat and len(findings.minimizers) == len(found):
                findings.minimizers_complete = self._is_exhaustive(outcome)
        return bool(attained) and atoms.flat

    def _is_exhaustive(self, outcome: Outcome) -> bool:
        """Whether the atoms of flat moments are all the minimisers, as far as can be seen.

        Only an accurate interior-point solution has the greatest rank, and so every atom. An atom
        of tiny weight can still hide below the rank threshold, so a search tries to find one.
        """
        ledger, search = self.ledger, self.search
        undetermined = not np.delete(search.judge.frame.is_determined, search.members).all()
        if not self.wants_all or undetermined or not ledger.is_closed:
            return False
        if outcome.relaxation.derivation.relaxed_integers:
            return False
        if not outcome.is_accurate or outcome.relaxation.solver != "interior":
            return False
        ledger.candidates += [*search.rounded(outcome.moments), *search.scattered()]
        rivals, atoms = filter(ledger.is_optimal, ledger.candidates), self.findings.minimizers
        return all(any(search.is_same(rival, atom) for atom in atoms) for rival in rivals)
