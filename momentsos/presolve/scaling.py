"""Shifting and scaling variables to about [-1, 1], where moments of every degree are comparable."""

import numpy as np
from scipy import sparse

from momentsos.algebra import Terms
from momentsos.algebra import monomials as mono
from momentsos.arrays import Floats, max_by
from momentsos.model.lengths import NOISE
from momentsos.model.problem import Problem
from momentsos.proof.lemmas import Rescaling
from momentsos.rigorous.enclosure import quietly

_FARTHEST = 1e15
"""A bound beyond this is a stand-in for infinity, and gives no scale."""
_MOST_TERMS = 5000
"""Balancing solves a sparse system, which is quick up to this size."""
_BITS_LEFT_ALONE = 4
"""Coefficients that are off by no more than this many bits trouble no solver."""
_MOST_BITS = 200
"""A larger factor would overflow in a product."""


def propose_spins(problem: Problem) -> Rescaling | None:
    """Turn the binaries into spins, and change nothing else."""
    is_binary = problem.variables.is_binary
    lemma = Rescaling(np.where(is_binary, 0.5, 0.0), np.where(is_binary, 0.5, 1.0))
    return lemma if is_binary.any() else None


@quietly
def propose_rescaling(problem: Problem, *, centre: bool) -> Rescaling | None:
    """Bring each box to about [-1, 1]. Without `centre`, real variables are not shifted."""
    lower = problem.variables.lower
    upper = problem.variables.upper
    # Shift and scale get about four bits, so that small whole coefficients stay exact.
    grid = np.ldexp(1.0, np.frexp(upper - lower)[1] - 5)
    shift = np.where(lower == upper, lower, np.round((lower + upper) / 2 / grid) * grid)
    scale = np.ceil(np.maximum(upper - shift, shift - lower) / grid - 1e-6) * grid
    is_boxed = (np.maximum(-lower, upper) < _FARTHEST) & np.isfinite(shift + scale)
    if not is_boxed.all():
        shift = np.where(is_boxed, shift, np.clip(_far_centres(problem), lower, upper))
        scale = np.where(is_boxed, scale, 1.0)
    if not centre:
        moves = problem.variables.is_real & (scale > 0)
        reach = np.ldexp(1.0, np.frexp(0.999 * (np.abs(shift) + scale))[1])
        shift[moves] = 0.0
        scale[moves] = reach[moves]
    return Rescaling(shift, scale) if shift.any() or (scale != 1).any() else None


def propose_balancing(problem: Problem) -> Rescaling | None:
    """Powers of two for the variables with no box, to even out each polynomial's coefficients."""
    table = problem.variables
    is_boxed = np.maximum(-table.lower, table.upper) < _FARTHEST
    free = problem.occurring[~is_boxed[problem.occurring]]
    if not len(free) or problem.term_count > _MOST_TERMS:
        return None
    terms = Terms.concatenate([flat.simplified for flat in problem.all_polynomials()])
    is_telling = np.abs(terms.coefficients.mid) > NOISE * terms.coefficients.radius
    is_telling &= (terms.monomials < len(table)).all(axis=1)
    terms = terms.where(is_telling & ((terms.owners > 0) | (mono.degrees(terms.monomials) > 0)))
    rows, columns = np.nonzero(np.isin(terms.monomials, free))
    places = np.searchsorted(free, terms.monomials[rows, columns])
    cells = np.append(rows, np.arange(len(terms))), np.append(places, len(free) + terms.owners)
    matrix = sparse.csr_array((np.ones(len(cells[0])), cells), (len(terms), len(free) + terms.size))
    # What the ratios leave open stays unscaled.
    pulls = np.append(np.full(len(free), 1e-6), np.full(terms.size, 1e-12))
    normal = matrix.T @ matrix + sparse.diags_array(pulls)
    bits = sparse.linalg.spsolve(
        normal.tocsc(), matrix.T @ -np.log2(np.abs(terms.coefficients.mid))
    )[: len(free)]
    # At a high degree even a small factor spreads the coefficients widely.
    spread = np.abs(bits).max() * max(1.0, terms.degree / 8)
    if spread <= _BITS_LEFT_ALONE or not np.abs(bits).max() < _MOST_BITS:
        return None
    scale = np.ones(len(table))
    scale[free] = 2.0 ** bits.round()
    return Rescaling(np.zeros(len(table)), scale)


def _far_centres(problem: Problem) -> Floats:
    """For a variable that occurs nonlinearly only as x - c, with c far from 0: that c. Else 0."""
    count = len(problem.variables)
    least = np.full(count, np.inf)
    most = -least
    for flat in problem.all_polynomials():
        shifts = flat.forms.take(np.flatnonzero(flat.forms.counts == 2))
        rows = mono.with_width(shifts.monomials, 1).reshape(-1, 2)
        constant, slope = shifts.coefficients.mid.reshape(-1, 2)[rows[:, 0] == mono.PAD].T
        bare = flat.terms.monomials[mono.degrees(flat.terms.monomials) > 1].ravel()
        bare = bare[(bare != mono.PAD) & (bare < count)]
        owners = np.append(rows[rows[:, 0] == mono.PAD, 1], bare)
        roots = np.append(-constant / slope, np.zeros(len(bare)))
        most = np.maximum(most, max_by(owners, roots, count, initial=-np.inf))
        least = np.minimum(least, -max_by(owners, -roots, count, initial=-np.inf))
    centres = least + (most - least) / 2
    return np.where(np.abs(centres) > 4 * (1 + most - least), centres, 0.0)
