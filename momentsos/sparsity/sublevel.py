"""The sublevel hierarchy of Chen, Lasserre, Magron and Pauwels, between orders d and d + 1.

A clique of at most `level` variables goes up to order d + 1 with all its constraints. In a larger
one, a rule picks subsets for each site; a subset gets a moment matrix of order d + 1, and the
site's constraint one order up.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from momentsos.algebra import Domain, Polynomial
from momentsos.algebra import monomials as mono
from momentsos.arrays import Floats, sum_by
from momentsos.errors import InputError, TooLargeError
from momentsos.linalg.sets import Sets
from momentsos.model.moments import Moments
from momentsos.model.point import Frame
from momentsos.model.problem import Problem
from momentsos.sparsity.cover import Cover
from momentsos.sparsity.pattern import Batch
from momentsos.sparsity.selection import listed, monomial_rows, variable_positions
from momentsos.sparsity.site import Monomial, PerSite, Rule, Site
from momentsos.sparsity.supports import shared_weights, supports
from momentsos.sparsity.terms import require_lookups, term_sparse

MOST_SUBSETS = 500_000


@dataclass
class Sublevel:
    """Chooses subsets, a round at a time. Those of earlier rounds stay."""

    problem: Problem
    frame: Frame
    cliques: Sets
    order: int
    rule: Rule
    level: PerSite
    depth: PerSite
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self._subsets: dict[tuple[str, int, tuple[int, ...]], None] = {}
        self._monomial_blocks: list[Batch] = []
        self._least_level = 0

    def choose(self, moments: Moments | None) -> bool:
        """Ask the rule about every site. Returns whether anything is new."""
        before = len(self._subsets), len(self._monomial_blocks), self._least_level
        sites = [
            replace(
                site,
                level=_count(self.level, site, "level"),
                depth=_count(self.depth, site, "depth"),
            )
            for site in self._sites(moments)
        ]
        self._least_level = max(self._least_level, min((site.level for site in sites), default=0))
        for site in sites:
            if site.level and site.depth and len(site.clique) > self._least_level:
                for subset in listed(self.rule(site), "what a rule for subsets returns"):
                    self._add(site, listed(subset, "each subset that a rule returns"))
        return before != (len(self._subsets), len(self._monomial_blocks), self._least_level)

    def _add(self, site: Site, subset: list[Any]) -> None:
        if len(self._subsets) + len(self._monomial_blocks) >= MOST_SUBSETS:
            raise TooLargeError(
                f"more than the limit of {MOST_SUBSETS:,} subsets; try a lower depth"
            )
        if subset and all(isinstance(entry, tuple) for entry in subset):
            basis = monomial_rows(subset, self.problem.variables)
            self._monomial_blocks.append(Batch.sharing(basis, np.array([-1])))
            if site.kind == "inequality":
                degree = self.problem.inequalities.flat.simplified.degrees[site.number]
                low = mono.trimmed(basis[mono.degrees(basis) <= self.order + 1 - (degree + 1) // 2])
                self._monomial_blocks.append(Batch.sharing(low, np.array([site.number])))
        elif subset:
            members = tuple(sorted(set(variable_positions(subset, self.problem.variables))))
            self._subsets[site.kind, site.number, members] = None

    def cover(self) -> Cover:
        orders = self.order + (self.cliques.sizes <= self._least_level)
        chosen = list(self._subsets)
        pairs = (
            np.array([(n, k) for k, (kind, n, _) in enumerate(chosen) if kind == wanted], np.int64)
            for wanted in ("inequality", "equality")
        )
        subsets = Cover(
            Sets.of([members for *_, members in chosen]),
            np.full(len(chosen), self.order + 1),
            *(array.reshape(-1, 2) for array in pairs),
        )
        return Cover.concatenate([Cover.holding(self.problem, self.cliques, orders), subsets])

    @property
    def monomial_blocks(self) -> tuple[Batch, ...]:
        return tuple(self._monomial_blocks)

    def _sites(self, moments: Moments | None) -> Iterator[Site]:
        problem, cliques = self.problem, [tuple(clique.tolist()) for clique in self.cliques]
        constrained = [supports(part) for part in problem.parts[1:]]
        members = problem.occurring
        is_free = ~np.isin(members, Sets.concatenate(constrained).items)
        lone = members[is_free | (problem.variables.domains[members] != Domain.REAL)]
        whole = Sets.concatenate([*constrained, Sets.of_rows(lone[:, None])])
        labels = [
            *(("inequality", number) for number in range(problem.inequalities.size)),
            *(("equality", number) for number in range(problem.equalities.size)),
            *(("variable", number) for number in lone.tolist()),
        ]
        surroundings = _Surroundings(self, whole, moments)
        homes = self.cliques.first_supersets(whole).tolist()
        for (kind, number), support, home in zip(labels, whole, homes, strict=True):
            if home >= 0:
                yield Site(
                    kind, number, int(support[0]), tuple(support.tolist()), cliques[home], 0, 0,
                    problem.variables.names, self.rng, moments, surroundings,
                )  # fmt: skip


def _count(given: PerSite, site: Site, name: str) -> int:
    count = given(site) if callable(given) else given
    if not isinstance(count, int | Integral | np.bool_) or int(count) < 0:
        raise InputError(f"{name} must give a nonnegative whole number, not {count!r}")
    return int(count)


@dataclass
class _Surroundings:
    owner: Sublevel
    supports: Sets
    moments: Moments | None

    def constraint(self, site: Site) -> Polynomial | None:
        problem = self.owner.problem
        if site.kind == "variable":
            return None
        constraints = problem.inequalities if site.kind == "inequality" else problem.equalities
        return self.owner.frame.to_user(constraints[site.number])

    def weights(self, site: Site) -> dict[int, float]:
        matrix = self._shared_weights
        row = slice(*matrix.indptr[site.anchor : site.anchor + 2])
        shared = zip(matrix.indices[row].tolist(), matrix.data[row].tolist(), strict=True)
        weights = dict.fromkeys(site.clique, 0.0) | dict(shared)
        del weights[site.anchor]
        return weights

    @cached_property
    def _shared_weights(self) -> sparse.csr_array:
        return shared_weights(self.owner.problem)

    def mismatch(self, site: Site) -> float | None:
        if self.moments is None:
            return None
        variances, largest = self._variances
        return float(variances[list(site.variables)].mean() / largest)

    @cached_property
    def _variances(self) -> tuple[Floats, float]:
        assert self.moments is not None
        variables, sets = self.owner.problem.variables, self.supports
        singles = np.arange(len(variables))[:, None]
        squares = self.moments.table.of(mono.multiply(singles, singles, variables.domains))
        variances = np.nan_to_num(squares - self.moments.table.of(singles) ** 2).clip(min=0)
        means = sum_by(sets.owners, variances[sets.items], len(sets)) / sets.sizes.clip(min=1)
        return variances, max(float(means.max()), 1e-6)

    def term_cliques(self, site: Site) -> list[list[Monomial]]:
        return self._term_cliques[site.anchor]

    @cached_property
    def _term_cliques(self) -> dict[int, list[list[Monomial]]]:
        owner, found = self.owner, defaultdict(list)
        domains = owner.problem.variables.domains
        sizes = [mono.basis_size(domains[clique], owner.order + 1) for clique in owner.cliques]
        require_lookups(sum(size**2 for size in sizes), max(sizes))
        full = Cover.holding(owner.problem, owner.cliques, owner.order + 1).pattern(owner.problem)
        for batch in term_sparse(owner.problem, full, 1, "min-degree").blocks:
            for basis in batch.bases[batch.unweighted & (batch.size > 1)]:
                clique = [tuple(v for v in row if v != mono.PAD) for row in basis.tolist()]
                for variable in set().union(*clique):
                    found[variable].append(clique)
        return found
