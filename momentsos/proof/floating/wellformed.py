"""Refusing certificates whose data are not what the arithmetic of a proof assumes.

NumPy would happily compute in a narrower or an unsigned type, and round or wrap in silence.
"""

import numpy as np

from momentsos.arrays import Bools, Ints
from momentsos.proof import certificate as parts

_INDICES, _NUMBERS = (np.int64, 1), (np.float64, 1)
LAYOUTS: dict[type, dict[str, tuple[type, int]]] = {
    parts.TwoValued: {"equalities": _INDICES},
    parts.Epigraph: {"inequalities": _INDICES, "variables": _INDICES},
    parts.Elimination: {"equalities": _INDICES, "variables": _INDICES},
    parts.Digits: {"variables": _INDICES},
    parts.Selection: {"inequalities": _INDICES, "equalities": _INDICES},
    parts.Cutoff: {"value": _NUMBERS},
    parts.Box: {"lower": _NUMBERS, "upper": _NUMBERS},
    parts.LinearNarrowing: {
        "sides": _INDICES,
        "bounds": _NUMBERS,
        "owners": _INDICES,
        "constraints": _INDICES,
        "weights": _NUMBERS,
    },
    parts.Narrowing: {"sides": _INDICES, "bounds": _NUMBERS},
    parts.Rescaling: {"shift": _NUMBERS, "scale": _NUMBERS},
    parts.BoundProducts: {"kept": _INDICES, "variables": _INDICES},
    parts.LinearBounds: {"kept": _INDICES, "variables": _INDICES},
    parts.Products: {"pairs": (np.int64, 2)},
    parts.SpinCuts: {
        "is_cycle": (np.bool_, 1),
        "lengths": _INDICES,
        "nodes": _INDICES,
        "signs": _INDICES,
    },
    parts.Squares: {
        "constraints": (np.int64, 2),
        "bases": (np.int64, 3),
        "factors": (np.float64, 3),
    },
    parts.Multiples: {
        "equalities": _INDICES,
        "bases": (np.int64, 3),
        "coefficients": (np.float64, 2),
    },
}
"""The type and the number of axes of each array."""


class InvalidCertificateError(Exception):
    """A step of a certificate does not hold."""


def require(holds: bool | np.bool_ | Bools, what: str) -> None:
    if not np.all(holds):
        raise InvalidCertificateError(what)


def require_within(numbers: Ints, least: int, end: int) -> None:
    require((numbers >= least) & (numbers < end), "an index is out of range")


def require_array(array: object, dtype: type, axes: int) -> None:
    is_plain = type(array) is np.ndarray and array.dtype == dtype and array.ndim == axes
    require(is_plain, f"expected a plain array of {dtype.__name__} with {axes} axes")


def require_layout(part: object) -> None:
    require(type(part) in LAYOUTS, f"a certificate cannot hold a {type(part).__name__}")
    for name, layout in LAYOUTS[type(part)].items():
        require_array(getattr(part, name), *layout)
