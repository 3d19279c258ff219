"""Monomials as rows of integers.

A row lists the monomial's variables in ascending order, each as often as its power, padded on
the left with PAD: at width 4, x0^2 x3 is [-1, 0, 0, 3]. Storage grows with the degree and not
with the number of variables, and sorting the rows gives the graded lexicographic order.
"""

from collections.abc import Sequence
from math import comb

import numpy as np

from momentsos.algebra.table import Domain, is_two_valued
from momentsos.arrays import Ints, concatenated_ranges, run_numbers, run_starts
from momentsos.errors import TooLargeError
from momentsos.runtime.budget import checkpoint
from momentsos.runtime.steps import checkpoint_if_large, pieces

PAD = -1
MAX_DEGREE = 100
_KEY_LIMIT = 2**62
_SECONDS_PER_CELL = 1e-8
"""For one pass of indexing or sorting. A row also has about two cells of keys and positions."""
_MOST_SORTED_AT_ONCE = 3_000_000
"""Keys, which take about half a second."""
_BUCKETS = 64


def checkpoint_rows(count: float, width: int, what: str, passes: float, copies: float) -> None:
    """Come before a step that makes so many passes over these monomials, and holds such copies."""
    cells = count * (width + 2)
    checkpoint_if_large(passes * cells * _SECONDS_PER_CELL, 8 * copies * cells, what)


def require_degree(degree: int) -> None:
    """Raise TooLargeError for a degree above MAX_DEGREE."""
    if degree > MAX_DEGREE:
        raise TooLargeError(f"degree {degree:,} is above the limit of {MAX_DEGREE}")


def constant(count: int = 1) -> Ints:
    """That many copies of the monomial 1."""
    return np.empty((count, 0), dtype=np.int64)


def degrees(rows: Ints) -> Ints:
    """The degree of each monomial along the last axis."""
    return np.asarray((rows != PAD).sum(axis=-1))


def with_width(rows: Ints, width: int) -> Ints:
    """Add or remove padding. No monomial may have a degree above `width`."""
    missing = width - rows.shape[-1]
    if missing <= 0:
        return rows[..., -missing:]
    return np.concatenate([np.full((*rows.shape[:-1], missing), PAD), rows], axis=-1)


def trimmed(rows: Ints) -> Ints:
    """Drop the columns that hold only padding."""
    while rows.shape[1] and rows[:, 0].max(initial=PAD) == PAD:
        rows = rows[:, 1:]
    return rows


def concatenate(parts: Sequence[Ints]) -> Ints:
    """The monomials of all parts in one list, padded to the widest."""
    width = max(part.shape[-1] for part in parts)
    return np.concatenate([with_width(part, width) for part in parts])


def normalized(rows: Ints, domains: Ints) -> Ints:
    """Sort each row and apply x^2 = x and x^2 = 1. Symbols past `domains` count as real."""
    if len(rows) > _MOST_SORTED_AT_ONCE:
        parts = pieces(len(rows), _MOST_SORTED_AT_ONCE)
        return np.concatenate([normalized(rows[part], domains) for part in parts])
    rows = np.sort(rows, axis=-1)
    if rows.shape[-1] < 2 or not domains.any():
        return rows
    for column in range(1, rows.shape[-1]):
        previous = rows[..., column - 1]
        current = rows[..., column]
        repeated = (previous == current) & (current != PAD) & (current < len(domains))
        domain = np.where(repeated, domains.take(current, mode="clip"), Domain.REAL)
        previous[is_two_valued(domain)] = PAD
        current[domain == Domain.SPIN] = PAD
    rows.sort(axis=-1)
    return rows


def multiply(left: Ints, right: Ints, domains: Ints) -> Ints:
    """Multiply monomials pair by pair."""
    return normalized(np.concatenate([left, right], axis=-1), domains)


def halves(rows: Ints) -> tuple[Ints, Ints]:
    """Two factors of each monomial, as nearly equal as can be."""
    rows = with_width(rows, rows.shape[1] + rows.shape[1] % 2)
    return rows[:, ::2], rows[:, 1::2]


