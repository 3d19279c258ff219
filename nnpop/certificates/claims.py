"""What a certificate can claim of a network, and how each claim follows from its proofs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from momentsos.arrays import Floats
from momentsos.files.journal import fingerprint
from momentsos.files.layouts import Array, Kinds, Maybe, Record
from momentsos.rigorous import Enclosure
from momentsos.runtime.budget import checkpoint
from nnpop.certificates import records
from nnpop.certificates.proofs.base import MarginProof, Premises, QuadraticProof
from nnpop.certificates.proofs.constants import ConstantProof
from nnpop.certificates.proofs.jacobians import JacobianProof
from nnpop.certificates.proofs.storage import restored
from nnpop.certificates.records import CLAUSE, DOMAIN, MATRIX, VECTOR, Reading, require
from nnpop.certificates.statements import (
    Robust,
    described,
    robust_statement,
    rows_of,
    some,
    unsat_statement,
    upper_bound,
)
from nnpop.formulations.classification import Labelled, rival_clauses
from nnpop.formulations.jacobians import entries_query, entry_bounds
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.formulations.margins import ClauseRows
from nnpop.model.domains import Domain, require_domain
from nnpop.model.literals import listed
from nnpop.model.models import Model
from nnpop.model.properties import Clause, Property, Region

VERSION = 4
_NORM = ("1", "2", "inf")
_PROVED = {"domain": DOMAIN, "proof": dict}
_OF_OUTPUTS = {"output": Maybe(int), "minus": Maybe(int), "domain": Maybe(DOMAIN), "proof": dict}
_CONSTANT = _OF_OUTPUTS | {"norm": _NORM, "output_norm": _NORM, "bound": float}
_ENTRIES = Array(np.float64, 2, may_be_infinite=True)
CLAIM = Kinds(
    "claim",
    {
        "lipschitz": _CONSTANT,
        "local constants": {"samples": [_CONSTANT]},
        "jacobian": _OF_OUTPUTS | {"lower": _ENTRIES, "upper": _ENTRIES},
        "maximum": _PROVED | {"weights": VECTOR, "quadratic": Maybe(MATRIX), "bound": float},
        "unsat": {"regions": [_PROVED | {"clauses": [CLAUSE]}]},
        "robust": {"samples": [_PROVED | {"index": int, "label": int}]},
    },
)
_SHORTFALL = 1e-6
"""A proof may miss its claim by this share, as on another machine. The claim then gives way."""


def with_proofs(claim: Record) -> Record:
    """A record with the layout `CLAIM`, in which each proof is restored."""

    def proved(record: Record, family: Any, where: str) -> Record:
        return record | {"proof": restored(family, record["proof"], f"content.{where}.proof")}

    if claim["kind"] == "lipschitz":
        return proved(claim, ConstantProof, "claim")
    if claim["kind"] == "jacobian":
        return proved(claim, JacobianProof, "claim")
    if claim["kind"] == "maximum":
        return proved(claim, MarginProof if claim["quadratic"] is None else QuadraticProof, "claim")
    name = "regions" if claim["kind"] == "unsat" else "samples"
    family = ConstantProof if claim["kind"] == "local constants" else MarginProof
    entries = enumerate(claim[name])
    return claim | {name: [proved(each, family, f"claim.{name}[{at}]") for at, each in entries]}


class UnprovedError(Exception):
    """The claim does not follow from what the file holds."""


@dataclass(frozen=True)
class Subject:
    """What a claim is to be proved for."""

    network: Model
    read: Reading
    prop: Property | None = None
    """The user's, whose nearest doubles the claim has. It takes the place of those."""
    samples: Labelled | None = None
    """The user's, if the claim was found to have their indices, labels and nearest doubles."""


@dataclass(frozen=True)
class Claim:
    """What a file says of a subject."""

    statement: Callable[[Any], str]
    """In words, with this bound."""
    bound: float | None
    """On a Lipschitz constant or a maximum."""
    verify: Callable[[], float | None]
    """Gives the bound that is proved, or raises UnprovedError or InvalidCertificateError."""
    domains: list[Domain | None]
    """All that it is about. None stands for all inputs."""


