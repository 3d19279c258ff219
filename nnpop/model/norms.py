"""The two norms that inputs are measured in: l2 and l-inf."""

from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.arrays import Floats


def as_norm(norm: Any) -> float:
    """2 or infinity, from a user's number or name."""
    name = str(norm).lower().removesuffix(".0")
    if name not in ("2", "inf"):
        raise InputError(f"the norm must be 2 or inf, not {norm!r}")
    return float(name)


def dual_norm(norm: float) -> float:
    """The norm that measures linear functions: 2 for 2, and 1 for infinity."""
    return 2 if norm == 2 else 1


def steepest(rows: Floats, norm: float) -> Floats:
    """For each row, the vector of norm 1 with which it has the greatest product."""
    if norm != 2:
        return np.where(rows < 0, -1.0, 1.0)
    rows = rows / np.abs(rows).max(axis=-1, keepdims=True).clip(min=1e-300)
    return np.asarray(rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(min=1))
