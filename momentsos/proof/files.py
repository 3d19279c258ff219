"""Certificates as files. The layouts here are version 1, which every later release must read."""

from momentsos.algebra.monomials import require_degree
from momentsos.errors import InputError, TooLargeError
from momentsos.files.container import read_container, write_container
from momentsos.files.layouts import Kinds, Maybe, Record, require_layout
from momentsos.files.text import FilePath, reading
from momentsos.model.problem import Problem
from momentsos.proof import lemmas as lemmas  # declaring them fills LEMMAS
from momentsos.proof.certificate import LEMMAS, Certificate, Identity, stored_name
from momentsos.proof.problem_record import problem_of, problem_record
from momentsos.proof.schema import layout_of, part_of, record_of

MAX_LEMMAS = 10_000
MAX_GRAM_ENTRIES = 200_000_000

PROOF = {
    "bound": Maybe(float),
    "lemmas": [Kinds("lemma", {name: layout_of(kind) for name, kind in LEMMAS.items()})],
    "identity": Maybe(layout_of(Identity)),
}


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
    """All of a certificate but its problem, as it stands in a file."""
    proof = {
        "bound": certificate.bound,
        "lemmas": [{"kind": stored_name(lemma)} | record_of(lemma) for lemma in certificate.lemmas],
        "identity": record_of(certificate.identity),
    }
    _require_proof(proof)
    return proof


def certificate_of(problem: Problem, proof: Record) -> Certificate:
    """The certificate that a stored proof makes for a problem."""
    _require_proof(proof)
    return Certificate(
        problem,
        None if proof["bound"] is None else float(proof["bound"]),
        tuple(part_of(LEMMAS[lemma["kind"]], lemma) for lemma in proof["lemmas"]),
        part_of(Identity, proof["identity"]),
    )


def _require_proof(proof: Record) -> None:
    require_layout(proof, PROOF, "proof")
    if len(proof["lemmas"]) > MAX_LEMMAS:
        raise TooLargeError(f"the proof has more lemmas than the limit of {MAX_LEMMAS:,}")
    within = (identity for lemma in proof["lemmas"] for identity in lemma.get("identities", []))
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
