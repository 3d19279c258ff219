"""A whole iteration as one compiled call, for programs on which Python's overhead would dominate.

`CompiledSpace` has the methods of `newton.Space`, written as loops over the blocks.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from numba import types
from numba.experimental import structref
from numba.extending import overload_method, register_jitable

from momentsos.arrays import Floats, Indices, Ints
from momentsos.linalg.devices import norm
from momentsos.runtime.jit import kernel
from momentsos.sdp import mehrotra
from momentsos.sdp.interior import newton
from momentsos.sdp.interior.blocks import factor_block, invert_triangle, longest_step
from momentsos.sdp.interior.cones import Cones
from momentsos.sdp.interior.multifrontal import Factorization, factorize, substitute
from momentsos.sdp.interior.regularization import COARSEST_IN_DOUBLE, raised_regularization
from momentsos.sdp.interior.schur import Schur

_LARGEST_FOR_LOOPS = 4
"""A product of larger blocks is left to BLAS."""

for _function in (
    *newton.HELPERS,
    mehrotra.centring,
    mehrotra.boundary_share,
    norm,
    raised_regularization,
):
    register_jitable(error_model="numpy")(_function)


_FIELDS = (
    "groups",  # a row for each: where it begins, its number of blocks and their size
    "cells",
    "length",
    "rows",
    "constraints",  # entry t adds halves[t] at places[t] and mirrors[t], for that constraint
    "places",
    "mirrors",
    "halves",
    "halt",
    "schur",
    "regularization",
)
_structref: Any = structref


@_structref.register
class _SpaceType(types.StructRef):
    """Passed by reference, which halves the time of compiling."""


class CompiledSpace(structref.StructRefProxy):
    """A program with no factors, and its Schur matrix in double precision on one thread."""


_structref.define_proxy(CompiledSpace, _SpaceType, _FIELDS)


def compiled_space(cones: Cones, schur: Schur) -> Any:
    """For the program that both were made for."""
    entries = cones.entries
    groups = [(span.start, *shape[:2]) for span, shape in cones.shapes]
    places = np.array([entries.constraints, entries.places, entries.mirrors], np.uint32)
    return _new_space(
        np.array(groups, np.int64).reshape(-1, 3),
        (cones.cells, cones.length),
        places,
        entries.halves,
        schur.factorizations[0],
    )


@kernel()
def _new_space(
    groups: Ints, ends: tuple[int, int], places: Indices, halves: Floats, schur: Factorization
) -> Any:
    new: Any = CompiledSpace
    rows = len(schur.order)
    return new(groups, *ends, rows, places[0], places[1], places[2], halves, schur.halt, schur, 0.0)


point_at = kernel()(newton.point_at)
next_point = kernel()(newton.next_point)


def _method(*names: str) -> Callable[[Any], Any]:
    """A decorator that makes a function a method of `CompiledSpace`, under these names."""

    def register(function: Any) -> Any:
        @wraps(function)
        def implementation(*_: Any) -> Any:
            return function

        options = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
        for name in names:
            overload: Any = overload_method
            overload(_SpaceType, name, jit_options=options)(implementation)
        return function

    return register


@kernel()
def _stack(vector: Floats, group: Ints) -> Floats:
    begin, count, size = group[0], group[1], group[2]
    return vector[begin : begin + count * size * size].reshape(count, size, size)


@_method("apply")
def _apply(space: Any, vector: Floats) -> Floats:
    image = np.zeros(space.rows)
    constraints, places, mirrors = space.constraints, space.places, space.mirrors
    for t, half in enumerate(space.halves):
        image[constraints[t]] += half * (vector[places[t]] + vector[mirrors[t]])
    return image


@_method("adjoint")
def _adjoint(space: Any, dual: Floats) -> Floats:
    combination = np.zeros(space.length)
    constraints, places, mirrors = space.constraints, space.places, space.mirrors
    for t, half in enumerate(space.halves):
        share = half * dual[constraints[t]]
        combination[places[t]] += share
        combination[mirrors[t]] += share
    return combination


@_method("product", "times_slack")
def _product(space: Any, left: Floats, right: Floats) -> Floats:
    product = np.empty(space.length)
    for place in range(space.cells, space.length):
        product[place] = left[place] * right[place]
    for group in space.groups:
        lefts, rights, products = _stack(left, group), _stack(right, group), _stack(product, group)
        size = group[2]
        for block in range(len(lefts)):
            if size > _LARGEST_FOR_LOOPS:
                np.dot(lefts[block], rights[block], products[block])
                continue
            for i in range(size):
                for j in range(size):
                    total = 0.0
                    for k in range(size):
                        total += lefts[block, i, k] * rights[block, k, j]
                    products[block, i, j] = total
    return product


@_method("apply_product")
def _apply_product(space: Any, left: Floats, symmetric: Floats) -> Any:
    return space.apply(space.product(left, symmetric))


@_method("symmetrized")
def _symmetrized(space: Any, vector: Floats) -> Floats:
    symmetric = vector.copy()
    for group in space.groups:
        stack = _stack(symmetric, group)
        for block in range(len(stack)):
            for i in range(group[2]):
                for j in range(i):
                    mean = (stack[block, i, j] + stack[block, j, i]) / 2
                    stack[block, i, j] = stack[block, j, i] = mean
    return symmetric


@_method("factored")
def _factored(space: Any, vector: Floats) -> tuple[bool, Floats]:
    factors = np.zeros(space.length)
    for group in space.groups:
        stack, roots = _stack(vector, group), _stack(factors, group)
        for block in range(len(stack)):
            if not factor_block(stack[block], stack[block], 0.0, roots[block]):
                return False, factors
    return bool(np.isfinite(factors @ factors)), factors


@_method("inverse")
def _inverse(space: Any, factors: Floats) -> Any:
    triangles = np.zeros(space.length)
    for place in range(space.cells, space.length):
        triangles[place] = 1.0
    transposes = triangles.copy()
    for group in space.groups:
        stack, lower, upper = (
            _stack(factors, group),
            _stack(triangles, group),
            _stack(transposes, group),
        )
        for block in range(len(stack)):
            invert_triangle(stack[block], lower[block])
            for i in range(group[2]):
                for j in range(i + 1):
                    upper[block, j, i] = lower[block, i, j]
    return space.product(transposes, triangles)


@_method("longest")
def _longest(space: Any, point: Floats, factors: Floats, direction: Floats, length: float) -> float:
    for group in space.groups:
        stacks = _stack(point, group), _stack(factors, group), _stack(direction, group)
        length = longest_step(*stacks, length, space.halt)
    return length


@_method("factor_schur")
def _factor_schur(space: Any, left: Floats, inverse: Floats) -> bool:
    while space.regularization < np.inf:
        if factorize(space.schur, left, inverse, 1 + space.regularization):
            return True
        space.regularization = raised_regularization(space.regularization)
    return False


@_method("solve_schur")
def _solve_schur(space: Any, rhs: Floats) -> Floats:
    return substitute(space.schur, rhs)


@_method("coarsest_residual")
def _coarsest_residual(space: Any) -> float:
    return COARSEST_IN_DOUBLE
