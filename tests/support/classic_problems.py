"""Models from textbooks that need branching. Each comes with an optimum that was found without
momentsos."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

import momentsos as ms


class Known(NamedTuple):
    problem: ms.Problem
    optimum: float


def pressure_vessel():
    """The optimum is that of Yang, Huyck, Karamanoglu and Khan (2013)."""
    shell, head = ms.variables("n", 2, domain="integer", lower=1, upper=99) / 16
    radius, length = ms.variables("size", 2, lower=10, upper=200)
    cost = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
    cost += 3.1661 * shell**2 * length + 19.84 * shell**2 * radius
    volume = math.pi * radius**2 * length + 4 / 3 * math.pi * radius**3
    constraints = [shell >= 0.0193 * radius, head >= 0.00954 * radius, volume >= 1296000]
    return Known(ms.minimize(cost, constraints), 6059.714335)


def gear_train(most_teeth):
    """The least error of the ratio, in millionths."""
    teeth = ms.variables("n", 4, domain="integer", lower=12, upper=most_teeth)
    ratio = ms.variables("r", lower=0.04, upper=25)
    error = ms.variables("e", upper=1000)
    miss = 1e6 * (1 / 6.931 - ratio)
    meshing = ratio * teeth[2] * teeth[3] == teeth[0] * teeth[1]
    counts = np.arange(12, most_teeth + 1)
    products = np.unique(np.outer(counts, counts))
    least = 1e6 * np.abs(1 / 6.931 - products[:, None] / products).min()
    return Known(ms.minimize(error, [meshing, error >= miss, error >= -miss]), least)


def spread_points(count):
    """The greatest least squared distance of points in the unit square."""
    points = ms.variables("p", 2 * count, lower=0, upper=1).reshape(count, 2)
    least = ms.variables("t", lower=0, upper=2)
    apart = [((p - q) ** 2).sum() >= least for p, q in itertools.combinations(points, 2)]
    optima = {3: 8 - 4 * math.sqrt(3), 5: 1 / 2, 6: 13 / 36}
    return Known(ms.maximize(least, apart), optima[count])


def assignment(rows, columns):
    """Quadratic assignment to the places of a grid."""
    count = rows * columns
    flows = np.triu(np.random.default_rng(count).integers(0, 10, (count, count)), 1)
    flows += flows.T
    places = np.array(list(itertools.product(range(rows), range(columns))))
    distances = np.abs(places[:, None] - places).sum(axis=2)
    x = ms.variables("x", count**2, domain="binary")
    table = x.reshape(count, count)
    constraints = [table.sum(axis=0) == 1, table.sum(axis=1) == 1]
    orders = np.array(list(itertools.permutations(range(count))))
    costs = (flows * distances[orders[:, :, None], orders[:, None, :]]).sum(axis=(1, 2))
    return Known(ms.minimize(x @ np.kron(flows, distances) @ x, constraints), costs.min())


def portfolio(count, most):
    """The least variance with at most so many assets. On its support S, the best portfolio is a
    multiple of the solution of C[S, S] w = 1."""
    rng = np.random.default_rng(0)
    loadings = rng.normal(0.1, 0.1, (count, 3))
    covariance = np.round(loadings @ loadings.T + np.diag(rng.uniform(0.01, 0.05, count)), 6)
    weights = ms.variables("w", count, lower=0, upper=1)
    is_held = ms.variables("z", count, domain="binary")
    constraints = [weights.sum() == 1, weights <= is_held, is_held.sum() <= most]
    least = math.inf
    for size in range(1, most + 1):
        held = np.array(list(itertools.combinations(range(count), size)))
        blocks = covariance[held[:, :, None], held[:, None, :]]
        solutions = np.linalg.solve(blocks, np.ones((len(held), size, 1)))[:, :, 0]
        least = min(least, 1 / solutions[(solutions >= 0).all(axis=1)].sum(axis=1).max())
    return Known(ms.minimize(weights @ covariance @ weights, constraints), least)


def integer_least_squares():
    """In three integers with no bounds."""
    rng = np.random.default_rng(0)
    matrix = np.round(rng.normal(size=(8, 3)), 2)
    observed = np.round(matrix @ [3.4, -7.5, 12.6] + rng.normal(size=8), 2)
    x = ms.variables("x", 3, domain="integer")
    points = np.array(list(itertools.product(range(-20, 21), repeat=3)))
    least = ((points @ matrix.T - observed) ** 2).sum(axis=1).min()
    return Known(ms.minimize(((matrix @ x - observed) ** 2).sum()), least)


def knapsack(count, seed=0):
    """Values are close to weights, and half of the weight fits."""
    rng = np.random.default_rng(seed)
    weights = rng.integers(20, 100, count)
    values = weights + rng.integers(-10, 11, count)
    capacity = int(weights.sum()) // 2
    best = np.zeros(capacity + 1)
    for value, weight in zip(values, weights, strict=True):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
    x = ms.variables("x", count, domain="binary")
    return Known(ms.maximize(values @ x, weights @ x <= capacity), best[-1])


def haverly(flow_unit=1.0, sulphur_unit=1.0, row_unit=1.0, money_unit=1.0):
    """Haverly's pooling problem (1978), whose flows have no stated upper bounds. Its variables,
    its constraints and its objective may be multiplied by other units."""
    a, b, pool_x, pool_y, c_x, c_y = ms.variables("flow", 6, lower=0) / flow_unit
    sulphur = ms.variables("sulphur", lower=0) / sulphur_unit
    x = pool_x + c_x
    y = pool_y + c_y
    balances = [a + b - pool_x - pool_y, 3 * a + b - sulphur * (pool_x + pool_y)]
    slacks = [100 - x, 200 - y]
    slacks += [2.5 * x - sulphur * pool_x - 2 * c_x, 1.5 * y - sulphur * pool_y - 2 * c_y]
    constraints = [row_unit * row == 0 for row in balances]
    constraints += [row_unit * row >= 0 for row in slacks]
    cost = 6 * a + 16 * b + 10 * (c_x + c_y) - 9 * x - 15 * y
    return Known(ms.minimize(money_unit * cost, constraints), -400 * money_unit)


def complementary(count, seed):
    """A linear program in pairs of which one is zero. Each choice of zeros is a plain program."""
    rng = np.random.default_rng(seed)
    matrix = np.eye(2 * count) * 20 + rng.integers(0, 3, (2 * count, 2 * count))
    limits = rng.integers(20, 40, 2 * count)
    values = rng.integers(10, 15, 2 * count)
    x = ms.variables("x", 2 * count, lower=0, upper=9)
    best = -math.inf
    for is_first in itertools.product([0, 1], repeat=count):
        bounds = [(0, 9 * is_free) for is_free in (*is_first, *(1 - np.array(is_first)))]
        best = max(best, -linprog(-values, matrix, limits, bounds=bounds).fun)
    constraints = [matrix @ x <= limits, x[:count] * x[count:] == 0]
    return Known(ms.maximize(values @ x, constraints), best)
