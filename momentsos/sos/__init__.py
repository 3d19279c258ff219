"""SOS programs, certificates of emptiness, and the test for a sum of squares."""

from momentsos.sos.calculus import derivative, substitute
from momentsos.sos.emptiness import EmptinessResult, prove_empty
from momentsos.sos.membership import SosAnswer, is_sos
from momentsos.sos.program import SosProgram
from momentsos.sos.result import SosResult, SosStatus

__all__ = [
    "EmptinessResult",
    "SosAnswer",
    "SosProgram",
    "SosResult",
    "SosStatus",
    "derivative",
    "is_sos",
    "prove_empty",
    "substitute",
]
