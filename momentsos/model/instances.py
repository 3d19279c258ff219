"""From a problem with parameters to the one that has numbers in their place."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from momentsos.algebra import Factored, Polynomial, Variables, concatenate
from momentsos.algebra.defined import Operation
from momentsos.algebra.definitions import Definitions
from momentsos.algebra.parameter import (
    Parameter,
    are_parameters,
    parameters_in,
    positions_of_plain,
    unknown_parameter,
)
from momentsos.algebra.semialgebraic import applied, by_group
from momentsos.arrays import Ints
from momentsos.errors import InputError
from momentsos.model.lifted import lifted
from momentsos.model.problem import Origin, Problem
from momentsos.rigorous.enclosure import Enclosure
from momentsos.rigorous.literals import as_typed
from momentsos.runtime.memo import Memo

_MOST_TERMS_TO_SHARE = 2000
_SHARED_MEMO = Memo(most_bytes=8_000_000)
_memos: WeakKeyDictionary[Problem, Memo] = WeakKeyDictionary()


def instance_of(template: Problem, given: Mapping[Any, Any]) -> Problem:
    """The problem with these values in it. Each constraint keeps its row."""
    if not isinstance(given, Mapping):
        raise InputError(f"parameters must be a dict such as {{'a': [1, 2]}}, not {given!r}")
    table = template.variables
    chosen, values = _values(given, table)
    if not parameters_in(table):
        return template
    _require_complete(template, chosen)
    substitution = _Substitution(template, chosen, values)
    substitution.define(template.definitions)
    known = dict(zip((table.names[i] for i in chosen), values.mid.tolist(), strict=True))
    instance = template.without_definitions().mapped(substitution.applied)
    # The caller may go on to fill the same arrays with the next values.
    kept = {key: deepcopy(value) for key, value in given.items()}
    return replace(instance, origin=Origin(template, kept, known))


def memo_of(problem: Problem) -> Memo | None:
    """What the instances of one problem share, for as long as that problem lasts.

    All other small problems share one memo, as they often come in loops with one structure.
    """
    if problem.origin:
        return _memos.setdefault(problem.origin.template, Memo())
    return _SHARED_MEMO if problem.term_count <= _MOST_TERMS_TO_SHARE else None


def least_order(problem: Problem) -> int:
    """The order that covers the problem and its definitions, whatever its parameters' values."""
    plain = lifted(problem)
    if not parameters_in(plain.variables):
        return plain.minimum_order
    chosen = np.flatnonzero(are_parameters(plain.variables))
    # Unrelated values, so that no terms cancel.
    values = Enclosure.exact(np.random.default_rng(0).uniform(1, 2, len(chosen)))
    images = Polynomial.constant(values).flat
    return plain.mapped(lambda flat: _replaced(flat, chosen, images)).minimum_order


def _values(given: Mapping[Any, Any], table: Variables) -> tuple[Ints, Enclosure]:
    """The positions in the table that are given values, and those values."""
    parameters = parameters_in(table)
    arrays: dict[str, dict[str, Parameter]] = {}
    for name, parameter in parameters.items():
        arrays.setdefault(parameter.whole, {})[name] = parameter
    places: dict[str, int] = {}
    parts = [Enclosure.exact([])]
    count = 0
    for key, value in given.items():
        shape, entries = _entries(key, parameters, arrays)
        numbers = as_typed(value, f"the values of the parameter {key}")
        if numbers.mid.shape != shape:
            found = numbers.mid.shape
            raise InputError(f"the parameter {key} has shape {shape}, but its value has {found}")
        if repeated := entries.keys() & places.keys():
            raise InputError(f"the parameter {min(repeated)} is given twice")
        places |= {name: count + entry for name, entry in entries.items()}
        parts.append(numbers.ravel())
        count += numbers.mid.size
    chosen = np.array([table.positions[name] for name in places], dtype=np.int64)
    return chosen, Enclosure.concatenate(parts)[np.array(list(places.values()), dtype=np.int64)]


