"""`lipschitz` and `lipschitz_problem`."""

import math
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import momentsos as ms
from momentsos.files.output import require_writable
from momentsos.files.text import FilePath
from momentsos.model.summary import format_bound
from momentsos.results.result import relative_gap
from momentsos.runtime.budget import (
    DEFAULT_TIME_LIMIT,
    UNAFFORDABLE,
    OutOfTimeError,
    checkpoint,
    current_budget,
)
from momentsos.runtime.run import running
from momentsos.validation import require_choice
from nnpop.certificates.proofs.constants import ConstantProof
from nnpop.certificates.proofs.ledger import distinct_proofs
from nnpop.certificates.proofs.neurons import StatedBounds
from nnpop.certificates.writer import NOT_WRITTEN, unless_interrupted, weaker_note, write_lipschitz
from nnpop.formulations.lipschitz import FORMULATIONS, boxed_problem
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.lipschitz_constants import methods
from nnpop.lipschitz_constants.methods import LipschitzMethod
from nnpop.lipschitz_constants.precision import reproducible
from nnpop.lipschitz_constants.result import LipschitzResult
from nnpop.lipschitz_constants.run import ZERO_BOUND, LipschitzRun
from nnpop.lipschitz_constants.witness import (
    Witness,
    any_pair,
    carried_over,
    measured,
    measuring_seconds,
)
from nnpop.model.costs import despite_deadline
from nnpop.model.domains import Domain
from nnpop.model.input_clip import unclipped
from nnpop.model.models import Model, require_layout
from nnpop.model.network import Network
from nnpop.model.norms import as_any_norm
from nnpop.options import HIERARCHY_KEYWORDS, SolveKeywords, chosen_domain
from nnpop.readers import ModelLike, as_model

_NOTABLE_LOSS = 0.01
"""The share of its quotient that a witness can lose by being widened, with no word of it."""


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
    if method == "sublevel" and all(options.get(name) is None for name in HIERARCHY_KEYWORDS):
        options["subsets"] = "adaptive"
    keywords = SolveKeywords.of(options)
    network = as_model(network, next((x for x in (domain, center, lower) if x is not None), None))
    chosen = LipschitzMethod(method, formulation, degree, samples).resolved(
        network, keywords.parsed
    )
    if certificate is not None:
        if chosen.name == "sampling":
            raise ms.InputError("a certificate goes with a bound, and sampling gives none")
        require_writable(certificate, network.source.files)
    with running(_time_limit(chosen, keywords.parsed), keywords.parsed.memory_limit) as budget:
        require_layout(network, center=center, lower=lower, upper=upper)
        if as_any_norm(norm) == 1 and center is not None:
            raise ms.InputError("a ball is in the l2 or the l-inf norm; give it as the domain")
        domain = chosen_domain(network, as_any_norm(norm), domain, (center, radius), (lower, upper))
        query_of = despite_deadline(LipschitzQuery.of)
        query = asked = query_of(network, norm, output, minus, domain, output_norm)
        if certificate is None and network.source.clipping is not None:
            rest, within = unclipped(network, domain)
            query = query_of(rest, norm, output, minus, within, output_norm)
        run = LipschitzRun(query, keywords, budget.reserving(), is_recorded=certificate is not None)
        notes = [*network.source.remarks, _enclose(run, chosen)]
        rows = [int(row) for row in (output, minus) if row is not None]
        witness = _final_witness(run, asked, network, rows, notes, budget)
        if certificate is not None:
            write = partial(_write_certificate, run, certificate, network, output, minus)
            notes.append(unless_interrupted(write))
        return _result(run, witness, chosen.name, network, rows, notes)


def _time_limit(method: LipschitzMethod, options: ms.Options) -> float | None:
    """The default holds for a method with no natural end, unless the caller has a deadline."""
    is_open_ended = method.name == "auto" or options.subsets == "adaptive"
    if options.time_limit is None and is_open_ended and current_budget().total == math.inf:
        return DEFAULT_TIME_LIMIT
    return options.time_limit


def _enclose(run: LipschitzRun, method: LipschitzMethod) -> str:
    """Follow the method, and see that there is a bound however it ends. Returns a note, if any."""
    try:
        with run.budget.applied():
            try:
                methods.follow(run, method)
            except OutOfTimeError:
                run.note_stop(ms.Stopped.TIME_LIMIT)
            if method.name != "sampling":
                if run.loosest.bound == math.inf and run.budget.allows():
                    methods.compute_closed_forms(run)
                methods.use_idle_time(run)
    except KeyboardInterrupt:
        run.budget.cancel()
    if method.name == "sampling":
        return "Sampling gives a witness, and no bound."
    if run.loosest.bound < math.inf:
        return ""
    if run.budget.is_cancelled:
        with suppress(KeyboardInterrupt), run.budget.wrap_up().applied():
            methods.compute_closed_forms(run)
    methods.offer_closed_forms(run)
    if run.loosest.bound == math.inf:
        return _why_unbounded(run.query.globally() if method.name == "lipsdp" else run.query)
    is_the_methods = method.name in ("auto", run.loosest.method)
    return "" if is_the_methods else f"The method {method.name} proved no bound."


