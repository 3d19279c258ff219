"""Values, derivatives and ranges of polynomials. Affine factors are evaluated as written."""

import numpy as np
from scipy import sparse

from momentsos.algebra.factored import Factored
from momentsos.algebra.monomials import PAD
from momentsos.algebra.terms import Terms
from momentsos.arrays import Floats, Ints, sum_by
from momentsos.rounding import Enclosure, product_bounds, quietly


def enclose(polynomials: Factored, point: Enclosure) -> Enclosure:
    """The exact values at a point, enclosed."""
    symbols = point
    if polynomials.forms.size:
        symbols = Enclosure.concatenate([symbols, _enclose_terms(polynomials.forms, symbols)])
    return _enclose_terms(polynomials.terms, symbols)


def _enclose_terms(terms: Terms, symbols: Enclosure) -> Enclosure:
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


def _evaluate_terms(terms: Terms, padded: Floats) -> Floats:
    values = terms.coefficients.mid * padded[terms.monomials].prod(axis=1)
    return sum_by(terms.owners, values, terms.size)


def _symbol_values(polynomials: Factored, point: Floats) -> Floats:
    padded = np.append(point, 1.0)
    if not polynomials.forms.size:
        return padded
    return np.concatenate([point, _evaluate_terms(polynomials.forms, padded), [1.0]])


@quietly
def jacobian(polynomials: Factored, point: Floats) -> Floats:
    """The dense matrix of first derivatives at a point."""
    terms, forms, count = polynomials.terms, polynomials.forms, len(point)
    padded = _symbol_values(polynomials, point)
    factors = padded[terms.monomials]
    before, after = np.ones_like(factors), np.ones_like(factors)
    before[:, 1:] = np.cumprod(factors[:, :-1], axis=1)
    after[:, :-1] = np.cumprod(factors[:, :0:-1], axis=1)[:, ::-1]
    slopes = terms.coefficients.mid[:, None] * before * after
    cells = terms.owners[:, None] * len(padded) + terms.monomials % len(padded)
    by_symbol = sum_by(cells.ravel(), slopes.ravel(), terms.size * len(padded))
    by_symbol = by_symbol.reshape(terms.size, len(padded))
    if not forms.degree:
        return by_symbol[:, :count]
    chain = sparse.coo_array(
        (forms.coefficients.mid, (forms.monomials[:, 0] % (count + 1), forms.owners)),
        shape=(count + 1, forms.size),
    )
    return np.asarray(by_symbol[:, :count] + (chain @ by_symbol[:, count:-1].T)[:count].T)


def monomial_ranges(rows: Ints, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Outward-rounded bounds on each monomial over a box, whose sides may be infinite."""
    lower, upper = np.append(lower, 1.0), np.append(upper, 1.0)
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


def term_ranges(terms: Terms, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """Outward-rounded bounds on each term over a box."""
    coefficients = terms.coefficients.lower, terms.coefficients.upper
    return product_bounds(coefficients, monomial_ranges(terms.monomials, lower, upper))
