"""Importing this declares every kind of step, so that each can be found by its name in a file."""

from momentsos.proof import lemmas
from momentsos.proof.trees import elimination, linear, quadratic, relaxed, splits

__all__ = ["elimination", "lemmas", "linear", "quadratic", "relaxed", "splits"]
