"""`maximum`: the greatest value of a linear or quadratic function of a network's outputs."""

from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

import momentsos as ms
from momentsos.files.output import require_writable
from momentsos.files.text import FilePath
from momentsos.rigorous import Enclosure
from momentsos.runtime.budget import without_deadline
from momentsos.runtime.run import running
from nnpop.certificates.writer import (
    NOT_WRITTEN,
    proved_on,
    unless_interrupted,
    weaker_note,
    write_maximum,
)
from nnpop.formulations.lift import lift
from nnpop.model.domains import Ball, Domain, require_axes, require_domain
from nnpop.model.literals import typed
from nnpop.model.models import Model
from nnpop.model.network import Network
from nnpop.model.threats import Threat
from nnpop.options import HIERARCHY_KEYWORDS
from nnpop.readers import ModelLike, as_model
from nnpop.verification.objectives import Maximum, Objective, Proved, of_linear
from nnpop.verification.options import MethodOptions
from nnpop.verification.quadratic_objectives import DIRECT_METHODS, of_quadratic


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

    The other keywords are those of `certify`.
    """
    network = as_model(network, domain)
    is_direct = quadratic is not None and not isinstance(network, Network)
    if is_direct and not options.keys() & HIERARCHY_KEYWORDS:
        options = {"method": "qc"} | options
    chosen = MethodOptions.of(options)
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
    objective = Objective(network, domain, linear, matrix, is_recorded=certificate is not None)
    with running(*chosen.limits) as budget:
        enclose = of_linear if matrix is None else of_quadratic
        found, proved = enclose(objective, chosen, budget)
        notes = list(network.source.notes)
        if certificate is not None:
            write = partial(_write_certificate, certificate, objective, found, proved)
            notes.append(unless_interrupted(write))
    return replace(found, message=" ".join(filter(None, notes)))


def _matrix(quadratic: ArrayLike, network: Model, options: MethodOptions) -> Enclosure | None:
    """None if it is zero, and would only give branching squares that it cannot rule out."""
    matrix = typed(quadratic, "the quadratic part")
    count = network.sizes[-1]
    if (shape := matrix.mid.shape) != (count, count):
        raise ms.InputError(f"the quadratic part must be {count} by {count}, not {shape}")
    is_direct = options.method in DIRECT_METHODS and not options.has_cells
    if not (is_direct or isinstance(network, Network)):
        raise ms.InputError(
            "on a monDEQ, a quadratic part takes the method qc, sdp or sos, on the whole domain"
        )
    return matrix if is_direct or matrix.magnitude.any() else None


def _write_certificate(
    path: FilePath, objective: Objective, found: Maximum, proved: Proved | None
) -> str:
    if proved is None:
        return f"{NOT_WRITTEN}: no bound has a stored proof."
    doubles = objective.linear.mid, objective.matrix.mid if objective.matrix else None
    record = proved_on(objective.domain, proved.proof())
    failure = write_maximum(path, objective.network, *doubles, proved.bound, record)
    is_weaker = found.bound is not None and proved.bound > found.bound
    return failure or (weaker_note(proved.bound, found.method) if is_weaker else "")
