"""Polynomials that keep their affine factors.

An affine form that enters a product is not multiplied out. It becomes a symbol of its own,
numbered after the variables. So z * (z - W x - b) stays two symbols a row however dense W is,
and (x - 100000000.7)^2 loses no digit.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.algebra.table import Variables, positions_in, union
from momentsos.algebra.terms import NO_TERMS, Terms
from momentsos.arrays import Bools, Floats, Ints, max_by, sum_by
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.traced import Traced, untraced

_CHEAP_EXPANSION = 300_000
"""Terms that can be multiplied out in a small fraction of a second."""
_MOST_HINTS = 5000
_MOST_HINTED_TERMS = 50_000
"""How many arrays that were squared are remembered, and how long each may be."""


@dataclass(frozen=True, eq=False)
class Factored:
    """A flat list of polynomials in the variables and in affine forms of them."""

    variables: Variables
    terms: Terms
    """Symbol s is variable s if s < len(variables), else forms[s - len(variables)]."""
    forms: Terms = NO_TERMS
    squared: tuple[Factored, ...] = ()
    """Nonlinear polynomials that were squared on the way to these. They are only hints, from
    which presolve may write a sum of squares as one again."""

    @staticmethod
    def concatenate(parts: Sequence[Factored]) -> Factored:
        """The polynomials of all parts, one part after another, over one table."""
        aligned = align(parts)
        return aligned[0].with_terms(Terms.concatenate([part.terms for part in aligned]))

    @property
    def size(self) -> int:
        """The number of polynomials."""
        return self.terms.size

    def with_terms(self, terms: Terms) -> Factored:
        """Other polynomials in the same variables and forms."""
        return Factored(self.variables, terms, self.forms, self.squared)

    @property
    def untraced(self) -> Factored:
        """Without the coefficients' exact values, as a certificate holds it. That is quicker."""
        if not any(isinstance(part.coefficients, Traced) for part in (self.terms, self.forms)):
            return self
        terms = replace(self.terms, coefficients=untraced(self.terms.coefficients))
        forms = replace(self.forms, coefficients=untraced(self.forms.coefficients))
        return Factored(self.variables, terms, forms if forms.size else NO_TERMS)

    @property
    def content(self) -> list[Any]:
        """All the numbers that arithmetic on enclosures reads, as the inputs of a memo."""
        return [
            [
                part.size,
                part.owners,
                part.monomials,
                part.coefficients.mid,
                part.coefficients.radius,
            ]
            for part in (self.terms, self.forms)
        ]

    def over(self, variables: Variables) -> Factored:
        """The same polynomials, written in a table that starts with `variables`."""
        return align([Factored(variables, NO_TERMS), self])[1]

    def rewritten(self, variables: Variables) -> Factored:
        """The same polynomials in any table that has the names which they mention."""
        if variables is self.variables:
            return self
        flat = self.pruned if self.forms.size else self
        names = flat.variables.names
        labels = np.arange(len(names) + flat.forms.size) + (len(variables) - len(names))
        labels[flat.occurring] = [variables.positions[names[i]] for i in flat.occurring.tolist()]
        forms = flat.forms.relabelled(labels) if flat.forms.size else NO_TERMS
        return Factored(variables, flat.terms.relabelled(labels), forms, self.squared)

    def narrowed(self) -> Factored:
        """The same polynomials in a table of just the variables that they mention."""
        return self.rewritten(self.variables.excerpt(self.occurring))

    def take(self, polynomials: Ints) -> Factored:
        """These polynomials, with only the forms that they use."""
        terms = self.terms.take(polynomials)
        if not self.forms.size:
            return self.with_terms(terms)
        count = len(self.variables)
        is_form = terms.monomials >= count
        used, renumbered = np.unique(terms.monomials[is_form], return_inverse=True)
        rows = terms.monomials.copy()
        rows[is_form] = count + renumbered
        forms = self.forms.take(used - count)
        return Factored(self.variables, replace(terms, monomials=rows), forms, self.squared)

    def noting_square_of(self, root: Factored) -> Factored:
        """The same polynomials, with the hint that they were made by squaring those."""
        terms = root.terms
        is_telling = terms.degree > 1 and terms.size < len(terms) <= _MOST_HINTED_TERMS
        if not is_telling or root.variables.bounded.all():
            return self
        return replace(self, squared=(*self.squared, replace(root, squared=())))

    def with_affine_entries_named(self) -> Factored:
        """Turn each polynomial that is an affine form of several terms into a symbol."""
        terms = self.terms
        count = len(self.variables)
        affine = (terms.degrees == 1) & (terms.counts > 1)
        affine[terms.owners[(terms.monomials >= count).any(axis=1)]] = False
        if not affine.any():
            return self
        named = np.flatnonzero(affine)
        symbols = Terms.symbols(count + self.forms.size + np.arange(len(named)))
        sources = np.arange(self.size)
        sources[named] = self.size + np.arange(len(named))
        return Factored(
            self.variables,
            Terms.concatenate([terms.where(~affine[terms.owners]), symbols]).take(sources),
            Terms.concatenate([self.forms, terms.take(named)]),
            self.squared,
        )

    @cached_property
    def expanded(self) -> Terms:
        """The terms in the variables alone."""
        return self.terms.substituted(self.forms, len(self.variables), self.variables.domains)

    @property
    def expanded_counts(self) -> Floats:
        """For each term, an upper bound on how many it gives when it is multiplied out."""
        lengths = np.concatenate([np.ones(len(self.variables)), self.forms.counts, [1.0]])
        with np.errstate(over="ignore"):
            growth = lengths[self.terms.monomials].prod(axis=1)
        # Like terms merge, so a high power of a short form is cheap all the same.
        most = mono.basis_size(self.variables.domains[self.occurring], self.terms.degree)
        return np.asarray(np.minimum(growth, float(min(most, 2**100))))

    @cached_property
    def simplified(self) -> Terms:
        """The terms with every polynomial multiplied out for which that is cheap."""
        if not self.forms.size:
            return self.terms
        growth = self.expanded_counts
        # Each factor takes a pass over rows as long as the degree.
        passes = np.maximum(mono.degrees(self.terms.monomials) / 8, 1) ** 2
        costs = sum_by(self.terms.owners, np.where(growth > 1, growth * passes, 0), self.size)
        order = np.argsort(costs, kind="stable")
        cheap = np.empty(self.size, dtype=bool)
        cheap[order] = np.cumsum(costs[order]) <= _CHEAP_EXPANSION
        if cheap.all():
            return self.expanded
        chosen = cheap[self.terms.owners]
        parts = [self.with_terms(self.terms.where(chosen)).expanded, self.terms.where(~chosen)]
        return Terms.concatenate(parts).summed_into(np.tile(np.arange(self.size), 2), self.size)

    @cached_property
    def occurring(self) -> Ints:
        """The variables that the polynomials mention, ascending."""
        count = len(self.variables)
        mentioned = np.zeros(count + self.forms.size + 1, dtype=bool)
        mentioned[self.terms.monomials] = True
        mentioned[self.forms.monomials[mentioned[count + self.forms.owners]]] = True
        return np.flatnonzero(mentioned[:count])

    def terms_mentioning(self, variables: Ints) -> Bools:
        """Which terms mention one of these variables, directly or in a factor."""
        count = len(self.variables)
        forms = self.forms
        marked = np.zeros(count + forms.size + 1, dtype=bool)
        marked[variables] = True
        marked[count + forms.owners[marked[forms.monomials].any(axis=1)]] = True
        return np.asarray(marked[self.terms.monomials].any(axis=1))

    def mentions(self, variables: Ints) -> Bools:
        """Which polynomials mention one of these variables."""
        found = self.terms.owners[self.terms_mentioning(variables)]
        return np.bincount(found, minlength=self.size) > 0

    @cached_property
    def scales(self) -> Floats:
        """A positive number for each polynomial, of the size of its largest coefficient."""
        form_scales = max_by(
            self.forms.owners, np.abs(self.forms.coefficients.mid), self.forms.size
        )
        symbol_scales = np.concatenate([np.ones(len(self.variables)), form_scales, [1.0]])
        terms = self.simplified
        sizes = np.abs(terms.coefficients.mid) * symbol_scales[terms.monomials].prod(axis=1)
        largest = max_by(terms.owners, sizes, self.size)
        return np.where(largest > 0, largest, 1.0)

    def composed(self, images: Terms, variables: Variables) -> Factored:
        """Replace variable i by images[i], an affine form in `variables`. Factors survive."""
        kept = len(variables) + self.forms.size
        form_labels = len(variables) + np.arange(self.forms.size)
        labels = np.concatenate([kept + np.arange(len(self.variables)), form_labels])
        terms, forms = (
            part.relabelled(labels).substituted(images, kept, variables.domains)
            for part in (self.terms, self.forms)
        )
        return Factored(variables, terms, forms)

    def extended(self, variables: Variables) -> Factored:
        """In a table that has these variables first, however declared, and then more."""
        count = len(self.variables)
        rows = self.terms.monomials
        rows = np.where(rows >= count, rows + len(variables) - count, rows)
        return Factored(variables, replace(self.terms, monomials=rows), self.forms)

    def with_replaced(self, chosen: Ints, images: Factored) -> Factored:
        """Replace the chosen variables, which no image has. Factors survive if they stay affine."""
        whole, images = align([self, images.pruned])
        count = len(whole.variables)
        end = len(whole.variables) + whole.forms.size
        labels = np.arange(end)
        labels[chosen] = end + np.arange(len(chosen))
        terms, forms = (
            part.relabelled(labels).substituted(images.terms, end, whole.variables.domains)
            for part in (whole.terms, whole.forms)
        )
        if forms.degree > 1 or forms.monomials.max(initial=-1) >= count:
            return Factored(self.variables, self.expanded).with_replaced(chosen, images)
        return Factored(whole.variables, terms, forms).pruned

    @property
    def pruned(self) -> Factored:
        """Without the forms that are not used."""
        return self.take(np.arange(self.size))

    def redeclared(self, variables: Variables) -> Factored:
        """The same polynomials after the variables' bounds or domains have been narrowed."""
        terms = self.terms
        if not np.array_equal(variables.domains, self.variables.domains):
            rows = mono.normalized(terms.monomials, variables.domains)
            terms = Terms.collect(terms.size, terms.owners, rows, terms.coefficients)
        return Factored(variables, terms, self.forms)


