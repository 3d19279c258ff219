"""`maximum`: the greatest value of a linear or quadratic function of a network's outputs."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.files.output import require_writable
from momentsos.files.text import FilePath
from momentsos.model.summary import Summarized, format_bound
from momentsos.rigorous import Enclosure, enclose_product
from momentsos.runtime.budget import Budget, OutOfTimeError, without_deadline
from momentsos.runtime.run import running
from nnpop.bounds import neuron_bounds
from nnpop.certificates.portability import widened
from nnpop.certificates.proofs.base import MarginProof, QuadraticProof, built
from nnpop.certificates.proofs.neurons import StatedBounds, proved_bounds
from nnpop.certificates.proofs.polynomial import PolynomialProof
from nnpop.certificates.proofs.relaxations import RelaxedQuadratic
from nnpop.certificates.writer import (
    NOT_WRITTEN,
    proved_on,
    unless_interrupted,
    weaker_note,
    write_maximum,
)
from nnpop.formulations.lift import lift
from nnpop.formulations.margins import quadratic_problem
from nnpop.model.domains import Ball, Domain, inside, require_axes, require_domain
from nnpop.model.intervals import Interval
from nnpop.model.literals import typed
from nnpop.model.models import Model
from nnpop.model.properties import Clause, Region
from nnpop.model.threats import Threat
from nnpop.options import HIERARCHY_KEYWORDS
from nnpop.readers import ModelLike, as_model
from nnpop.verification.options import MethodOptions
from nnpop.verification.progress import QueryProgress, SolvedRelaxation
from nnpop.verification.query import MarginQuery
from nnpop.verification.relaxations import Multipliers, method_keywords, multipliers_of


@dataclass(frozen=True, repr=False)
class Maximum(Summarized):
    """What `maximum` found: a proved bound above the maximum, and a value that is attained."""

    bound: float | None
    """Proved to be at least the maximum."""
    estimate: float | None
    """The optimum of the relaxation or the MILP, as its solver computed it. Not proved."""
    value: float
    point: Floats
    """The best input found, where the function is about `value`."""
    method: str
    multipliers: Multipliers | None
    """For the method `qc`."""
    result: ms.Result | None
    """The polynomial problem that was solved last, if any, with its certificate."""
    seconds: float
    function: str
    """What the outputs y of the objective are."""
    message: str = ""

    def summary_rows(self) -> list[tuple[str, str]]:
        """The labels and texts of the printed summary."""
        rows = [("value", f"{self.value:.10g}"), ("method", self.method)]
        if self.bound is not None:
            most = format_bound(self.bound, ms.Sense.MAXIMIZE)
            rows.insert(0, ("upper bound", f"{most} (proved)"))
        elif self.estimate is not None:
            rows.insert(0, ("estimate", f"{self.estimate:.10g} (not proved)"))
        if self.function not in self.message:
            rows.append(("about", self.function))
        rows.append(("time", f"{self.seconds:.2f} s"))
        if self.message:
            rows.append(("note", self.message))
        return rows


def robustness_problem(network: ModelLike, domain: Domain, weights: ArrayLike) -> ms.Problem:
    """The problem of maximising weights @ outputs, in the variables dx and z of `lift`."""
    network = as_model(network, domain)
    with running(None, None), without_deadline():
        lifted = lift(network, domain)
        require_axes(domain, network.source)
        return ms.maximize(_vector(weights, network) @ lifted.outputs, lifted.constraints)


def _vector(weights: ArrayLike, network: Model) -> Enclosure:
    values = typed(weights, "the weights").ravel()
    if len(values.mid) != network.sizes[-1]:
        raise ms.InputError(
            f"the network has {network.sizes[-1]} outputs, but there are {len(values.mid)} weights"
        )
    return values


def maximum(
    network: ModelLike,
    domain: Domain,
    weights: ArrayLike,
    *,
    quadratic: ArrayLike | None = None,
    max_changed: int | None = None,
    certificate: FilePath | None = None,
    **options: Any,
) -> Maximum:
    """Enclose the maximum of weights @ y + y @ quadratic @ y over the outputs y on a domain.

    The other keywords are those of `certify`. A quadratic part takes `qc`, `sdp` or `sos`.
    """
    if quadratic is not None and not options.keys() & HIERARCHY_KEYWORDS:
        options = {"method": "qc"} | options
    chosen = MethodOptions.of(options)
    network = as_model(network, domain)
    require_domain(domain, network.sizes[0])
    require_axes(domain, network.source)
    if max_changed is not None:
        if not isinstance(domain, Ball):
            raise ms.InputError("max_changed goes with a Ball")
        threat = Threat.of(domain.norm, None, max_changed)
        domain = threat.around(domain.member, domain.typed_radius)
    linear = _vector(weights, network)
    matrix = None if quadratic is None else _matrix(quadratic, network, chosen)
    if certificate is not None:
        require_writable(certificate, network.source.files)
    objective = _Objective(network, domain, linear, matrix, is_recorded=certificate is not None)
    with running(*chosen.limits) as budget:
        enclose = _of_linear if matrix is None else _of_quadratic
        found, proved = enclose(objective, chosen, budget)
        notes = list(network.source.notes)
        if certificate is not None:
            write = partial(_write_certificate, certificate, objective, found, proved)
            notes.append(unless_interrupted(write))
    return replace(found, message=" ".join(filter(None, notes)))


def _matrix(quadratic: ArrayLike, network: Model, options: MethodOptions) -> Enclosure:
    matrix = typed(quadratic, "the quadratic part")
    count = network.sizes[-1]
    if (shape := matrix.mid.shape) != (count, count):
        raise ms.InputError(f"the quadratic part must be {count} by {count}, not {shape}")
    if options.method not in ("qc", "sdp", "sos") or options.has_cells:
        raise ms.InputError("a quadratic part takes the method qc, sdp or sos, on the whole domain")
    return matrix


@dataclass(frozen=True)
class _Objective:
    """linear @ y + y @ matrix @ y, for the network's outputs y on the domain."""

    network: Model
    domain: Domain
    linear: Enclosure
    matrix: Enclosure | None
    is_recorded: bool


