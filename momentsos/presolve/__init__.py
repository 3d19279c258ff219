"""Proposes the lemmas that prepare a problem. `certify` checks each one and carries it out."""

from momentsos.presolve.steps import presolve

__all__ = ["presolve"]
