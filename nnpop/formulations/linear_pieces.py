"""A clause on each linear piece of a small network, as linear inequalities in fractions.

Bounds with rounding errors cannot tell y < 0 from y <= 0 where y reaches 0. These systems can.
A proof replays them, so the order of their rows is part of the certificate format.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from momentsos.arrays import Bools
from momentsos.rigorous import exact_values
from nnpop.model.activations import Activation
from nnpop.model.activations.piecewise import PiecewiseLinear
from nnpop.model.affine import Affine
from nnpop.model.domains import Box, Domain
from nnpop.model.graph import Concatenation, Node, Sum
from nnpop.model.literals import fractions
from nnpop.model.models import Model
from nnpop.model.network import Network
from nnpop.model.polytopes import Polytope
from nnpop.model.properties import Clause

_MOST_VARIABLES = 30
_MOST_ROWS = 200
_MOST_PRODUCTS = 30_000
"""Of fractions, for the outputs on one piece or for their ranges."""


@dataclass(frozen=True)
class System:
    """rows @ (z, 1) <= 0, and < where `strict`."""

    rows: Any
    strict: Bools

    def __add__(self, other: System) -> System:
        return System(np.vstack([self.rows, other.rows]), np.append(self.strict, other.strict))

    def is_refuted_by(self, multipliers: Any) -> bool:
        """Whether they add the rows up to 0 < 0, or to c <= 0 with c above 0 (Motzkin)."""
        if len(multipliers) != len(self.rows) or (multipliers < 0).any():
            return False
        *weights, constant = multipliers @ self.rows
        is_strict = multipliers[self.strict].any()
        return not any(weights) and bool(constant > 0 or (constant == 0 and is_strict))


@dataclass(frozen=True)
class LinearPieces:
    """One clause of a network on a box or a polytope, all of whose numbers are known exactly."""

    nodes: Sequence[Node]
    clause: System
    """In the outputs, and then in all inputs."""
    sides: System
    """Those of a polytope."""
    ends: tuple[Any, Any]
    open_ends: tuple[Bools, ...]

    @staticmethod
    def of(network: Model, domain: Domain, clause: Clause) -> LinearPieces | None:
        """None if the question is not of that kind."""
        if not isinstance(network, Network) or clause.exact_rows is None:
            return None
        size = network.sizes[0]
        sides = System(np.zeros((0, size + 1), dtype=object), np.zeros(0, dtype=bool))
        if isinstance(domain, Polytope) and domain.exact_sides is not None:
            sides = System(domain.exact_sides, domain.strict)
        elif type(domain) is not Box:
            return None
        lower, upper = map(exact_values, domain.typed_ends)
        if lower is None or upper is None or len(clause.offsets) + len(sides.rows) > _MOST_ROWS:
            return None
        rows = clause.exact_rows
        if clause.input_weights is None:
            rows = np.insert(rows, [-1] * size, np.array(Fraction(0)), axis=1)
        nodes = network.graph.expanded().nodes
        ends = lower, upper
        return LinearPieces(nodes, System(rows, clause.strict), sides, ends, domain.open_ends)

    @property
    def products(self) -> int:
        """How many multiplications it takes to state the system of a piece."""
        steps = (node.operation for node in self.nodes)
        weights = sum(step.entries for step in steps if isinstance(step, Affine))
        return (weights + sum(node.size for node in self.nodes)) * (self.nodes[0].size + 1)

    @property
    def can_be_listed(self) -> bool:
        """Whether the network is small and piecewise linear, with exact weights."""
        if self.nodes[0].size > _MOST_VARIABLES or self.products > _MOST_PRODUCTS:
            return False
        return all(
            _is_exact(step) if isinstance(step, Affine) else isinstance(step, PiecewiseLinear)
            for step in (node.operation for node in self.nodes)
            if isinstance(step, Affine | Activation)
        )

    def outline(self) -> System | None:
        """With outputs that are free but for the ranges of the last activations. None if large."""
        outputs = self.nodes[-1].size
        sides = np.insert(self.sides.rows, [0] * outputs, np.array(Fraction(0)), axis=1)
        whole = self.clause + System(sides, self.sides.strict)
        read = np.flatnonzero((whole.rows[:, :-1] != 0).any(axis=0))
        if len(read) > _MOST_VARIABLES:
            return None
        ranges = _output_ranges(self.nodes, self.ends)
        ends = [np.append(*pair)[read] for pair in zip(ranges, self.ends, strict=True)]
        is_open = [np.pad(flags, (outputs, 0))[read] for flags in self.open_ends]
        return System(whole.rows[:, [*read, -1]], whole.strict) + _between(ends, is_open)

    def piece(self, path: Sequence[bool]) -> tuple[System, bool]:
        """The inputs' system, where `path` says in turn whether each neuron is past its kink.

        A kink that the box decides is skipped. If the path decides all others, the system has the
        clause's rows too, and the second result is True.
        """
        size = self.nodes[0].size
        inputs = fractions(np.eye(size, size + 1))
        forms = [inputs]
        choices = iter(path)
        assumed: list[Any] = []
        for node in self.nodes[1:]:
            operands = [forms[each] for each in node.operands]
            if isinstance(node.operation, PiecewiseLinear):
                forms.append(self._activated(node.operation, operands[0], choices, assumed))
                if forms[-1] is None:
                    break
            else:
                forms.append(_applied(node.operation, operands))
        rows = np.array(assumed, dtype=object).reshape(-1, size + 1)
        system = _between(self.ends, self.open_ends) + self.sides
        system += System(rows, np.zeros(len(rows), dtype=bool))
        if forms[-1] is None:
            return system, False
        values = np.vstack([forms[-1], fractions(np.eye(size + 1))])
        return system + System(self.clause.rows @ values, self.clause.strict), True

    def _activated(
        self,
        activation: PiecewiseLinear,
        received: Any,
        choices: Iterator[bool],
        assumed: list[Any],
    ) -> Any:
        """What a layer gives, with the rows that this assumes appended. None if choices run out."""
        given = np.empty_like(received)
        for neuron, form in enumerate(received):
            kinks, slopes = _pieces_of(activation, neuron)
            lowest, highest = _range(form, self.ends)
            passed = 0
            for kink in kinks:
                is_past: bool | None = kink <= lowest
                if lowest < kink < highest:
                    if (is_past := next(choices, None)) is None:
                        return None
                    excess = np.append(form[:-1], form[-1] - kink)
                    assumed.append(-excess if is_past else excess)
                if not is_past:
                    break
                passed += 1
            # The piece goes through a kink at one of its ends.
            touched = kinks[max(passed - 1, 0) : passed + 1]
            point = next((kink for kink in touched if abs(kink) != math.inf), Fraction(0))
            given[neuron] = slopes[passed] * form
            given[neuron, -1] += _value(activation, neuron, point) - slopes[passed] * point
        return given


def _is_exact(step: Affine) -> bool:
    return not (step.weight.radius.count_nonzero() or step.bias.radius.any())


def _pieces_of(activation: PiecewiseLinear, neuron: int) -> tuple[list[Any], list[Any]]:
    """One neuron's kinks and slopes, as fractions or infinities."""
    single: Any = activation.of_neurons(np.array([neuron]))
    kinks, slopes = (
        [Fraction(x) if math.isfinite(x) else x for x in np.ravel(numbers).tolist()]
        for numbers in (np.hstack(single.kinks), np.hstack(single.piece_slopes))
    )
    return kinks, slopes


