"""AC optimal power flow, as the PGLib-OPF benchmark defines it.

The voltages V are complex variables. Every constraint is quadratic, and all but those on the
reference angle are unchanged when all voltages turn by one phase. So order 1 is the usual
semidefinite relaxation.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from scipy import sparse

from momentsos.algebra import Constraint, Polynomial, Variables, as_vector, concatenate
from momentsos.algebra.complex import complex_variables
from momentsos.algebra.polynomial import of_parts
from momentsos.arrays import Ints
from momentsos.model.grid import Branches, Buses, Grid, Range
from momentsos.model.problem import Problem, minimize
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.trigonometry import sine_and_cosine

Cost = Callable[[Polynomial, Polynomial], Polynomial]
"""The total cost of the generators' active and reactive outputs, which are in MW and MVAr."""


@dataclass(frozen=True, eq=False, repr=False)
class PowerFlowProblem(Problem):
    """A problem that knows its grid, so that a result can report voltages and a dispatch."""

    grid: Grid = field(kw_only=True)

    @staticmethod
    def of(problem: Problem, grid: Grid) -> "PowerFlowProblem":
        """A problem in the grid's variables, with the grid."""
        parts = {part.name: getattr(problem, part.name) for part in fields(problem) if part.init}
        parts["grid"] = grid
        return PowerFlowProblem(**parts)

    def subject_to(self, constraints: Any) -> Problem:
        """This problem with more constraints."""
        return PowerFlowProblem.of(super().subject_to(constraints), self.grid)


def numbered(stem: str, numbers: Ints) -> list[str]:
    """Names such as `V[30]`."""
    return [f"{stem}[{number}]" for number in numbers.tolist()]


def optimal_power_flow(grid: Grid, cost: Cost) -> PowerFlowProblem:
    """The cheapest dispatch that meets the demand within all limits."""
    generators = grid.generators
    voltages = complex_variables(numbered("V", grid.buses.numbers))
    active = _bounded("pg", generators.numbers, generators.active)
    reactive = _bounded("qg", generators.numbers, generators.reactive)
    squares = abs(voltages) ** 2
    products = voltages[grid.branches.starts] * voltages[grid.branches.ends].conj()

    flows = _flows(grid.branches, squares, products)
    constraints = [
        *_magnitude_limits(grid.buses, squares),
        *_thermal_limits(grid.branches, flows),
        *_angle_limits(grid.branches, products),
        *_balances(grid, squares, of_parts(active, reactive), concatenate(flows)),
        *_reference_angles(grid, voltages),
    ]
    table = concatenate([voltages.real, active, reactive]).flat.variables
    objective = cost(active * grid.base, reactive * grid.base).flat.over(table)
    return PowerFlowProblem.of(minimize(Polynomial(objective, ()), constraints), grid)


def _bounded(stem: str, numbers: Ints, bounds: Range) -> Polynomial:
    return as_vector(Variables.named(numbered(stem, numbers)).with_bounds(*bounds))


def _constant(real: Enclosure, imag: Enclosure) -> Polynomial:
    return of_parts(Polynomial.constant(real), Polynomial.constant(imag))


def _named(constraint: Constraint, stem: str, numbers: Ints) -> Constraint:
    return constraint.named(numbered(stem, numbers))


def _flows(branches: Branches, squares: Polynomial, products: Polynomial) -> list[Polynomial]:
    """The complex power that enters each branch at its start, and at its end.

    With Y the series admittance, b the charging and T the transformer's complex ratio, these are
        (conj(Y) - i b/2) |V_start|^2 / |T|^2 - conj(Y) V_start conj(V_end) / T,
        (conj(Y) - i b/2) |V_end|^2 - conj(Y) conj(V_start conj(V_end) / T).
    """
    resistance = branches.resistance
    reactance = branches.reactance
    series = _constant(resistance, reactance) / (resistance * resistance + reactance * reactance)
    to_ground = series - 0.5j * Polynomial.constant(branches.charging)
    sine, cosine = sine_and_cosine(branches.shift)
    turned = products * (_constant(cosine, -sine) / branches.ratio)
    return [
        to_ground / (branches.ratio * branches.ratio) * squares[branches.starts] - series * turned,
        to_ground * squares[branches.ends] - series * turned.conj(),
    ]


