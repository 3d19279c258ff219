"""Values, derivatives and ranges of polynomials. Affine factors are evaluated as written."""

from functools import lru_cache
from itertools import combinations

import numpy as np
from scipy import sparse

from momentsos.algebra.factored import Factored
from momentsos.algebra.monomials import PAD, checkpoint_rows, halves, with_width
from momentsos.algebra.terms import Terms
from momentsos.arrays import Floats, Ints, sum_by
from momentsos.rigorous.enclosure import Enclosure, product_bounds, quietly
from momentsos.rigorous.products import Matrix
from momentsos.runtime.steps import checkpoint_if_large, pieces

_FEW_CELLS = 20_000
"""Up to this size, a dense matrix of derivatives is quicker than a sparse one."""
_RANGES_AT_ONCE = 8192
"""Interval products hold 500 bytes a term, and are quickest while those stay in the cache."""


def _checkpoint(terms: Terms, passes: float, copies: float) -> None:
    if terms.monomials.size > _FEW_CELLS:  # local solvers evaluate small ones very often
        checkpoint_rows(len(terms), terms.degree, "evaluating the polynomials", passes, copies)


def enclose(polynomials: Factored, point: Enclosure) -> Enclosure:
    """The exact values at a point, enclosed."""
    symbols = point
    if polynomials.forms.size:
        symbols = Enclosure.concatenate([symbols, _enclose_terms(polynomials.forms, symbols)])
    return _enclose_terms(polynomials.terms, symbols)


def _enclose_terms(terms: Terms, symbols: Enclosure) -> Enclosure:
    _checkpoint(terms, passes=2, copies=2)
    # PAD is -1, so it picks the 1 that is appended.
    padded = Enclosure.concatenate([symbols, Enclosure.exact([1.0])])
    values = terms.coefficients
    for column in terms.monomials.T:
        values = values * padded[column]
    return values.sum_by(terms.owners, terms.size)


@quietly
def evaluate(polynomials: Factored, point: Floats) -> Floats:
    """The values at a point, in plain floating point."""
    return _evaluate_terms(polynomials.terms, _symbol_values(polynomials, point))


@quietly
def term_values(polynomials: Factored, point: Floats) -> Floats:
    """The value of each term at a point, in plain floating point."""
    return _term_values(polynomials.terms, _symbol_values(polynomials, point))


def _term_values(terms: Terms, padded: Floats) -> Floats:
    _checkpoint(terms, passes=0.5, copies=1)
    return np.asarray(terms.coefficients.mid * padded[terms.monomials.T].prod(axis=0))


def _evaluate_terms(terms: Terms, padded: Floats) -> Floats:
    return sum_by(terms.owners, _term_values(terms, padded), terms.size)


def _symbol_values(polynomials: Factored, point: Floats) -> Floats:
    padded = np.append(point, 1.0)
    if not polynomials.forms.size:
        return padded
    return np.concatenate([point, _evaluate_terms(polynomials.forms, padded), [1.0]])


def _slopes(polynomials: Factored, point: Floats) -> Floats:
    """The derivative of each term by each of its factors."""
    terms = polynomials.terms
    _checkpoint(terms, passes=1, copies=2)
    factors = _symbol_values(polynomials, point)[terms.monomials.T]
    slopes = np.empty_like(factors)
    after = np.ones(len(terms))
    before = terms.coefficients.mid
    for column in range(len(factors)):
        slopes[column] = before
        before = before * factors[column]
    for column in reversed(range(len(factors))):
        slopes[column] *= after
        after = after * factors[column]
    return slopes.T


@quietly
def gradient(polynomials: Factored, point: Floats, weights: Floats) -> Floats:
    """The gradient of a weighted sum of the polynomials."""
    terms = polynomials.terms
    forms = polynomials.forms
    count = len(point)
    slopes = _slopes(polynomials, point) * weights[terms.owners, None]
    by_symbol = sum_by(terms.monomials.ravel() + 1, slopes.ravel(), 1 + count + forms.size)[1:]
    if not forms.degree:
        return by_symbol[:count]
    chained = forms.coefficients.mid * by_symbol[count + forms.owners]
    return by_symbol[:count] + sum_by(forms.monomials[:, 0] + 1, chained, 1 + count)[1:]


@quietly
def jacobian(polynomials: Factored, point: Floats) -> Floats:
    """The dense matrix of first derivatives at a point."""
    terms = polynomials.terms
    count = len(point)
    width = count + polynomials.forms.size + 1
    checkpoint_if_large(0.0, 8 * terms.size * width, "the dense Jacobian")
    cells = terms.owners[:, None] * width + terms.monomials % width
    by_symbol = sum_by(cells.ravel(), _slopes(polynomials, point).ravel(), terms.size * width)
    by_symbol = by_symbol.reshape(terms.size, width)
    if not polynomials.forms.degree:
        return by_symbol[:, :count]
    return np.asarray(by_symbol @ _chain(polynomials))


@quietly
def sparse_jacobian(polynomials: Factored, point: Floats) -> sparse.csr_array:
    """The sparse matrix of first derivatives at a point."""
    terms = polynomials.terms
    width = len(point) + polynomials.forms.size + 1
    cells = np.repeat(terms.owners, terms.degree), terms.monomials.ravel() % width
    by_symbol = sparse.csr_array((_slopes(polynomials, point).ravel(), cells), (terms.size, width))
    return by_symbol @ _chain(polynomials)


