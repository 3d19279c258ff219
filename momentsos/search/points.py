"""Looking for feasible points and minimisers, with or without a relaxation's moments."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from momentsos.heuristics.feasibility import Candidate, FeasibilityTest
from momentsos.heuristics.multistart import Multistart
from momentsos.model.moments import MomentTable
from momentsos.options import Options
from momentsos.proof.derivation import Derivation
from momentsos.runtime.budget import UNAFFORDABLE, Budget
from momentsos.runtime.stages import stage
from momentsos.search.node import Outcome
from momentsos.search.pop_incumbent import PopIncumbent

_MOST_RIVALS = 100
"""Comparing them takes time that grows with the square of their number."""


class PointFinder:
    """Offers the points that it finds to the incumbent, and keeps the list of minimisers."""

    def __init__(
        self, derivation: Derivation, incumbent: PopIncumbent, options: Options, budget: Budget
    ) -> None:
        self.incumbent = incumbent
        self.options = options
        self.budget = budget
        self.wants_all = options.minimizers == "all"
        self.minimizers: list[Candidate] = []
        self.is_complete = False
        """Whether flat moments show, numerically, that there are no other minimisers."""
        self.has_looked = False
        self.move_to(derivation)

    def move_to(self, derivation: Derivation) -> None:
        """Go on in the working variables of another derivation."""
        frame = derivation.frame
        incumbent = self.incumbent

        def placed(candidate: Candidate) -> Candidate:
            return replace(candidate, working=frame.placed(candidate.coordinates))

        incumbent.witnesses[:] = [(point.cost, placed(point)) for point in incumbent.points]
        self.minimizers = list(map(placed, self.minimizers))
        test = FeasibilityTest(incumbent.problem, frame, self.options.feasibility_tolerance)
        self.multistart = Multistart(derivation.problem, test, incumbent.scale, self.options.seed)

    def look(self, outcome: Outcome | None, effort: int = 1, share: float = 1.0) -> None:
        """Try the atoms of the moments, then rounding.

        `effort` lengthens a search over spins, and `share` is that of the time left.
        """
        if not self.options.points or not effort:
            return
        self.has_looked = True
        moments = outcome.moments if outcome else None
        with self._searching(share):
            if outcome and moments and self._take_atoms(outcome, moments):
                return
            for number, candidate in enumerate(self.multistart.rounded(moments, effort)):
                self.incumbent.offer_point(candidate)
                # The mean comes first, and can meet a tolerance without being a minimiser.
                may_stop = number > 0 or self.multistart.is_large
                if outcome is None or (may_stop and self.incumbent.is_closed):
                    break

    def try_last_resort(self) -> None:
        """For a run that is out of time, in case it has no point yet."""
        if not self.has_looked:
            self.look(None)
        if self.options.points and self.incumbent.witness is None:
            with self._searching():
                self._offer(filter(None, [self.multistart.centre()]))

    def adopt(self, known: int) -> None:
        """Put the points after the first `known`, which a tree found, in the working variables."""
        frame = self.multistart.test.frame
        for place, (cost, point) in enumerate(self.incumbent.witnesses[known:], known):
            placed = replace(point, working=frame.placed(point.coordinates))
            self.incumbent.witnesses[place] = cost, placed

    def search_again(self) -> float:
        """One more round of random starts. Gives its estimated seconds."""
        self.look(None, share=0.05)
        return 0.2

    def scatter(self) -> None:
        """Try starts from all over the box."""
        with self._searching():
            self._offer(self.multistart.scattered())

    def list_minimizers(self) -> None:
        """Leave in `minimizers` the best point, followed by the others that are as good."""
        incumbent = self.incumbent
        wants_more = self.wants_all and not self.is_complete
        if wants_more and incumbent.is_closed and not self.budget.is_cancelled:
            self.scatter()
        best = incumbent.witness
        found = self.minimizers
        is_complete = self.is_complete
        self.minimizers = []
        self.is_complete = False
        if best is None or not (incumbent.is_optimal(best) or is_complete):
            return
        self.minimizers.append(best)
        with self._searching():
            atoms = [atom for atom in found if incumbent.agrees(atom, best.cost)]
            self.minimizers += [atom for atom in atoms if not self.multistart.is_same(atom, best)]
            self.is_complete = is_complete and len(self.minimizers) == len(atoms) == len(found)
            if self.wants_all and not self.is_complete:
                self._list_rivals(best)

    def _list_rivals(self, best: Candidate) -> None:
        incumbent = self.incumbent
        rivals = [rival for rival in incumbent.points if incumbent.agrees(rival, best.cost)]
        for rival in rivals[-_MOST_RIVALS:]:
            if incumbent.is_credible(rival.cost) and not self._is_listed(rival):
                self.minimizers.append(rival)

    def _is_listed(self, candidate: Candidate) -> bool:
        return any(self.multistart.is_same(candidate, other) for other in self.minimizers)

    @contextmanager
    def _searching(self, share: float = 1.0) -> Iterator[None]:
        """A search that meets a limit or Ctrl-C just ends, with the points that it has offered."""
        budget = self.budget.share(share).wrap_up()
        try:
            with stage("points"), budget.applied(), suppress(*UNAFFORDABLE):
                yield
        except KeyboardInterrupt:
            self.budget.cancel()

    def _offer(self, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            self.incumbent.offer_point(candidate)

    def _take_atoms(self, outcome: Outcome, moments: MomentTable) -> bool:
        """Whether the moments are flat, with an atom that attains the relaxation's value."""
        atoms = self.multistart.atoms(moments, outcome.relaxation.clique_sets)
        attained = []
        for atom in atoms.points:
            if candidate := self.multistart.near(atom):
                self.incumbent.offer_point(candidate)
                if self.incumbent.agrees(candidate, outcome.estimate):
                    attained.append(candidate)
        if attained and not self.is_complete:
            self.minimizers = self.multistart.distinct(attained)
            if atoms.flat and len(self.minimizers) == len(atoms.points):
                self.is_complete = self._is_exhaustive(outcome)
        return bool(attained) and atoms.flat

    def _is_exhaustive(self, outcome: Outcome) -> bool:
        """Whether the atoms of flat moments are all the minimisers, as far as can be seen.

        Only an accurate interior-point solution has the greatest rank, and so every atom. An atom
        of tiny weight can still hide below the rank threshold, so a search tries to find one.
        """
        multistart = self.multistart
        is_determined = np.delete(multistart.test.frame.is_determined, multistart.members).all()
        if not self.wants_all or not is_determined or not self.incumbent.is_closed:
            return False
        if outcome.relaxation.derivation.relaxed_integers:
            return False
        if not outcome.is_accurate or not outcome.solver.gives_greatest_rank:
            return False
        self._offer(multistart.rounded(outcome.moments))
        self._offer(multistart.scattered())
        return all(map(self._is_listed, filter(self.incumbent.is_optimal, self.incumbent.points)))