def _lipschitz(subject: Subject, claim: Record) -> Claim:
    norm = claim["norm"]
    output_norm = claim["output_norm"]
    domain = claim["domain"] and _domain(subject, claim)
    query = LipschitzQuery.of(
        subject.network, norm, claim["output"], claim["minus"], domain, output_norm
    )
    norms = f"l-{norm}" if norm == output_norm else f"l-{norm} to l-{output_norm}"
    constant = f"the {norms} Lipschitz constant of {_outputs(claim)} over {described(domain)}"
    return Claim(
        lambda bound: f"{constant} is at most {upper_bound(bound)}",
        float(claim["bound"]),
        lambda: _granted(claim, claim["proof"].verify(query)),
        [domain],
    )


def _outputs(claim: Record) -> str:
    outputs = "all outputs" if claim["output"] is None else f"output {claim['output']}"
    return outputs if claim["minus"] is None else f"{outputs} minus output {claim['minus']}"


def _local_constants(subject: Subject, claim: Record) -> Claim:
    """Its bound is the largest."""
    require(bool(claim["samples"]), "it claims nothing")
    claims = [_lipschitz(subject, sample) for sample in claim["samples"]]
    bounds = [float(sample["bound"]) for sample in claim["samples"]]

    def verify() -> float:
        bounds[:] = [each.verify() or 0.0 for each in claims]
        return max(bounds)

    def statement(_: float) -> str:
        return some(
            [each.statement(bound) for each, bound in zip(claims, bounds, strict=True)], "; "
        )

    return Claim(statement, max(bounds), verify, [each.domains[0] for each in claims])


def _jacobian(subject: Subject, claim: Record) -> Claim:
    domain = claim["domain"] and _domain(subject, claim)
    query = entries_query(subject.network, claim["output"], claim["minus"], domain)
    shape = query.model.sizes[-1], query.model.sizes[0]
    require(claim["lower"].shape == claim["upper"].shape == shape, "a matrix has a wrong size")
    ends = np.array([-claim["lower"], claim["upper"]])

    def verify() -> None:
        lower, upper = entry_bounds(query, claim["proof"].aim_bounds(query))
        proved = np.array([-lower, upper])
        sizes = np.nan_to_num(np.abs(ends), posinf=0.0).max(axis=0)
        if not (proved <= ends + _SHORTFALL * sizes).all():
            raise UnprovedError("The proof gives wider bounds.")
        np.maximum(ends, proved, out=ends)

    def statement(_: None) -> str:
        between = f"{rows_of(0.0 - ends[0])} and {rows_of(ends[1])}"
        return f"the Jacobian of {_outputs(claim)} over {described(domain)} is between {between}"

    return Claim(statement, None, verify, [query.domain])


def _granted(claim: Record, proved: float, size: float = 0.0) -> float:
    """The claimed bound, or the proved one if that is a little weaker. `size` is of its terms."""
    claimed = float(claim["bound"])
    if not (proved < math.inf and proved <= claimed + _SHORTFALL * (abs(claimed) + size)):
        gives = f"only {upper_bound(proved)}" if math.isfinite(proved) else "no bound"
        raise UnprovedError(f"The proof gives {gives}.")
    return max(claimed, proved)


def _maximum(subject: Subject, claim: Record) -> Claim:
    network = subject.network
    weights = claim["weights"]
    matrix = claim["quadratic"]
    domain = _domain(subject, claim)
    require(len(weights) == network.sizes[-1], "each output needs one weight")
    require(matrix is None or matrix.shape == (len(weights),) * 2, "a matrix has a wrong size")

    def verify() -> float:
        linear = subject.read(weights)
        if matrix is None:
            region = Region(domain, (Clause.at_most_zero(-linear),))
            proved = 0.0 - float(_margins(network, claim["proof"], region)[0])
        else:
            proved = claim["proof"].verify(network, domain, linear, subject.read(matrix))
        size = float(np.abs(weights) @ np.abs(network(domain.middle)))
        return _granted(claim, proved, size if math.isfinite(size) else 0.0)

    function = f"{listed(weights)} @ y"
    if matrix is not None:
        function += f" + y @ {rows_of(matrix)} @ y"
    over = f"for the outputs y over {described(domain)}"
    return Claim(
        lambda bound: f"{function} <= {upper_bound(bound)} {over}",
        float(claim["bound"]),
        verify,
        [domain],
    )


