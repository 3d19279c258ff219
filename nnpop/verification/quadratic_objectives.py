"""Maximising a quadratic function of the outputs: by one relaxation, or as a linear one."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure, enclose_product
from momentsos.runtime.budget import Budget, OutOfTimeError, without_deadline
from nnpop.bounds import neuron_bounds
from nnpop.certificates.portability import widened
from nnpop.certificates.proofs.base import MarginProof, QuadraticProof, built
from nnpop.certificates.proofs.neurons import StatedBounds, proved_bounds
from nnpop.certificates.proofs.polynomial import PolynomialProof
from nnpop.certificates.proofs.relaxations import RelaxedQuadratic
from nnpop.certificates.proofs.squares import SquaresProof
from nnpop.formulations.margins import quadratic_problem
from nnpop.formulations.squares import with_squares
from nnpop.model.domains import Domain, inside
from nnpop.model.intervals import Interval
from nnpop.model.network import Network
from nnpop.verification.objectives import Maximum, Objective, Proved, negated, of_linear
from nnpop.verification.options import MethodOptions
from nnpop.verification.policy import POLICY
from nnpop.verification.progress import SolvedRelaxation
from nnpop.verification.relaxations import method_keywords, multipliers_of

DIRECT_METHODS = ("qc", "sdp", "sos")
"""These relax the quadratic objective as it is, and so also take a monDEQ."""
_Outcome = tuple[Maximum, Proved | None]


def of_quadratic(objective: Objective, options: MethodOptions, budget: Budget) -> _Outcome:
    """With many inputs, `auto` tries the relaxation first, as linear bounds may never reach it."""
    if options.method in DIRECT_METHODS and not options.has_cells:
        return _by_relaxation(objective, options, budget)
    outcomes = []
    if (
        options.method == "auto"
        and np.count_nonzero(objective.domain.radii) > POLICY.most_inputs_to_split
    ):
        with suppress(ms.TooLargeError), budget.share(0.5).applied() as share:
            outcomes.append(_by_relaxation(objective, replace(options, method="qc"), share))
    outcomes.append(_by_squares(objective, options, budget))
    found, proved = min(
        outcomes, key=lambda each: math.inf if each[0].bound is None else each[0].bound
    )
    best = max((each for each, _ in outcomes), key=lambda each: each.value)
    return replace(found, value=best.value, point=best.point, seconds=budget.elapsed), proved


def _by_squares(objective: Objective, options: MethodOptions, budget: Budget) -> _Outcome:
    network, _, linear, matrix, _ = vars(objective).values()
    assert isinstance(network, Network)
    with without_deadline():
        curvatures, vectors = np.linalg.eigh(matrix.mid / 2 + matrix.mid.T / 2)
        squared = with_squares(network, linear, matrix, vectors.T, curvatures)
    if squared is None:
        raise ms.InputError("the quadratic part is too large for double precision")
    stated = replace(objective, network=squared[0], linear=squared[1], matrix=None)
    found, proved = of_linear(stated, options, budget)
    found = replace(found, function=network.source.function, multipliers=None)
    if proved is None:
        return found, None

    def proof() -> QuadraticProof:
        of_margin = proved.proof()
        assert isinstance(of_margin, MarginProof)
        return SquaresProof(vectors.T.copy(), curvatures, of_margin)

    return found, Proved(proved.bound, proof)


def _by_relaxation(
    objective: Objective, options: MethodOptions, budget: Budget
) -> tuple[Maximum, Proved | None]:
    """If the time ends before the relaxation has a bound, the outputs' ranges give one."""
    network, domain, linear, matrix, is_recorded = vars(objective).values()
    bounds: list[Interval] = []
    solved = None
    try:
        with budget.reserving().applied():
            bounds, _, of_bounds = proved_bounds(network, domain, "optimized")
            bounds = widened(bounds) if is_recorded else bounds
            problem, lifted = quadratic_problem(
                options.method, network, domain, bounds, linear, matrix
            )
            given = options.keywords.given
            keywords = method_keywords(options.method, given) | given
            result = ms.solve(problem, **keywords, branch=False, time_limit=math.inf)
            solved = SolvedRelaxation(lifted, result)
    except KeyboardInterrupt:
        budget.cancel()
    except OutOfTimeError:
        pass
    with without_deadline():
        point = _point_of(solved, domain)
        outputs = network(point)
        bound = negated(solved.result.bound) if solved else None
        method = options.method
        if bound is None and (not solved or solved.result.stopped.is_cut_short):
            ranges = Enclosure.between(*(bounds or neuron_bounds(network, domain, "interval"))[-1])
            slopes = linear + enclose_product(matrix, ranges)
            bound = negated(-float(enclose_product(slopes[None], ranges).upper[0]))
            method = "crown" if bounds else "interval"
    found = Maximum(
        bound=bound,
        estimate=negated(solved.result.estimate) if solved else None,
        value=float(linear.mid @ outputs + outputs @ matrix.mid @ outputs),
        point=point,
        method=method,
        multipliers=multipliers_of(solved) if solved and method == "qc" else None,
        result=solved.result if solved else None,
        seconds=budget.elapsed,
        function=network.source.function,
    )
    if not solved or not (certificate := solved.result.certificate) or bound is None:
        return found, None

    def proof() -> QuadraticProof:
        stated = StatedBounds.of(bounds)
        return RelaxedQuadratic(
            method, (built(of_bounds),), stated, PolynomialProof.of(certificate)
        )

    return found, Proved(bound, proof)


def _point_of(solved: SolvedRelaxation | None, domain: Domain) -> Floats:
    """The input at the best point of a relaxation's problem, or else one in the domain's middle."""
    dx = np.zeros(np.count_nonzero(domain.radii))
    if solved and (best := solved.result.point):
        dx[:] = [best.get(name, 0.0) for name in solved.lifted.names[: len(dx)]]
    point = inside(domain, domain.nearest(domain.at(dx[None]))[0])
    return domain.clamped(domain.middle) if point is None else point
