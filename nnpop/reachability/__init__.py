"""Outer sets of a network's outputs over a domain."""

from nnpop.reachability.api import closed_loop, reach
from nnpop.reachability.result import ReachResult

__all__ = ["ReachResult", "closed_loop", "reach"]
