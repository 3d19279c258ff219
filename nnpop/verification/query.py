"""What is asked about one region: the signs of its clauses' margins, or the value of one."""

from __future__ import annotations

from dataclasses import dataclass

from nnpop.formulations.margins import ClauseRows
from nnpop.model.domains import Domain
from nnpop.model.models import Model
from nnpop.model.properties import Region
from nnpop.options import SolveKeywords
from nnpop.verification.counterexamples import Replay


@dataclass(frozen=True)
class MarginQuery:
    """It never changes. What is found out about it is kept in a `QueryProgress`."""

    network: Model
    region: Region
    clauses: ClauseRows
    """The network with the region's clauses folded into it."""
    domain: Domain
    """Where the margins are bounded: the region's domain, or a cell of it."""
    keywords: SolveKeywords
    is_decision: bool
    """Whether only the signs are wanted. If not, the region has one clause, of one row."""
    is_recorded: bool
    """Whether the proofs go into a certificate."""
    replay: Replay | None

    @staticmethod
    def of(
        network: Model,
        region: Region,
        keywords: SolveKeywords,
        *,
        is_decision: bool = True,
        is_recorded: bool = False,
        replay: Replay | None = None,
    ) -> MarginQuery:
        """The query about a whole region."""
        clauses = ClauseRows.of(network, region.clauses)
        return MarginQuery(
            network, region, clauses, region.domain, keywords, is_decision, is_recorded, replay
        )

    @property
    def model(self) -> Model:
        """The model whose outputs are the clauses' rows."""
        return self.clauses.model
