"""Choosing the form with the smaller Schur matrix, and sizing it before it is built."""

from math import comb

import numpy as np

from momentsos.model.problem import Problem
from momentsos.relaxation.forms import Form
from momentsos.relaxation.matrix_form import MatrixForm, suits_matrix_form, unit_positions
from momentsos.relaxation.moment_form import MomentForm
from momentsos.runtime.stages import stage
from momentsos.sdp import Dimensions
from momentsos.sparsity.pattern import Pattern

_FEW_CUTS = 1500
_SMALLEST_FOR_ANY_CUTS = 30
"""From this size on, spins stay in the matrix form, where `lowrank` carries any number of cuts."""


@stage("assembly")
def assemble(problem: Problem, pattern: Pattern, margin: float = 0.0) -> Form:
    """Write a Pattern as a conic program. `margin` is explained in the module of that name."""
    form = MomentForm if matrix_dimensions(problem, pattern) is None else MatrixForm
    return form(problem, pattern, margin)


def matrix_dimensions(problem: Problem, pattern: Pattern) -> Dimensions | None:
    """The size of the matrix form, or None if the moment form is to be used."""
    if not suits_matrix_form(problem, pattern):
        return None
    size, units = pattern.blocks[0].size, len(unit_positions(problem))
    others = sum(batch.count for batch in pattern.blocks[1:] + pattern.multipliers)
    is_fixed = units == size > 1 and not pattern.multipliers and not problem.parts[1].forms.size
    if others > size * (size + 1) // 2 and not (
        is_fixed and (size >= _SMALLEST_FOR_ANY_CUTS or others <= _FEW_CUTS)
    ):
        return None
    return Dimensions(
        blocks=pattern.block_counts,
        constraints=units + others,
        entries=sum(len(part.terms) + len(part.forms) for part in problem.parts) + units + others,
        factors=sum(part.forms.size for part in problem.parts),
        fixed_diagonal=is_fixed,
    )


def least_moment_dimensions(problem: Problem, pattern: Pattern) -> Dimensions:
    """The entries of the moment form, and the constraints that its largest block alone brings."""
    _, inequalities, equalities = (part.simplified for part in problem.parts)
    counts, entries, moments = np.append(inequalities.counts, 1), 0, 0
    for batch in pattern.blocks:
        cells = batch.size * (batch.size + 1) // 2
        entries += cells * int(counts[batch.constraints].prod(axis=1).sum())
        width = batch.bases.shape[2]
        moments = max(moments, 2 * cells // max(2, comb(2 * width, width)))
    for batch in pattern.multipliers:
        entries += batch.size * int(equalities.counts[batch.constraints].sum())
    return Dimensions(pattern.block_counts, moments, entries, entry_pairs=0.0)
