"""Solving the relaxations of a clause's margin, and reading their results."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.runtime.budget import Budget
from nnpop.bounds import first_unstable
from nnpop.certificates.portability import widened
from nnpop.certificates.proofs.relaxations import RelaxedMargin
from nnpop.formulations.circuit import Neuron
from nnpop.formulations.lift import Lifted, lifted_size
from nnpop.formulations.margins import lifted_for, margin_problem
from nnpop.model.intervals import Interval
from nnpop.options import FIRST_ORDER, HIERARCHY_KEYWORDS
from nnpop.verification.progress import QueryProgress, SolvedRelaxation
from nnpop.verification.query import MarginQuery

_ORDER_1 = FIRST_ORDER | {"presolve": False}
_KEYWORDS: dict[str, dict[str, Any]] = {
    "lp": {"krivine": 1, "sparsity": "dense"},
    "sdp": _ORDER_1,
    "sdp-layers": {"order": 1},
    "sdp+": _ORDER_1 | {"products": True, "rounds": 8},
    "qc": _ORDER_1,
    "sos": {"order": 2},
}
_CONSTRAINTS_PER_NEURON = 4
"""Its range, the two lines of its triangle, and complementarity."""
_MOST_OVERESTIMATE = 2
"""By this factor, a stated problem may take less memory than its sizes suggested."""
_STRETCHES = (1, 2, 1e3)
"""A mean lies well inside the domain, so it is also tried further out, and on the boundary."""


def method_keywords(method: str, given: dict[str, Any]) -> dict[str, Any]:
    """The keywords of `momentsos.solve` that a method sets, where the user gave these."""
    return {} if given.keys() & HIERARCHY_KEYWORDS else _KEYWORDS.get(method, {})


def sdp_seconds(progress: QueryProgress) -> float:
    """About how long the method `sdp` would take for one clause, from the sizes alone."""
    size = lifted_size(progress.query.model, progress.query.domain, progress.bounds)
    return _sdp_estimate(size.inputs, size.neurons).seconds


def _sdp_estimate(inputs: int, neurons: int) -> ms.Estimate:
    variables = inputs + neurons
    constraints = _CONSTRAINTS_PER_NEURON * neurons
    return ms.estimate(variables, constraints, separable=inputs, terms=neurons * variables)


def least_memory(query: MarginQuery, method: str) -> int:
    """The bytes of a dense SDP of the first layer; 0 for other methods or a named solver."""
    if method not in ("sdp", "sdp+", "qc") or "solver" in query.keywords.given:
        return 0
    neurons = first_unstable(query.model, query.domain)
    inputs = int(np.count_nonzero(query.domain.radii))
    return _sdp_estimate(min(inputs, neurons), neurons).memory // _MOST_OVERESTIMATE


def stated_bounds(progress: QueryProgress) -> list[Interval]:
    """The neuron bounds to state a relaxation with. A certificate's leave room for its checker."""
    return widened(progress.bounds) if progress.query.is_recorded else progress.bounds


def relax(progress: QueryProgress, method: str, clauses: Iterable[int], budget: Budget) -> None:
    """Solve a relaxation for each of these clauses. A decision ends at one that stays open."""
    query = progress.query
    bounds = stated_bounds(progress)
    lifted = None
    for clause in filter(progress.is_open, clauses):
        if not budget.allows():
            return
        lifted = lifted or lifted_for(method, query.model, query.domain, bounds)
        result = solve_margin(progress, method, lifted, clause)
        if result.certificate:
            proof = partial(RelaxedMargin.of, method, clause, bounds, result.certificate)
            progress.offer_margin(clause, margin_of(result), method, proof)
        progress.note_estimate(result.estimate)
        if query.is_decision and progress.is_open(clause):
            return


