"""Shifting and scaling variables to about [-1, 1], where moments of every degree are comparable."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from momentsos.algebra import Domain, Terms
from momentsos.algebra import monomials as mono
from momentsos.arrays import Floats, max_by
from momentsos.model.problem import Problem
from momentsos.proof.certificate import Box, Rescaling
from momentsos.rigorous.enclosure import quietly

_NARROWEST = 1e-9
"""Relative to its ends, a box narrower than this is mostly rounding error."""
_FARTHEST = 1e15
"""A bound beyond this is a stand-in for infinity, and gives no scale."""
_MOST_TERMS, _BITS_LEFT_ALONE = 5000, 4


@quietly
def with_room(box: Box) -> Box:
    """Widen the sides that are nearly, but not exactly, a single point."""
    room = _NARROWEST * np.maximum(np.abs(box.lower), np.abs(box.upper))
    room = np.where((box.lower < box.upper) & (box.upper - box.lower < room), room, 0.0)
    return Box(box.lower - room, box.upper + room)


@quietly
def propose_rescaling(problem: Problem, *, binaries_only: bool, centre: bool) -> Rescaling | None:
    variables = problem.variables
    lower, upper = variables.lower, variables.upper
    # Shift and scale get about four bits, so that small whole coefficients stay exact.
    grid = np.ldexp(1.0, np.frexp(upper - lower)[1] - 5)
    shift = np.where(lower == upper, lower, np.round((lower + upper) / 2 / grid) * grid)
    scale = np.ceil(np.maximum(upper - shift, shift - lower) / grid - 1e-6) * grid
    boxed = (np.maximum(-lower, upper) < _FARTHEST) & np.isfinite(shift + scale)
    if not boxed.all():
        shift = np.where(boxed, shift, np.clip(_far_centres(problem), lower, upper))
        scale = np.where(boxed, scale, 1.0)
    if not centre:
        moves = (variables.domains == Domain.REAL) & (scale > 0)
        reach = np.ldexp(1.0, np.frexp(0.999 * (np.abs(shift) + scale))[1])
        shift, scale = np.where(moves, 0.0, shift), np.where(moves, reach, scale)
    if binaries_only:
        binary = variables.domains == Domain.BINARY
        shift, scale = np.where(binary, 0.5, 0.0), np.where(binary, 0.5, 1.0)
    return Rescaling(shift, scale) if shift.any() or (scale != 1).any() else None


def propose_balancing(problem: Problem) -> Rescaling | None:
    """Powers of two for the variables with no box, to even out each polynomial's coefficients."""
    table = problem.variables
    free = problem.occurring[
        ~(np.maximum(-table.lower, table.upper) < _FARTHEST)[problem.occurring]
    ]
    if (
        not len(free)
        or sum(len(part.terms) + len(part.forms) for part in problem.parts) > _MOST_TERMS
    ):
        return None
    terms = Terms.concatenate([part.simplified for part in problem.parts])
    is_telling = np.abs(terms.coefficients.mid) > 100 * terms.coefficients.radius
    is_telling &= (terms.monomials < len(table)).all(axis=1)
    terms = terms.where(is_telling & ((terms.owners > 0) | (mono.degrees(terms.monomials) > 0)))
    rows, columns = np.nonzero(np.isin(terms.monomials, free))
    places = np.searchsorted(free, terms.monomials[rows, columns])
    cells = np.append(rows, np.arange(len(terms))), np.append(places, len(free) + terms.owners)
    matrix = sparse.csr_array((np.ones(len(cells[0])), cells), (len(terms), len(free) + terms.size))
    # What the ratios leave open stays unscaled.
    pulls = np.append(np.full(len(free), 1e-6), np.full(terms.size, 1e-12))
    normal = matrix.T @ matrix + sparse.diags_array(pulls)
    bits = spsolve(normal.tocsc(), matrix.T @ -np.log2(np.abs(terms.coefficients.mid)))[: len(free)]
    # At a high degree even a small factor spreads the coefficients widely.
    spread = np.abs(bits).max() * max(1.0, terms.degree / 8)
    if spread <= _BITS_LEFT_ALONE or not np.abs(bits).max() < 200:
        return None
    scale = np.ones(len(table))
    scale[free] = 2.0 ** bits.round()
    return Rescaling(np.zeros(len(table)), scale)


def _far_centres(problem: Problem) -> Floats:
    """For a variable that occurs nonlinearly only as x - c, with c far from 0: that c. Else 0."""
    count = len(problem.variables)
    least, most = np.full(count, np.inf), np.full(count, -np.inf)
    for part in problem.parts:
        shifts = part.forms.take(np.flatnonzero(part.forms.counts == 2))
        rows = mono.with_width(shifts.monomials, 1).reshape(-1, 2)
        constant, slope = shifts.coefficients.mid.reshape(-1, 2)[rows[:, 0] == mono.PAD].T
        bare = part.terms.monomials[mono.degrees(part.terms.monomials) > 1].ravel()
        bare = bare[(bare != mono.PAD) & (bare < count)]
        owners = np.append(rows[rows[:, 0] == mono.PAD, 1], bare)
        roots = np.append(-constant / slope, np.zeros(len(bare)))
        most = np.maximum(most, max_by(owners, roots, count, initial=-np.inf))
        least = np.minimum(least, -max_by(owners, -roots, count, initial=-np.inf))
    centres = least + (most - least) / 2
    return np.where(np.abs(centres) > 4 * (1 + most - least), centres, 0.0)