def _unsat(subject: Subject, claim: Record) -> Claim:
    stored = claim["regions"]
    require(bool(stored), "it claims nothing")
    regions = subject.prop.regions if subject.prop else [_region(subject, each) for each in stored]
    for region in regions:
        require(bool(region.clauses), "a region has no clause")
    Property(subject.network.sizes[0], subject.network.sizes[-1], tuple(regions))
    return Claim(
        lambda _: unsat_statement(regions),
        None,
        lambda: _refute(subject.network, stored, regions),
        [region.domain for region in regions],
    )


def _region(subject: Subject, record: Record) -> Region:
    clauses = (records.clause_of(clause, subject.read) for clause in record["clauses"])
    return Region(_domain(subject, record), tuple(clauses))


def _robust(subject: Subject, claim: Record) -> Claim:
    network = subject.network
    samples = claim["samples"]
    count = network.sizes[-1]
    require(bool(samples), "it claims nothing")
    require(all(sample["label"] < max(count, 2) for sample in samples), "a label is out of range")
    regions = [_sample_region(subject, sample) for sample in samples]

    def verify() -> None:
        if count == 1 and network.source.threshold:
            raise UnprovedError(
                "It compares a sigmoid's value with 0, and the class changes at 1/2; certify again."
            )
        _refute(network, samples, regions)

    pairs = zip(samples, regions, strict=True)
    verdicts = [_verdict(subject, sample, region.domain) for sample, region in pairs]
    domains: list[Domain | None] = [region.domain for region in regions]
    return Claim(lambda _: robust_statement(verdicts), None, verify, domains)


def _sample_region(subject: Subject, sample: Record) -> Region:
    center = subject.samples.points[sample["index"]] if subject.samples else None
    clauses = rival_clauses(subject.network.sizes[-1], sample["label"])
    return Region(_domain(subject, sample, center), clauses)


def _verdict(subject: Subject, sample: Record, domain: Domain) -> Robust:
    """Only the user's data can vouch for an index, and for what a class is called."""
    network = subject.network
    position = sample["label"]
    if subject.samples:
        name = f"sample {sample['index']} keeps the label {network.source.label_of(position)!r}"
        return Robust(domain, name, sample["index"])
    outcome = f"output {position} is highest"
    if network.sizes[-1] == 1:
        outcome = f"the output is {'above' if position else 'below'} 0"
    name = f"{outcome} about {listed(domain.middle)}"
    return Robust(domain, name, fingerprint(domain.middle + 0.0))


def _refute(network: Model, stored: list[Record], regions: Sequence[Region]) -> None:
    for record, region in zip(stored, regions, strict=True):
        checkpoint()
        if not (_margins(network, record["proof"], region) > 0).all():
            raise UnprovedError("A margin is not positive.")


def _margins(network: Model, proof: MarginProof, region: Region) -> Floats:
    margins = proof.verify(Premises(ClauseRows.of(network, region.clauses), region.domain))
    require(margins.shape == (len(region.clauses),), "each clause needs one margin")
    return margins


def _domain(subject: Subject, record: Record, center: Enclosure | None = None) -> Domain:
    domain = records.domain_of(record["domain"], subject.read, center)
    require_domain(domain, subject.network.sizes[0])
    return domain


CLAIMS: dict[str, Callable[[Subject, Record], Claim]] = {
    "lipschitz": _lipschitz,
    "local constants": _local_constants,
    "jacobian": _jacobian,
    "maximum": _maximum,
    "unsat": _unsat,
    "robust": _robust,
}