def _value(activation: Activation, neuron: int, point: Fraction) -> Any:
    return activation.of_neurons(np.array([neuron])).in_fractions(np.array([point]))[0]


def _applied(step: Any, operands: list[Any]) -> Any:
    """An operation that is linear, on affine forms whose last entries are their constants."""
    match step:
        case Sum():
            return sum(operands)
        case Concatenation():
            return np.vstack(operands)
    entries = step.weight.mid.tocoo()
    forms = np.full((step.shape[0], operands[0].shape[1]), Fraction(0))
    forms[:, -1] = fractions(step.bias.mid)
    np.add.at(forms, entries.row, fractions(entries.data)[:, None] * operands[0][entries.col])
    return forms


def _range(form: Any, ends: Sequence[Any]) -> tuple[Any, Any]:
    """That of an affine form between ends that may be infinite."""
    read = np.flatnonzero(form[:-1])
    terms = form[read] * ends[0][read], form[read] * ends[1][read]
    return form[-1] + np.minimum(*terms).sum(), form[-1] + np.maximum(*terms).sum()


def _between(ends: Sequence[Any], is_open: Sequence[Bools]) -> System:
    """The rows of the finite ends."""
    units = fractions(np.eye(len(ends[0])))
    rows = np.column_stack([np.vstack([-units, units]), np.append(ends[0], -ends[1])])
    is_finite = np.abs(rows[:, -1]) != math.inf
    return System(rows[is_finite], np.concatenate(is_open)[is_finite])


def _output_ranges(nodes: Sequence[Node], ends: Sequence[Any]) -> Any:
    """Lower and upper ends, from the inputs' and from all values of the last activations."""
    last = {len(nodes) - 1}
    for number in reversed(range(len(nodes))):
        if number in last and not isinstance(nodes[number].operation, Activation):
            last.update(nodes[number].operands)
    ranges = {0: np.array(ends)}
    for number in sorted(last - {0}):
        node = nodes[number]
        step = node.operation
        operands: list[Any] = [ranges.get(each) for each in node.operands]
        found = np.array([[-math.inf], [math.inf]], dtype=object).repeat(node.size, axis=1)
        if isinstance(step, Sum | Concatenation):
            found = np.sum(operands, axis=0) if isinstance(step, Sum) else np.hstack(operands)
        elif isinstance(step, PiecewiseLinear):
            found[:] = np.array([_all_values(step, each) for each in range(step.width or 1)]).T
        elif (
            isinstance(step, Affine) and math.prod(step.shape) <= _MOST_PRODUCTS and _is_exact(step)
        ):
            forms = fractions(np.column_stack([step.dense.mid, step.bias.mid]))
            found[:] = np.array([_range(form, operands[0]) for form in forms], dtype=object).T
        ranges[number] = found
    return ranges[len(nodes) - 1]


def _all_values(activation: PiecewiseLinear, neuron: int) -> Any:
    """The least and the greatest value that a neuron can give."""
    kinks, slopes = _pieces_of(activation, neuron)
    finite = [kink for kink in kinks if abs(kink) != math.inf]
    values = [_value(activation, neuron, point) for point in [Fraction(0), *finite]]
    outward = -slopes[kinks.count(-math.inf)], slopes[-1 - kinks.count(math.inf)]
    values += [slope * math.inf for slope in outward if slope]
    return np.array([min(values), max(values)], dtype=object)
