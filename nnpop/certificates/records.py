"""Networks, domains and neuron bounds as they stand in a certificate file of version 1."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from momentsos import InputError
from momentsos.arrays import Floats
from momentsos.files.layouts import Array, Kinds, Record
from momentsos.rigorous import EnclosedMatrix, Enclosure, exact_values
from nnpop.model.activations import STORED_ACTIVATIONS, Activation, activation_of, activation_record
from nnpop.model.affine import Affine
from nnpop.model.costs import require_weight_count
from nnpop.model.domains import Ball, Box, Domain
from nnpop.model.intervals import Interval
from nnpop.model.literals import typed
from nnpop.model.models import Model
from nnpop.model.mondeq import MonDEQ
from nnpop.model.network import Network
from nnpop.model.perturbations import Clipped, Sparse
from nnpop.model.properties import Clause

VECTOR = Array(np.float64)
MATRIX = Array(np.float64, 2)
NORM = ("2", "inf")
_ENTRIES = {"positions": Array(np.int64), "values": VECTOR}
_LAYER = {"inputs": int, "mid": _ENTRIES, "radius": _ENTRIES, "bias": VECTOR, "bias_radius": VECTOR}
_ACTIVATION = Kinds("activation", STORED_ACTIVATIONS)
NETWORK = Kinds(
    "network",
    {
        "feed-forward": {"layers": [_LAYER], "activations": [_ACTIVATION]},
        "mondeq": {"feedback": _LAYER, "injection": _LAYER, "head": _LAYER},
    },
)
_BALL = {"center": VECTOR, "radius": float, "norm": NORM}
_BOX = {"lower": VECTOR, "upper": VECTOR}
DOMAIN = Kinds(
    "domain",
    {"ball": _BALL, "box": _BOX, "clipped": _BALL | _BOX, "sparse": _BALL | _BOX | {"most": int}},
)
_ENDS = Array(np.float64, may_be_infinite=True)
BOUNDS = {"method": ("optimized",), "layers": [{"lower": _ENDS, "upper": _ENDS}]}

Reading = Callable[[Any], Enclosure]
"""What the doubles of a domain, a clause or an objective are taken to stand for."""


def as_printed(doubles: Any) -> Enclosure:
    """The reading in which a double stands for the short decimal that it prints as, too."""
    return typed(doubles, "a number")


def require(holds: bool | np.bool_, complaint: str) -> None:
    """Refuse a file of which this does not hold, as damaged."""
    if not holds:
        raise InputError(f"the certificate is damaged: {complaint}")


def network_record(model: Model) -> Record:
    """A model's weights with their radii, and its activations."""
    if isinstance(model, MonDEQ):
        names = ("feedback", "injection", "head")
        return {"kind": "mondeq"} | {name: _layer_record(getattr(model, name)) for name in names}
    return {
        "kind": "feed-forward",
        "layers": list(map(_layer_record, model.layers)),
        "activations": list(map(activation_record, model.activations)),
    }


def network_of(record: Record) -> Model:
    """The model that a record stands for, if its sizes and positions agree."""
    if record["kind"] == "mondeq":
        feedback, entry, head = (_layer(record[name]) for name in ("feedback", "injection", "head"))
        require(not feedback.bias.magnitude.any(), "a monDEQ's W has a bias")
        return MonDEQ(feedback.dense, entry.dense, entry.bias, head.dense, head.bias)
    require(len(record["layers"]) == len(record["activations"]) + 1, "an activation is missing")
    first, *others = map(_layer, record["layers"])
    steps: list[Affine | Activation] = [first]
    for activation, layer in zip(record["activations"], others, strict=True):
        steps += [activation_of(activation), layer]
    return Network.of(first.shape[1], steps)


def _layer_record(layer: Affine) -> Record:
    def entries(matrix: sparse.csr_array) -> Record:
        stored = sparse.coo_array(matrix, copy=True)
        stored.sum_duplicates()
        stored.eliminate_zeros()
        return {
            "positions": stored.row.astype(np.int64) * layer.shape[1] + stored.col,
            "values": stored.data,
        }

    return {
        "inputs": int(layer.shape[1]),
        "mid": entries(layer.weight.mid),
        "radius": entries(layer.weight.radius),
        "bias": layer.bias.mid,
        "bias_radius": layer.bias.radius,
    }


