"""Small models from textbooks, which no relaxation closes without branching."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

import momentsos as ms

_LOCAL_SEARCHES = 500
_MOST_ENUMERATED_PLACES = 8


@dataclass(frozen=True)
class Model:
    problem: Callable[[], ms.Problem]
    reference: Callable[[], float]
    """The value of a feasible point, found without momentsos."""


def pressure_vessel() -> ms.Problem:
    """The plates come in sixteenths of an inch."""
    shell, head = ms.variables("n", 2, domain="integer", lower=1, upper=99) / 16
    radius, length = ms.variables("size", 2, lower=10, upper=200)
    cost = (
        0.6224 * shell * radius * length
        + 1.7781 * head * radius**2
        + 3.1661 * shell**2 * length
        + 19.84 * shell**2 * radius
    )
    volume = math.pi * radius**2 * length + 4 / 3 * math.pi * radius**3
    return ms.minimize(
        cost, [shell >= 0.0193 * radius, head >= 0.00954 * radius, volume >= 1296000]
    )


def gear_train() -> ms.Problem:
    """Four numbers of teeth, for a ratio nearest to 1/6.931. The error is in millionths."""
    teeth = ms.variables("n", 4, domain="integer", lower=12, upper=60)
    (ratio,) = ms.variables("r", 1, lower=0.04, upper=25)
    (error,) = ms.variables("e", 1, upper=1000)
    miss = 1e6 * (1 / 6.931 - ratio)
    meshing = ratio * teeth[2] * teeth[3] == teeth[0] * teeth[1]
    return ms.minimize(error, [meshing, error >= miss, error >= -miss])


def _least_gear_error() -> float:
    products = np.unique(np.outer(np.arange(12, 61), np.arange(12, 61)))
    return float(1e6 * np.abs(1 / 6.931 - products[:, None] / products).min())


def spread_points(count: int) -> ms.Problem:
    """The greatest least squared distance of points in the unit square."""
    points = ms.variables("p", 2 * count, lower=0, upper=1).reshape(count, 2)
    (least,) = ms.variables("t", 1, lower=0, upper=2)
    pairs = itertools.combinations(points, 2)
    return ms.maximize(least, [((first - second) ** 2).sum() >= least for first, second in pairs])


def _flows_and_distances(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    count = rows * columns
    flows = np.triu(np.random.default_rng(count).integers(0, 10, (count, count)), 1)
    places = np.array(list(itertools.product(range(rows), range(columns))))
    return flows + flows.T, np.abs(places[:, None] - places).sum(axis=2)


def assignment(rows: int, columns: int) -> ms.Problem:
    """Quadratic assignment to the places of a grid, with random flows."""
    flows, distances = _flows_and_distances(rows, columns)
    x = ms.variables("x", flows.size, domain="binary")
    table = x.reshape(flows.shape)
    cost = x @ np.kron(flows, distances) @ x
    return ms.minimize(cost, [table.sum(axis=0) == 1, table.sum(axis=1) == 1])


def _best_assignment(rows: int, columns: int) -> float:
    """By enumeration, or for many places by exchanges from random starts."""
    flows, distances = _flows_and_distances(rows, columns)
    count = len(flows)

    def costs(orders: np.ndarray) -> np.ndarray:
        return (flows * distances[orders[:, :, None], orders[:, None, :]]).sum(axis=(1, 2))

    if count <= _MOST_ENUMERATED_PLACES:
        return float(costs(np.array(list(itertools.permutations(range(count))))).min())
    orders = np.random.default_rng(0).random((_LOCAL_SEARCHES, count)).argsort(axis=1)
    for first, second in list(itertools.combinations(range(count), 2)) * count:
        exchanged = orders.copy()
        exchanged[:, [first, second]] = orders[:, [second, first]]
        orders = np.where((costs(exchanged) < costs(orders))[:, None], exchanged, orders)
    return float(costs(orders).min())


def _covariance(count: int) -> np.ndarray:
    """Of a market with three factors."""
    rng = np.random.default_rng(0)
    loadings = rng.normal(0.1, 0.1, (count, 3))
    return np.round(loadings @ loadings.T + np.diag(rng.uniform(0.01, 0.05, count)), 6)


def portfolio(count: int, most: int) -> ms.Problem:
    """The least variance with at most so many assets."""
    weights = ms.variables("w", count, lower=0, upper=1)
    is_held = ms.variables("z", count, domain="binary")
    constraints = [weights.sum() == 1, weights <= is_held, is_held.sum() <= most]
    return ms.minimize(weights @ _covariance(count) @ weights, constraints)


def _least_variance(count: int, most: int) -> float:
    """On its support S, the best portfolio is a multiple of the solution of C[S, S] w = 1."""
    covariance = _covariance(count)
    least = math.inf
    for size in range(1, most + 1):
        held = np.array(list(itertools.combinations(range(count), size)))
        weights = np.linalg.solve(covariance[held[:, :, None], held[:, None, :]], np.ones(size))
        least = min(least, 1 / weights[(weights >= 0).all(axis=1)].sum(axis=1).max())
    return float(least)


def _observations() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    matrix = np.round(rng.normal(size=(8, 3)), 2)
    return matrix, np.round(matrix @ [3.4, -7.5, 12.6] + rng.normal(size=8), 2)


def integer_least_squares() -> ms.Problem:
    """Three integers with no bounds."""
    matrix, observed = _observations()
    x = ms.variables("x", 3, domain="integer")
    return ms.minimize(((matrix @ x - observed) ** 2).sum())


def _least_squares_sum() -> float:
    matrix, observed = _observations()
    points = np.array(list(itertools.product(range(-20, 21), repeat=3)))
    return float(((points @ matrix.T - observed) ** 2).sum(axis=1).min())


def _items(count: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Values, weights that are close to them, and a capacity of half the weight."""
    rng = np.random.default_rng(0)
    weights = rng.integers(20, 100, count)
    return weights + rng.integers(-10, 11, count), weights, int(weights.sum()) // 2


def knapsack(count: int) -> ms.Problem:
    values, weights, capacity = _items(count)
    x = ms.variables("x", count, domain="binary")
    return ms.maximize(values @ x, weights @ x <= capacity)


def _best_knapsack(count: int) -> float:
    values, weights, capacity = _items(count)
    best = np.zeros(capacity + 1)
    for value, weight in zip(values, weights, strict=True):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
    return float(best[-1])


def _sized(
    problem: Callable[..., ms.Problem], reference: Callable[..., float], *sizes: int
) -> Model:
    return Model(partial(problem, *sizes), partial(reference, *sizes))


TEXTBOOK = {
    "pressure_vessel": Model(pressure_vessel, lambda: 6059.714335),
    "gear_train": Model(gear_train, _least_gear_error),
    "spread_5": Model(partial(spread_points, 5), lambda: 1 / 2),
    "spread_6": Model(partial(spread_points, 6), lambda: 13 / 36),
    "assignment_8": _sized(assignment, _best_assignment, 2, 4),
    "assignment_10": _sized(assignment, _best_assignment, 2, 5),
    "assignment_12": _sized(assignment, _best_assignment, 3, 4),
    "portfolio": _sized(portfolio, _least_variance, 30, 5),
    "integer_least_squares": Model(integer_least_squares, _least_squares_sum),
    "knapsack": _sized(knapsack, _best_knapsack, 30),
}
