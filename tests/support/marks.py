"""Marking some of a test's parameters, so that the others stay in the quick run."""

import pytest


def slow(*values):
    """Each value as a parameter with the mark `slow`."""
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]
