"""One call of `lipschitz`: its budget, its incumbent, and what is proved of each part."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

import momentsos as ms
from momentsos.results.result import relative_gap
from momentsos.runtime.budget import UNAFFORDABLE, Budget
from momentsos.tree.incumbent import Incumbent
from nnpop.bounds.jacobian.cases import Root
from nnpop.bounds.operator_norms import coarse_spectral_norm
from nnpop.certificates.proofs.base import BoundsProof, LipschitzProof, Offered
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.lipschitz_constants.policy import POLICY
from nnpop.lipschitz_constants.witness import Witness, measuring_seconds, witness_near
from nnpop.lipschitz_constants.witness_search import Population, WitnessSearch
from nnpop.model.affine import Affine
from nnpop.options import SolveKeywords

ZERO_BOUND = 1e-300
"""What rounding outward can leave of a constant of 0."""
_CANDIDATES = 3
"""The steepest points of a search, around which pairs are tried."""
_LEAST_PROMISE = 1e-6
"""A point must be steeper than the best witness by this share to be tried."""


@dataclass(frozen=True)
class PartBound:
    """A proved bound on the constant of a part, and where it came from."""

    bound: float = math.inf
    method: str = ""
    formulation: str | None = None
    estimate: float | None = None
    proof: Offered[LipschitzProof] | None = None


class LipschitzRun:
    """The incumbent minimises, so it holds the loosest bound and the witnesses' values negated."""

    def __init__(
        self,
        query: LipschitzQuery,
        keywords: SolveKeywords,
        budget: Budget,
        *,
        is_recorded: bool = False,
        root: Root | None = None,
    ) -> None:
        self.query = query
        self.root = root
        """The first bounds on the Jacobian, if they were found together with other queries'."""
        self.keywords = keywords
        self.options = keywords.parsed
        self.budget = budget
        self.incumbent = Incumbent[PartBound, Witness](
            tolerance=lambda cost: -cost * self.options.gap_tolerance,
            target=-max(self.options.target or 0.0, ZERO_BOUND),
        )
        self.bounds = dict.fromkeys(query.parts, PartBound())
        self.closed_forms: list[dict[Part, PartBound]] = []
        """Those computed so far. They count once they are offered."""
        self.results: dict[Part, ms.Result] = {}
        """The tightest relaxation of each part."""
        self.is_recorded = is_recorded
        """Whether the proofs go into a certificate."""
        self.recorded = dict.fromkeys(query.parts, PartBound())
        """The best bounds that have a proof."""
        self.bounds_proofs: list[Offered[BoundsProof]] = []
        """Of the query's `given_bounds`."""
        self.steepness = dict.fromkeys(query.parts, 0.0)
        """The most that the search has seen on each part. Not proved."""
        self.stopped = ms.Stopped.CONVERGED
        self.coarse_norm = cache(coarse_spectral_norm)
        self._norm = cache(Affine.norm)

    @property
    def loosest(self) -> PartBound:
        """The bound on the whole constant."""
        return self.incumbent.proof or PartBound()

    @property
    def recorded_bound(self) -> float:
        """The bound on the whole constant that has a stored proof."""
        return max(proved.bound for proved in self.recorded.values())

    @property
    def loosest_part(self) -> Part:
        """The one that decides that bound."""
        return max(self.bounds, key=lambda part: self.bounds[part].bound)

    @property
    def enough(self) -> float:
        """A bound below this closes the gap, or meets the user's target."""
        return -self.incumbent.cutoff

    @property
    def is_done(self) -> bool:
        """Whether no part needs a better bound."""
        return self.loosest.bound <= self.enough

    def offer_bounds(self, offers: Mapping[Part, PartBound]) -> None:
        """Keep each that is better than its part's."""
        for part, offer in offers.items():
            if offer.bound < self.bounds[part].bound:
                self.bounds[part] = offer
            if offer.proof and offer.bound < self.recorded[part].bound:
                self.recorded[part] = offer
        loosest = max(self.bounds.values(), key=lambda proved: proved.bound)
        self.incumbent.offer_bound(-loosest.bound, loosest)

    def note_stop(self, reason: ms.Stopped) -> None:
        """Remember why a step ended early. Running out of time outweighs the other reasons."""
        if self.stopped is not ms.Stopped.TIME_LIMIT and reason is not ms.Stopped.CONVERGED:
            self.stopped = reason

    @contextmanager
    def within_limits(self) -> Iterator[None]:
        """Leave the `with` block, and note why, at a step that does not fit the time or memory."""
        try:
            yield
        except UNAFFORDABLE as error:
            self.note_stop(ms.Stopped.by(error))

    def spectral_norm(self, layer: Affine) -> float:
        """A bound on a layer's l2 norm: the tight one if it fits the limits."""
        with self.within_limits():
            return self._norm(layer, 2)
        return self.coarse_norm(layer)

    def report(self, stage: str, interim: float | None = None) -> None:
        """Call the user's progress function. `interim` is a bound from a solve under way."""
        if self.options.progress is None:
            return
        least = min(self.loosest.bound, math.inf if interim is None else interim)
        bound = least if least < math.inf else None
        witness = self.incumbent.witness
        value = witness.value if witness else None
        gap = relative_gap(value, bound)
        self.options.progress(
            ms.Progress(stage, self.budget.elapsed, ms.Sense.MAXIMIZE, bound, value, gap)
        )

    @cached_property
    def search(self) -> WitnessSearch:
        """The one source of the run's random points."""
        return WitnessSearch(self.query, self.options.seed)

    def search_witness(self, effort: float, share: float) -> None:
        """Look for a steeper pair, with at most that share of the time that is left."""
        if not self.options.points:
            return
        with suppress(*UNAFFORDABLE), self.budget.share(share).applied():
            self.follow_search(self.search.climbed(effort))
        self.report("witness")

    def follow_search(self, populations: Iterator[Population]) -> None:
        """Run a search, and offer the last population that it gave, however it ends."""
        last = None
        try:
            for population in populations:
                last = population
                if self._is_as_steep_as_proved(population):
                    break
        except KeyboardInterrupt:
            self.budget.cancel()  # so that measuring gets only a moment
            raise
        finally:
            with suppress(*UNAFFORDABLE):
                self.offer_points(last)

    def _is_as_steep_as_proved(self, population: Population) -> bool:
        return bool(population.scores.max() >= self.loosest.bound * (1 - _LEAST_PROMISE))

    def offer_points(self, population: Population | None) -> None:
        """Make witnesses around the steepest of these points."""
        if population is None:
            return
        if self.query.parts != [None]:
            outputs = np.abs(population.weights).argmax(axis=1).tolist()
            for part, score in zip(outputs, population.scores.tolist(), strict=True):
                self.steepness[part] = max(self.steepness[part], score)
        best = population.best(_CANDIDATES)
        seconds = measuring_seconds(self.query.model)
        self.budget.wrap_up().require_time(seconds)
        with self.budget.share(POLICY.search_share).wrap_up().applied() as share:
            points = self.search.space.points(best.places)
            for point, change, score in zip(points, best.changes, best.scores, strict=True):
                if score > -self.incumbent.cost * (1 + _LEAST_PROMISE):
                    witness = witness_near(self.query, point, change)
                    self.incumbent.offer_witness(-witness.value, witness)
                if not share.allows(seconds):
                    return
