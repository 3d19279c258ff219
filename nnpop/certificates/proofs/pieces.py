"""Proofs in fractions that no input meets a clause, though some may touch it."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from momentsos.arrays import Floats
from momentsos.proof.schema import require
from momentsos.runtime.budget import checkpoint
from nnpop.certificates.proofs.base import MarginProof, Premises
from nnpop.formulations.linear_pieces import LinearPieces, System
from nnpop.formulations.margins import TOUCHING

SPLIT = ""
_HEXADECIMALS = re.compile("[0-9a-f ]+")


def as_step(multipliers: Any) -> str:
    """Fractions of at least 0, scaled to whole numbers, in hexadecimal."""
    scale = math.lcm(*(each.denominator for each in multipliers))
    return " ".join(f"{int(each * scale):x}" for each in multipliers)


@dataclass(frozen=True)
class ByPieces(MarginProof, name="linear pieces"):
    """Multipliers that refute a clause's outline, or its system on every linear piece."""

    clause: int
    is_outline: bool
    steps: tuple[str, ...]
    """The tree of pieces, depth first, with the side past a kink first: `SPLIT`, or multipliers."""

    def verify(self, premises: Premises) -> Floats:
        """The margin `TOUCHING` for that clause."""
        network, clauses = premises.clauses.unfolded
        require(self.clause < len(clauses), "a proof is about a clause that does not exist")
        pieces = LinearPieces.of(network, premises.domain, clauses[self.clause])
        require(pieces is not None, "A proof in fractions needs exact numbers")
        assert pieces is not None
        if self.is_outline:
            require(len(self.steps) == 1, "an outline takes one set of multipliers")
            _require_refuted(pieces.outline(), self.steps[0])
            return premises.margins({self.clause: TOUCHING})
        require(pieces.can_be_listed, "The network's linear pieces cannot be listed")
        paths: list[tuple[bool, ...]] = [()]
        for step in self.steps:
            checkpoint()
            require(bool(paths), "a proof has more steps than pieces")
            path = paths.pop()
            if step == SPLIT:
                paths += [(*path, False), (*path, True)]
            else:
                _require_refuted(pieces.piece(path)[0], step)
        require(not paths, "The pieces do not cover the domain")
        return premises.margins({self.clause: TOUCHING})


def _require_refuted(system: System | None, step: str) -> None:
    require(bool(_HEXADECIMALS.fullmatch(step)), "some multipliers are not whole numbers")
    multipliers = np.array([int(word, 16) for word in step.split()], dtype=object)
    is_refuted = system is not None and system.is_refuted_by(multipliers)
    require(is_refuted, "The multipliers of a linear piece do not refute it")
