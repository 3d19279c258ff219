"""One constant from start to end: a method's bound, the last witness, and the result."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.files.layouts import Record
from momentsos.model.summary import format_bound
from momentsos.results.result import relative_gap
from momentsos.runtime.budget import (
    UNAFFORDABLE,
    OutOfTimeError,
    checkpoint,
)
from nnpop.bounds.jacobian.cases import Root
from nnpop.certificates.proofs.constants import ConstantProof
from nnpop.certificates.proofs.ledger import distinct_proofs
from nnpop.certificates.proofs.neurons import StatedBounds
from nnpop.certificates.writer import lipschitz_record
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.lipschitz_constants import methods
from nnpop.lipschitz_constants.first_steps import compute_closed_forms, offer_closed_forms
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
from nnpop.model.models import Model
from nnpop.model.network import Network
from nnpop.options import SolveKeywords

_NOTABLE_LOSS = 0.01
"""The share of its quotient that a witness can lose by being widened, with no word of it."""


@dataclass(frozen=True)
class Request:
    """What a user has asked for, but for the domain."""

    network: Model
    method: LipschitzMethod
    keywords: SolveKeywords
    norms: tuple[Any, Any]
    """Of the inputs, and of the outputs or None."""
    outputs: tuple[int | None, int | None]
    """The keywords `output` and `minus`."""

    @despite_deadline
    def query(self, model: Model, domain: Domain | None) -> LipschitzQuery:
        """The validated query, about the network or one that stands for it."""
        return LipschitzQuery.of(model, self.norms[0], *self.outputs, domain, self.norms[1])


def enclose(
    request: Request,
    domain: Domain | None,
    budget: ms.Budget,
    *,
    is_recorded: bool,
    root: Root | None = None,
) -> tuple[LipschitzRun, LipschitzResult]:
    """The run on that domain, and its result. `root` is as `LipschitzRun` takes it."""
    network = request.network
    query = asked = request.query(network, domain)
    if not is_recorded and root is None and network.source.clipping is not None:
        query = request.query(*unclipped(network, domain))
    run = LipschitzRun(
        query, request.keywords, budget.reserving(), is_recorded=is_recorded, root=root
    )
    notes = [*network.source.remarks, _follow(run, request.method)]
    rows = [int(row) for row in request.outputs if row is not None]
    witness = _final_witness(run, asked, network, rows, notes, budget)
    return run, _result(run, witness, request.method.name, network, rows, notes)


def lipschitz_claim(run: LipschitzRun, request: Request) -> Record | None:
    """What a certificate holds of a recorded run. None if no bound has a stored proof."""
    if run.recorded_bound == math.inf:
        return None
    proof = ConstantProof(
        distinct_proofs(run.bounds_proofs),
        StatedBounds.of(run.query.bounds) if run.bounds_proofs else None,
        distinct_proofs(proved.proof for proved in run.recorded.values() if proved.proof),
    )
    return lipschitz_record(run.query, request.outputs, run.recorded_bound, proof)


def _follow(run: LipschitzRun, method: LipschitzMethod) -> str:
    """Follow the method, and see that there is a bound however it ends. Returns a note, if any."""
    try:
        with run.budget.applied():
            try:
                methods.follow(run, method)
            except OutOfTimeError:
                run.note_stop(ms.Stopped.TIME_LIMIT)
            if method.name != "sampling":
                if run.loosest.bound == math.inf and run.budget.allows():
                    compute_closed_forms(run)
                methods.use_idle_time(run)
    except KeyboardInterrupt:
        run.budget.cancel()
    if method.name == "sampling":
        return "Sampling gives a witness, and no bound."
    if run.loosest.bound < math.inf:
        return ""
    if run.budget.is_cancelled:
        with suppress(KeyboardInterrupt), run.budget.wrap_up().applied():
            compute_closed_forms(run)
    offer_closed_forms(run)
    if run.loosest.bound == math.inf:
        return _why_unbounded(run.query.globally() if method.name == "lipsdp" else run.query)
    is_the_methods = method.name in ("auto", run.loosest.method)
    return "" if is_the_methods else f"The method {method.name} proved no bound."


def _why_unbounded(query: LipschitzQuery) -> str:
    if query.domain is not None and query.given_bounds is None:
        return "The limits ended the run before the neurons were bounded."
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