def _layer(record: Record) -> Affine:
    shape = len(record["bias"]), record["inputs"]
    require_weight_count(max(shape))
    require(min(shape) > 0 and len(record["bias_radius"]) == shape[0], "a layer has a wrong size")
    radii = record["bias_radius"], record["radius"]["values"]
    require(all((part >= 0).all() for part in radii), "a radius is negative")

    def matrix(entries: Record) -> sparse.csr_array:
        positions = entries["positions"]
        values = entries["values"]
        require_weight_count(len(values))
        in_range = ((positions >= 0) & (positions < shape[0] * shape[1])).all()
        is_sorted = in_range and (np.diff(positions) > 0).all()
        require(is_sorted and len(positions) == len(values), "a layer's positions are wrong")
        return sparse.csr_array((values, np.divmod(positions, shape[1])), shape)

    weight = EnclosedMatrix(matrix(record["mid"]), matrix(record["radius"]))
    return Affine(weight, Enclosure(record["bias"], record["bias_radius"]))


def domain_record(domain: Domain) -> Record:
    """A domain in the nearest doubles, but that a radius is never smaller than it was typed."""
    if type(domain) is Ball:
        ball = {"center": domain.center, "radius": _radius(domain), "norm": f"{domain.norm:g}"}
        return {"kind": "ball"} | ball
    if type(domain) is Box:
        return {"kind": "box", "lower": domain.lower, "upper": domain.upper}
    if not isinstance(domain, Clipped) or type(domain) not in (Clipped, Sparse):
        raise InputError(f"a certificate cannot hold the domain {type(domain).__name__}")
    lower, upper = (
        np.where(np.isfinite(limit.mid), limit.mid, end)
        for limit, end in zip(domain.clip, domain.ball.outer, strict=True)
    )
    both = domain_record(domain.ball) | {"kind": "clipped", "lower": lower, "upper": upper}
    is_sparse = isinstance(domain, Sparse)
    return both | {"kind": "sparse", "most": int(domain.max_changed)} if is_sparse else both


def _radius(ball: Ball) -> float:
    is_as_printed = exact_values(ball.typed_radius) == exact_values(as_printed(ball.radius))
    return ball.radius if is_as_printed else float(ball.typed_radius.upper)


def domain_of(record: Record, read: Reading, center: Enclosure | None = None) -> Domain:
    """The domain of a record. `center` is the user's, whose nearest doubles a ball has."""
    if record["kind"] == "box":
        return Box(read(record["lower"]), read(record["upper"]))
    center = read(record["center"]) if center is None else center
    ball = Ball(center, read(record["radius"]), record["norm"])
    if record["kind"] == "ball":
        return ball
    lower = record["lower"]
    upper = record["upper"]
    require(lower.shape == upper.shape == ball.center.shape, "a domain has a wrong size")
    is_inside = (lower <= ball.center) & (ball.center <= upper)
    require(is_inside.all(), "a ball's centre is outside its box")
    of_doubles = Enclosure(ball.center, np.array(ball.radius))
    least = -_limits(-lower, -ball.outer[0], -of_doubles.lower)
    most = _limits(upper, ball.outer[1], of_doubles.upper)
    clip = _finite_read(least, read), _finite_read(most, read)
    if record["kind"] == "clipped":
        return Clipped(ball, clip)
    require(ball.norm != 2, "few inputs can change only in an l-inf ball")
    return Sparse(ball, clip, record["most"])


def _limits(stored: Floats, of_ball: Floats, of_doubles: Floats) -> Floats:
    """The upper ends that cut the ball, and else infinity. A box may repeat the ball's own ends."""
    return np.where((stored >= of_ball) | (stored == of_doubles), np.inf, stored)


def _finite_read(ends: Floats, read: Reading) -> Enclosure:
    return Enclosure(ends, read(np.nan_to_num(ends, posinf=0, neginf=0)).radius)


def clause_record(clause: Clause) -> Record:
    """A clause in the nearest doubles."""
    return {"weights": clause.weights, "offsets": clause.offsets}


def clause_of(record: Record, read: Reading) -> Clause:
    """The clause that a record stands for, in this reading of its numbers."""
    numbers: Any = read(record["weights"]), read(record["offsets"])
    return Clause(*numbers)


def bounds_record(bounds: Sequence[Interval]) -> Record:
    """Neuron bounds, layer by layer, with the method by which the checker derives its own."""
    return {"method": "optimized", "layers": [{"lower": a, "upper": b} for a, b in bounds]}
