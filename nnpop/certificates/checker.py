"""Checking a certificate from the network up."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import momentsos as ms
from momentsos.files.container import read_versioned
from momentsos.files.layouts import Record, require_layout
from momentsos.files.text import FilePath, reading
from momentsos.model.summary import Summarized
from momentsos.proof.arithmetics import ARITHMETICS
from momentsos.proof.check import ARITHMETIC_NAMES
from momentsos.proof.schema import InvalidCertificateError
from momentsos.rigorous import Enclosure
from momentsos.runtime.budget import OutOfTimeError, without_deadline
from momentsos.runtime.run import running
from momentsos.validation import require_choice, require_limits
from nnpop.certificates.claims import CLAIM, CLAIMS, VERSION, Subject, UnprovedError, with_proofs
from nnpop.certificates.networks import NETWORK, network_of
from nnpop.certificates.proofs.polynomial import Rechecks
from nnpop.certificates.records import as_printed
from nnpop.certificates.subjects import Match, match_network, match_property, match_samples
from nnpop.certificates.version1 import upgraded
from nnpop.certificates.written_out import written_out
from nnpop.formulations.classification import Labelled, as_classifier, labelled, with_scaling
from nnpop.formulations.margins import require_fitting
from nnpop.model.domains import Domain
from nnpop.model.input_clip import is_within_limits
from nnpop.model.models import Model
from nnpop.model.properties import Property
from nnpop.model.source import Clipping
from nnpop.readers import ModelLike, as_model, as_model_for, read_property
from nnpop.readers.samples import read_stated_samples


@dataclass(frozen=True, repr=False)
class CheckResult(Summarized):
    """What `check` found. It is true if the certificate's claim is proved."""

    valid: bool
    statement: str
    bound: float | None
    """The one that is claimed for a Lipschitz constant or a maximum."""
    network: Model
    arithmetic: str | None
    """Of the proofs: "exact" if all were, else "floating". None if none was reached."""
    message: str
    seconds: float
    function: str
    """What the claim is about. Only a network that was given can tell that those are logits."""

    def __bool__(self) -> bool:
        return self.valid

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON can hold them, with the network in words."""
        return vars(self) | {"network": repr(self.network)}

    def summary_rows(self) -> list[tuple[str, str]]:
        """The labels and texts of the printed summary."""
        rows = [("certificate", "valid" if self.valid else "REJECTED")]
        rows.append(("proved" if self.valid else "not proved", self.statement))
        rows.append(("network", repr(self.network)))
        rows.append(("about", self.function))
        if self.arithmetic:
            rows.append(("problems", f"stated again in {ARITHMETIC_NAMES['floating']}"))
            rows.append(("proofs", f"checked in {ARITHMETIC_NAMES[self.arithmetic]}"))
        rows.append(("time", f"{self.seconds:.2f} s"))
        if self.message:
            rows.append(("note", self.message))
        return rows


@dataclass(frozen=True)
class _Attempt:
    """One try at proving a claim, for one subject."""

    statement: str
    bound: float | None
    failure: str
    """Empty if the claim is proved."""
    arithmetics: set[str | None]
    notes: list[str]


def check(
    certificate: FilePath,
    *,
    arithmetic: str = "auto",
    network: ModelLike | None = None,
    property: FilePath | Property | None = None,
    others: Mapping[str, ModelLike] | None = None,
    data: FilePath | tuple[Any, Any] | None = None,
    labels: FilePath | None = None,
    mean: Any = None,
    std: Any = None,
    memory_limit: float | None = None,
) -> CheckResult:
    """Prove a file's claim afresh, for the `network`, `property` and `data`, if they are given.

    `data` is a pair (x, y), or a file that `read_samples` reads with `labels`. `mean` and `std` are
    those of `certify`, and go with `network`. `others` is that of `verify`. `arithmetic` is that of
    `momentsos.recheck`, but "auto" is exact only for small proofs. A check that would take more
    than `memory_limit` gigabytes is refused.
    """
    start = time.perf_counter()
    require_choice("arithmetic", arithmetic, ARITHMETICS)
    require_limits(None, memory_limit)
    if network is None and (mean is not None or std is not None):
        raise ms.InputError("mean and std go with the network that they were given for")
    if others and (network is None or property is None):
        raise ms.InputError("other networks go with the first network and the property")
    prop = property if isinstance(property, Property | None) else read_property(property)
    with running(None, memory_limit) as budget:
        with without_deadline():
            with reading(certificate) as file:
                version, content = read_versioned(file, "network")
                stored, claim = _restored(version, content)
            if network is not None and prop is not None:
                network = as_model_for(prop, network, others)
            network = None if network is None else _given(network, stored, data)
            if network is not None and version < VERSION:
                network = written_out(network)
            samples = _samples(data, labels, network or stored)
            network = network and _as_run(network, stored, claim, samples, mean, std)
        with reading(certificate), budget.applied():  # reading alone would lift the deadline
            subject, found = _checked(claim, stored, network, prop, samples, arithmetic)
    used = (name for name in ("floating", "exact") if name in found.arithmetics)
    return CheckResult(
        valid=not found.failure,
        statement=found.statement,
        bound=found.bound,
        network=stored,
        arithmetic=next(used, None),
        message=" ".join(filter(None, dict.fromkeys([found.failure, *found.notes]))),
        seconds=time.perf_counter() - start,
        function=subject.network.source.function,
    )


def _restored(version: int, content: Any) -> tuple[Model, Record]:
    """The network, and the claim with its proofs."""
    if version < VERSION:
        network, claim = upgraded(content)
        return network_of(network), claim
    require_layout(content, {"network": NETWORK, "claim": CLAIM}, "content")
    return network_of(content["network"]), with_proofs(content["claim"])


def _given(network: ModelLike, stored: Model, data: Any) -> Model:
    """A PyTorch module takes the shape of the samples, or else a flat input."""
    if isinstance(data, tuple | list) and len(data) == 2 and np.ndim(data[1]):
        return as_model(network, samples=data[0])
    return as_model(network, np.zeros(stored.sizes[0]))


def _samples(data: Any, labels: FilePath | None, network: Model) -> Labelled | None:
    is_pair = isinstance(data, tuple | list) and len(data) == 2
    if labels is not None and (data is None or is_pair):
        raise ms.InputError("labels goes with a file of samples as data")
    if data is None:
        return None
    x, y = data if is_pair else read_stated_samples(data, labels, network=network)
    return labelled(network, x, y, None)


def _as_run(
    network: Model, stored: Model, claim: Record, samples: Labelled | None, mean: Any, std: Any
) -> Model:
    """The user's network as a certificate holds it: for samples, it may end at the logits."""
    if claim["kind"] == "robust" and len(stored.activations) < len(network.activations):
        network = as_classifier(network)
    inputs = network.sizes[0]
    shape = samples.shape if samples else network.source.sample_shape((inputs,), inputs)
    return with_scaling(network, shape, mean, std)


