"""Writing a certificate from plain values: a network, what is claimed of it, and the proofs.

Each function that writes returns a note for the user, which is empty if there is nothing to say.
"""

from collections.abc import Callable, Sequence

from momentsos.arrays import Floats
from momentsos.files.container import write_container
from momentsos.files.layouts import Record
from momentsos.files.output import try_writing
from momentsos.files.text import FilePath
from momentsos.runtime.budget import current_budget, without_deadline
from nnpop.certificates.claims import VERSION
from nnpop.certificates.networks import network_record
from nnpop.certificates.portability import weakened
from nnpop.certificates.proofs.base import MarginProof, QuadraticProof
from nnpop.certificates.proofs.constants import ConstantProof
from nnpop.certificates.proofs.jacobians import JacobianProof
from nnpop.certificates.proofs.storage import record_of
from nnpop.certificates.records import clause_record, domain_record
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval
from nnpop.model.models import Model
from nnpop.model.properties import Region

Outputs = tuple[int | None, int | None]
"""A user's `output` and `minus`."""
NOT_WRITTEN = "No certificate was written"
INTERRUPTED = f"{NOT_WRITTEN}: recording the proof was interrupted."


def unless_interrupted(write: Callable[[], str]) -> str:
    """The note of `write`, which no deadline stops. Ctrl-C cancels the run, and loses no answer."""
    try:
        with without_deadline():
            return write()
    except KeyboardInterrupt:
        current_budget().cancel()
        return INTERRUPTED


def write_claim(path: FilePath, network: Model, claim: Record) -> str:
    """Write a record with the layout `CLAIM`."""

    def write() -> None:
        content = {"network": network_record(network), "claim": claim}
        write_container(path, "network", content, VERSION)

    return try_writing(write)


def weaker_note(claimed: float, method: str) -> str:
    """For a file that claims less than the run has proved."""
    return f"The certificate proves only {claimed:.7g}: the bound by {method} has no stored proof."


def lipschitz_record(
    query: LipschitzQuery, outputs: Outputs, bound: float, proof: ConstantProof
) -> Record:
    """The bound on a constant, with its proof."""
    return _of_outputs(outputs, query.domain) | {
        "norm": f"{query.norm:g}",
        "output_norm": f"{query.output_norm:g}",
        "bound": weakened(bound),
        "proof": record_of(proof),
    }


def write_jacobian(
    path: FilePath,
    network: Model,
    outputs: Outputs,
    domain: Domain | None,
    bounds: Interval,
    proof: JacobianProof,
) -> str:
    """Write the least and the greatest Jacobian."""
    ends = {"lower": -weakened(-bounds[0]), "upper": weakened(bounds[1])}
    claim = {"kind": "jacobian"} | _of_outputs(outputs, domain) | ends
    return write_claim(path, network, claim | {"proof": record_of(proof)})


def _of_outputs(outputs: Outputs, domain: Domain | None) -> Record:
    output, minus = (None if given is None else int(given) for given in outputs)
    return {"output": output, "minus": minus, "domain": domain and domain_record(domain)}


def proved_on(domain: Domain, proof: MarginProof | QuadraticProof) -> Record:
    """What a file holds of a domain, and of the proof on it."""
    return {"domain": domain_record(domain), "proof": record_of(proof)}


def write_maximum(
    path: FilePath,
    network: Model,
    weights: Floats,
    quadratic: Floats | None,
    bound: float,
    proved: Record,
) -> str:
    """Write the bound on an objective. A linear one has a proof of the margin of its negative."""
    objective = {"weights": weights, "quadratic": quadratic, "bound": weakened(bound)}
    return write_claim(path, network, {"kind": "maximum"} | objective | proved)


def write_unsat(
    path: FilePath, network: Model, regions: Sequence[Region], proved: Sequence[Record | None]
) -> str:
    """Write the refutation of a property, from what is `proved_on` each of its regions."""
    if not regions:
        return f"{NOT_WRITTEN}: the assertions contradict each other, whatever the network."
    records = [
        record | {"clauses": list(map(clause_record, region.clauses))}
        for region, record in zip(regions, proved, strict=True)
        if record
    ]
    if len(records) < len(regions):
        return f"{NOT_WRITTEN}: a part of the answer has no stored proof."
    return write_claim(path, network, {"kind": "unsat", "regions": records})


def write_robust(
    path: FilePath, network: Model, samples: Sequence[tuple[int, int, Record | None]]
) -> str:
    """Write the robust samples, each given by its index, its class and what is `proved_on` it."""
    records = [
        record | {"index": index, "label": label} for index, label, record in samples if record
    ]
    if not records:
        reason = "no verdict has a stored proof" if samples else "no sample was proved robust"
        return f"{NOT_WRITTEN}: {reason}."
    count = f"{len(records)} of the " if len(records) < len(samples) else ""
    failure = write_claim(path, network, {"kind": "robust", "samples": records})
    return failure or (
        f"The certificate holds {count}{len(samples)} robust verdicts, and no other verdict."
    )
