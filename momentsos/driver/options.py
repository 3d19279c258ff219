"""The options of `solve` and `relax`, validated once."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from momentsos.algebra.monomials import MAX_DEGREE
from momentsos.errors import InputError
from momentsos.model.result import Progress
from momentsos.sdp import SOLVERS

DEFAULT_TIME_LIMIT = 60.0


@dataclass(frozen=True)
class Options:
    order: int | None = None
    """Solve exactly this relaxation. By default the order rises while the gap is open."""
    solver: str = "auto"
    time_limit: float | None = None
    """Seconds. By default 60 when the relaxation is chosen automatically, and else none."""
    memory_limit: float | None = None
    """Gigabytes that a relaxation may be estimated to need. By default 80% of the machine's."""
    presolve: bool = True
    """False neither scales the variables nor adds a constraint."""
    minimizers: str = "any"
    """With "all", the order rises until the list of minimisers is complete."""
    gap_tolerance: float = 1e-5
    """The status is `optimal` once abs(value - bound) / max(1, abs(value)) is this small."""
    feasibility_tolerance: float = 1e-8
    """How far a point may violate a constraint; less for one whose coefficients are below 1."""
    seed: int = 0
    progress: Callable[[Progress], None] | None = None
    """Called about once a second on long runs."""

    @staticmethod
    def of(keywords: dict[str, Any]) -> "Options":
        known = [option.name for option in fields(Options)]
        for name in keywords.keys() - known:
            raise InputError(f"unknown option {name!r}; the options are {', '.join(known)}")
        return Options(**keywords)

    def __post_init__(self) -> None:
        self._require_whole("order", 1, MAX_DEGREE // 2, optional=True)
        self._require_whole("seed", 0, 2**63)
        self._require_choice("solver", SOLVERS)
        self._require_choice("minimizers", ("any", "all"))
        self._require_choice("presolve", (True, False))
        for name in ("time_limit", "memory_limit"):
            if getattr(self, name) is not None:
                self._require_positive(name, math.inf)
        for name in ("gap_tolerance", "feasibility_tolerance"):
            self._require_positive(name, 1.0)
        if self.progress is not None and not callable(self.progress):
            raise InputError(f"progress must be a function, not {self.progress!r}")

    def _require_whole(self, name: str, least: int, most: int, *, optional: bool = False) -> None:
        value = getattr(self, name)
        if value is None and optional:
            return
        if not isinstance(value, Integral) or not least <= int(value) <= most:
            raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}")

    def _require_positive(self, name: str, most: float) -> None:
        value, is_number = getattr(self, name), isinstance(getattr(self, name), Real)
        if not is_number or not (
            0 < value <= min(most, sys.float_info.max) or value == most
        ):
            limit = "" if math.isinf(most) else f" of at most {most:g}"
            raise InputError(f"{name} must be a positive number{limit}, not {value!r}")

    def _require_choice(self, name: str, choices: tuple[object, ...]) -> None:
        if (value := getattr(self, name)) not in choices:
            raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")

    @property
    def is_automatic(self) -> bool:
        return self.order is None

    @property
    def seconds(self) -> float:
        if self.time_limit is not None:
            return self.time_limit
        return DEFAULT_TIME_LIMIT if self.is_automatic else math.inf
