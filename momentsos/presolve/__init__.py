"""Proposes the lemmas that prepare a problem. The derivation checks each one and carries it out."""

from momentsos.presolve.steps import Presolve

__all__ = ["Presolve"]
