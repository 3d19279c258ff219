"""Outer sets of a network's outputs over a domain."""

from nnpop.reachability.api import reach
from nnpop.reachability.result import ReachResult

__all__ = ["ReachResult", "reach"]
