"""The norms that changes are measured in: l1, l2 and l-inf."""

import math
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats


def as_norm(norm: Any) -> float:
    """2 or infinity, from a user's number or name. These are the norms of balls."""
    return _among(norm, ("2", "inf"), "the norm")


def as_any_norm(norm: Any, what: str = "the norm") -> float:
    """1, 2 or infinity, from a user's number or name."""
    return _among(norm, ("1", "2", "inf"), what)


def _among(norm: Any, names: tuple[str, ...], what: str) -> float:
    name = str(norm).lower().removesuffix(".0")
    if name not in names:
        raise InputError(f"{what} must be {', '.join(names[:-1])} or {names[-1]}, not {norm!r}")
    return float(name)


def dual_norm(norm: float) -> float:
    """The norm that measures linear functions: 2 for 2, and 1 and infinity for each other."""
    return {1: math.inf, 2: 2, math.inf: 1}[norm]


def steepest(rows: Floats, norm: float) -> Floats:
    """For each row, the vector of norm 1 with which it has the greatest product."""
    if norm == 2:
        rows = rows / np.abs(rows).max(axis=-1, keepdims=True).clip(min=1e-300)
        return np.asarray(rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(min=1))
    signs = np.where(rows < 0, -1.0, 1.0)
    if norm == 1:
        largest = np.abs(rows).argmax(axis=-1, keepdims=True)
        return np.where(np.arange(rows.shape[-1]) == largest, signs, 0.0)
    return signs