def _why_unbounded(query: LipschitzQuery) -> str:
    for activation, slopes in zip(query.model.activations, query.slopes, strict=True):
        if not np.isfinite(slopes).all():
            where = "on this domain" if query.domain else "over all inputs; give a domain"
            return (
                f"No finite constant is known, as the slope of {activation} is unbounded {where}."
            )
    return "The bound overflows."


def _final_witness(
    run: LipschitzRun,
    asked: LipschitzQuery,
    network: Model,
    rows: list[int],
    notes: list[str],
    budget: ms.Budget,
) -> Witness:
    """The search's best, made one for the model as the user runs it. Adds to the notes."""
    # The quotient of any pair is at least 0.
    witness = Witness(any_pair(asked), 0.0, 0)
    seconds = measuring_seconds(network)
    try:
        with budget.wrap_up().applied():
            if run.incumbent.witness is None:
                checkpoint(seconds)
                with suppress(*UNAFFORDABLE):
                    run.follow_search(run.search.sampled(1))
            found = run.incumbent.witness or measured(run.query, any_pair(run.query))
            witness = carried_over(asked, found) if network.source.clipping else found
            if isinstance(network, Network) and network.source.dtype is not np.float64:
                checkpoint(seconds)
                outputs = rows or list(range(network.sizes[-1]))
                witness = reproducible(asked, witness, network, outputs)
    except (*UNAFFORDABLE, KeyboardInterrupt) as error:
        if isinstance(error, KeyboardInterrupt):
            budget.cancel()
        notes.append("The limits cut the work on the witness short.")
        return witness
    allowed = run.options.gap_tolerance if run.is_done else _NOTABLE_LOSS
    if network.source.dtype is not np.float64 and witness.value < found.value * (1 - allowed):
        notes.append(
            f"The constant is at least {format_bound(found.value, ms.Sense.MINIMIZE)}, by a "
            f"pair of inputs too close to show that in {np.dtype(network.source.dtype).name}."
        )
    if (witness.pair[0] == witness.pair[1]).all():
        notes.append("The domain is too thin to hold two inputs.")
    return witness


def _write_certificate(
    run: LipschitzRun, path: FilePath, network: Model, output: int | None, minus: int | None
) -> str:
    """Returns a note, if the file holds less than the result or was not written."""
    bound = max(proved.bound for proved in run.recorded.values())
    method = run.loosest.method
    if bound == math.inf:
        reason = f"the bound by {method} has no stored proof" if method else "there is no bound"
        return f"{NOT_WRITTEN}: {reason}."
    proof = ConstantProof(
        distinct_proofs(run.bounds_proofs),
        StatedBounds.of(run.query.bounds) if run.bounds_proofs else None,
        distinct_proofs(proved.proof for proved in run.recorded.values() if proved.proof),
    )
    failure = write_lipschitz(path, network, run.query, (output, minus), bound, proof)
    return failure or (weaker_note(bound, method) if bound > run.loosest.bound else "")


def _result(
    run: LipschitzRun,
    witness: Witness,
    method: str,
    network: Model,
    rows: list[int],
    notes: list[str],
) -> LipschitzResult:
    """`rows` holds the output that the user chose, if any, and the one to subtract."""
    proved = run.loosest
    bound = proved.bound if proved.bound < math.inf else None
    status = ms.Status.ESTIMATE
    if (gap := relative_gap(witness.value, bound)) is not None:
        is_closed = gap <= run.options.gap_tolerance or proved.bound <= ZERO_BOUND
        status = ms.Status.OPTIMAL if is_closed else ms.Status.BOUNDED
    stopped = ms.Stopped.CONVERGED if run.is_done else run.stopped
    function = network.source.function
    if rows:
        function = " less ".join(f"output {row}" for row in rows) + f" of {function}"
    return LipschitzResult(
        function=function,
        status=status,
        bound=bound,
        estimate=proved.estimate,
        value=witness.value,
        witness=witness.pair,
        output=rows[0] if rows else witness.output,
        stopped=ms.Stopped.INTERRUPTED if run.budget.is_cancelled else stopped,
        norm=f"{run.query.norm:g}",
        output_norm=f"{run.query.output_norm:g}",
        method=proved.method or method,
        formulation=proved.formulation,
        message=" ".join(filter(None, notes)),
        seconds=run.budget.elapsed,
        results={rows[0] if rows else part: result for part, result in run.results.items()},
    )
