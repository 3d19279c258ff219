"""The options of `solve` and `relax`, validated once."""

import math
import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from momentsos.algebra.monomials import MAX_DEGREE
from momentsos.algebra.table import MAX_VARIABLES
from momentsos.errors import InputError
from momentsos.linalg.devices import DEVICES, device_named
from momentsos.results.result import Progress, Result
from momentsos.sdp import SOLVERS, require_installed
from momentsos.sparsity.chordal import EXTENSIONS
from momentsos.sparsity.rules import RULES
from momentsos.sparsity.site import PerSite, Rule

DEFAULT_TIME_LIMIT = 60.0
SPARSITIES = ("auto", "dense", "correlative", "term", "both")
CLOSURES = ("chordal", "block")
SUBSETS = (*RULES, "adaptive")


@dataclass(frozen=True)
class Options:
    order: int | None = None
    """Solve exactly this relaxation. By default the order rises while the gap is open."""
    sparsity: str = "auto"
    """ "dense", "correlative" (cliques of variables), "term" (graphs on monomials) or "both"."""
    chordal: str = "min-degree"
    """How graphs are made chordal: "min-degree", "min-fill" or "maximal"."""
    cliques: Any = None
    """Lists of variables, to be used as the cliques."""
    merge_cliques: bool | None = None
    """Unite cliques where that is estimated to be quicker. By default only with sparsity "auto"."""
    sparse_order: int | None = None
    """The number of steps of the term-sparsity hierarchy."""
    closure: str = "chordal"
    """How a term graph is completed: "chordal", or "block" for whole components."""
    bases: Any = None
    """Lists of monomials, to be used as the moment blocks."""
    level: PerSite | None = None
    """Variables in a subset that goes up one order: a number, or a function of the site."""
    depth: PerSite = 1
    """Subsets for each site."""
    subsets: str | Rule | None = None
    """The name of a rule, "adaptive", or a function from a site to its subsets."""
    rounds: int | None = None
    """At most this many rounds of choosing subsets."""
    products: bool = False
    """At order 1, add the products of linear constraints and bounds that the moments violate."""
    krivine: int | None = None
    """Solve the linear program of products of constraints up to this degree, and no SDP."""
    solver: str = "auto"
    device: str = "cpu"
    """With "cuda", the built-in solvers work on a GPU. The proof is checked on the CPU."""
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
    target: float | None = None
    """Stop as soon as the proved bound is better than this."""
    points: bool = True
    """False looks for no feasible point, and gives the bound alone."""
    start: Result | None = None
    """Of a problem with the same constraints. `arrow` starts from its multipliers."""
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
        self._require_whole("krivine", 1, MAX_DEGREE, optional=True)
        self._require_whole("seed", 0, 2**63)
        for name in ("sparse_order", "rounds"):
            self._require_whole(name, 1, 10**6, optional=True)
        for name in ("level", "depth"):
            if not callable(getattr(self, name)) or self.subsets == "adaptive":
                self._require_whole(name, 0, MAX_VARIABLES, optional=name == "level")
        if self.subsets is not None and not callable(self.subsets):
            self._require_choice("subsets", SUBSETS)
        self._require_choice("sparsity", SPARSITIES)
        self._require_choice("chordal", EXTENSIONS)
        self._require_choice("closure", CLOSURES)
        self._require_choice("merge_cliques", (True, False, None))
        self._require_consistent()
        self._require_choice("solver", SOLVERS)
        require_installed(self.solver)
        self._require_choice("device", DEVICES)
        device_named(self.device)
        self._require_choice("minimizers", ("any", "all"))
        for name in ("presolve", "points", "products"):
            self._require_choice(name, (True, False))
        if self.target is not None and not (
            isinstance(self.target, Real) and abs(self.target) <= sys.float_info.max
        ):
            raise InputError(f"target must be a finite number, not {self.target!r}")
        for name in ("time_limit", "memory_limit"):
            if getattr(self, name) is not None:
                self._require_positive(name, math.inf)
        for name in ("gap_tolerance", "feasibility_tolerance"):
            self._require_positive(name, 1.0)
        if not isinstance(self.start, Result | None):
            raise InputError(f"start must be the result of a solve, not {self.start!r}")
        if self.progress is not None and not callable(self.progress):
            raise InputError(f"progress must be a function, not {self.progress!r}")

    def _require_consistent(self) -> None:
        others = self.order, self.level, self.subsets, self.bases
        if self.krivine is not None and (
            any(given is not None for given in others) or self.structure in ("term", "both")
        ):
            raise InputError("krivine goes with no order, level, subsets, bases or term sparsity")
        if self.level is None and self.subsets not in (None, "adaptive", "multi-order"):
            raise InputError("these subsets need a level")
        if self.level is None and self.depth != 1:
            raise InputError("depth goes with a level")
        if self.products and (
            self.order != 1
            or self.has_rule
            or self.bases is not None
            or self.structure not in ("auto", "dense")
        ):
            raise InputError("products goes with order 1, dense, and with no level or bases")
        if (
            self.rounds is not None
            and not self.products
            and (self.level, self.subsets) == (None, None)
        ):
            raise InputError("rounds goes with a level, with subsets or with products")
        if self.cliques is not None and self.sparsity in ("dense", "term"):
            raise InputError("cliques go with the sparsity correlative or both")
        if self._asks_for_term_graphs and self.sparsity in ("dense", "correlative"):
            raise InputError("sparse_order and closure go with the sparsity term or both")
        if self.bases is not None and (
            self.structure in ("term", "both") or self.level or self.subsets
        ):
            raise InputError("bases fix the blocks, so they go with no term sparsity or subsets")

    def _require_whole(self, name: str, least: int, most: int, *, optional: bool = False) -> None:
        value = getattr(self, name)
        if value is None and optional:
            return
        if (
            isinstance(value, bool)
            or not isinstance(value, Integral)
            or not least <= int(value) <= most
        ):
            raise InputError(f"{name} must be a whole number from {least} to {most}, not {value!r}")

    def _require_positive(self, name: str, most: float) -> None:
        value, is_number = getattr(self, name), isinstance(getattr(self, name), Real)
        if not is_number or not (0 < value <= min(most, sys.float_info.max) or value == most):
            limit = "" if math.isinf(most) else f" of at most {most:g}"
            raise InputError(f"{name} must be a positive number{limit}, not {value!r}")

    def _require_choice(self, name: str, choices: tuple[object, ...]) -> None:
        value = getattr(self, name)
        if not isinstance(value, Hashable) or value not in choices:
            raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")

    @property
    def is_automatic(self) -> bool:
        return all(
            given is None
            for given in (self.order, self.level, self.subsets, self.bases, self.krivine)
        )

    @property
    def is_order_1_only(self) -> bool:
        """Whether the solver that was asked for takes nothing but the dense first relaxation."""
        return self.solver in ("lowrank", "arrow")

    @property
    def has_rule(self) -> bool:
        """Whether a rule picks sublevel subsets. Level 0 is the plain relaxation."""
        is_given = self.level is not None or self.subsets is not None
        return is_given and self.level != 0 and self.subsets != "adaptive"

    @property
    def _asks_for_term_graphs(self) -> bool:
        return self.sparse_order is not None or self.closure != "chordal"

    @property
    def structure(self) -> str:
        """The sparsity, with "auto" resolved where other options imply one."""
        if self.sparsity == "auto" and self.products and self.cliques is None:
            return "dense"
        if self.sparsity == "auto" and self._asks_for_term_graphs:
            return "both"
        return (
            "correlative" if self.sparsity == "auto" and self.cliques is not None else self.sparsity
        )

    @property
    def merges_cliques(self) -> bool:
        if self.merge_cliques is None:
            return (
                self.structure == "auto"
                and self.level is None
                and not (self.has_rule or self.krivine)
            )
        return self.merge_cliques

    @property
    def names_monomials(self) -> bool:
        """Whether the relaxation is defined by the user's monomials, which a shift would change."""
        return (
            self.structure in ("term", "both") or self.bases is not None or self.subsets == "terms"
        )

    @property
    def seconds(self) -> float:
        if self.time_limit is not None:
            return self.time_limit
        is_open_ended = self.is_automatic or (self.subsets == "adaptive" and self.rounds is None)
        return DEFAULT_TIME_LIMIT if is_open_ended else math.inf
