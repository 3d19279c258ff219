"""The relaxation for an objective in which spins switch quadratics in a few real variables.

Robust estimation has that form: spin t_i says whether measurement i counts. The basis is each of
(1, t) times each of (1, x). It is far shorter than that of order 2, and usually exact (Yang and
Carlone, 2022), whereas the cliques of one spin each are not.
"""

import numpy as np

from momentsos.algebra import monomials as mono
from momentsos.arrays import Ints
from momentsos.model.problem import Problem
from momentsos.relaxation.plan import Relaxation
from momentsos.relaxation.planner import Planner
from momentsos.relaxation.spec import Choice
from momentsos.runtime.stages import stage
from momentsos.sparsity.pattern import Batch, Pattern
from momentsos.sparsity.symmetry import split_by_sign

_LONGEST_BASIS = 1500
_FEWEST_SPINS_PER_REAL = 2


@stage("assembly")
def switched_relaxation(planner: Planner) -> Relaxation | None:
    """None unless the problem has that form, with constraints on the real variables alone."""
    problem = planner.problem
    is_spin = problem.variables.is_spin[problem.occurring]
    spins = problem.occurring[is_spin]
    reals = problem.occurring[~is_spin]
    is_mixed = 0 < _FEWEST_SPINS_PER_REAL * len(reals) <= len(spins)
    if not is_mixed or (len(spins) + 1) * (len(reals) + 1) > _LONGEST_BASIS:
        return None
    if not problem.is_boxed or problem.matrices or not _is_switched(problem):
        return None
    if 2 * _coupled_pairs(problem) <= len(spins) * len(reals):
        return None  # small cliques serve better
    domains = problem.variables.domains
    of_spins = mono.basis(spins, 1, domains)
    of_reals = reals[:, None] if _is_homogeneous(problem) else mono.basis(reals, 1, domains)
    basis = mono.multiply(
        of_spins.repeat(len(of_reals), axis=0), np.tile(of_reals, (len(of_spins), 1)), domains
    )
    blocks = [Batch.sharing(basis, np.array([-1])), _localising(problem, spins)]
    outline = Pattern.of(blocks, [Batch.sharing(of_spins, np.arange(problem.equalities.size))])
    pattern = split_by_sign(problem, outline, planner.symmetries)
    choice = Choice(2, "dense", remark="each spin times each real variable")
    cliques = planner.cliques(Choice(2, "correlative")).sets
    return Relaxation(planner.derivation, planner.solver_spec, choice, cliques, outline, pattern)


def _is_switched(problem: Problem) -> bool:
    is_spin = np.append(problem.variables.is_spin, False)
    constraints = problem.constraints
    if constraints.terms.degree > 2 or is_spin[constraints.occurring].any():
        return False
    if not 2 < problem.objective.flat.terms.degree <= 4:
        return False
    rows = problem.objective.flat.expanded.monomials
    in_spins = is_spin[rows].sum(axis=1)
    return bool(max(in_spins.max(), (mono.degrees(rows) - in_spins).max()) <= 2)


def _coupled_pairs(problem: Problem) -> int:
    """How many pairs of a spin and a real variable share a term of the objective."""
    rows = problem.objective.flat.expanded.monomials
    is_spin = np.append(problem.variables.is_spin, False)[rows]
    is_real = np.append(problem.variables.is_real, False)[rows]
    term, spin, real = np.nonzero(is_spin[:, :, None] & is_real[:, None, :])
    return len(np.unique(np.column_stack([rows[term, spin], rows[term, real]]), axis=0))


def _is_homogeneous(problem: Problem) -> bool:
    """Whether all is even in the real variables, and an equality writes 1 as a form in them.

    The block on (1, t) then adds nothing, and slows the solver down.
    """
    is_real = np.append(problem.variables.is_real, False)
    for flat in problem.all_polynomials():
        if (is_real[flat.expanded.monomials].sum(axis=1) % 2).any():
            return False
    return bool((mono.degrees(problem.equalities.flat.expanded.monomials) == 0).any())


def _localising(problem: Problem, spins: Ints) -> Batch:
    """Each inequality on the basis (1, t), for each spin t."""
    count = problem.inequalities.size
    pairs = np.column_stack([np.full(len(spins), mono.PAD), spins])[:, :, None]
    return Batch(np.arange(count).repeat(len(spins))[:, None], np.tile(pairs, (count, 1, 1)))
