"""The greatest value of a linear or quadratic function of a network's outputs."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import momentsos as ms
from momentsos.arrays import Floats
from momentsos.files.text import FilePath
from momentsos.model.summary import Summarized, format_bound
from momentsos.rigorous import Enclosure
from momentsos.runtime.threads import one_thread_pool
from nnpop.bounds import neuron_bounds
from nnpop.certificates import writing
from nnpop.certificates.portability import portable_bounds
from nnpop.formulations.lift import lift
from nnpop.model.domains import Ball, Domain, inside, require_axes, require_domain
from nnpop.model.literals import typed
from nnpop.model.mondeq import Model, require_model
from nnpop.model.properties import Clause, Region
from nnpop.verification.data import Threat
from nnpop.verification.multipliers import Multipliers, multipliers_of
from nnpop.verification.relaxations import ORDER_1, quadratic_problem
from nnpop.verification.settings import Settings
from nnpop.verification.task import Task


@dataclass(frozen=True, repr=False)
class Maximum(Summarized):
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
        rows = [("value", f"{self.value:.10g}"), ("method", self.method)]
        if self.bound is not None:
            rows.insert(
                0, ("upper bound", f"{format_bound(self.bound, ms.Sense.MAXIMIZE)} (proved)")
            )
        elif self.estimate is not None:
            rows.insert(0, ("estimate", f"{self.estimate:.10g} (not proved)"))
        if self.function not in self.message:
            rows.append(("about", self.function))
        rows.append(("time", f"{self.seconds:.2f} s"))
        if self.message:
            rows.append(("note", self.message))
        return rows


def robustness_problem(network: Model, domain: Domain, weights: ArrayLike) -> ms.Problem:
    """Maximise weights @ outputs, in the variables dx and z of `lift`."""
    require_model(network)
    with one_thread_pool(), np.errstate(all="ignore"):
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


def _message(network: Model, of_certificate: str) -> str:
    return " ".join(filter(None, [*network.source.notes, of_certificate]))


def maximum(
    network: Model,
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
    if quadratic is not None:
        options = {
            "method": "auto" if options.keys() & {"order", "level", "subsets"} else "qc"
        } | options
    start, settings = time.monotonic(), Settings.of(options)
    require_model(network)
    require_domain(domain, network.sizes[0])
    require_axes(domain, network.source)
    if max_changed is not None:
        if not isinstance(domain, Ball):
            raise ms.InputError("max_changed goes with a Ball")
        threat = Threat.of(domain.norm, None, max_changed)
        domain = threat.around(domain.member, domain.typed_radius)
    linear = _vector(weights, network)
    if certificate is not None:
        writing.require_certifiable(certificate, settings, network.source.files)
    with one_thread_pool(), np.errstate(all="ignore"):
        if quadratic is not None:
            return _of_quadratic(network, domain, linear, quadratic, settings, start, certificate)
        region = Region(domain, (Clause.at_most_zero(-linear),))
        task = Task(
            network,
            region,
            settings.solver_options,
            settings.deadline(start),
            is_decision=False,
            is_recorded=certificate is not None,
        )
        with suppress(KeyboardInterrupt):
            settings.run(task)
        result, margin = task.results.get(0), float(task.margins[0])
        proofs = writing.margins_record(task, settings.method) if certificate else None
        written = writing.write_maximum(certificate, network, linear.mid, None, proofs)
        is_qc = result is not None and settings.method == "qc"
        return Maximum(
            bound=0.0 - margin if np.isfinite(margin) else None,
            estimate=-task.estimates[0] if task.estimates else None,
            value=-float(task.attained[0]),
            point=task.points[0],
            method=task.method,
            multipliers=multipliers_of(task.lifted, result)
            if is_qc and task.lifted and result
            else None,
            result=result,
            seconds=time.monotonic() - start,
            function=network.source.function,
            message=_message(network, written),
        )


def _of_quadratic(
    network: Model,
    domain: Domain,
    linear: Enclosure,
    quadratic: ArrayLike,
    settings: Settings,
    start: float,
    certificate: FilePath | None,
) -> Maximum:
    matrix, method = typed(quadratic, "the quadratic part"), settings.method
    count = network.sizes[-1]
    if matrix.mid.shape != (count, count):
        raise ms.InputError(
            f"the quadratic part must be {count} by {count}, not {matrix.mid.shape}"
        )
    if method not in ("qc", "sdp", "sos") or settings.grid or settings.sparse != "l1":
        raise ms.InputError("a quadratic part takes the method qc, sdp or sos, on the whole domain")
    bounds = (portable_bounds if certificate else neuron_bounds)(network, domain)
    given = settings.solver_options
    problem, lifted = quadratic_problem(network, domain, bounds, linear, matrix, method)
    is_given = bool(given.keys() & {"order", "level", "subsets"})
    defaults = ({} if is_given else {"order": 2}) if method == "sos" else ORDER_1
    result = ms.solve(problem, **defaults | given | {"time_limit": settings.seconds})
    offsets, moving = np.zeros(len(domain.center)), np.flatnonzero(domain.radii)
    if result.point:
        offsets[moving] = [result.point.get(f"dx[{i}]", 0.0) for i in range(len(moving))]
    point = inside(domain, domain.nearest((domain.center + domain.radii * offsets)[None])[0])
    point = domain.clamped(domain.middle) if point is None else point
    values = network(point)
    proofs = writing.proofs_record(domain, bounds, method, [result]) if certificate else None
    written = writing.write_maximum(certificate, network, linear.mid, matrix.mid, proofs)
    return Maximum(
        bound=None if result.bound is None else 0.0 - result.bound,
        estimate=None if result.estimate is None else -result.estimate,
        value=float(linear.mid @ values + values @ matrix.mid @ values),
        point=point,
        method=method,
        multipliers=multipliers_of(lifted, result) if method == "qc" else None,
        result=result,
        seconds=time.monotonic() - start,
        function=network.source.function,
        message=_message(network, written),
    )
