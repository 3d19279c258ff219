"""What surrounds every public function that solves something."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from momentsos.runtime.budget import Budget, current_budget
from momentsos.runtime.interrupts import safe_interrupts
from momentsos.runtime.threads import one_thread_pool


@contextmanager
def running(time_limit: float | None, memory_limit: float | None) -> Iterator[Budget]:
    """Apply these limits, within those of any run that this one is a part of."""
    budget = current_budget().child(time_limit, memory_limit)
    # Overflow shows as a proof that fails or a point that is refused, so it needs no warning.
    with safe_interrupts(), one_thread_pool(), np.errstate(all="ignore"), budget.applied():
        yield budget
