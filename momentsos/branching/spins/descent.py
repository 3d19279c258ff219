"""Compiled: the method of multipliers for Shor's relaxation with cliques, on a factor of X.

With X = V V' and unit rows v_i (Burer and Monteiro, 2003), a clique says that |u|^2 >= 1 for the
signed sum u of its rows. L-BFGS minimises the augmented Lagrangian

    L(V) = <C, X> + sum of push^2 / (2 penalty),   push = max(0, weight + penalty (1 - |u|^2)),

and every few steps each weight becomes its push. All is in single precision, as it only proposes.
V has the `WIDTH` columns that `lanes` holds in registers.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from momentsos.arrays import Floats, Indices
from momentsos.runtime.jit import kernel
from momentsos.runtime.lanes import WIDTH, add, dot, load, store, zero

Singles = NDArray[np.float32]


class SignedRows(NamedTuple):
    """A sparse matrix by rows, which is multiplied with V."""

    starts: Indices
    columns: Indices
    values: Singles


class Lagrangian(NamedTuple):
    """The data of L, and what its last evaluation found."""

    costs: SignedRows
    cliques: SignedRows
    penalties: Singles
    weights: Singles
    pushes: Singles
    diagonal: Singles
    """The multiplier of each |v_i|^2 = 1."""


@kernel(fastmath=True)
def _evaluate(lagrangian: Lagrangian, factor: Singles, gradient: Singles) -> float:
    """L(V). Fills in half its gradient along the spheres."""
    starts, columns, values = lagrangian.costs
    total = 0.0
    for i in range(len(factor)):
        # Two sums, so that one addition need not wait for the last.
        even = zero(factor)
        odd = zero(factor)
        term = np.uint64(starts[i])
        end = np.uint64(starts[i + 1])
        while term + np.uint64(1) < end:
            even = add(even, values[term], load(factor, columns[term]))
            term += np.uint64(1)
            odd = add(odd, values[term], load(factor, columns[term]))
            term += np.uint64(1)
        if term < end:
            even = add(even, values[term], load(factor, columns[term]))
        field = add(even, 1, odd)
        store(gradient, i, field)
        total += dot(field, load(factor, i))
    starts, columns, values = lagrangian.cliques
    for clique in range(len(lagrangian.weights)):
        first = np.uint64(starts[clique])
        end = np.uint64(starts[clique + 1])
        signed_sum = zero(factor)
        for place in range(first, end):
            signed_sum = add(signed_sum, values[place], load(factor, columns[place]))
        square = dot(signed_sum, signed_sum)
        penalty = lagrangian.penalties[clique]
        weight = lagrangian.weights[clique]
        push = max(weight + penalty * (np.float32(1) - square), np.float32(0))
        lagrangian.pushes[clique] = push
        if push > 0:
            total += push * push / (penalty + penalty)
            pull = add(zero(factor), -push, signed_sum)
            for place in range(first, end):
                i = columns[place]
                store(gradient, i, add(load(gradient, i), values[place], pull))
    for i in range(len(factor)):
        along = dot(load(gradient, i), load(factor, i))
        lagrangian.diagonal[i] = along
        store(gradient, i, add(load(gradient, i), -along, load(factor, i)))
    return total


@kernel(fastmath=True)
def _inner(left: Singles, right: Singles) -> float:
    total = np.float32(0)
    for i in range(len(left)):
        total += dot(load(left, i), load(right, i))
    return float(total)


@kernel(fastmath=True)
def _direction(
    gradient: Singles,
    scales: Singles,
    stretch: float,
    history: Singles,
    curvatures: Floats,
    stored: int,
    direction: Singles,
) -> None:
    """The two loops of L-BFGS. `history` has the last moves, and then the gradient's changes."""
    memory = len(curvatures)
    oldest = max(stored - memory, 0)
    shares = np.empty(memory)
    for i in range(len(gradient)):
        store(direction, i, load(gradient, i))
    for age in range(stored - 1, oldest - 1, -1):
        slot = age % memory
        shares[slot] = _inner(history[slot], direction) / curvatures[slot]
        change = history[memory + slot]
        for i in range(len(gradient)):
            store(direction, i, add(load(direction, i), -shares[slot], load(change, i)))
    for i in range(len(gradient)):
        store(direction, i, add(zero(direction), stretch * scales[i], load(direction, i)))
    for age in range(oldest, stored):
        slot = age % memory
        share = shares[slot] - _inner(history[memory + slot], direction) / curvatures[slot]
        move = history[slot]
        for i in range(len(gradient)):
            store(direction, i, add(load(direction, i), share, load(move, i)))


@kernel(fastmath=True)
def descend(
    lagrangian: Lagrangian, scales: Singles, factor: Singles, schedule: Indices, memory: int
) -> int:
    """Take each number of steps in `schedule`, and update the weights after each. It works in
    place, and gives the number of evaluations. `scales` guesses each row's inverse curvature."""
    size = len(factor)
    history = np.empty((2 * memory, size, WIDTH), np.float32)
    room = np.empty((4, size, WIDTH), np.float32)
    gradient = room[0]
    new_gradient = room[1]
    trial = room[2]
    direction = room[3]
    curvatures = np.empty(memory)
    stored = int(np.int64(0))  # for a literal, Numba would compile `_direction` twice
    stretch = 1.0
    evaluations = 0
    for steps in schedule:
        value = _evaluate(lagrangian, factor, gradient)
        evaluations += 1
        for _ in range(steps):
            _direction(gradient, scales, stretch, history, curvatures, stored, direction)
            length = 1.0
            while length > 1e-3:
                for i in range(size):
                    moved = add(load(factor, i), -length, load(direction, i))
                    store(trial, i, add(zero(trial), 1 / np.sqrt(dot(moved, moved)), moved))
                new_value = _evaluate(lagrangian, trial, new_gradient)
                evaluations += 1
                # Near the minimum, rounding hides a decrease that the slope still shows.
                if new_value < value or _inner(new_gradient, direction) > 0:
                    break
                length *= 0.3
            move = history[stored % memory]
            change = history[memory + stored % memory]
            curvature = 0.0
            scaled = 0.0
            for i in range(size):
                step = add(load(trial, i), -1, load(factor, i))
                turn = add(load(new_gradient, i), -1, load(gradient, i))
                store(move, i, step)
                store(change, i, turn)
                store(factor, i, load(trial, i))
                store(gradient, i, load(new_gradient, i))
                curvature += dot(step, turn)
                scaled += dot(turn, turn) * scales[i]
            value = new_value
            if curvature > 1e-20 and scaled > 0 and length > 1e-3:
                curvatures[stored % memory] = curvature
                stretch = curvature / scaled
                stored += 1
            else:
                stored = 0
                stretch = 1.0
        for clique in range(len(lagrangian.weights)):
            lagrangian.weights[clique] = lagrangian.pushes[clique]
    return evaluations
