"""Whether a certificate is about the user's network, property and samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from momentsos.files.layouts import Record, first_difference
from momentsos.rigorous import Enclosure
from nnpop.certificates.claims import UnprovedError
from nnpop.certificates.records import as_printed, clause_record, domain_record, network_record
from nnpop.formulations.classification import Labelled
from nnpop.model.models import Model
from nnpop.model.properties import Property


@dataclass(frozen=True)
class Match:
    """What the certificate's doubles are to the numbers of something that the user gave."""

    noun: str
    is_rounded: bool
    """Whether they are only the nearest doubles."""


def match_network(stored: Record, network: Model) -> Match:
    """The weights must be the same, to the nearest double."""
    given = network_record(network)
    if place := first_difference(_nearest(stored), _nearest(given), "network"):
        raise UnprovedError(f"It is about another network: they differ at {place}.")
    return Match("network", first_difference(stored, given, "network") is not None)


def _nearest(record: Any) -> Any:
    if isinstance(record, list):
        return list(map(_nearest, record))
    if isinstance(record, dict):
        return {name: _nearest(part) for name, part in record.items() if "radius" not in name}
    return record


def match_property(claim: Record, prop: Property) -> Match:
    """The regions and their clauses must be the same, to the nearest double, and in one order."""
    stored = [[region["domain"], region["clauses"]] for region in claim.get("regions", [])]
    given = [
        [domain_record(region.domain), list(map(clause_record, region.clauses))]
        for region in prop.regions
    ]
    if claim["kind"] != "unsat" or first_difference(stored, given, "regions"):
        raise UnprovedError("It is about another property.")
    numbers: list[Enclosure] = []
    for region in prop.regions:
        numbers += region.domain.typed_numbers
        numbers += [clause.typed_weights for clause in region.clauses]
        numbers += [clause.typed_offsets for clause in region.clauses]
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