def slope_matrix(polynomials: Factored, point: Floats) -> Matrix:
    """The first derivatives at a point; dense if they are few."""
    if polynomials.size * (len(point) + polynomials.forms.size) <= _FEW_CELLS:
        return jacobian(polynomials, point)
    return sparse_jacobian(polynomials, point)


@quietly
def sparse_hessian(polynomials: Factored, point: Floats, weights: Floats) -> sparse.csr_array:
    """The second derivatives of a weighted sum of the polynomials."""
    chain = _chain(polynomials)
    values, rows, columns = _curvatures(polynomials, point, weights)
    half = chain.T @ sparse.csr_array((values, (rows, columns)), (chain.shape[0],) * 2) @ chain
    return sparse.csr_array(half + half.T)


@quietly
def hessian(polynomials: Factored, point: Floats, weights: Floats) -> Floats:
    """The same as a dense matrix."""
    if polynomials.forms.size:
        return np.asarray(sparse_hessian(polynomials, point, weights).toarray())
    width = len(point) + 1
    values, rows, columns = _curvatures(polynomials, point, weights)
    half = sum_by(rows * width + columns, values, width**2).reshape(width, width)[:-1, :-1]
    return half + half.T


def _curvatures(polynomials: Factored, point: Floats, weights: Floats) -> tuple[Floats, Ints, Ints]:
    """Each term's derivative by each pair of its factors, with the symbols of those two."""
    terms = polynomials.terms
    _checkpoint(terms, passes=terms.degree**2 / 3, copies=terms.degree**2 / 2.5)
    symbols = _symbol_values(polynomials, point)
    factors = symbols[terms.monomials.T]
    positions = range(terms.degree)
    pairs = np.array(list(combinations(positions, 2)), dtype=np.int64).reshape(-1, 2)
    values = np.tile(terms.coefficients.mid * weights[terms.owners], (len(pairs), 1))
    for position in positions:
        values[(pairs != position).all(axis=1)] *= factors[position]
    rows, columns = ((terms.monomials.T[side] % len(symbols)).ravel() for side in pairs.T)
    return values.ravel(), rows, columns


@lru_cache(maxsize=8)
def _chain(polynomials: Factored) -> sparse.csr_array:
    """The derivatives of the symbols, and of the padding, by the variables."""
    forms = polynomials.forms
    count = len(polynomials.variables)
    columns = with_width(forms.monomials, 1)[:, 0]
    used = columns != PAD
    every = np.arange(count)
    cells = np.append(every, count + forms.owners[used]), np.append(every, columns[used])
    values = np.append(np.ones(count), forms.coefficients.mid[used])
    return sparse.csr_array((values, cells), (count + forms.size + 1, count))


def monomial_ranges(rows: Ints, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Outward-rounded bounds on each monomial over a box, whose sides may be infinite."""
    if len(rows) > _RANGES_AT_ONCE + len(lower):
        parts = pieces(len(rows), _RANGES_AT_ONCE + len(lower))
        return _joined([monomial_ranges(rows[part], lower, upper) for part in parts])
    if ((lower == -upper) & (upper > 0)).all():
        return _ranges_about_zero(rows, upper)
    lower = np.append(lower, 1.0)
    upper = np.append(upper, 1.0)
    nearest = np.clip(0.0, lower, upper)
    farthest = np.maximum(-lower, upper)
    square_lower = product_bounds((nearest, nearest), (nearest, nearest))[0]
    square_upper = product_bounds((farthest, farthest), (farthest, farthest))[1]
    bounds = np.ones(len(rows)), np.ones(len(rows))
    rows = rows.copy()
    for column in range(rows.shape[1]):
        # Equal neighbours are taken as one square, which is known to be nonnegative.
        symbols = rows[:, column]
        paired = np.zeros(len(rows), dtype=bool)
        if column + 1 < rows.shape[1]:
            paired = rows[:, column + 1] == symbols
            rows[paired, column + 1] = PAD
        factor = (
            np.where(paired, square_lower[symbols], lower[symbols]),
            np.where(paired, square_upper[symbols], upper[symbols]),
        )
        bounds = product_bounds(bounds, factor) if column else factor
    return bounds


def _ranges_about_zero(rows: Ints, radii: Floats) -> tuple[Floats, Floats]:
    """A scaled box is centred, and a monomial on it is a square or reaches as low as high."""
    tops = np.ones(len(rows))
    padded = np.append(radii, 1.0)
    for column in rows.T if (radii != 1).any() else []:
        tops = (Enclosure.exact(tops) * Enclosure.exact(padded[column])).upper
    is_square = np.equal(*halves(rows)).all(axis=1)
    return np.where(is_square, (rows == PAD).all(axis=1), -tops), tops


def term_ranges(terms: Terms, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Outward-rounded bounds on each term over a box."""
    _checkpoint(terms, passes=2, copies=1)
    lowest, highest = monomial_ranges(terms.monomials, lower, upper)
    least = terms.coefficients.lower
    most = terms.coefficients.upper
    parts = pieces(len(terms), _RANGES_AT_ONCE)
    return _joined(
        [product_bounds((least[part], most[part]), (lowest[part], highest[part])) for part in parts]
    )


def _joined(ranges: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    lower, upper = zip(*ranges, strict=True)
    return np.concatenate(lower), np.concatenate(upper)
