"""Looking for feasible points and minimisers, with or without a relaxation's moments."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

import numpy as np

from momentsos.arrays import Floats
from momentsos.heuristics.exploration import POLICY as EXPLORATION
from momentsos.heuristics.exploration import Explorer
from momentsos.heuristics.feasibility import Candidate, FeasibilityTest
from momentsos.heuristics.matrix_points import polisher_for
from momentsos.heuristics.multistart import Multistart
from momentsos.model.moments import MomentTable
from momentsos.model.point import Point
from momentsos.model.start import partial_coordinates
from momentsos.options import Options
from momentsos.proof.derivation import Derivation
from momentsos.results.result import Result
from momentsos.rigorous.enclosure import Enclosure
from momentsos.runtime.budget import UNAFFORDABLE, Budget
from momentsos.runtime.stages import stage
from momentsos.search.node import Outcome
from momentsos.search.pop_incumbent import PopIncumbent

_ANNEALING_SHARE = 0.05
"""Of the time that is left, for one more round."""
_START_SHARE = 0.2
"""The same for completing the user's point."""
_IDLE_SHARE = 0.2
"""Of the relaxations' estimated time, for looks at a large program since one last gained."""
_IDLE_SECONDS = 0.5
"""What such looks may take besides."""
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
        self._cost_when_looking = np.inf
        self._has_had_moments = False
        self.move_to(derivation)

    def move_to(self, derivation: Derivation) -> None:
        """Go on in the working variables of another derivation."""
        incumbent = self.incumbent
        options = self.options
        test = FeasibilityTest(incumbent.problem, derivation.frame, options.feasibility_tolerance)
        self.multistart = Multistart(
            derivation.problem, test, incumbent.scale, options.seed, lambda: self.explorer
        )
        self._allowed_seconds = _IDLE_SECONDS
        """Looks at a large program pause while the multistart has spent more than this."""

    @cached_property
    def explorer(self) -> Explorer:
        """It works in the user's units, where integers are still integers and zero is zero."""
        problem = self.incumbent.problem
        derivation = self.options.relaxation.presolve.with_integers(problem)
        test = FeasibilityTest(problem, derivation.frame, self.options.feasibility_tolerance)
        scale = self.incumbent.scale
        return Explorer(polisher_for(derivation.problem, test, scale, self.options.seed))

    def take_start(self) -> None:
        """Offer the user's own point if it is feasible, and the local minimum that it leads to."""
        problem = self.incumbent.problem
        variables = problem.own_variables
        point = self.options.start_point
        if isinstance(earlier := self.options.start, Result) and self.options.points:
            # Its problem may have had other variables too.
            values = earlier.point.parts.items() if earlier.point else ()
            point = Point((name, value) for name, value in values if name in variables.positions)
        if not point:
            return
        partial = partial_coordinates(point, variables)
        if problem.definitions:
            partial = problem.definitions.enclose_each(Enclosure.exact(partial)).mid
        with Budget().applied():  # no limit may lose a point that the user already has
            self._offer(filter(None, [self._as_given(partial)]))
        with self._searching(_START_SHARE):
            self._offer(filter(None, [self.explorer.completed(partial)]))

    def search_again(self) -> float:
        """One more round of multistart and basin hopping. Returns its estimated seconds."""
        if not self.options.points:
            return 0.0
        if self.multistart.suits_annealing:
            self.look(None, share=_ANNEALING_SHARE)
            return EXPLORATION.round_seconds
        self.has_looked = True
        with self._searching():
            polisher = self.explorer.polisher
            before = polisher.seconds
            self._offer(self.explorer.round(self.incumbent.witness))
            return polisher.seconds - before
        return EXPLORATION.round_seconds  # a limit has ended it

    def look(self, outcome: Outcome | None, effort: int = 1, share: float = 1.0) -> None:
        """Try the atoms of the moments, then rounding.

        `effort` lengthens a search over spins, and `share` is that of the time left.
        """
        if not self.options.points or not effort:
            return
        self.has_looked = True
        moments = outcome.moments if outcome else None
        with self._searching(share):
            if outcome and self._is_futile(outcome):
                return
            if outcome and moments and moments.may_be_flat and self._take_atoms(outcome, moments):
                return
            for number, candidate in enumerate(self.multistart.rounded(moments, effort)):
                self.incumbent.offer_point(candidate)
                # The mean comes first, and can meet a tolerance without being a minimiser.
                may_stop = number > 0 or self.multistart.is_large or self.multistart.uses_repair
                if outcome is None or (may_stop and self.incumbent.is_closed):
                    break

    def try_last_resort(self) -> None:
        """For a run that is out of time, in case it has no point yet."""
        if not self.has_looked:
            self.look(None)
        if self.options.points and self.incumbent.witness is None:
            with self._searching():
                self._offer(filter(None, [self.multistart.centre()]))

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

    def _is_futile(self, outcome: Outcome) -> bool:
        """Whether to spare a large program a look: its best point is optimal, or the last looks
        gained nothing and the relaxations since then have not earned another."""
        if self.wants_all or not self.multistart.is_large_program:
            return False
        cost = self.incumbent.cost
        is_first = outcome.moments is not None and not self._has_had_moments
        self._has_had_moments |= is_first
        if is_first and cost == np.inf:  # that blind starts have failed says nothing of these
            self._allowed_seconds = self.multistart.seconds + _IDLE_SECONDS
        if cost < np.inf and cost + self.incumbent.tolerance(cost) < self._cost_when_looking:
            self._cost_when_looking = cost
            self._allowed_seconds = self.multistart.seconds + _IDLE_SECONDS
        self._allowed_seconds += _IDLE_SHARE * outcome.relaxation.seconds
        return self.incumbent.is_closed or self.multistart.seconds > self._allowed_seconds

    def _as_given(self, coordinates: Floats) -> Candidate | None:
        test = self.multistart.test
        variables = test.frame.user
        is_whole = (coordinates == coordinates.round()) & ~(variables.is_spin & (coordinates == 0))
        if np.isnan(coordinates).any() or not (variables.is_real | is_whole).all():
            return None
        return test.candidate(test.frame.placed(coordinates), coordinates)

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
            if candidate := self.multistart.near(atom, is_atom=atoms.flat):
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