def affine_images(shift: Enclosure, scale: Enclosure) -> Terms:
    """The polynomials shift[i] + scale[i] * x_i."""
    numbers = np.arange(len(shift.mid))
    rows = np.concatenate([np.full(len(numbers), mono.PAD), numbers])[:, None]
    return Terms.collect(
        len(numbers), np.tile(numbers, 2), rows, Enclosure.concatenate([shift, scale])
    )


def align(parts: Sequence[Factored]) -> list[Factored]:
    """Rewrite the parts over one table of variables and one list of forms."""
    variables = union([part.variables for part in parts])
    offsets: dict[tuple[Variables, Terms], int] = {}
    forms = [NO_TERMS]
    next_symbol = len(variables)
    aligned = []
    for part in parts:
        key = (part.variables, part.forms)
        if key not in offsets:
            offsets[key] = next_symbol
            next_symbol += part.forms.size
            if part.forms.size:
                forms.append(_renumbered(part.forms, part, variables, offsets[key]))
        aligned.append(_renumbered(part.terms, part, variables, offsets[key]))
    shared = Terms.concatenate(forms[1:] or forms)
    squared = _joined_hints(parts)
    return [Factored(variables, terms, shared, squared) for terms in aligned]


def _joined_hints(parts: Sequence[Factored]) -> tuple[Factored, ...]:
    lists = {id(part.squared): part.squared for part in parts if part.squared}
    if len(lists) <= 1:
        return next(iter(lists.values()), ())
    return tuple(dict.fromkeys(chain.from_iterable(lists.values())))[:_MOST_HINTS]


def _renumbered(terms: Terms, source: Factored, variables: Variables, first_form: int) -> Terms:
    count = len(source.variables)
    if not terms.degree or (source.variables is variables and first_form == count):
        return terms
    rows = terms.monomials
    moved = np.where(rows >= count, rows + (first_form - count), rows)
    if source.variables is variables:
        return replace(terms, monomials=moved)
    is_variable = (rows != mono.PAD) & (rows < count)
    moved[is_variable] = positions_in(variables, source.variables)[rows[is_variable]]
    return Terms.collect(terms.size, terms.owners, np.sort(moved, axis=1), terms.coefficients)
