"""The typical size of each variable, as the problem's own numbers suggest it.

These lengths change with the variables' units, so a measure built on them does not.
"""

from copy import copy

import numpy as np
from scipy import sparse

from momentsos.algebra import Factored, Terms
from momentsos.algebra import monomials as mono
from momentsos.arrays import Bools, Floats, max_by, sum_by
from momentsos.runtime.budget import checkpoint

_MOST_ITERATIONS = 40
_MOST_PASSES = 6
"""Of least squares, and of reweighting. Lengths are only wanted to within a small factor."""
_SECONDS_PER_ENTRY = 2e-7
"""Of the matrix, in one pass."""
_NEAR_BITS = 2.0
"""A term within this many bits of its polynomial's level has full weight."""
_OBJECTIVE_WEIGHT = 4.0
"""The objective's own scale counts more than that of a constraint, which may be a loose ball."""
NOISE = 100
"""A coefficient within this many of its radii of zero is what cancellation left."""


def without_constants(terms: Terms) -> Terms:
    """Only the terms of positive degree."""
    return terms.where(mono.degrees(terms.monomials) > 0)


def term_sizes(polynomials: Factored, lengths: Floats) -> Floats:
    """The size of each term as written, if each variable has its length."""
    forms = without_constants(polynomials.forms)
    terms = polynomials.terms
    summands = np.abs(forms.coefficients.mid) * lengths[forms.monomials].prod(axis=1)
    symbols = np.concatenate([lengths, max_by(forms.owners, summands, forms.size), [1.0]])
    return np.asarray(np.abs(terms.coefficients.mid) * symbols[terms.monomials].prod(axis=1))


def factor_roots(polynomials: Factored) -> Floats:
    """For each variable x, the largest size of c in a factor x - c; 0 if there is none."""
    forms = polynomials.forms
    offsets = forms.where(mono.degrees(forms.monomials) == 0)
    constants = sum_by(offsets.owners, np.abs(offsets.coefficients.mid), forms.size)
    slopes = without_constants(forms)
    roots = constants[slopes.owners] / np.abs(slopes.coefficients.mid)
    count = len(polynomials.variables)
    return max_by(slopes.monomials.ravel(), np.nan_to_num(roots, posinf=0.0), count)


def first_lengths(polynomials: Factored, lower: Floats, upper: Floats) -> Floats:
    """The size of c in a factor x - c, else of a bound, else 1; and at most half the box."""
    lengths = factor_roots(polynomials)
    ends = np.nan_to_num(np.abs([lower, upper]), posinf=0.0).max(axis=0)
    lengths = np.select([lengths > 0, ends > 0], [lengths, ends], default=1.0)
    return np.asarray(np.minimum(lengths, upper / 2 - lower / 2))


def root_centres(polynomial: Factored, least_degree: int) -> Floats:
    """For each variable, the mean of the roots of the terms in it alone, if their degree is high
    enough; else 0. A shift of the variable moves that mean with it."""
    terms = without_constants(polynomial.simplified)
    count = len(polynomial.variables)
    last = mono.with_width(terms.monomials, 1)[:, -1]
    is_pure = ((terms.monomials == last[:, None]) | (terms.monomials == mono.PAD)).all(axis=1)
    is_pure &= last < count
    variables = last[is_pure]
    degrees = mono.degrees(terms.monomials)[is_pure]
    highest = max_by(variables, degrees.astype(np.float64), count)
    leading, following = (
        sum_by(variables, np.where(degrees == wanted, terms.coefficients.mid[is_pure], 0.0), count)
        for wanted in (highest[variables], highest[variables] - 1)
    )
    centres = -following / (highest * leading)
    return np.where((highest >= least_degree) & np.isfinite(centres), centres, 0.0)