def _entries(
    key: Any, parameters: dict[str, Parameter], arrays: dict[str, dict[str, Parameter]]
) -> tuple[tuple[int, ...], dict[str, int]]:
    """The shape that a key's value must have, and which entry of it each name takes."""
    if isinstance(key, Polynomial):
        positions = positions_of_plain(key.flat)
        names = [] if positions is None else [key.flat.variables.names[i] for i in positions]
        if positions is not None and parameters.keys() >= set(names):
            return key.shape, {name: entry for entry, name in enumerate(names)}
    elif key in arrays:
        members = arrays[key]
        return next(iter(members.values())).shape, {name: members[name].entry for name in members}
    elif key in parameters:
        return (), {key: 0}
    raise unknown_parameter(key, parameters)


def _require_complete(template: Problem, chosen: Ints) -> None:
    table = template.variables
    needed = template.definitions.own_among(template.occurring)
    missing = np.setdiff1d(needed[are_parameters(table)[needed]], chosen)
    if len(missing):
        name = table.names[missing[0]]
        whole = parameters_in(table)[name].whole
        raise InputError(f"the parameter {name} has no value; give parameters={{{whole!r}: ...}}")


class _Substitution:
    """Replaces parameters by numbers, and defined names by what they then stand for."""

    def __init__(self, template: Problem, chosen: Ints, values: Enclosure) -> None:
        declared = template.own_variables
        self._kept = declared.excerpt(np.flatnonzero(~are_parameters(declared)))
        # A definition that has no parameter gets its old name again, so the old ones make way.
        former = Variables.named([f"#former {k}" for k in range(template.definitions.size)])
        self._table = declared.followed_by(former)
        self._chosen = chosen
        self._images = Polynomial.constant(values)

    def define(self, definitions: Definitions) -> None:
        """State each definition anew, after those that it mentions."""
        for level in definitions.levels:
            first, second = (
                Polynomial(self._replaced(operands.take(level)).narrowed(), (len(level),))
                for operands in (definitions.first, definitions.second)
            )
            images = _applied(
                definitions.operations[level], definitions.degrees[level], first, second
            )
            self._images = concatenate([self._images, images])
            self._chosen = np.append(self._chosen, definitions.positions[level])

    def applied(self, polynomials: Factored) -> Factored:
        """In a table that starts with the user's variables."""
        if not np.isin(polynomials.occurring, self._chosen).any():
            return polynomials.rewritten(self._kept)
        replaced = self._replaced(polynomials)
        if not replaced.variables.has_defined_names:
            return replaced.rewritten(self._kept)
        return replaced.narrowed().over(self._kept)

    def _replaced(self, polynomials: Factored) -> Factored:
        plain = replace(polynomials, variables=self._table)
        return _replaced(plain, self._chosen, self._images.flat)


def _applied(operations: Ints, degrees: Ints, first: Polynomial, second: Polynomial) -> Polynomial:
    def of_one_kind(chosen: Ints) -> Polynomial:
        operation = Operation(operations[chosen[0]])
        return applied(operation, first[chosen], second[chosen], int(degrees[chosen[0]]))

    return by_group(degrees * len(Operation) + operations, of_one_kind)


def _replaced(given: Factored, chosen: Ints, images: Factored) -> Factored:
    """Factors that have one term left are multiplied out, so that a constant adds no degree."""
    polynomials = given.with_replaced(chosen, images)
    forms = polynomials.forms
    short = np.flatnonzero(forms.counts <= 1)
    if not len(short):
        return polynomials
    table = polynomials.variables
    end = len(table) + forms.size
    labels = np.arange(end)
    labels[len(table) + short] = end + np.arange(len(short))
    terms = polynomials.terms.relabelled(labels).substituted(forms.take(short), end, table.domains)
    return polynomials.with_terms(terms).pruned
