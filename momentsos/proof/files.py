"""Certificates as files. The layouts here are version 1, which every later release must read."""

from typing import Any

import numpy as np

from momentsos.algebra.monomials import require_degree
from momentsos.errors import InputError, TooLargeError
from momentsos.files.container import read_container, write_container
from momentsos.files.layouts import Array, Kinds, Maybe, Record, require_layout
from momentsos.files.text import FilePath, reading
from momentsos.model.problem import Problem
from momentsos.proof import certificate as parts
from momentsos.proof.certificate import Certificate, Identity
from momentsos.proof.problem_record import ENDS, INDICES, NUMBERS, problem_of, problem_record

MAX_LEMMAS = 10_000
MAX_GRAM_ENTRIES = 200_000_000

_BASES = Array(np.int64, 3)
_SQUARES = {"constraints": Array(np.int64, 2), "bases": _BASES, "factors": Array(np.float64, 3)}
_MULTIPLES = {"equalities": INDICES, "bases": _BASES, "coefficients": Array(np.float64, 2)}
_IDENTITY = {"squares": [_SQUARES], "multiples": [_MULTIPLES], "diagonal": Maybe(NUMBERS)}
LEMMAS: dict[str, Record] = {
    "TwoValued": {"equalities": INDICES},
    "Epigraph": {"inequalities": INDICES, "variables": INDICES},
    "Elimination": {"equalities": INDICES, "variables": INDICES},
    "Digits": {"variables": INDICES},
    "Selection": {"inequalities": INDICES, "equalities": INDICES},
    "Cutoff": {"value": NUMBERS},
    "Box": {"lower": ENDS, "upper": ENDS},
    "LinearNarrowing": {
        "sides": INDICES,
        "bounds": NUMBERS,
        "owners": INDICES,
        "constraints": INDICES,
        "weights": NUMBERS,
    },
    "Narrowing": {"sides": INDICES, "bounds": NUMBERS, "identities": [_IDENTITY]},
    "Rescaling": {"shift": NUMBERS, "scale": NUMBERS},
    "BoundProducts": {"kept": INDICES, "variables": INDICES},
    "LinearBounds": {"kept": INDICES, "variables": INDICES},
    "Products": {"pairs": Array(np.int64, 2)},
    "SpinCuts": {
        "is_cycle": Array(np.bool_),
        "lengths": INDICES,
        "nodes": Array(np.int64),
        "signs": Array(np.int64),
    },
}
PROOF = {"bound": Maybe(float), "lemmas": [Kinds("lemma", LEMMAS)], "identity": Maybe(_IDENTITY)}


def write_certificate(certificate: Certificate, path: FilePath) -> None:
    """Write a problem with its proof. The file is replaced whole, or not at all."""
    if not isinstance(certificate, Certificate):
        raise InputError(f"expected a certificate to write, not {type(certificate).__name__}")
    content = {"problem": problem_record(certificate.problem), "proof": proof_record(certificate)}
    write_container(path, "problem", content)


def read_certificate(path: FilePath) -> Certificate:
    """Read a certificate. That does not check its proof."""
    with reading(path) as file:
        content = read_container(file, "problem")
        require_layout(content, {"problem": dict, "proof": dict}, "content")
        return certificate_of(problem_of(content["problem"]), content["proof"])


def proof_record(certificate: Certificate) -> Record:
    """All of a certificate but its problem."""
    lemmas = [{"kind": type(own).__name__} | _record(own) for own in certificate.lemmas]
    proof = {
        "bound": certificate.bound,
        "lemmas": lemmas,
        "identity": _record(certificate.identity),
    }
    _require_proof(proof)
    return proof


def _record(part: Any) -> Any:
    if isinstance(part, tuple | list):
        return list(map(_record, part))
    if hasattr(part, "__dataclass_fields__"):
        return {name: _record(value) for name, value in vars(part).items()}
    return part


def certificate_of(problem: Problem, proof: Record) -> Certificate:
    _require_proof(proof)
    lemmas = []
    for lemma in proof["lemmas"]:
        fields = {name: lemma[name] for name in LEMMAS[lemma["kind"]]}
        if "identities" in fields:
            fields["identities"] = tuple(map(_identity, fields["identities"]))
        lemmas.append(getattr(parts, lemma["kind"])(**fields))
    bound = None if proof["bound"] is None else float(proof["bound"])
    identity = None if proof["identity"] is None else _identity(proof["identity"])
    return Certificate(problem, bound, tuple(lemmas), identity)


def _identity(record: Record) -> Identity:
    return Identity(
        tuple(parts.Squares(**own) for own in record["squares"]),
        tuple(parts.Multiples(**own) for own in record["multiples"]),
        record["diagonal"],
    )


def _require_proof(proof: Record) -> None:
    require_layout(proof, PROOF, "proof")
    if len(proof["lemmas"]) > MAX_LEMMAS:
        raise TooLargeError(f"the proof has more lemmas than the limit of {MAX_LEMMAS:,}")
    within = (own for lemma in proof["lemmas"] for own in lemma.get("identities", []))
    for identity in filter(None, [proof["identity"], *within]):
        for batch in identity["squares"] + identity["multiples"]:
            require_degree(batch["bases"].shape[2])
        for batch in identity["squares"]:
            require_degree(batch["constraints"].shape[1])
            count, size, _ = batch["bases"].shape
            if max(count, 1) * size**2 > MAX_GRAM_ENTRIES:
                raise TooLargeError(
                    f"Gram matrices are past the limit of {MAX_GRAM_ENTRIES:,} entries"
                )
