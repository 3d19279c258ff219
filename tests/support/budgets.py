"""Budgets on a clock that stands still."""

import itertools

from momentsos.runtime.budget import Budget


def expired():
    """A budget whose clock has jumped far past its end."""
    readings = itertools.chain([0.0], itertools.repeat(100.0))
    return Budget(1, clock=lambda: next(readings))
