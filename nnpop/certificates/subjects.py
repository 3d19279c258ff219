"""Whether a certificate is about the user's network, property and samples."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np

from momentsos.files.layouts import Record, first_difference
from momentsos.rigorous import Enclosure
from nnpop.certificates.claims import UnprovedError
from nnpop.certificates.networks import graph_record, network_record
from nnpop.certificates.records import MARKS, as_printed, clause_record, domain_record
from nnpop.formulations.classification import Labelled
from nnpop.model.graph import Graph
from nnpop.model.models import Model
from nnpop.model.network import Network
from nnpop.model.properties import Property


@dataclass(frozen=True)
class Match:
    """What the certificate's doubles are to the numbers of something that the user gave."""

    noun: str
    is_rounded: bool
    """Whether they are only the nearest doubles."""


def match_network(stored: Model, network: Model) -> Match:
    """The operations must be the same, to the nearest double. For chains, the layers may be."""
    records = network_record(stored), network_record(network)
    place = first_difference(_nearest(records[0]), _nearest(records[1]), "network")
    if place and _is_chain(stored) and _is_chain(network):
        records = _layers_record(stored), _layers_record(network)
        place = first_difference(_nearest(records[0]), _nearest(records[1]), "network")
    if place:
        raise UnprovedError(f"It is about another network: they differ at {place}.")
    return Match("network", first_difference(*records, "network") is not None)


def _is_chain(model: Model) -> TypeGuard[Network]:
    return isinstance(model, Network) and model.is_chain


def _layers_record(network: Network) -> Record:
    return graph_record(Graph.chain(network.sizes[0], network.steps))


def _nearest(record: Any) -> Any:
    return _without(record, lambda name: "radius" in name)


def _without(record: Any, is_left_out: Callable[[str], bool]) -> Any:
    if isinstance(record, list):
        return [_without(entry, is_left_out) for entry in record]
    if isinstance(record, dict):
        kept = (name for name in record if not is_left_out(name))
        return {name: _without(record[name], is_left_out) for name in kept}
    return record


def match_property(claim: Record, prop: Property) -> Match:
    """The regions and their clauses must be the same, to the nearest double, and in one order."""
    stored = [[region["domain"], region["clauses"]] for region in claim.get("regions", [])]
    given = [
        [domain_record(region.domain), list(map(clause_record, region.clauses))]
        for region in prop.regions
    ]
    closed = _without(given, MARKS.__contains__)  # a claim about those covers their interiors
    is_other = all(first_difference(stored, each, "regions") for each in (given, closed))
    if claim["kind"] != "unsat" or is_other:
        raise UnprovedError("It is about another property.")
    numbers: list[Enclosure] = []
    for region in prop.regions:
        numbers += region.domain.typed_numbers
        numbers += [part for clause in region.clauses for part in clause.typed_numbers]
    return Match("property", any(each.radius.any() for each in numbers))


def match_samples(claim: Record, data: Labelled) -> Match:
    """Each record must have the input and the label of the sample at its index."""
    if claim["kind"] != "robust":
        raise UnprovedError("It is not about samples.")
    for record in claim["samples"]:
        index = record["index"]
        if index >= len(data.points):
            raise UnprovedError(f"It names sample {index}, and the data has {len(data.points)}.")
        if not np.array_equal(record["domain"].get("center"), data.points[index].mid):
            raise UnprovedError(f"It is about other data: its sample {index} is another input.")
        if record["label"] != data.classes[index]:
            raise UnprovedError(f"It is about other data: its sample {index} has another label.")
    points = (data.points[record["index"]] for record in claim["samples"])
    return Match("data", any((each.radius > as_printed(each.mid).radius).any() for each in points))
