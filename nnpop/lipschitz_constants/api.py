"""`lipschitz` and `lipschitz_problem`."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

import momentsos as ms
from momentsos.files.output import require_writable
from momentsos.files.text import FilePath
from momentsos.runtime.budget import (
    DEFAULT_TIME_LIMIT,
    current_budget,
)
from momentsos.runtime.run import running
from momentsos.validation import require_choice
from nnpop.certificates.writer import NOT_WRITTEN, unless_interrupted, weaker_note, write_claim
from nnpop.formulations.lipschitz import FORMULATIONS, boxed_problem
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.lipschitz_constants import methods
from nnpop.lipschitz_constants.enclosing import Request, enclose, lipschitz_claim
from nnpop.lipschitz_constants.methods import LipschitzMethod
from nnpop.lipschitz_constants.result import LipschitzResult
from nnpop.lipschitz_constants.run import LipschitzRun
from nnpop.model.costs import despite_deadline
from nnpop.model.domains import Domain
from nnpop.model.models import require_layout
from nnpop.model.norms import as_any_norm
from nnpop.options import HIERARCHY_KEYWORDS, SolveKeywords, chosen_domain
from nnpop.readers import ModelLike, as_model


@despite_deadline
def lipschitz_problem(
    network: ModelLike,
    output: int | None = 0,
    *,
    norm: str | float = "inf",
    output_norm: str | float | None = None,
    minus: int | None = None,
    domain: Domain | None = None,
    formulation: str | None = None,
) -> ms.Problem:
    """A problem whose maximum is at least the Lipschitz constant. The keywords are `lipschitz`'s.

    With the output None it is for all outputs, which takes the l1 or the l2 norm on them.
    """
    with running(None, None):
        query = LipschitzQuery.of(
            as_model(network, domain), norm, output, minus, domain, output_norm
        )
        if len(query.parts) > 1:
            raise ms.InputError("in the l-inf norm each output has its own problem; name one")
        require_choice("formulation", formulation, (None, *FORMULATIONS))
        return boxed_problem(query, query.parts[0], methods.form_of(query, formulation))


def lipschitz(
    network: ModelLike,
    norm: str | float,
    *,
    output_norm: str | float | None = None,
    output: int | None = None,
    minus: int | None = None,
    domain: Domain | None = None,
    center: ArrayLike | None = None,
    radius: float | None = None,
    lower: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    method: str = "auto",
    formulation: str | None = None,
    degree: int | None = None,
    samples: int | None = None,
    certificate: FilePath | None = None,
    **options: Any,
) -> LipschitzResult:
    """Enclose the Lipschitz constant, from `norm` to `output_norm`, by default the same.

    It is that of all outputs, of one `output`, or of that one `minus` another. It is over all
    inputs, a `domain`, the ball of a `center` and a `radius`, or the box from `lower` to `upper`.
    `certificate` is a file to write the proof to. Other keywords go to `momentsos.solve`.
    """
    keywords = keywords_for(method, options)
    network = as_model(network, next((x for x in (domain, center, lower) if x is not None), None))
    chosen = LipschitzMethod(method, formulation, degree, samples).resolved(
        network, keywords.parsed
    )
    if certificate is not None:
        chosen.require_bound()
        require_writable(certificate, network.source.files)
    with running(_time_limit(chosen, keywords.parsed), keywords.parsed.memory_limit) as budget:
        require_layout(network, center=center, lower=lower, upper=upper)
        if as_any_norm(norm) == 1 and center is not None:
            raise ms.InputError("a ball is in the l2 or the l-inf norm; give it as the domain")
        domain = chosen_domain(network, as_any_norm(norm), domain, (center, radius), (lower, upper))
        request = Request(network, chosen, keywords, (norm, output_norm), (output, minus))
        run, result = enclose(request, domain, budget, is_recorded=certificate is not None)
        if certificate is None:
            return result
        note = unless_interrupted(partial(_write_certificate, run, request, certificate))
        return replace(result, message=f"{result.message} {note}".strip(), seconds=budget.elapsed)


def keywords_for(method: str, options: dict[str, Any]) -> SolveKeywords:
    """The keywords for `momentsos.solve`, with the default of that method."""
    if method == "sublevel" and all(options.get(name) is None for name in HIERARCHY_KEYWORDS):
        options = options | {"subsets": "adaptive"}
    return SolveKeywords.of(options)


def _write_certificate(run: LipschitzRun, request: Request, path: FilePath) -> str:
    """Returns a note, if the file holds less than the result or was not written."""
    claim = lipschitz_claim(run, request)
    method = run.loosest.method
    if claim is None:
        reason = f"the bound by {method} has no stored proof" if method else "there is no bound"
        return f"{NOT_WRITTEN}: {reason}."
    failure = write_claim(path, request.network, {"kind": "lipschitz"} | claim)
    is_weaker = run.recorded_bound > run.loosest.bound
    return failure or (weaker_note(run.recorded_bound, method) if is_weaker else "")


def _time_limit(method: LipschitzMethod, options: ms.Options) -> float | None:
    """The default holds for a method with no natural end, unless the caller has a deadline."""
    is_open_ended = method.name == "auto" or options.subsets == "adaptive"
    if options.time_limit is None and is_open_ended and current_budget().total == math.inf:
        return DEFAULT_TIME_LIMIT
    return options.time_limit
