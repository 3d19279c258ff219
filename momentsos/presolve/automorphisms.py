"""Finding a problem's symmetries by colour refinement and individualisation, as nauty does.

With its variables centred, a reflection is a change of sign. The problem is then read as one
polynomial, the sum of w_r times row r, in which w_r is a further symbol whose sign is free only if
the row is an equality. Each symbol has two colours, one for either sign. Colours are 64-bit
hashes; a collision can only make a proposal that the lemma refuses.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from momentsos.algebra import Factored, Terms
from momentsos.algebra import monomials as mono
from momentsos.algebra.factored import affine_images
from momentsos.arrays import Bools, Floats, Ints, run_starts
from momentsos.model.problem import Problem
from momentsos.proof.lemmas.symmetry import orbit, reflections
from momentsos.rigorous.enclosure import Enclosure
from momentsos.runtime.budget import checkpoint

Colours = NDArray[np.uint64]


@dataclass(frozen=True)
class SymmetryPolicy:
    """The limits of the search. Its work is estimated in seconds, from counts."""

    seconds: float = 0.5
    """For all searches."""
    most_choices: int = 8
    """Equalities that are cut down to their representatives. Each takes a search of its own."""
    seconds_per_term: float = 2e-6
    """For setting up a search, and again for checking each map."""
    first_path_share: float = 0.4
    """Of a search's time, for choosing the leaders."""
    most_leaders: int = 100
    """A longer chain is cut short."""
    most_terms: int = 100_000
    """Of the problem, multiplied out about its centre."""
    seconds_per_round: float = 1.5e-4
    seconds_per_entry: float = 5e-8
    """What a round of refinement costs, besides and for each symbol in each term."""


POLICY = SymmetryPolicy()


@dataclass(frozen=True)
class Group:
    """Maps that seem to keep a problem, and the leaders of a stabiliser chain, as in `Symmetry`."""

    images: Ints
    leaders: Ints
    seconds: float
    """For finding and checking them."""


def symmetry_group(problem: Problem, seconds: float) -> Group:
    """A search that would take more than these estimated seconds gives a subgroup."""
    count = len(problem.variables)
    images = np.zeros((0, count), dtype=np.int64)
    if (centred := _centred(problem)) is None:
        return Group(images, np.zeros(0, dtype=np.int64), 0.0)
    search = _Search(problem, *centred, seconds)
    for level, leader in reversed(list(enumerate(search.leaders))):
        colours = search.path[level]
        is_settled = np.zeros(2 * count, dtype=bool)
        is_settled[leader] = True
        for side in search.cell(colours, level).tolist():
            if is_settled[side] or search.is_spent:
                continue
            if (image := search.extended(colours, side, level)) is not None:
                images = np.vstack([images, image])
            is_settled[orbit(images, side)] = True
    besides = POLICY.seconds_per_term * len(search.terms) * (1 + len(images))
    return Group(images, np.array(search.leaders, dtype=np.int64), search.seconds + besides)


def _centred(problem: Problem) -> tuple[Terms, Bools] | None:
    """The midpoints of all polynomials about the centre, and which variables may be reflected."""
    table = problem.variables
    polynomials = Factored.concatenate(list(problem.polynomials()))
    if not len(polynomials.occurring) or polynomials.expanded_counts.sum() > POLICY.most_terms:
        return None
    terms = polynomials.expanded
    may_reflect, centres = reflections(table)
    is_in_doubt = np.isin(np.arange(len(table)), terms.monomials[terms.coefficients.radius > 0])
    may_reflect &= ~is_in_doubt | (centres == 0)
    centres = np.where(may_reflect, centres, 0.0)
    if (2.0 ** np.append(centres != 0, 0)[terms.monomials].sum(axis=1)).sum() > POLICY.most_terms:
        return None
    mids = Factored(table, terms.with_coefficients(Enclosure.exact(terms.coefficients.mid)))
    if centres.any():
        shifts = affine_images(Enclosure.exact(centres), Enclosure.exact(np.ones(len(table))))
        mids = mids.composed(shifts, table)
    return mids.terms.where(mids.terms.coefficients.mid != 0), may_reflect


