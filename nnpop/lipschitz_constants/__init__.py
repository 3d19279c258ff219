"""Lipschitz constants."""

from nnpop.lipschitz_constants.api import lipschitz, lipschitz_problem
from nnpop.lipschitz_constants.result import LipschitzResult

__all__ = ["LipschitzResult", "lipschitz", "lipschitz_problem"]
