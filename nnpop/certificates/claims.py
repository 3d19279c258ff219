"""From a claim about a network to the polynomial problems that must be bounded to prove it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

import momentsos as ms
from momentsos.files.journal import fingerprint
from momentsos.files.layouts import Array, Kinds, Maybe, Record
from momentsos.proof.files import PROOF, certificate_of
from momentsos.rigorous import Enclosure
from nnpop.bounds import bounds_toward, complete_bounds
from nnpop.certificates import records
from nnpop.certificates.records import BOUNDS, DOMAIN, MATRIX, VECTOR, Reading, require
from nnpop.certificates.statements import (
    Robust,
    described,
    robust_statement,
    rows_of,
    unsat_statement,
    upper_bound,
)
from nnpop.formulations import lipschitz as formulations
from nnpop.formulations.classification import Labelled, rival_clauses
from nnpop.formulations.lipschitz_query import LipschitzQuery
from nnpop.formulations.margins import (
    RELAXATIONS,
    ClauseRows,
    lifted_for,
    margin_problem,
    quadratic_problem,
)
from nnpop.formulations.tangent_scales import LARGEST_EXPONENT
from nnpop.model.domains import Domain, require_domain
from nnpop.model.intervals import Interval, intersection
from nnpop.model.literals import listed
from nnpop.model.models import Model
from nnpop.model.mondeq import MonDEQ
from nnpop.model.properties import Clause, Property, Region

_PART = {
    "form": ("scaled slope", "slope", "derivative", "derivative with signs"),
    "exponents": Maybe(Array(np.int64)),
    "proof": PROOF,
}
_MARGINS = {
    "domain": DOMAIN,
    "bounds": BOUNDS,
    "method": RELAXATIONS,
    "proofs": [PROOF],
}
CLAIM = Kinds(
    "claim",
    {
        "lipschitz": {
            "norm": records.NORM,
            "output": Maybe(int),
            "minus": Maybe(int),
            "domain": Maybe(DOMAIN),
            "bounds": Maybe(BOUNDS),
            "parts": [_PART],
        },
        "maximum": _MARGINS | {"weights": VECTOR, "quadratic": Maybe(MATRIX)},
        "unsat": {"regions": [_MARGINS | {"clauses": [{"weights": MATRIX, "offsets": VECTOR}]}]},
        "robust": {"samples": [_MARGINS | {"index": int, "label": int}]},
    },
)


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
    """What a file says of a subject, and the certificates from which that would follow."""

    statement: str
    bound: float | None
    """On a Lipschitz constant or a maximum."""
    certificates: Iterator[ms.Certificate]
    """The claim is proved if each is valid, and listing them raises no UnprovedError."""
    domains: list[Domain | None]
    """All that it is about. None stands for all inputs."""


def _lipschitz(subject: Subject, claim: Record) -> Claim:
    network = subject.network
    domain = claim["domain"] and records.domain_of(claim["domain"], subject.read)
    query = LipschitzQuery.of(network, claim["norm"], claim["output"], claim["minus"], domain)
    require(len(claim["parts"]) == len(query.parts), "each output needs one proof")
    require((domain is None) == (claim["bounds"] is None), "a domain goes with neuron bounds")
    bound = max(map(_bound_of, (part["proof"] for part in claim["parts"])))

    def certificates() -> Iterator[ms.Certificate]:
        bounds = _verified(claim["bounds"], query.model, domain, slice(-1)) if domain else None
        bounded = replace(query, given_bounds=bounds)
        for part, record in zip(query.parts, claim["parts"], strict=True):
            yield certificate_of(_lipschitz_problem(bounded, part, record), record["proof"])

    outputs = "all outputs" if claim["output"] is None else f"output {claim['output']}"
    if claim["minus"] is not None:
        outputs += f" minus output {claim['minus']}"
    statement = (
        f"the l-{claim['norm']} Lipschitz constant of {outputs} over {described(domain)} is at "
        f"most {upper_bound(bound)}"
    )
    return Claim(statement, bound, certificates(), [domain])


def _lipschitz_problem(query: LipschitzQuery, part: int | None, record: Record) -> ms.Problem:
    form = record["form"]
    exponents = record["exponents"]
    require((form == "scaled slope") == (exponents is not None), "exponents go with scaled slope")
    if exponents is None:
        return formulations.boxed_problem(query, part, formulations.LipschitzForm(form))
    circuit = formulations.compact(query.tangents(part), query.norm)
    if len(exponents) != circuit.inputs + len(circuit.neurons):
        raise UnprovedError("The proof has other variables than the network's problem.")
    # Any units are sound for the neurons. The inputs of a ball share one, and spins have none.
    of_inputs = exponents[0] if query.norm == 2 else 0
    is_shared = (exponents[: circuit.inputs] == of_inputs).all()
    in_range = -LARGEST_EXPONENT <= exponents.min() <= exponents.max() <= LARGEST_EXPONENT
    require(is_shared and in_range, "the exponents are wrong")
    return formulations.scaled_slope(circuit, query.norm, exponents).problem


def _maximum(subject: Subject, claim: Record) -> Claim:
    network = subject.network
    weights = claim["weights"]
    matrix = claim["quadratic"]
    domain = _domain(subject, claim)
    require(len(claim["proofs"]) == 1, "a maximum needs one proof")
    require(len(weights) == network.sizes[-1], "each output needs one weight")
    require(matrix is None or matrix.shape == (len(weights),) * 2, "a matrix has a wrong size")
    bound = 0.0 - _bound_of(claim["proofs"][0])

    def of_quadratic() -> Iterator[ms.Certificate]:
        bounds = _verified(claim["bounds"], network, domain)
        objective = subject.read(weights), subject.read(matrix)
        problem, _ = quadratic_problem(claim["method"], network, domain, bounds, *objective)
        yield certificate_of(problem, claim["proofs"][0])

    function = f"{listed(weights)} @ y"
    if matrix is None:
        negative = Clause.at_most_zero(-subject.read(weights))
        certificates = _of_margins(network, claim, Region(domain, (negative,)))
    else:
        function += f" + y @ {rows_of(matrix)} @ y"
        certificates = of_quadratic()
    statement = f"{function} <= {upper_bound(bound)} for the outputs y over {described(domain)}"
    return Claim(statement, bound, certificates, [domain])


def _unsat(subject: Subject, claim: Record) -> Claim:
    stored = claim["regions"]
    require(bool(stored), "it claims nothing")
    regions = subject.prop.regions if subject.prop else [_region(subject, each) for each in stored]
    for region in regions:
        require_domain(region.domain, subject.network.sizes[0])
    certificates = _refuting(subject.network, stored, regions)
    return Claim(unsat_statement(regions), None, certificates, [each.domain for each in regions])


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

    def certificates() -> Iterator[ms.Certificate]:
        if count == 1 and network.source.threshold:
            raise UnprovedError(
                "It compares a sigmoid's value with 0, and the class changes at 1/2; certify again."
            )
        yield from _refuting(network, samples, regions)

    pairs = zip(samples, regions, strict=True)
    verdicts = [_verdict(subject, sample, region.domain) for sample, region in pairs]
    domains: list[Domain | None] = [region.domain for region in regions]
    return Claim(robust_statement(verdicts), None, certificates(), domains)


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


def _refuting(
    network: Model, stored: list[Record], regions: Sequence[Region]
) -> Iterator[ms.Certificate]:
    for record, region in zip(stored, regions, strict=True):
        for certificate in _of_margins(network, record, region):
            if certificate.bound is not None and certificate.bound <= 0:
                raise UnprovedError("A margin is not positive.")
            yield certificate


def _of_margins(network: Model, record: Record, region: Region) -> Iterator[ms.Certificate]:
    clauses = region.clauses
    require(len(record["proofs"]) == len(clauses) > 0, "each clause needs one proof")
    widths = {clause.weights.shape[1] for clause in clauses}
    require(widths == {network.sizes[-1]}, "a clause has a wrong size")
    folded = ClauseRows.of(network, clauses)
    bounds = _verified(record["bounds"], folded.model, region.domain)
    lifted = lifted_for(record["method"], folded.model, region.domain, bounds)
    for clause, proof in enumerate(record["proofs"]):
        problem = margin_problem(record["method"], lifted, folded.rows(clause), bounds[-1])
        yield certificate_of(problem, proof)


def _domain(subject: Subject, record: Record, center: Enclosure | None = None) -> Domain:
    domain = records.domain_of(record["domain"], subject.read, center)
    require_domain(domain, subject.network.sizes[0])
    return domain


def _bound_of(proof: Record) -> float:
    require(proof["bound"] is not None, "a proof has no bound")
    return float(proof["bound"])


def _verified(
    record: Record, model: Model, domain: Domain, layers: slice = slice(None)
) -> list[Interval]:
    """The stored bounds on those layers, which must hold the ones derived from the network."""
    derived = complete_bounds(model, domain)[layers]
    stored = [(layer["lower"], layer["upper"]) for layer in record["layers"]]
    shapes = [[end.shape for ends in bounds for end in ends] for bounds in (stored, derived)]
    require(shapes[0] == shapes[1], "the neuron bounds have a wrong size")
    if isinstance(model, MonDEQ) and not all(map(_holds, stored, derived)):
        # Its tuning turns a difference in the last digit, as on another machine, into a large one.
        longer = bounds_toward(model, domain, stored)
        derived = list(map(intersection, derived, longer[layers]))
    for number, (outer, inner) in enumerate(zip(stored, derived, strict=True), 1):
        if not _holds(outer, inner):
            raise UnprovedError(f"The bounds on layer {number} do not follow from the network.")
    return stored


def _holds(outer: Interval, inner: Interval) -> bool:
    return bool(((outer[0] <= inner[0]) & (inner[1] <= outer[1])).all())


CLAIMS: dict[str, Callable[[Subject, Record], Claim]] = {
    "lipschitz": _lipschitz,
    "maximum": _maximum,
    "unsat": _unsat,
    "robust": _robust,
}