def _thermal_limits(branches: Branches, flows: list[Polynomial]) -> list[Constraint]:
    """Each has variables for its flow. In the voltages alone it would be of degree 4."""
    rated = np.flatnonzero(np.isfinite(branches.rating.mid))
    rating = branches.rating[rated]
    numbers = branches.numbers[rated]
    constraints = []
    for side, flow in zip(("from", "to"), flows, strict=True):
        active = _bounded(f"p_{side}", numbers, (-rating, rating))
        reactive = _bounded(f"q_{side}", numbers, (-rating, rating))
        constraints += [
            _named(active**2 + reactive**2 <= rating * rating, f"thermal_{side}", numbers),
            _named(active == flow.real[rated], f"active_flow_{side}", numbers),
            _named(reactive == flow.imag[rated], f"reactive_flow_{side}", numbers),
        ]
    return constraints


def _magnitude_limits(buses: Buses, squares: Polynomial) -> list[Constraint]:
    least, most = buses.magnitude
    below = least.mid > 0
    above = np.isfinite(most.mid)
    return [
        _named(squares[below] >= least[below] * least[below], "vmin", buses.numbers[below]),
        _named(squares[above] <= most[above] * most[above], "vmax", buses.numbers[above]),
    ]


def _angle_limits(branches: Branches, products: Polynomial) -> list[Constraint]:
    """A range of at most 180 degrees is where two half-planes meet."""
    limited = np.flatnonzero(np.isfinite(branches.angle[0].mid))
    least, most = (limits[limited] for limits in branches.angle)
    products = products[limited]
    numbers = branches.numbers[limited]
    # Where the limits are equal, the half-planes meet in a whole line, half of which is wrong.
    is_ray = least.mid == most.mid
    along_ray = _side(products[is_ray], least[is_ray] - Enclosure.exact(90.0))
    return [
        _named(_side(products, least) >= 0, "angmin", numbers),
        _named(_side(products, most) <= 0, "angmax", numbers),
        along_ray >= 0,
    ]


def _side(products: Polynomial, degrees: Enclosure) -> Polynomial:
    """Positive where a product's angle is past this one: Im - tan(angle) Re, below 90 degrees."""
    sine, cosine = sine_and_cosine(degrees)
    is_acute = cosine.lower > 0
    choices = np.arange(len(is_acute)) + np.where(is_acute, len(is_acute), 0)
    ones = Enclosure.exact(np.ones(len(is_acute)))
    of_real = Enclosure.concatenate([sine, sine / cosine])[choices]
    of_imag = Enclosure.concatenate([cosine, ones])[choices]
    return products.imag * of_imag - products.real * of_real


def _balances(
    grid: Grid, squares: Polynomial, generation: Polynomial, flows: Polynomial
) -> list[Constraint]:
    """At each bus, what is generated, less what flows out or to ground, is the demand."""
    buses = grid.buses
    to_ground = _constant(buses.shunt_conductance, -buses.shunt_susceptance) * squares
    places = np.concatenate([grid.generators.buses, grid.branches.starts, grid.branches.ends])
    entries = (np.ones(len(places)), (places, np.arange(len(places))))
    incidence = sparse.coo_array(entries, shape=(len(buses.numbers), len(places)))
    supply = incidence @ concatenate([generation, -flows]) - to_ground
    return [
        _named(supply.real == buses.active_demand, "active_balance", buses.numbers),
        _named(supply.imag == buses.reactive_demand, "reactive_balance", buses.numbers),
    ]


def _reference_angles(grid: Grid, voltages: Polynomial) -> list[Constraint]:
    """An island with no reference bus may turn freely, so its first bus can serve as one."""
    count = len(grid.buses.numbers)
    links = (np.ones(len(grid.branches.numbers)), (grid.branches.starts, grid.branches.ends))
    _, islands = sparse.csgraph.connected_components(
        sparse.coo_array(links, shape=(count, count)), directed=False
    )
    is_reference = grid.buses.is_reference.copy()
    labels, first_buses = np.unique(islands, return_index=True)
    is_reference[first_buses[~np.isin(labels, islands[is_reference])]] = True
    return [voltages.imag[is_reference] == 0, voltages.real[is_reference] >= 0]
