"""The typical size of each variable, as the problem's own numbers suggest it.

These lengths change with the variables' units, so a measure built on them does not.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from momentsos.algebra import Factored, Terms
from momentsos.algebra import monomials as mono
from momentsos.arrays import Bools, Floats, max_by, sum_by

_MOST_ITERATIONS, _MOST_PASSES = 40, 6
_NEAR_BITS = 2.0
"""A term within this many bits of its polynomial's level has full weight."""
_OBJECTIVE_WEIGHT = 4.0
"""The objective's own scale counts more than that of a constraint, which may be a loose ball."""
_NOISE = 100
"""A coefficient within this many of its radii of zero is what cancellation left."""


def without_constants(terms: Terms) -> Terms:
    """Only the terms of positive degree."""
    return terms.where(mono.degrees(terms.monomials) > 0)


def term_sizes(polynomials: Factored, lengths: Floats) -> Floats:
    """The size of each term as written, if each variable has its length."""
    forms, terms = without_constants(polynomials.forms), polynomials.terms
    summands = np.abs(forms.coefficients.mid) * lengths[forms.monomials].prod(axis=1)
    symbols = np.concatenate([lengths, max_by(forms.owners, summands, forms.size), [1.0]])
    return np.asarray(np.abs(terms.coefficients.mid) * symbols[terms.monomials].prod(axis=1))


def first_lengths(polynomials: Factored, lower: Floats, upper: Floats) -> Floats:
    """Half the width of the box; else the size of a bound, or of c in a factor x - c; else 1."""
    forms = polynomials.forms
    is_linear = mono.degrees(forms.monomials) > 0
    constants = sum_by(forms.owners, np.abs(forms.coefficients.mid) * ~is_linear, forms.size)
    slopes = forms.where(is_linear)
    roots = constants[slopes.owners] / np.abs(slopes.coefficients.mid)
    lengths = max_by(slopes.monomials.ravel(), np.nan_to_num(roots, posinf=0.0), len(lower))
    for bounds in (lower, upper):
        lengths = np.maximum(lengths, np.where(np.isfinite(bounds), np.abs(bounds), 0.0))
    half_widths = upper / 2 - lower / 2
    return np.where(np.isfinite(half_widths), half_widths, np.where(lengths > 0, lengths, 1.0))


def root_centres(polynomial: Factored, least_degree: int) -> Floats:
    """For each variable, the mean of the roots of the terms in it alone, if their degree is high
    enough; else 0. A shift of the variable moves that mean with it."""
    terms, count = without_constants(polynomial.simplified), len(polynomial.variables)
    last = mono.with_width(terms.monomials, 1)[:, -1]
    is_pure = ((terms.monomials == last[:, None]) | (terms.monomials == mono.PAD)).all(axis=1)
    is_pure &= last < count
    variables, values = last[is_pure], terms.coefficients.mid[is_pure]
    degrees = mono.degrees(terms.monomials)[is_pure]
    highest = max_by(variables, degrees.astype(np.float64), count)
    leading = sum_by(variables, values * (degrees == highest[variables]), count)
    following = sum_by(variables, values * (degrees == highest[variables] - 1), count)
    centres = -following / (highest * leading)
    return np.where((highest >= least_degree) & np.isfinite(centres), centres, 0.0)


def without_noise(polynomials: Factored) -> Factored:
    """Without the terms that are only what cancellation left."""
    values = polynomials.terms.coefficients
    is_telling = np.abs(values.mid) > _NOISE * values.radius
    return polynomials.with_terms(polynomials.terms.where(is_telling))


def balanced_lengths(polynomials: Factored, first: Floats, is_adjustable: Bools) -> Floats:
    """The lengths at which the terms of each polynomial are most nearly of one size.

    That is least squares in logarithms, with an unknown level for each polynomial and for each
    affine factor. Starting from `first` settles what the data leave open.
    The first polynomial is the objective.
    """
    count, terms = len(first), polynomials.terms
    forms = without_constants(polynomials.forms)
    symbols = count + forms.size
    levels = np.append(symbols + terms.owners, count + forms.owners)
    rows = Terms.concatenate([terms, forms])
    sizes = np.append(
        term_sizes(polynomials, first),
        term_sizes(Factored(polynomials.variables, forms), first),
    )
    is_telling = (sizes > 0) & np.isfinite(sizes)
    monomials, levels = rows.monomials[is_telling], levels[is_telling]
    logarithms = np.log2(sizes[is_telling])

    # A polynomial starts at the level of its mean term, and a factor at that of its largest.
    width = symbols + terms.size
    start = sum_by(levels, logarithms, width) / np.bincount(levels, minlength=width).clip(min=1)
    start[:symbols] = max_by(levels, logarithms, width, initial=-np.inf)[:symbols]
    is_unknown = np.concatenate([is_adjustable, np.ones(forms.size, dtype=bool), [False]])
    which, places = np.nonzero(is_unknown[monomials])
    cells = np.append(which, np.arange(len(levels))), np.append(monomials[which, places], levels)
    entries = np.append(np.ones(len(which)), -np.ones(len(levels)))
    if not len(which):
        return first
    matrix = sparse.csr_array((entries, cells), (len(levels), width))
    importance = np.where(levels == symbols, _OBJECTIVE_WEIGHT, 1.0)
    bits = _upper_fit(matrix, logarithms - start[levels], importance)
    return np.asarray(first * 2.0 ** bits[:count])


def _upper_fit(matrix: sparse.csr_array, excess: Floats, importance: Floats) -> Floats:
    """Make excess + matrix @ bits small. A term far below its level counts less, as models are
    full of small corrections that say nothing about the scale."""
    weights, bits = importance, np.zeros(matrix.shape[1])
    for _ in range(_MOST_PASSES):
        weighted = sparse.diags_array(weights) @ matrix
        bits = lsqr(weighted, -weights * excess, atol=1e-4, iter_lim=_MOST_ITERATIONS)[0]
        depths = -(excess + matrix @ bits)
        previous, weights = weights, importance / np.maximum(depths / _NEAR_BITS, 1.0) ** 2
        if np.allclose(weights, previous, rtol=0.5):
            break
    return bits
