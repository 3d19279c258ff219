"""Certificates: a chain of lemmas that ends in a polynomial identity. `certify` checks them.

Each lemma turns a problem into one whose minimum is no larger, but for a Cutoff.
"""

from dataclasses import dataclass

from momentsos.arrays import Bools, Floats, Ints
from momentsos.model.problem import Problem


@dataclass(frozen=True)
class Squares:
    """The sum over k of g_k |factors[k]' bases[k]|^2, with g = problem.products(constraints)."""

    constraints: Ints
    bases: Ints
    factors: Floats


@dataclass(frozen=True)
class Multiples:
    """The sum over k of h_k (coefficients[k] . bases[k]); h = problem.equalities[equalities]."""

    equalities: Ints
    bases: Ints
    coefficients: Floats


@dataclass(frozen=True)
class Identity:
    """objective = squares + multiples + remainder, where the remainder is nearly constant.

    With a `diagonal`, the remainder is instead a quadratic (1, x)' M (1, x) in the occurring
    variables, and M + Diag(diagonal) is PSD or nearly so. That stands for a Gram matrix too large
    to write down.
    """

    squares: tuple[Squares, ...]
    multiples: tuple[Multiples, ...]
    diagonal: Floats | None = None


@dataclass(frozen=True)
class TwoValued:
    """These equalities say x^2 = 1 or x^2 = x. They are replaced by the variable's domain."""

    equalities: Ints


@dataclass(frozen=True)
class Box:
    """Every feasible point lies within these bounds."""

    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Rescaling:
    """Substitute x = shift + scale * u. A binary becomes a spin; a constant may get scale 0."""

    shift: Floats
    scale: Floats


@dataclass(frozen=True)
class BoundProducts:
    """Keep only the inequalities `kept`, then add (x - lower)(upper - x) >= 0 for `variables`."""

    kept: Ints
    variables: Ints


@dataclass(frozen=True)
class LinearBounds:
    """Keep only the inequalities `kept`, then add x >= lower and x <= upper for `variables`."""

    kept: Ints
    variables: Ints


@dataclass(frozen=True)
class SpinCuts:
    """Add inequalities that hold for all spins. Cut k has the next lengths[k] nodes z, each a spin
    or -1 for the constant 1, and as many signs s.

    A cycle, whose signs multiply to -1, says that sum(s_t z_t z_(t+1)) <= length - 2: its terms
    multiply to -1, so one of them is -1. Any other cut has an odd length, so that sum(s_t z_t) is
    odd, and says that this sum's square is at least 1. At length 3 both are triangle inequalities.
    """

    is_cycle: Bools
    lengths: Ints
    nodes: Ints
    signs: Ints


@dataclass(frozen=True)
class Epigraph:
    """Each variable is free, and occurs only linearly, in the objective and in its inequality.
    Lowering the objective makes that tight, so it becomes a last equality."""

    inequalities: Ints
    variables: Ints


@dataclass(frozen=True)
class Elimination:
    """Each equality is a x + rest, where x is its real variable and no rest has any of them.
    Substitute x = -rest / a, and drop the equalities."""

    equalities: Ints
    variables: Ints


@dataclass(frozen=True)
class Digits:
    """Each of these integers is ceil(lower) + sum(2^k b_k), with as many new binaries b as its
    range has bits. Add ceil(lower) + sum(2^k b_k) - x = 0, and relax every integer to a real."""

    variables: Ints


@dataclass(frozen=True)
class Selection:
    """Keep only these constraints."""

    inequalities: Ints
    equalities: Ints


@dataclass(frozen=True)
class Cutoff:
    """Add value - objective >= 0. The points that this loses are worse than the value, so no
    bound above it follows, and never infeasibility."""

    value: Floats
    """One number."""


@dataclass(frozen=True)
class LinearNarrowing:
    """Of n variables, side i is x_i and side n + i is -x_i. Each side is at least its bound, as it
    is nearly a constant plus its weights times constraints. The equalities are numbered last."""

    sides: Ints
    bounds: Floats
    owners: Ints
    """For each weight, a position in `sides`."""
    constraints: Ints
    weights: Floats


@dataclass(frozen=True)
class Narrowing:
    """The same, each by an identity with that side as the objective."""

    sides: Ints
    bounds: Floats
    identities: tuple[Identity, ...]


@dataclass(frozen=True)
class Products:
    """Add the product of each pair of factors. The factors are the inequalities, then x - lower
    for every variable, and then upper - x."""

    pairs: Ints


Lemma = (
    TwoValued
    | Epigraph
    | Elimination
    | Digits
    | Selection
    | Cutoff
    | Box
    | LinearNarrowing
    | Narrowing
    | Rescaling
    | BoundProducts
    | LinearBounds
    | Products
    | SpinCuts
)


@dataclass(frozen=True, repr=False)
class Certificate:
    problem: Problem
    bound: float | None
    """The claim: no feasible point is better than this. None claims that no point is feasible."""
    lemmas: tuple[Lemma, ...]
    identity: Identity | None
    """None where propagating bounds already gives a contradiction."""

    def __repr__(self) -> str:
        if self.bound is None:
            return "<certificate that the problem is infeasible>"
        relation = ">=" if self.problem.sense.sign > 0 else "<="
        return f"<certificate that objective {relation} {self.bound!r}>"
