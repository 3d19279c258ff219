"""A network's certificate of version 1, restated in the terms of the present version.

It has neuron bounds and no proof of them, so the checker derives its own, which they must hold.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from momentsos.files.layouts import Array, Kinds, Maybe, Record, require_layout
from momentsos.proof.files import PROOF
from nnpop.bounds import bounds_toward, complete_bounds
from nnpop.certificates.networks import MATRIX_LAYER
from nnpop.certificates.proofs.base import BoundsProof, MarginProof, QuadraticProof
from nnpop.certificates.proofs.constants import ConstantProof
from nnpop.certificates.proofs.neurons import StatedBounds, WithBounds
from nnpop.certificates.proofs.polynomial import PolynomialProof
from nnpop.certificates.proofs.relaxations import RelaxedConstant, RelaxedMargin, RelaxedQuadratic
from nnpop.certificates.records import DOMAIN, MATRIX, NORM, VECTOR, require
from nnpop.formulations.margins import RELAXATIONS
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval, intersection
from nnpop.model.models import Model
from nnpop.model.mondeq import MonDEQ

_ACTIVATION = Kinds("activation", {"relu": {"leak": float}, "tanh": {}, "sigmoid": {}})
_OF_MONDEQ = ("feedback", "injection", "head")
_NETWORK = Kinds(
    "network",
    {
        "feed-forward": {"layers": [MATRIX_LAYER], "activations": [_ACTIVATION]},
        "mondeq": dict.fromkeys(_OF_MONDEQ, MATRIX_LAYER),
    },
)
_ENDS = Array(np.float64, may_be_infinite=True)
_BOUNDS = {"method": ("optimized",), "layers": [{"lower": _ENDS, "upper": _ENDS}]}
_PART = {
    "form": ("scaled slope", "slope", "derivative", "derivative with signs"),
    "exponents": Maybe(Array(np.int64)),
    "proof": PROOF,
}
_MARGINS = {"domain": DOMAIN, "bounds": _BOUNDS, "method": RELAXATIONS, "proofs": [PROOF]}
_CLAIM = Kinds(
    "claim",
    {
        "lipschitz": {
            "norm": NORM,
            "output": Maybe(int),
            "minus": Maybe(int),
            "domain": Maybe(DOMAIN),
            "bounds": Maybe(_BOUNDS),
            "parts": [_PART],
        },
        "maximum": _MARGINS | {"weights": VECTOR, "quadratic": Maybe(MATRIX)},
        "unsat": {"regions": [_MARGINS | {"clauses": [{"weights": MATRIX, "offsets": VECTOR}]}]},
        "robust": {"samples": [_MARGINS | {"index": int, "label": int}]},
    },
)


@dataclass(frozen=True)
class _RederivedBounds(BoundsProof):
    """The bounds of version 1. No file names this kind."""

    wanted: StatedBounds

    def verify(self, model: Model, domain: Domain, known: Sequence[Interval]) -> list[Interval]:
        derived = complete_bounds(model, domain)
        if not isinstance(model, MonDEQ):
            return derived
        wanted = self.wanted.intervals
        if self.wanted.first_unproved(derived[: len(wanted)]):
            # Tuning makes a difference in the last digit, as on another machine, a large one.
            derived = list(map(intersection, derived, bounds_toward(model, domain, wanted)))
        return derived


def upgraded(content: Record) -> tuple[Record, Record]:
    """The network's record, and the claim with its proofs restored."""
    require_layout(content, {"network": _NETWORK, "claim": _CLAIM}, "content")
    network = _network(content["network"])
    last = network.get("head") or network["nodes"][-1]["operation"]
    return network, _claim(content["claim"], len(last["bias"]))


def _network(record: Record) -> Record:
    if record["kind"] == "mondeq":
        return record | {name: record[name] | {"kind": "matrix"} for name in _OF_MONDEQ}
    require(len(record["layers"]) == len(record["activations"]) + 1, "an activation is missing")
    first, *others = (layer | {"kind": "matrix"} for layer in record["layers"])
    steps = [first]
    for pair in zip(record["activations"], others, strict=True):
        steps += pair
    nodes = [{"operation": step, "operands": [number]} for number, step in enumerate(steps)]
    return {"kind": "graph", "inputs": first["inputs"], "nodes": nodes}


def _claim(claim: Record, outputs: int) -> Record:
    if claim["kind"] == "lipschitz":
        return _lipschitz(claim, outputs)
    if claim["kind"] == "maximum":
        require(len(claim["proofs"]) == 1, "a maximum needs one proof")
        proof = _margins(claim) if claim["quadratic"] is None else _quadratic(claim)
        return claim | {"bound": 0.0 - _bound_of(claim["proofs"][0]), "proof": proof}
    name = "regions" if claim["kind"] == "unsat" else "samples"
    return claim | {name: [record | {"proof": _margins(record)} for record in claim[name]]}


def _lipschitz(claim: Record, outputs: int) -> Record:
    parts = claim["parts"]
    require(bool(parts), "each output needs one proof")
    is_joint = claim["norm"] == "2" and claim["output"] is None and outputs > 1
    proofs = tuple(
        RelaxedConstant(
            None if is_joint else number,
            part["form"],
            part["exponents"],
            PolynomialProof(part["proof"]),
        )
        for number, part in enumerate(parts)
    )
    stated = claim["bounds"] and _stated(claim["bounds"])
    return claim | {
        "output_norm": claim["norm"],
        "bound": max(_bound_of(part["proof"]) for part in parts),
        "proof": ConstantProof((_RederivedBounds(stated),) if stated else (), stated, proofs),
    }


def _stated(record: Record) -> StatedBounds:
    return StatedBounds.of([(layer["lower"], layer["upper"]) for layer in record["layers"]])


def _margins(record: Record) -> MarginProof:
    stated = _stated(record["bounds"])
    proofs = tuple(
        RelaxedMargin(record["method"], clause, stated, PolynomialProof(proof))
        for clause, proof in enumerate(record["proofs"])
    )
    return WithBounds((_RederivedBounds(stated),), proofs)


def _quadratic(record: Record) -> QuadraticProof:
    stated = _stated(record["bounds"])
    proof = PolynomialProof(record["proofs"][0])
    return RelaxedQuadratic(record["method"], (_RederivedBounds(stated),), stated, proof)


def _bound_of(proof: Record) -> float:
    require(proof["bound"] is not None, "a proof has no bound")
    return float(proof["bound"])