def pair_products(bases: Ints, domains: Ints) -> tuple[Ints, Ints, Ints]:
    """For bases of shape (count, size, width): i, j and the products b_i b_j for all i <= j.

    The products come as one list, basis after basis.
    """
    count, size, width = bases.shape
    pairs = count * size * (size + 1) // 2
    checkpoint_rows(pairs, 2 * width, "multiplying out a basis", passes=1, copies=3)
    rows, columns = np.triu_indices(size)
    products = multiply(bases[:, rows], bases[:, columns], domains)
    return rows, columns, products.reshape(pairs, products.shape[-1])


def sort_keys(rows: Ints, major: Ints | None = None) -> Ints:
    """One integer a row, ordered like (major, monomial) and equal only for equal pairs."""
    keys = np.zeros(len(rows), dtype=np.int64) if major is None else major
    base = int(rows.max(initial=PAD)) + 2
    span = int(keys.max(initial=0)) + 1
    for column in rows.T:
        if span * base > _KEY_LIMIT:
            span, keys = _ranks(keys)
        keys = keys * base + (column + 1)
        span *= base
    return keys


def stable_order(keys: Ints) -> Ints:
    """The stable argsort. Many keys are dealt into buckets first, so that it can be stopped."""
    if len(keys) <= _MOST_SORTED_AT_ONCE:
        return np.argsort(keys, kind="stable")
    sample = np.sort(np.random.default_rng(0).choice(keys, _BUCKETS**2))
    buckets = np.empty(len(keys), dtype=np.uint8)
    for part in pieces(len(keys), _MOST_SORTED_AT_ONCE):
        buckets[part] = np.searchsorted(sample[::_BUCKETS], keys[part])
    order = np.argsort(buckets, kind="stable")  # bytes are sorted in linear time
    for members in np.split(order, np.cumsum(np.bincount(buckets))):
        checkpoint()
        members[:] = members[np.argsort(keys[members], kind="stable")]
    return order


def _ranks(keys: Ints) -> tuple[int, Ints]:
    """The number of distinct keys, and each key's place among them."""
    order = np.argsort(keys) if len(keys) <= _MOST_SORTED_AT_ONCE else stable_order(keys)
    starts = run_starts(keys[order])
    ranks = np.empty(len(keys), dtype=np.int64)
    ranks[order] = run_numbers(starts, len(keys))
    return len(starts), ranks


def unique(rows: Ints) -> tuple[Ints, Ints]:
    """The distinct monomials in graded order, and the position among them of each row."""
    checkpoint_rows(len(rows), rows.shape[1], "sorting the monomials", passes=2, copies=1.25)
    count, inverse = _ranks(sort_keys(rows))
    representative = np.empty(count, dtype=np.int64)
    representative[inverse] = np.arange(len(rows))
    return rows[representative], inverse


def find(table: Ints, queries: Ints) -> Ints:
    """A position in `table` of each query, or -1 where it has none."""
    distinct, inverse = unique(concatenate([table, queries]))
    positions = np.full(len(distinct), -1)
    positions[inverse[: len(table)]] = np.arange(len(table))
    return positions[inverse[len(table) :]]


def basis(members: Ints, degree: int, domains: Ints) -> Ints:
    """All reduced monomials up to a degree in the ascending variables `members`, graded."""
    discrete = is_two_valued(domains[members])
    levels = [constant()]
    next_allowed = np.zeros(1, dtype=np.int64)
    for width in range(1, degree + 1):
        lengths = len(members) - next_allowed
        checkpoint_rows(int(lengths.sum()), width, "the basis", passes=1, copies=2)
        parents, last = concatenated_ranges(next_allowed, lengths)
        if not len(parents):
            break
        levels.append(np.column_stack([levels[-1][parents], members[last]]))
        next_allowed = last + discrete[last]
    return concatenate(levels)


def basis_size(member_domains: Ints, degree: int) -> int:
    """The length of `basis` for variables of these domains, without building it."""
    discrete = int(np.count_nonzero(is_two_valued(member_domains)))
    real = len(member_domains) - discrete
    return sum(
        comb(discrete, used) * comb(real + degree - used, real)
        for used in range(min(discrete, degree) + 1)
    )
