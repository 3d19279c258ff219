"""`lipschitz` and `lipschitz_problem`."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import momentsos as ms
from momentsos.files.output import require_writable, try_writing
from momentsos.files.text import FilePath
from momentsos.model.summary import format_bound
from momentsos.results.result import relative_gap
from momentsos.runtime.threads import one_thread_pool
from nnpop.certificates import writer
from nnpop.certificates.portability import portable_bounds, widened
from nnpop.formulations.lipschitz import FORMULATIONS, LipschitzForm, compact
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.formulations.tangent_scales import typical_exponents
from nnpop.lipschitz_constants import closed_forms, relaxing, strategy
from nnpop.lipschitz_constants.precision import reproducible
from nnpop.lipschitz_constants.result import LipschitzResult
from nnpop.lipschitz_constants.tally import ZERO_BOUND, Tally
from nnpop.lipschitz_constants.witness import Witness, carried_over
from nnpop.model.domains import Domain, as_norm
from nnpop.model.input_clip import unclipped
from nnpop.model.mondeq import Model, MonDEQ, require_layout, require_model
from nnpop.model.network import Network
from nnpop.options import chosen_domain, given_options, require_choice

BASELINES = ("product", "propagation", "lipsdp", "lipopt", "pabbaraju", "sampling")
METHODS = ("auto", "shor", "sublevel", *BASELINES)
_DEFAULT_SECONDS, _DEFAULT_SAMPLES = 60.0, 50_000
_NOTABLE_LOSS = 0.01
"""The share of its quotient that a witness can lose by being widened, with no word of it."""
_HIERARCHY_OPTIONS = ("level", "depth", "subsets", "rounds")


def lipschitz_problem(
    network: Model,
    output: int | None = 0,
    *,
    norm: str | float = "inf",
    minus: int | None = None,
    domain: Domain | None = None,
    formulation: str | None = None,
) -> ms.Problem:
    """A problem whose maximum is at least the Lipschitz constant. The keywords are `lipschitz`'s.

    With the output None it is for all outputs, which takes the l2 norm.
    """
    with one_thread_pool(), np.errstate(all="ignore"):
        query = LipschitzQuery.of(network, norm, output, minus, domain)
        if len(query.parts) > 1:
            raise ms.InputError("in the l-inf norm each output has its own problem; name one")
        require_choice("formulation", formulation, (None, *FORMULATIONS))
        formulation = formulation or relaxing.best_formulation(query)
        return relaxing.problem_of(query, query.parts[0], formulation)


def lipschitz(
    network: Model,
    norm: str | float,
    *,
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
    """Enclose the Lipschitz constant, with the same norm on inputs and outputs.

    It is that of all outputs, of one `output`, or of that one `minus` another. It is over all
    inputs, a `domain`, the ball of a `center` and a `radius`, or the box from `lower` to `upper`.
    `certificate` is a file to write the proof to. Other keywords go to `momentsos.solve`.
    """
    options = given_options(options)
    if method == "sublevel" and not options.keys() & {"order", "level", "subsets"}:
        options["subsets"] = "adaptive"
    ms.Options.of(options)
    with one_thread_pool(), np.errstate(all="ignore"):
        require_model(network)
        require_layout(network, center=center, lower=lower, upper=upper)
        domain = chosen_domain(network, as_norm(norm), domain, (center, radius), (lower, upper))
        query = asked = LipschitzQuery.of(network, norm, output, minus, domain)
        method = _method(query, method, formulation, degree, samples, options)
        if certificate is not None:
            if method in BASELINES:
                raise ms.InputError(f"a certificate goes with shor or sublevel; {method} has none")
            require_writable(certificate, network.source.files)
            wider = widened(query.bounds)
            if domain is not None:
                wider = portable_bounds(query.model, domain)[:-1]
            query = replace(query, given_bounds=wider)
        elif network.source.clipping is not None:
            rest, within = unclipped(network, domain)
            query = LipschitzQuery.of(rest, norm, output, minus, within)
        is_open_ended = method == "auto" or options.get("subsets") == "adaptive"
        seconds = options.get("time_limit", _DEFAULT_SECONDS if is_open_ended else math.inf)
        tally = Tally(query, options, seconds)
        try:
            _follow(tally, method, formulation, degree, samples)
        except KeyboardInterrupt:
            tally.stopped = ms.Stopped.INTERRUPTED
        _finish(tally, method)
        rows = [int(row) for row in (output, minus) if row is not None]
        witness = _final_witness(tally, asked, network, rows)
        result = _result(tally, witness, method, _function(network, rows), output)
        if certificate is not None:
            write = partial(_write_certificate, certificate, network, output, minus, tally)
            tally.notes.append(try_writing(write))
        return replace(result, message=" ".join(filter(None, tally.notes)))


def _write_certificate(
    path: FilePath, network: Model, output: int | None, minus: int | None, tally: Tally
) -> None:
    query, proofs = tally.query, []
    for part in query.parts:
        result, form = tally.results.get(part), tally.forms.get(part)
        certificate = result.certificate if result and form else None
        if not certificate or certificate.bound is None or certificate.bound > tally.loosest.bound:
            method = tally.proved[part].method
            which = f" on output {part}" * (len(query.parts) > 1)
            tally.notes.append(
                f"{writer.NOT_WRITTEN}: the bound{which} came from {method or 'no method'}, and "
                "not from a relaxation of the whole network by shor or sublevel."
            )
            return
        exponents = None
        if form == "scaled slope":
            exponents = typical_exponents(compact(query.tangents(part), query.norm), query.norm)
        proofs.append(writer.LipschitzProof(LipschitzForm(str(form)), exponents, certificate))
    tally.notes.append(writer.write_lipschitz(path, network, query, output, minus, proofs))


def _method(
    query: LipschitzQuery,
    method: str,
    formulation: str | None,
    degree: int | None,
    samples: int | None,
    options: dict[str, Any],
) -> str:
    """Resolve the method that the options imply, and refuse those that do not go with it."""
    require_choice("method", method, METHODS)
    require_choice("formulation", formulation, (None, *FORMULATIONS))
    is_higher = options.get("order", 1) > 1 or any(name in options for name in _HIERARCHY_OPTIONS)
    if method == "auto" and (is_higher or "order" in options):
        method = "sublevel" if is_higher else "shor"
    if is_higher and method != "sublevel":
        raise ms.InputError(f"a higher order, a level and subsets go with sublevel, not {method}")
    if "krivine" in options:
        raise ms.InputError("the Krivine hierarchy is the method lipopt, with a degree")
    if formulation and method not in ("auto", "shor", "sublevel"):
        raise ms.InputError(f"a formulation goes with auto, shor or sublevel, not {method}")
    limits = ("degree", degree, "lipopt", 100), ("samples", samples, "sampling", 10**15)
    for name, given, owner, most in limits:
        if given is not None and method != owner:
            raise ms.InputError(f"{name} goes with the method {owner}")
        if given is not None and not (isinstance(given, int | np.integer) and 0 < given <= most):
            raise ms.InputError(f"{name} must be a whole number from 1 to {most}, not {given!r}")
    is_implicit = isinstance(query.model, MonDEQ)
    if method in (("product", "propagation") if is_implicit else ("pabbaraju",)):
        kind, other = (
            ("a monDEQ", "pabbaraju") if is_implicit else ("a feed-forward one", "product")
        )
        raise ms.InputError(f"the method {method} does not take {kind}; try {other}")
    return method


def _follow(
    tally: Tally, method: str, formulation: str | None, degree: int | None, samples: int | None
) -> None:
    query = tally.query
    if method == "sampling":
        tally.consider(tally.search.sampled(samples or _DEFAULT_SAMPLES))
        tally.stopped = ms.Stopped.CONVERGED if tally.left > 0 else ms.Stopped.TIME_LIMIT
        tally.notes.append("Sampling gives a witness, and no bound.")
        return
    tally.look(strategy.first_effort(tally, method))
    match method:
        case "auto":
            strategy.automatic(tally, formulation)
        case "shor" | "sublevel":
            relaxing.each_part(tally, method, formulation or relaxing.best_formulation(query))
        case "lipsdp":
            relaxing.lipsdp(tally)
        case "lipopt":
            relaxing.lipopt(tally, degree)
        case "product":
            tally.record_all(closed_forms.product_of_norms(query), method)
        case "propagation":
            tally.record_all(closed_forms.propagation(query), method)
        case "pabbaraju":
            tally.record_all(closed_forms.pabbaraju(query), method)


def _finish(tally: Tally, method: str) -> None:
    """See that there is a bound and a witness, however the method ended."""
    if method != "sampling" and tally.loosest.bound == math.inf:
        with suppress(KeyboardInterrupt):
            strategy.closed_form(tally)
        is_proved = tally.loosest.bound < math.inf
        tally.notes.append(
            f"The method {method} proved no bound." if is_proved else "The bound overflows."
        )
    if tally.witness is None:
        tally.consider(tally.search.sampled(1))


def _final_witness(tally: Tally, asked: LipschitzQuery, network: Model, rows: list[int]) -> Witness:
    """The search's best, made one for the model as the user runs it."""
    found = tally.witness
    assert found is not None
    witness = carried_over(asked, found) if network.source.clipping else found
    if isinstance(network, Network) and network.source.dtype is not np.float64:
        witness = reproducible(asked, witness, network, rows or list(range(network.sizes[-1])))
        allowed = tally.settings.gap_tolerance if tally.is_closed else _NOTABLE_LOSS
        if witness.value < found.value * (1 - allowed):
            tally.notes.append(
                f"The constant is at least {format_bound(found.value, ms.Sense.MINIMIZE)}, by a "
                f"pair of inputs too close to show that in {np.dtype(network.source.dtype).name}."
            )
    if (witness.pair[0] == witness.pair[1]).all():
        tally.notes.append("The domain is too thin to hold two inputs.")
    return witness


