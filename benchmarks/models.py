"""Problems stated through the Python API. As a script, it solves one and prints JSON."""

import itertools
import json
import sys

import numpy as np

import momentsos as ms


def quartic_terms(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Every monomial up to degree 4, as rows of indices into (1, x), with random coefficients."""
    rows = np.array(list(itertools.combinations_with_replacement(range(count + 1), 4)))
    return rows, np.random.default_rng(0).standard_normal(len(rows))


def quartic(count: int) -> ms.Problem:
    x = ms.variables("x", count)
    rows, coefficients = quartic_terms(count)
    a, b, c, d = (ms.concatenate([[1], x])[column] for column in rows.T)
    return ms.minimize(coefficients @ (a * b * c * d), x @ x <= 1)


def _in_balls(objective: ms.Polynomial, x: ms.Polynomial) -> ms.Problem:
    return ms.minimize(objective, (x.reshape(-1, 20) ** 2).sum(axis=1) <= 1)


def rosenbrock(count: int) -> ms.Problem:
    x = ms.variables("x", count)
    return _in_balls(1 + (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[1:]) ** 2).sum(), x)


def broyden(count: int) -> ms.Problem:
    x = ms.variables("x", count)
    padded = ms.concatenate([[0], x, [0]])
    return _in_balls((((3 - 2 * x) * x - padded[:-2] - 2 * padded[2:] + 1) ** 2).sum(), x)


def wood(count: int) -> ms.Problem:
    x = ms.variables("x", count)
    a, b, c, d = x[:-3:2], x[1:-2:2], x[2:-1:2], x[3::2]
    links = 100 * (b - a**2) ** 2 + (1 - a) ** 2 + 90 * (d - c**2) ** 2 + (1 - c) ** 2
    return _in_balls(1 + (links + 10 * (b + d - 2) ** 2 + 0.1 * (b - d) ** 2).sum(), x)


def box_quadratic(count: int) -> ms.Problem:
    rng, x = np.random.default_rng(0), ms.variables("x", count, lower=0, upper=1)
    matrix = np.triu(rng.integers(-50, 51, (count, count)) * (rng.random((count, count)) < 0.5))
    return ms.minimize(x @ matrix @ x + rng.integers(-50, 51, count) @ x)


MODELS = {model.__name__: model for model in (quartic, rosenbrock, broyden, wood, box_quadratic)}

if __name__ == "__main__":
    name, size, options = sys.argv[1:]
    print(json.dumps(ms.solve(MODELS[name](int(size)), **json.loads(options)).to_dict()))