@dataclass(frozen=True)
class _Proved:
    """The best bound that has a proof."""

    bound: float
    proof: Callable[[], MarginProof | QuadraticProof]


def _write_certificate(
    path: FilePath, objective: _Objective, found: Maximum, proved: _Proved | None
) -> str:
    if proved is None:
        return f"{NOT_WRITTEN}: no bound has a stored proof."
    doubles = objective.linear.mid, objective.matrix.mid if objective.matrix else None
    record = proved_on(objective.domain, proved.proof())
    failure = write_maximum(path, objective.network, *doubles, proved.bound, record)
    is_weaker = found.bound is not None and proved.bound > found.bound
    return failure or (weaker_note(proved.bound, found.method) if is_weaker else "")


def _of_linear(
    objective: _Objective, options: MethodOptions, budget: Budget
) -> tuple[Maximum, _Proved | None]:
    """The maximum is the negative of the margin of the clause -linear @ y <= 0."""
    region = Region(objective.domain, (Clause.at_most_zero(-objective.linear),))
    with without_deadline():
        query = MarginQuery.of(
            objective.network,
            region,
            options.keywords,
            is_decision=False,
            is_recorded=objective.is_recorded,
        )
        progress = QueryProgress(query)
        progress.offer_points(query.domain.nearest(query.domain.center[None]))
    with suppress(KeyboardInterrupt):
        options.run(progress, budget.reserving())
    solved = progress.solved
    found = Maximum(
        bound=_negated(progress.margin(0)),
        estimate=_negated(progress.estimate),
        value=-float(progress.attained[0]),
        point=progress.best_points([0])[0],
        method=progress.method,
        multipliers=multipliers_of(solved) if solved and options.method == "qc" else None,
        result=solved.result if solved else None,
        seconds=budget.elapsed,
        function=objective.network.source.function,
    )
    bound = _negated(progress.ledger.margin(0))
    return found, None if bound is None else _Proved(bound, progress.ledger.proof)


def _of_quadratic(
    objective: _Objective, options: MethodOptions, budget: Budget
) -> tuple[Maximum, _Proved | None]:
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
        bound = _negated(solved.result.bound) if solved else None
        method = options.method
        if bound is None and (not solved or solved.result.stopped.is_cut_short):
            ranges = Enclosure.between(*(bounds or neuron_bounds(network, domain, "interval"))[-1])
            slopes = linear + enclose_product(matrix, ranges)
            bound = _negated(-float(enclose_product(slopes[None], ranges).upper[0]))
            method = "crown" if bounds else "interval"
    found = Maximum(
        bound=bound,
        estimate=_negated(solved.result.estimate) if solved else None,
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

    return found, _Proved(bound, proof)


def _point_of(solved: SolvedRelaxation | None, domain: Domain) -> Floats:
    """The input at the best point of a relaxation's problem, or else one in the domain's middle."""
    dx = np.zeros(np.count_nonzero(domain.radii))
    if solved and (best := solved.result.point):
        dx[:] = [best.get(name, 0.0) for name in solved.lifted.names[: len(dx)]]
    point = inside(domain, domain.nearest(domain.at(dx[None]))[0])
    return domain.clamped(domain.middle) if point is None else point


def _negated(number: float | None) -> float | None:
    """None for all but a finite number."""
    return 0.0 - number if number is not None and math.isfinite(number) else None