def _function(network: Model, rows: list[int]) -> str:
    chosen = " less ".join(f"output {row}" for row in rows)
    return f"{chosen} of {network.source.function}" if rows else network.source.function


def _result(
    tally: Tally, witness: Witness, method: str, function: str, output: int | None
) -> LipschitzResult:
    proved, query = tally.loosest, tally.query
    bound = proved.bound if proved.bound < math.inf else None
    gap, status = relative_gap(witness.value, bound), ms.Status.ESTIMATE
    if gap is not None:
        is_closed = gap <= tally.settings.gap_tolerance or proved.bound <= ZERO_BOUND
        status = ms.Status.OPTIMAL if is_closed else ms.Status.BOUNDED
    is_done = tally.is_closed and tally.stopped is not ms.Stopped.INTERRUPTED
    return LipschitzResult(
        function=function,
        status=status,
        bound=bound,
        estimate=proved.estimate,
        value=witness.value,
        witness=witness.pair,
        output=witness.output if output is None else int(output),
        stopped=ms.Stopped.CONVERGED if is_done else tally.stopped,
        norm=f"{query.norm:g}",
        method=proved.method or method,
        formulation=proved.formulation,
        message=" ".join(tally.notes),
        seconds=time.monotonic() - tally.start,
        results={
            (part if output is None else int(output)): own for part, own in tally.results.items()
        },
    )
