"""The ways in which the exact check ends without a proof."""


class RefutedError(Exception):
    """A step of the proof is wrong."""


class UndecidedError(Exception):
    """A step was neither proved nor found to be wrong."""


class TooSlowError(UndecidedError):
    """The next step is estimated to cost more than is left of the budget."""


def require(holds: object, complaint: str) -> None:
    """Raise RefutedError with this complaint unless the condition holds."""
    if not holds:
        raise RefutedError(complaint)