def finest_scale(polynomial: Factored, is_adjustable: Bools) -> float:
    """The least size at which two terms in one and the same variable balance; infinity if none do.

    In x^2 - 2 x that is 4, at x = 2. The polynomial changes its course on that scale, however large
    its other terms are.
    """
    terms = without_constants(without_noise(polynomial.with_terms(polynomial.simplified)).terms)
    last = mono.with_width(terms.monomials, 1)[:, -1]
    is_pure = ((terms.monomials == last[:, None]) | (terms.monomials == mono.PAD)).all(axis=1)
    is_pure &= np.isin(last, np.flatnonzero(is_adjustable))
    degrees = mono.degrees(terms.monomials)[is_pure]
    bits = np.log2(np.abs(terms.coefficients.mid[is_pure]))
    # Terms are in graded order, so a variable's first is its lowest.
    _, firsts, owners = np.unique(last[is_pure], return_index=True, return_inverse=True)
    higher = np.flatnonzero(firsts[owners] != np.arange(len(owners)))
    lowest = firsts[owners[higher]]
    roots = (bits[lowest] - bits[higher]) / (degrees[higher] - degrees[lowest])
    return float(2.0 ** (bits[lowest] + degrees[lowest] * roots).min(initial=np.inf))


def without_noise(polynomials: Factored) -> Factored:
    """Without the terms that are only what cancellation left."""
    terms, forms = (
        part.where(np.abs(part.coefficients.mid) > NOISE * part.coefficients.radius)
        for part in (polynomials.terms, polynomials.forms)
    )
    return Factored(polynomials.variables, terms, forms)


def balanced_lengths(polynomials: Factored, first: Floats, is_adjustable: Bools) -> Floats:
    """The lengths at which the terms of each polynomial are most nearly of one size.

    That is least squares in logarithms, with an unknown level for each polynomial and for each
    affine factor. Starting from `first` settles what the data leave open.
    The first polynomial is the objective.
    """
    count = len(first)
    terms = polynomials.terms
    forms = polynomials.forms
    symbols = count + forms.size
    levels = np.append(symbols + terms.owners, count + forms.owners)
    sizes = np.append(
        term_sizes(polynomials, first),
        term_sizes(Factored(polynomials.variables, forms), first),
    )
    is_telling = (sizes > 0) & np.isfinite(sizes)
    monomials = mono.concatenate([terms.monomials, forms.monomials])[is_telling]
    levels = levels[is_telling]
    logarithms = np.log2(sizes[is_telling])

    # A polynomial's level starts at its mean term, and a factor's at its largest variable term.
    width = symbols + terms.size
    start = sum_by(levels, logarithms, width) / np.bincount(levels, minlength=width).clip(min=1)
    is_varying = mono.degrees(monomials) > 0
    largest = max_by(levels[is_varying], logarithms[is_varying], width, initial=-np.inf)
    start[:symbols] = np.nan_to_num(largest[:symbols], neginf=0.0)
    is_unknown = np.concatenate([is_adjustable, np.ones(forms.size, dtype=bool), [False]])
    which, places = np.nonzero(is_unknown[monomials])
    cells = np.append(which, np.arange(len(levels))), np.append(monomials[which, places], levels)
    entries = np.append(np.ones(len(which)), -np.ones(len(levels)))
    if not len(which):
        return first
    matrix = sparse.csr_array((entries, cells), (len(levels), width))
    is_of_objective = (levels == symbols) | np.isin(levels, terms.monomials[terms.owners == 0])
    importance = np.where(is_of_objective, _OBJECTIVE_WEIGHT, 1.0)
    bits = _upper_fit(matrix, logarithms - start[levels], importance)
    return np.asarray(first * 2.0 ** bits[:count])


def _upper_fit(matrix: sparse.csr_array, excess: Floats, importance: Floats) -> Floats:
    """Make excess + matrix @ bits small. A term far below its level counts less, as models are
    full of small corrections that say nothing about the scale."""
    weights = importance
    weighted = copy(matrix)
    for _ in range(_MOST_PASSES):
        checkpoint(_SECONDS_PER_ENTRY * matrix.nnz)
        weighted.data = matrix.data * weights.repeat(np.diff(matrix.indptr))
        bits = sparse.linalg.lsqr(
            weighted, -weights * excess, atol=1e-4, iter_lim=_MOST_ITERATIONS
        )[0]
        depths = -(excess + matrix @ bits)
        previous = weights
        weights = importance / np.maximum(depths / _NEAR_BITS, 1.0) ** 2
        if (np.abs(weights - previous) <= 1e-8 + 0.5 * previous).all():
            break
    return np.asarray(bits)
