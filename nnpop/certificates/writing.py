"""Writing the certificate of a run, where its bound has one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import momentsos as ms
from momentsos.arrays import Floats, Ints
from momentsos.files.container import write_container
from momentsos.files.layouts import Record
from momentsos.files.output import require_writable, try_writing
from momentsos.files.text import FilePath
from nnpop.certificates.portability import portable_proof
from nnpop.certificates.records import bounds_record, clause_record, domain_record, network_record
from nnpop.formulations.lipschitz import LipschitzForm
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.model.activations import Interval
from nnpop.model.domains import Domain
from nnpop.model.mondeq import Model
from nnpop.verification.relaxations import RELAXATIONS
from nnpop.verification.settings import Settings
from nnpop.verification.task import Task

NOT_WRITTEN = "No certificate was written"


def write(path: FilePath, network: Model, claim: Record) -> str:
    """Returns why writing failed, if it did."""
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
    return write(path, network, claim)


def require_certifiable(path: FilePath, settings: Settings, inputs: Iterable[object] = ()) -> None:
    """Refuse a method that has no certificate, and a path that is bad or among the inputs."""
    if settings.method not in RELAXATIONS or settings.grid or settings.sparse != "l1":
        raise ms.InputError(
            f"a certificate goes with one of the methods {', '.join(RELAXATIONS)} on the whole "
            "domain; propagation, branching, grids and enumeration have none"
        )
    require_writable(path, inputs)


def write_maximum(
    path: FilePath | None,
    network: Model,
    weights: Floats,
    quadratic: Floats | None,
    proofs: Record | None,
) -> str:
    """Returns a note for the user, if any, as `write_unsat` and `write_robust` do."""
    if path is None:
        return ""
    if proofs is None:
        return f"{NOT_WRITTEN}: the relaxation proved no bound."
    claim = {"kind": "maximum", "weights": weights, "quadratic": quadratic}
    return write(path, network, claim | proofs)


def write_unsat(path: FilePath, network: Model, tasks: list[Task], method: str) -> str:
    regions = [
        proofs | {"clauses": list(map(clause_record, task.region.clauses))}
        for task in tasks
        if (proofs := margins_record(task, method))
    ]
    if not regions or len(regions) < len(tasks):
        return f"{NOT_WRITTEN}: the answer did not come from relaxations."
    return write(path, network, {"kind": "unsat", "regions": regions})


def write_robust(path: FilePath, network: Model, samples: list[Record]) -> str:
    if not samples:
        return f"{NOT_WRITTEN}: no sample was proved robust."
    failure = write(path, network, {"kind": "robust", "samples": samples})
    return failure or f"The certificate holds {len(samples)} robust verdicts, and no other verdict."


def margins_record(task: Task, method: str) -> Record | None:
    results = [task.results.get(clause) for clause in range(len(task.margins))]
    return proofs_record(task.domain, task.bounds, method, results)


def proofs_record(
    domain: Domain, bounds: Sequence[Interval], method: str, results: Sequence[ms.Result | None]
) -> Record | None:
    """None unless each result has a proof."""
    certificates = [own.certificate for own in results if own and own.certificate]
    if len(certificates) < len(results):
        return None
    return {
        "domain": domain_record(domain),
        "bounds": bounds_record(bounds),
        "method": method,
        "proofs": list(map(portable_proof, certificates)),
    }