def _checked(
    claim: Record,
    stored: Model,
    network: Model | None,
    prop: Property | None,
    samples: Labelled | None,
    arithmetic: str,
) -> tuple[Subject, _Attempt]:
    """For the numbers that were meant. If that fails, say whether it holds for their doubles."""
    of_doubles = Subject(stored, Enclosure.exact)
    matches: list[Match] = []
    clipping = network.source.clipping if network else None
    if clipping and (stored.sizes != clipping.rest.sizes or claim["kind"] == "jacobian"):
        clipping = None
    network = clipping.rest if clipping else network
    meant = Subject(network or stored, as_printed, prop, samples)
    try:
        if network is not None:
            matches.append(match_network(stored, network))
        if prop is not None:
            matches.append(match_property(claim, prop))
            require_fitting(network or stored, prop)
        if samples is not None:
            matches.append(match_samples(claim, samples))
        if clipping:
            _require_unclipped(clipping, CLAIMS[claim["kind"]](meant, claim).domains)
    except UnprovedError as error:
        stated = CLAIMS[claim["kind"]](of_doubles, claim)
        return of_doubles, _Attempt(
            stated.statement(stated.bound), stated.bound, str(error), set(), []
        )
    rounded = " and ".join(match.noun for match in matches if match.is_rounded)
    difference = f"The certificate's doubles are not the decimals of your {rounded}"
    found = _attempt(meant, claim, arithmetic)
    if not found.failure:
        notes = [f"{difference}, but its proofs hold for those too."] if rounded else []
        return meant, replace(found, notes=notes + found.notes)
    plain = _attempt(of_doubles, claim, arithmetic)
    if plain.failure:
        return meant, found
    if rounded:
        failure = f"{difference}. It holds for the doubles, and is not proved for those decimals."
        return meant, replace(found, failure=failure, notes=[])
    note = "It is about the file's doubles, and is not proved for the decimals that they print as."
    return meant, replace(plain, statement=found.statement, notes=[note, *plain.notes])


def _require_unclipped(clipping: Clipping, domains: list[Domain | None]) -> None:
    """A claim about what follows the clipping holds where that changes nothing.

    So does a Lipschitz bound over all inputs, as clipping is 1-Lipschitz.
    """
    if not all(domain is None or is_within_limits(clipping, domain) for domain in domains):
        raise UnprovedError("It is about another network: one that does not clip its inputs.")


def _attempt(subject: Subject, record: Record, arithmetic: str) -> _Attempt:
    claim = CLAIMS[record["kind"]](subject, record)
    rechecks = Rechecks(arithmetic)
    bound = claim.bound
    failure = ""
    try:
        with rechecks.applied(), np.errstate(all="ignore"):
            bound = claim.verify()
    except (UnprovedError, InvalidCertificateError) as error:
        failure = f"{str(error)[:1].upper()}{str(error)[1:].removesuffix('.')}."
    except OutOfTimeError:
        failure = "The time ran out before the check had ended."
    arithmetics = {used for used, _ in rechecks.results} or {None if failure else "floating"}
    notes = [message for _, message in rechecks.results]
    return _Attempt(claim.statement(bound), bound, failure, arithmetics, notes)
