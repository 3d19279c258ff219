"""What the public functions of this package share: their keywords, and how a limit ends them."""

from collections.abc import Callable
from typing import Any, TypeVar

from momentsos.errors import InputError
from momentsos.options import Options
from momentsos.runtime.budget import Budget, OutOfTimeError, Stopped
from momentsos.validation import require_known

Answer = TypeVar("Answer")
LIMITS = ("time_limit", "memory_limit")
SOLVER_OPTIONS = ("solver", *LIMITS, "seed")
HIERARCHY_OPTIONS = (
    *("order", "sparsity", "chordal", "cliques", "merge_cliques", "sparse_order", "closure"),
    *("bases", "level", "depth", "subsets", "krivine", "presolve", "memory_limit", "seed"),
)


def checked_options(keywords: dict[str, Any], allowed: tuple[str, ...]) -> Options:
    """Parse some of the keywords of `solve`. Subsets cannot adapt to moments here."""
    require_known(keywords, dict.fromkeys(allowed))
    options = Options.of(keywords)
    if options.subsets == "adaptive" or (options.subsets and options.level is None):
        raise InputError(
            "an SOS program fixes its subsets before it is solved: "
            "give a level, and a rule other than adaptive"
        )
    return options


def cut_short(work: Callable[[], Answer], budget: Budget) -> Answer | Stopped:
    """What the work returns, or why it did not end. Ctrl-C cancels the budget."""
    try:
        return work()
    except OutOfTimeError:
        return Stopped.TIME_LIMIT
    except KeyboardInterrupt:
        budget.cancel()
        return Stopped.INTERRUPTED
