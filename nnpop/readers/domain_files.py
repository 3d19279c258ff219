"""A set of inputs in a JSON file, such as the one that `nnpop reach --json` prints."""

import json
from decimal import Decimal
from typing import Any

import numpy as np

from momentsos import InputError
from momentsos.files.text import FilePath, content_lines, reading
from nnpop.model.domains import Box, Domain
from nnpop.model.ellipsoids import Ellipsoid
from nnpop.model.polytopes import Polytope

_MOST_DIGITS = 1000
_ENDS = {"lower", "upper"}


def read_domain(path: FilePath) -> Domain:
    """An ellipsoid of `Q` and `q`, a polytope of `A` and `b`, or a box of `lower` and `upper`.

    A polytope may have those two as well. Other fields, and any that are null, are ignored.
    """
    with reading(path) as file:
        text = "\n".join(line for _, line in content_lines(file, (), ""))
        try:
            whole = json.loads(text, parse_float=_number)
        except (ValueError, RecursionError) as error:
            raise InputError(f"a domain's file must be JSON: {error}") from None
        given = whole if isinstance(whole, dict) else {}
        fields = {name: value for name, value in given.items() if value is not None}
        for name in fields.keys() - _ENDS:
            # A polytope would be read without those ends.
            if (meant := name.strip().lower()) in _ENDS:
                raise InputError(f"the field {name!r} must be written {meant!r}")
        if {"Q", "q"} <= fields.keys() and "A" not in fields:
            return Ellipsoid(fields["Q"], fields["q"])
        if {"A", "b"} <= fields.keys() and "Q" not in fields:
            ends = fields.get("lower", -np.inf), fields.get("upper", np.inf)
            return Polytope(fields["A"], fields["b"], *ends)
        if fields.keys() >= _ENDS and not fields.keys() & {"Q", "q", "A", "b"}:
            return Box(fields["lower"], fields["upper"])
        raise InputError("a domain's file needs the fields Q and q, or A and b, or lower and upper")


def _number(text: str) -> Any:
    """A double where the text is how that prints, and else the decimal."""
    double = float(text)
    if repr(double) == text or not np.isfinite(double):
        return double
    if len(text) > _MOST_DIGITS or Decimal(text).adjusted() < -_MOST_DIGITS:
        raise InputError(f"{text[:30]} has too many digits, or is too small")
    return Decimal(text)
