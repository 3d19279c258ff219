"""Small random problems in decimals, with their optima in rational arithmetic."""

import itertools
import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property

import numpy as np

import momentsos as ms

GRID_POINTS = 9


@dataclass(frozen=True)
class Family:
    """How many variables of each kind, and what is asked of them."""

    spins: int = 0
    binaries: int = 0
    integers: int = 0
    reals: int = 0
    degree: int = 2
    terms: int = 12
    inequalities: int = 0
    equalities: int = 0
    constraint_degree: int = 1
    is_complementary: bool = False
    """The product of the last two variables is zero, and neither is negative."""
    is_curved: bool = False
    """Otherwise the objective is quadratic in the reals, and the constraints are affine in them."""


FAMILIES = {
    "spins": Family(spins=8, terms=40),
    "binaries": Family(binaries=7, terms=25, inequalities=1, equalities=1),
    "integers": Family(integers=3, inequalities=2, constraint_degree=2),
    "discrete": Family(2, 2, 2, degree=4, inequalities=2, equalities=1, constraint_degree=3),
    "box": Family(reals=3),
    "polytope": Family(reals=3, inequalities=2, equalities=1),
    "mixed": Family(1, 1, 1, 2, inequalities=2, equalities=1),
    "quartic": Family(1, 1, 1, 2, degree=4, inequalities=2, constraint_degree=3),
    "complementary": Family(binaries=1, reals=3, inequalities=2, is_complementary=True),
    "curved": Family(0, 1, 1, 2, degree=4, inequalities=1, constraint_degree=2, is_curved=True),
}


@cache
def mixed_problem(name, seed):
    return MixedProblem(FAMILIES[name], np.random.default_rng([seed, *name.encode()]))


class MixedProblem:
    """A polynomial is a dict from a tuple of variables to a fraction. The reals come last."""

    def __init__(self, family, rng):
        self.family = family
        self.rng = rng
        counts = (family.spins, family.binaries, family.integers, family.reals)
        self.domains = np.repeat(["spin", "binary", "integer", "real"], counts).tolist()
        self.first_real = len(self.domains) - family.reals
        self.sign = int(rng.choice([1, -1]))
        self.has_odd_units = rng.random() < 0.4
        self.units = [self._unit(3) if domain == "real" else 1 for domain in self.domains]
        self.values = [self._values(variable) for variable in range(len(self.domains))]
        self.cost = self._polynomial(family.terms, family.degree, 2)
        planted = [values[rng.integers(len(values))] for values in self.values]
        if family.is_complementary:
            planted[-1] = 0
        is_planted = rng.random() < 0.75
        through = planted if is_planted else None
        self.inequalities = [self._constraint(through) for _ in range(family.inequalities)]
        self.equalities = [self._constraint(through) for _ in range(family.equalities)]
        if family.is_complementary:
            self.equalities.append({(len(planted) - 2, len(planted) - 1): Fraction(1)})

    def _unit(self, most_digits):
        digits = int(self.rng.integers(-most_digits, most_digits + 1))
        return Fraction(10) ** (digits if self.has_odd_units else 0)

    def _values(self, variable):
        """All that a discrete variable has, and a grid for a real one."""
        domain = self.domains[variable]
        if domain in ("spin", "binary"):
            return [-1 if domain == "spin" else 0, 1]
        is_paired = self.family.is_complementary and variable >= len(self.domains) - 2
        lower = 0 if is_paired else int(self.rng.integers(-3, 2))
        if domain == "integer":
            return list(range(lower, lower + int(self.rng.integers(3, 6))))
        step = Fraction(int(self.rng.integers(1, 6)), 10)
        return [(lower + step * place) * self.units[variable] for place in range(GRID_POINTS)]

    def _polynomial(self, terms, degree, degree_in_reals):
        rng = self.rng
        unit = self._unit(6) / int(rng.choice([1, 10]))
        polynomial = defaultdict(Fraction)
        for _ in range(terms):
            size = degree if rng.random() < 0.5 else rng.integers(1, degree + 1)
            monomial = sorted(rng.integers(len(self.domains), size=size).tolist())
            if not self.family.is_curved:
                monomial = monomial[: sum(v < self.first_real for v in monomial) + degree_in_reals]
            size = unit / math.prod(self.units[variable] for variable in monomial)
            polynomial[tuple(monomial)] += int(rng.choice([-1, 1]) * rng.integers(1, 10)) * size
        return polynomial

    def _constraint(self, point):
        """It is tight at the point. With none, it is moved to where it may exclude everything."""
        polynomial = self._polynomial(4, self.family.constraint_degree, 1)
        if point is None:
            corners = itertools.product(*((values[0], values[-1]) for values in self.values))
            highest = max(value_of(polynomial, corner) for corner in corners)
            polynomial[()] = -highest * Fraction(int(self.rng.integers(5, 10)), 10)
        else:
            polynomial[()] = -value_of(polynomial, point)
        return polynomial

    @cached_property
    def problem(self):
        """Every number is short enough to be read as the decimal that it is."""
        x = [self._variable(variable) for variable in range(len(self.domains))]

        def written(polynomial):
            terms = (math.prod((x[v] for v in m), start=float(c)) for m, c in polynomial.items())
            return sum(terms, 0 * x[0])

        constraints = [written(polynomial) >= 0 for polynomial in self.inequalities]
        constraints += [written(polynomial) == 0 for polynomial in self.equalities]
        cost = written(self.cost)
        return ms.minimize(cost, constraints) if self.sign > 0 else ms.maximize(-cost, constraints)

    def _variable(self, variable):
        domain = self.domains[variable]
        values = self.values[variable]
        ends = {"lower": float(values[0]), "upper": float(values[-1])}
        is_bounded = domain in ("integer", "real")
        return ms.variables(f"x{variable}", 1, domain=domain, **(ends if is_bounded else {}))[0]

    @cached_property
    def least_cost(self):
        """Infinity if it is infeasible. For a curved problem, the least on a grid."""
        least = math.inf
        for discrete in itertools.product(*self.values[: self.first_real]):
            cost = restricted(self.cost, discrete)
            inequalities = [restricted(row, discrete) for row in self.inequalities]
            equalities = [restricted(row, discrete) for row in self.equalities]
            reals = self.values[self.first_real :]
            if self.family.is_curved or not reals:
                points = itertools.product(*reals)
            else:
                inequalities += [{(v,): 1, (): -values[0]} for v, values in enumerate(reals)]
                inequalities += [{(v,): -1, (): values[-1]} for v, values in enumerate(reals)]
                affine = inequalities + equalities[: self.family.equalities]
                points = stationary_points(cost, affine, len(reals))
            for point in points:
                holds = all(value_of(row, point) >= 0 for row in inequalities)
                if holds and all(value_of(row, point) == 0 for row in equalities):
                    least = min(least, value_of(cost, point))
        return least

    @cached_property
    def reach(self):
        """The sum of the largest sizes of the objective's terms."""
        sizes = [max(-values[0], values[-1]) for values in self.values]
        return float(value_of({m: abs(c) for m, c in self.cost.items()}, sizes))


