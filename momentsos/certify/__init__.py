"""Checks certificates. Trusts no solver and no presolve step."""

from momentsos.certify.derivation import Derivation, check

__all__ = ["Derivation", "check"]
