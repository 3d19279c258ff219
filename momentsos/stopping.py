"""Why a computation ended."""

from enum import StrEnum


class Stopped(StrEnum):
    CONVERGED = "converged"
    TIME_LIMIT = "time limit"
    STALLED = "stalled"
    MEMORY = "memory"
    INTERRUPTED = "interrupted"
