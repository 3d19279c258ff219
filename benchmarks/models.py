"""Problems stated through the Python API. As a script, it solves one and prints JSON."""

import itertools
import json
import sys

import numpy as np

import momentsos as ms


def quartic_terms(count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Every monomial up to degree 4, as rows of indices into (1, x), with random coefficients."""
    rows = np.array(list(itertools.combinations_with_replacement(range(count + 1), 4)))
    return rows, np.random.default_rng(seed).standard_normal(len(rows))


def _dense_quartic(x: ms.Polynomial, seed: int) -> ms.Polynomial:
    rows, coefficients = quartic_terms(len(x), seed)
    a, b, c, d = (ms.concatenate([[1], x])[column] for column in rows.T)
    return coefficients @ (a * b * c * d)


def quartic(count: int, seed: int = 0) -> ms.Problem:
    x = ms.variables("x", count)
    return ms.minimize(_dense_quartic(x, seed), x @ x <= 1)


def sphere(count: int, seed: int = 0) -> ms.Problem:
    x = ms.variables("x", count)
    return ms.minimize(_dense_quartic(x, seed), x @ x == 1)


def spin_terms(count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    return rng.standard_normal((count, count)), rng.standard_normal(count)


def spins(count: int, seed: int = 0) -> ms.Problem:
    x, (matrix, field) = ms.variables("x", count, domain="spin"), spin_terms(count, seed)
    return ms.minimize(x @ matrix @ x + field @ x)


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


def banded(count: int) -> ms.Problem:
    """A random quartic on each window of 7 variables, which overlap by 3."""
    x = ms.variables("x", count, lower=-1, upper=1)
    return ms.minimize(sum(_dense_quartic(x[k : k + 7], k) for k in range(0, count - 6, 4)))


def box_quadratic(count: int) -> ms.Problem:
    rng, x = np.random.default_rng(0), ms.variables("x", count, lower=0, upper=1)
    matrix = np.triu(rng.integers(-50, 51, (count, count)) * (rng.random((count, count)) < 0.5))
    return ms.minimize(x @ matrix @ x + rng.integers(-50, 51, count) @ x)


def _rotation(q):
    """The matrix of a unit quaternion, whose scalar part comes first."""
    w, x, y, z = q
    return [
        [w * w + x * x - y * y - z * z, 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), w * w - x * x + y * y - z * z, 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z],
    ]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def wahba(pairs: int, seed: int = 0, noise: float = 0.01) -> ms.Problem:
    """The rotation that best maps unit vectors to their noisy images, half of them outliers."""
    rng = np.random.default_rng(seed)
    sources = _unit(rng.standard_normal((pairs, 3)))
    images = sources @ np.array(_rotation(_unit(rng.standard_normal(4)))).T
    images += noise * rng.standard_normal((pairs, 3))
    images[: pairs // 2] = rng.standard_normal((pairs // 2, 3))
    images = _unit(images)
    threshold = 21.11 * noise**2  # an inlier exceeds it once in 10,000 times
    q, t = ms.variables("q", 4), ms.variables("t", pairs, domain="spin")
    rotated = sources @ ms.stack([ms.stack(row) for row in _rotation(q)]).T
    # Between unit vectors, the squared distance is 2 less twice their product.
    distances = 2 - 2 * (images * rotated).sum(axis=1)
    return ms.minimize(((1 + t) / 2 * distances / threshold + (1 - t) / 2).sum(), q @ q == 1)


def wahba_basis(problem: ms.Problem) -> ms.Polynomial:
    """Yang and Carlone's: q, and q times each spin."""
    is_spin = problem.variables.is_spin
    q, t = problem.x[~is_spin], problem.x[is_spin]
    return (ms.concatenate([[1], t])[:, None] * q).ravel()


MODELS = {
    model.__name__: model
    for model in (quartic, sphere, spins, rosenbrock, broyden, wood, banded, box_quadratic, wahba)
}

if __name__ == "__main__":
    name, size, options = sys.argv[1:]
    result = ms.solve(MODELS[name](int(size)), **json.loads(options))
    print(json.dumps(result.to_dict() | {"stages": result.stages}))
