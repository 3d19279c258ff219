"""Whether to do a small job in a slower way, and so spare the loading of a large package.

The two ways differ in their last digits. A Python call gives the same result whatever came before
it, so it always takes the package. A command is one run in a process of its own, and may choose.
"""

import sys

_LOADING_SECONDS = {"numba": 0.4, "scipy.optimize": 0.1}

_allowed_seconds: dict[str, float] = {}


def begin_command() -> None:
    """Say that this process runs one command, and then ends."""
    _allowed_seconds.update(_LOADING_SECONDS)


def spares(package: str, seconds: float) -> bool:
    """Whether a job of that estimated time should do without it. If so, its time is counted."""
    if seconds >= _allowed_seconds.get(package, 0.0) or package in sys.modules:
        return False
    _allowed_seconds[package] -= seconds
    return True