def value_of(polynomial, point):
    return sum(math.prod((point[v] for v in m), start=c) for m, c in polynomial.items())


def restricted(polynomial, first_values):
    """In the other variables, which are numbered from 0."""
    count = len(first_values)
    rest = Counter()
    for monomial, coefficient in polynomial.items():
        factor = math.prod(first_values[v] for v in monomial if v < count)
        rest[tuple(v - count for v in monomial if v >= count)] += coefficient * factor
    return rest


def stationary_points(quadratic, rows, count):
    """On each flat where some affine rows vanish. Over any union of faces of a polytope, one of
    these points is a minimiser."""
    variables = range(count)
    hessian = [
        [quadratic[min(i, j), max(i, j)] * (2 if i == j else 1) for j in variables]
        for i in variables
    ]
    for size in range(count + 1):
        for active in itertools.combinations(rows, size):
            normals = [[row.get((v,), 0) for v in variables] for row in active]
            sides = [-row.get((), 0) for row in active]
            padding = [0] * size if size < count else []
            system = [[*a, *padding, b] for a, b in zip(normals, sides, strict=True)]
            if size < count:
                system += [
                    [*hessian[v], *(normal[v] for normal in normals), -quadratic[v,]]
                    for v in variables
                ]
            if (solution := solved(system)) is not None:
                yield solution[:count]


def solved(rows):
    """By Gauss and Jordan, from rows that end in their right sides. None if they are singular."""
    for column in range(len(rows)):
        pivot = next((r for r in range(column, len(rows)) if rows[r][column]), None)
        if pivot is None:
            return None
        rows[column], rows[pivot] = rows[pivot], rows[column]
        lead = Fraction(rows[column][column])
        scaled = [entry / lead if entry else 0 for entry in rows[column]]
        rows = [
            [a - row[column] * b if b else a for a, b in zip(row, scaled, strict=True)]
            if row[column]
            else row
            for row in rows
        ]
        rows[column] = scaled
    return [row[-1] for row in rows]