def solve_margin(
    progress: QueryProgress,
    method: str,
    lifted: Lifted,
    clause: int,
    assumptions: Sequence[ms.Constraint] = (),
) -> ms.Result:
    """Bound one margin where the assumptions hold, and attack from the relaxation's mean."""
    query = progress.query
    rows = query.clauses.rows(clause)
    problem = margin_problem(method, lifted, rows, stated_bounds(progress)[-1], assumptions)
    keywords: dict[str, Any] = {"points": False} | method_keywords(method, query.keywords.given)
    if method == "sdp-layers":
        keywords["cliques"] = _layer_cliques(lifted, problem)
    if query.is_decision:
        keywords["target"] = 0.0
        if progress.solved and method in ("sdp", "qc") and not assumptions:
            keywords["start"] = progress.solved.result
    result = ms.solve(problem, **keywords | query.keywords.given, branch=False, time_limit=math.inf)
    if not assumptions:
        progress.note_solved(SolvedRelaxation(lifted, result))
    progress.note_stop(result.stopped)
    if not result.stopped.is_cut_short:
        _try_mean(progress, lifted, problem, result)
    return result


def margin_of(result: ms.Result) -> float:
    """The proved lower bound of a result, or infinity if no input meets the assumptions."""
    if result.status is ms.Status.INFEASIBLE:
        return math.inf
    return -math.inf if result.bound is None else result.bound


def _try_mean(
    progress: QueryProgress, lifted: Lifted, problem: ms.Problem, result: ms.Result
) -> None:
    domain = progress.query.domain
    occurring = {problem.variables.names[position] for position in problem.occurring}
    is_used = np.array([name in occurring for name in lifted.names[: len(lifted.dx)]], dtype=bool)
    is_compressed = len(lifted.dx) != np.count_nonzero(domain.radii)
    if result.moments and is_used.any() and not is_compressed:
        mean = np.zeros(len(is_used))
        mean[is_used] = np.nan_to_num(result.moments(lifted.dx[is_used]))
        progress.offer_points(domain.nearest(domain.at(np.outer(_STRETCHES, mean))))


def _layer_cliques(lifted: Lifted, problem: ms.Problem) -> list[list[str]]:
    """Each layer with all that it reads. Stable neurons make that more than the layer before."""
    circuit = lifted.circuit
    names = np.array(lifted.names)
    of_lift = set(lifted.names)
    shared = [name for name in problem.variables.names if name not in of_lift]
    layers = [(circuit.inner[stage], stage) for stage in circuit.stages]
    cliques = []
    for rows, neurons in [*layers, (circuit.outer, slice(0))]:
        is_member = np.asarray(rows.mid.any(axis=0) | rows.radius.any(axis=0))[1:]
        is_member[circuit.inputs :][neurons] = True
        cliques.append([*names[is_member].tolist(), *shared])
    return cliques


@dataclass(frozen=True)
class Multipliers:
    """Those of the matrix inequality of Fazlyab, Morari and Pappas, the dual of order 1.

    bound - function - sum(weights[name] @ constraints[name]) is a nonnegative quadratic. The
    constraints are in the variables of `lift`. Those named "complementary" are equalities, with
    weights of any sign; all others are nonnegative, and so are their weights.
    """

    weights: dict[str, Floats]
    constraints: dict[str, ms.Polynomial]
    neurons: list[Neuron]
    """The unstable ones, which the variables z stand for."""


def multipliers_of(solved: SolvedRelaxation) -> Multipliers | None:
    """The multipliers that prove an order-1 bound, or None if none was proved."""
    if solved.result.bound is None or not (decomposition := solved.result.decomposition):
        return None
    named = solved.lifted.named.items()
    weights = {name: np.ravel(decomposition.weights(constraint)) for name, constraint in named}
    constraints = {name: constraint.expression.ravel() for name, constraint in named}
    circuit = solved.lifted.circuit
    neurons = zip(circuit.layers.tolist(), circuit.neurons.tolist(), strict=True)
    return Multipliers(weights, constraints, list(neurons))
