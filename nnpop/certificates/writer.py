"""Writing a certificate from plain values: a network, what is claimed of it, and the proofs.

Each function that writes returns a note for the user, which is empty if there is nothing to say.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import momentsos as ms
from momentsos.arrays import Floats, Ints
from momentsos.files.container import write_container
from momentsos.files.layouts import Record
from momentsos.files.output import try_writing
from momentsos.files.text import FilePath
from momentsos.runtime.budget import current_budget, without_deadline
from nnpop.certificates.portability import portable_proof
from nnpop.certificates.records import bounds_record, clause_record, domain_record, network_record
from nnpop.formulations.lipschitz import LipschitzForm
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval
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
    content = {"network": network_record(network), "claim": claim}
    return try_writing(lambda: write_container(path, "network", content))


@dataclass(frozen=True)
class LipschitzProof:
    """The certificate of one part of a Lipschitz constant, and how its problem was stated."""

    form: LipschitzForm
    exponents: Ints | None
    """Those of the scaled slope form."""
    certificate: ms.Certificate


def write_lipschitz(
    path: FilePath,
    network: Model,
    query: LipschitzQuery,
    output: int | None,
    minus: int | None,
    proofs: Sequence[LipschitzProof],
) -> str:
    """Write a proof for each of the query's parts. Returns why writing failed, if it did."""
    parts = [
        {
            "form": str(proof.form),
            "exponents": proof.exponents,
            "proof": portable_proof(proof.certificate),
        }
        for proof in proofs
    ]
    claim = {
        "kind": "lipschitz",
        "norm": f"{query.norm:g}",
        "output": None if output is None else int(output),
        "minus": None if minus is None else int(minus),
        "domain": query.domain and domain_record(query.domain),
        "bounds": query.domain and bounds_record(query.bounds),
        "parts": parts,
    }
    return _write(path, network, claim)


def margins_record(
    method: str,
    domain: Domain,
    bounds: Sequence[Interval],
    certificates: Sequence[ms.Certificate | None],
) -> Record | None:
    """What a file holds of the proofs on one domain, or None unless every clause has one."""
    proved = [certificate for certificate in certificates if certificate is not None]
    if len(proved) < len(certificates):
        return None
    return {
        "domain": domain_record(domain),
        "bounds": bounds_record(bounds),
        "method": method,
        "proofs": list(map(portable_proof, proved)),
    }


def write_maximum(
    path: FilePath,
    network: Model,
    weights: Floats,
    quadratic: Floats | None,
    margins: Record | None,
) -> str:
    """Write the bound on an objective, from the `margins_record` of its negative."""
    if margins is None:
        return f"{NOT_WRITTEN}: the relaxation proved no bound."
    claim = {"kind": "maximum", "weights": weights, "quadratic": quadratic}
    return _write(path, network, claim | margins)


def write_unsat(
    path: FilePath, network: Model, regions: Sequence[Region], margins: Sequence[Record | None]
) -> str:
    """Write the refutation of a property, from a `margins_record` for each of its regions."""
    records = [
        record | {"clauses": list(map(clause_record, region.clauses))}
        for region, record in zip(regions, margins, strict=True)
        if record
    ]
    if not records or len(records) < len(regions):
        return f"{NOT_WRITTEN}: the answer did not come from relaxations."
    return _write(path, network, {"kind": "unsat", "regions": records})


def write_robust(path: FilePath, network: Model, samples: Sequence[tuple[int, int, Record]]) -> str:
    """Write the robust samples, each given by its index, its class and its `margins_record`."""
    if not samples:
        return f"{NOT_WRITTEN}: no sample was proved robust."
    records = [record | {"index": index, "label": label} for index, label, record in samples]
    failure = _write(path, network, {"kind": "robust", "samples": records})
    return failure or f"The certificate holds {len(samples)} robust verdicts, and no other verdict."