def _mixed(keys: Colours) -> Colours:
    """The finaliser of SplitMix64."""
    keys = (keys ^ keys >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return keys ^ keys >> np.uint64(31)


def _hashed(*columns: Floats | Ints | Bools) -> Colours:
    """One colour for each row of numbers."""
    keys = np.ones(len(columns[0]), dtype=np.uint64)
    for column in columns:
        keys = _mixed(_mixed(keys) + (column + 0.0).view(np.uint64))
    return keys


class _Refinement:
    """Colours of shape (2, symbols): for each symbol, and for its negative."""

    def __init__(self, terms: Terms, variable_count: int) -> None:
        rows = np.column_stack([terms.monomials, variable_count + terms.owners])
        holders, places = np.nonzero(rows != mono.PAD)
        width = variable_count + terms.size
        entries, powers = np.unique(holders * width + rows[holders, places], return_counts=True)
        self.holders, self.symbols = np.divmod(entries, width)
        self.starts = run_starts(self.holders)
        self.powers = _hashed(powers)
        self.parities = powers % 2
        self.sizes = _hashed(np.abs(terms.coefficients.mid))
        self.minuses = np.where(terms.coefficients.mid < 0, 1, 0)
        self.round_seconds = POLICY.seconds_per_round + POLICY.seconds_per_entry * len(entries)

    def round(self, colours: Colours) -> Colours:
        """Tell each symbol of the terms that hold it, with their signs where those are known."""
        factors = _mixed((colours[0] + colours[1])[self.symbols] + self.powers)
        of_terms = _mixed(np.add.reduceat(factors, self.starts) + self.sizes)
        # The order of a symbol's two colours gives it a sign, which counts in odd powers.
        unsigned = np.where((colours[0] == colours[1])[self.symbols], self.parities, 0)
        minuses = np.where((colours[0] < colours[1])[self.symbols], self.parities, 0)
        other_unsigned = np.add.reduceat(unsigned, self.starts)[self.holders] - unsigned
        other_minuses = (np.add.reduceat(minuses, self.starts) + self.minuses)[
            self.holders
        ] - minuses
        signs = np.where(other_unsigned, 0, 1 - 2 * (other_minuses & 1))
        odd_signs = (signs * self.parities).view(np.uint64)
        messages = _mixed(of_terms[self.holders] + self.powers)
        even, odd = np.zeros_like(colours)
        np.add.at(even, self.symbols, _mixed(messages + signs.view(np.uint64) - odd_signs))
        np.add.at(odd, self.symbols, messages * odd_signs)
        return _mixed(_mixed(colours) + np.stack([even + odd, even - odd]))


class _Search:
    """The first path of individualisations, and the search for others that look the same."""

    def __init__(self, problem: Problem, terms: Terms, may_reflect: Bools, limit: float) -> None:
        self.limit = limit
        self.table = problem.variables
        self.count = len(self.table)
        self.terms = terms
        self.kinds = np.append(0, np.where(problem.ceilings == 0, 2, 1))
        """Of the rows: the objective, an inequality or an equality."""
        self.refinement = _Refinement(terms, self.count)
        self.seconds = 0.0
        self.row_keys = self._row_keys(np.arange(self.count))
        self.leaders: list[int] = []
        self.path = [self._refined(self._first_colours(may_reflect))]
        """The colours before each leader is singled out, and after the last."""
        while self.seconds < POLICY.first_path_share * limit:
            if len(self.leaders) == POLICY.most_leaders or (leader := self._next_leader()) is None:
                break
            self.leaders.append(leader)
            self.path.append(self._singled_out(self.path[-1], leader))

    @property
    def is_spent(self) -> bool:
        """Whether its time is up."""
        return self.seconds > self.limit

    def cell(self, colours: Colours, level: int) -> Ints:
        """The sides that have the colour which this level's leader has on the first path."""
        wanted = self._of_sides(self.path[level])[self.leaders[level]]
        return np.flatnonzero(self._of_sides(colours) == wanted)

    def extended(self, colours: Colours, side: int, level: int) -> Ints | None:
        """A symmetry that takes this level's leader to the side, if one is found."""
        colours = self._singled_out(colours, side)
        expected = self.path[level + 1]
        if colours.sum() != expected.sum():
            return None
        image = self._guess(expected, colours)
        if np.array_equal(self._row_keys(image), self.row_keys):
            return image
        if level + 1 == len(self.leaders):
            return None
        for following in self.cell(colours, level + 1).tolist():
            if self.is_spent:
                break
            if (found := self.extended(colours, following, level + 1)) is not None:
                return found
        return None

    def _first_colours(self, may_reflect: Bools) -> Colours:
        """A variable that occurs nowhere gets its own colours, as moving it gains nothing."""
        table = self.table
        numbers = np.arange(self.count)
        is_used = np.isin(numbers, self.terms.monomials)
        variables = _hashed(table.domains, table.lower, table.upper, np.where(is_used, -1, numbers))
        colours = np.append(variables, _hashed(self.kinds))
        is_free = np.append(may_reflect & is_used, self.kinds == 2)
        return np.stack([colours, np.where(is_free, colours, _mixed(colours))])

    def _of_sides(self, colours: Colours) -> Colours:
        return colours[:, : self.count].ravel()

    def _refined(self, colours: Colours) -> Colours:
        cells = 0
        while cells < (cells := len(run_starts(np.sort(colours, axis=None).view(np.int64)))):
            checkpoint()
            self.seconds += self.refinement.round_seconds
            colours = self.refinement.round(colours)
        return colours

    def _singled_out(self, colours: Colours, side: int) -> Colours:
        colours = colours.copy()
        colours[divmod(side, self.count)] ^= np.uint64(1)
        return self._refined(_mixed(colours))

    def _next_leader(self) -> int | None:
        """Reals and integers stay in the last leader's orbit, which sorts one coordinate in full.

        A binary leads as the greatest of its orbit. Where they sum to 1, that settles all of them,
        so the next leader comes from elsewhere.
        """
        table = self.table
        colours = self._of_sides(self.path[-1])
        _, cells, sizes = np.unique(colours, return_inverse=True, return_counts=True)
        sides = np.arange(self.count) + np.where(table.is_two_valued, self.count, 0)
        is_preferred = np.zeros(self.count, dtype=bool)
        if self.leaders:
            is_near = np.isin(sides, self.cell(self.path[-2], len(self.leaders) - 1))
            is_signed = colours[: self.count] != colours[self.count :]
            is_preferred = np.where(table.is_two_valued, ~is_near, is_near & is_signed)
        sizes = sizes[cells[sides]]
        best = np.lexsort((-sizes, ~is_preferred, table.lower == table.upper, sizes == 1))[0]
        return int(sides[best]) if sizes[best] > 1 else None

    def _guess(self, first: Colours, second: Colours) -> Ints:
        """The map that matches colours and moves the fewest variables, as saucy tries it."""
        before = first[:, : self.count].sum(axis=0)
        after = second[:, : self.count].sum(axis=0)
        moved = np.flatnonzero(before != after)
        image = np.arange(self.count)
        targets = moved[np.argsort(after[moved], kind="stable")]
        image[moved[np.argsort(before[moved], kind="stable")]] = targets
        return np.asarray(
            image + np.where(first[0, : self.count] == second[0, image], 0, self.count)
        )

    def _row_keys(self, image: Ints) -> Colours:
        """The rows' values modulo 2^64 at the image of a random point, sorted."""
        self.seconds += self.refinement.round_seconds
        point = _hashed(np.arange(self.count)) | np.uint64(1)
        values = np.append(np.append(point, -point)[image], np.uint64(1))
        sizes = self.refinement.sizes
        products = values[self.terms.monomials].prod(axis=1)
        products *= np.where(self.refinement.minuses, -sizes, sizes)
        keys = np.zeros(self.terms.size, dtype=np.uint64)
        np.add.at(keys, self.terms.owners, products)
        keys = np.where(self.kinds == 2, np.minimum(keys, -keys), keys)
        return np.sort(keys + _hashed(self.kinds))
