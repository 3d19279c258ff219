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
from nnpop.certificates.proofs.storage import record_of
from nnpop.certificates.records import clause_record, domain_record
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.model.domains import Domain
from nnpop.model.models import Model
from nnpop.model.properties import Region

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


def _write(path: FilePath, network: Model, claim: Record) -> str:
    def write() -> None:
        content = {"network": network_record(network), "claim": claim}
        write_container(path, "network", content, VERSION)

    return try_writing(write)


def weaker_note(claimed: float, method: str) -> str:
    """For a file that claims less than the run has proved."""
    return f"The certificate proves only {claimed:.7g}: the bound by {method} has no stored proof."


def write_lipschitz(
    path: FilePath,
    network: Model,
    query: LipschitzQuery,
    outputs: tuple[int | None, int | None],
    bound: float,
    proof: ConstantProof,
) -> str:
    """Write the bound on a constant. `outputs` are the user's `output` and `minus`."""
    output, minus = (None if given is None else int(given) for given in outputs)
    claim = {
        "kind": "lipschitz",
        "norm": f"{query.norm:g}",
        "output_norm": f"{query.output_norm:g}",
        "output": output,
        "minus": minus,
        "domain": query.domain and domain_record(query.domain),
        "bound": weakened(bound),
        "proof": record_of(proof),
    }
    return _write(path, network, claim)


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
    return _write(path, network, {"kind": "maximum"} | objective | proved)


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
    return _write(path, network, {"kind": "unsat", "regions": records})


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
    failure = _write(path, network, {"kind": "robust", "samples": records})
    return failure or (
        f"The certificate holds {count}{len(samples)} robust verdicts, and no other verdict."
    )
