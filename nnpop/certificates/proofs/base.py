"""What a proof about a network is.

A proof is a frozen dataclass of a subclass here, declared with the name that it has in a file. Its
fields are annotated with the types of `momentsos.proof.schema`, or hold other proofs. Whatever they
hold, `verify` gives only bounds that are true, or raises InvalidCertificateError.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeAlias, TypeVar

import numpy as np

from momentsos.arrays import Floats
from momentsos.rigorous import Enclosure
from nnpop.formulations.lipschitz_query import LipschitzQuery, Part
from nnpop.formulations.margins import ClauseRows
from nnpop.model.domains import Domain
from nnpop.model.intervals import Interval
from nnpop.model.models import Model

KINDS: dict[str, type[Proof]] = {}
"""Every class of proof that has been imported, by its stored name."""


class Proof(ABC):
    """A released kind keeps its name, its fields and their meaning."""

    stored_name: ClassVar[str]

    def __init_subclass__(cls, name: str | None = None, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if name is not None:
            assert name not in KINDS, f"two kinds of proof are called {name}"
            cls.stored_name = name
            KINDS[name] = cls


P = TypeVar("P", bound=Proof)
Offered: TypeAlias = P | Callable[[], P]
"""A proof, or a function that builds it. That is called only if a certificate needs the proof."""


def built(offered: Offered[P]) -> P:
    """The proof that was offered."""
    return offered() if callable(offered) else offered


class BoundsProof(Proof):
    """A proof of neuron bounds."""

    @abstractmethod
    def verify(self, model: Model, domain: Domain, known: Sequence[Interval]) -> list[Interval]:
        """Bounds on what each hidden layer receives, and last on the outputs.

        `known` are such bounds that are proved already, or empty. The caller intersects the two.
        """


@dataclass(frozen=True)
class Premises:
    """What a proof of margins is about, and what it may take for granted."""

    clauses: ClauseRows
    domain: Domain
    bounds: Sequence[Interval] = ()
    """Proved on the domain, for the hidden layers and last for the rows. It may be empty."""

    @property
    def model(self) -> Model:
        """The model whose outputs are the clauses' rows."""
        return self.clauses.model

    def on(self, cell: Domain) -> Premises:
        """The same on a part of the domain. The caller must see that its cells cover the domain."""
        return replace(self, domain=cell)

    def margins(self, proved: Mapping[int, float] | None = None) -> Floats:
        """A margin for each clause: the one given, and otherwise minus infinity."""
        margins = np.full(len(self.clauses.sizes), -np.inf)
        for clause, margin in (proved or {}).items():
            margins[clause] = margin
        return margins


class MarginProof(Proof):
    """A proof of lower bounds on the margins of some clauses."""

    @abstractmethod
    def verify(self, premises: Premises) -> Floats:
        """A lower bound on each clause's margin; minus infinity for those that it is not about."""


class QuadraticProof(Proof):
    """A proof of an upper bound on linear @ y + y @ matrix @ y, over the outputs y on a domain."""

    @abstractmethod
    def verify(self, model: Model, domain: Domain, linear: Enclosure, matrix: Enclosure) -> float:
        """That bound."""


class LipschitzProof(Proof):
    """A proof of upper bounds on some parts of a Lipschitz constant."""

    @abstractmethod
    def verify(self, query: LipschitzQuery) -> Mapping[Part, float]:
        """An upper bound for each part that it is about.

        It may use `query.bounds` and `query.slopes`, for which a certificate has its own proof.
        """
