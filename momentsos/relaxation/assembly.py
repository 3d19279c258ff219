"""Choosing the form with the smaller Schur matrix, and sizing it before it is built."""

import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.model.problem import Problem
from momentsos.relaxation.forms import Form
from momentsos.relaxation.matrix_form import MatrixForm, suits_matrix_form, unit_positions
from momentsos.relaxation.moment_form import MomentForm
from momentsos.sdp import Dimensions
from momentsos.sparsity.pattern import Pattern


def assemble(problem: Problem, pattern: Pattern, margin: float = 0.0) -> Form:
    """Write a Pattern as a conic program. `margin` is explained in the module of that name."""
    form = MomentForm if _matrix_dimensions(problem, pattern) is None else MatrixForm
    return form(problem, pattern, margin)


def dimensions(problem: Problem, pattern: Pattern) -> Dimensions:
    """The size of the program that `assemble` would build, at most."""
    return _matrix_dimensions(problem, pattern) or moment_dimensions(problem, pattern)


def _matrix_dimensions(problem: Problem, pattern: Pattern) -> Dimensions | None:
    if not suits_matrix_form(problem, pattern):
        return None
    size, units = pattern.blocks[0].size, len(unit_positions(problem))
    others = sum(batch.count * batch.size for batch in pattern.blocks[1:] + pattern.multipliers)
    if others > size * (size + 1) // 2:
        return None
    return Dimensions(
        blocks=pattern.block_counts,
        constraints=units + others,
        entries=sum(len(part.terms) + len(part.forms) for part in problem.parts) + units + others,
        factors=sum(part.forms.size for part in problem.parts),
        fixed_diagonal=units == size and not others,
    )


def moment_dimensions(problem: Problem, pattern: Pattern) -> Dimensions:
    _, inequalities, equalities = (part.simplified for part in problem.parts)
    counts, degrees = np.append(inequalities.counts, 1), np.append(inequalities.degrees, 0)
    entries, degree = len(problem.objective.flat.simplified), problem.objective.degree
    for batch in pattern.blocks:
        cells = batch.size * (batch.size + 1) // 2
        entries += cells * int(counts[batch.constraints].prod(axis=1).sum())
        top = int(degrees[batch.constraints].sum(axis=1).max())
        degree = max(degree, top + 2 * batch.bases.shape[2])
    for batch in pattern.multipliers:
        entries += batch.size * int(equalities.counts[batch.constraints].sum())
        degree = max(
            degree, int(equalities.degrees[batch.constraints].max()) + batch.bases.shape[2]
        )
    monomials = mono.basis_size(problem.variables.domains[problem.occurring], degree)
    return Dimensions(
        blocks=pattern.block_counts,
        constraints=min(entries, monomials - 1),
        free=sum(batch.count * batch.size for batch in pattern.multipliers),
        entries=entries,
    )
