"""Small random networks, and their exact Lipschitz constants by listing their linear regions."""

import itertools
from fractions import Fraction

import clarabel
import numpy as np
from clocks import ManualClock
from scipy import sparse

import momentsos as ms
import nnpop

fractions = np.vectorize(Fraction, otypes=[object])


def random_network(seed, sizes, activation="relu"):
    rng = np.random.default_rng(seed)
    weights = [rng.normal(size=shape) for shape in zip(sizes[1:], sizes, strict=False)]
    return nnpop.Network(weights, [rng.normal(size=size) / 2 for size in sizes[1:]], activation)


def random_mondeq(seed, sizes, margin=0.5):
    rng = np.random.default_rng(seed)
    inputs, hidden, outputs = sizes
    a, b = rng.normal(size=(2, hidden, hidden)) / hidden**0.5
    feedback = (1 - margin) * np.eye(hidden) - a.T @ a + b - b.T
    shapes = (hidden, inputs), hidden, (outputs, hidden), outputs
    return nnpop.MonDEQ(feedback, *(rng.normal(size=shape) for shape in shapes))


def model_with(activation, seed):
    """A network with three hidden layers, or for None a monDEQ. Both have 3 inputs."""
    if activation is None:
        return random_mondeq(seed, (3, 6, 2))
    return random_network(seed, (3, 6, 5, 4, 2), activation)


def ticking_budget(ticks):
    """One that ends after about that many looks at its clock."""
    return ms.Budget(ticks, clock=ManualClock(tick=1.0))


def random_domain(seed, kind, inputs):
    rng = np.random.default_rng(seed)
    center = rng.normal(size=inputs) / 2
    radius = 10 ** rng.uniform(-1, 0.3)
    if kind == "box":
        return nnpop.Box(center, center + 2 * radius * rng.uniform(0.2, 1, inputs))
    return None if kind == "global" else nnpop.Ball(center, radius, kind)


def points_in(domain, count, seed=0):
    """Inside it, and on or near its boundary."""
    steps = np.random.default_rng(seed).uniform(-1.5, 1.5, (count, len(domain.center))).clip(-1, 1)
    if domain.norm == 2:
        steps /= np.linalg.norm(steps, axis=1, keepdims=True).clip(min=1)
    return domain.center + domain.radii * steps * (1 - 1e-12)


def has_interior(rows, domain):
    """Whether some point of the domain has rows @ (x, 1) > 0. A zero row counts as met."""
    rows = rows[np.abs(rows).max(axis=1) > 1e-13]
    size = rows.shape[1] - 1
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    matrix = np.vstack(
        [np.column_stack([-rows[:, :-1], np.ones(len(rows))]), np.eye(1, size + 1, size)]
    )
    rhs = np.append(rows[:, -1], 1)
    cones = [clarabel.NonnegativeConeT(len(rows) + 1)]
    plain = np.eye(size, size + 1)
    if domain is not None and domain.norm == 2:
        matrix = np.vstack([matrix, np.zeros(size + 1), plain])
        rhs = np.concatenate([rhs, domain.radii[:1], domain.center])
        cones.append(clarabel.SecondOrderConeT(size + 1))
    elif domain is not None:
        matrix = np.vstack([matrix, plain, -plain])
        rhs = np.concatenate([rhs, domain.center + domain.radii, domain.radii - domain.center])
        cones.append(clarabel.NonnegativeConeT(2 * size))
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    zero = sparse.csc_array((size + 1, size + 1))
    cost = -np.eye(size + 1)[size]
    solver = clarabel.DefaultSolver(zero, cost, sparse.csc_array(matrix), rhs, cones, settings)
    return solver.solve().x[-1] > 1e-7


def jacobians(model, domain):
    """One for each linear region that meets the domain."""
    size = model.sizes[0]
    constant = np.eye(size + 1)[size]
    if isinstance(model, nnpop.MonDEQ):
        drive = np.column_stack([model.injection.matrix, model.injection.bias.mid])
        for on in map(np.array, itertools.product([0, 1], repeat=model.sizes[1])):
            received = np.linalg.solve(np.eye(len(on)) - model.feedback.matrix * on, drive)
            if has_interior((2 * on - 1)[:, None] * received, domain):
                yield (model.head.matrix * on) @ received[:, :-1]
        return

    def regions(number, values, rows):
        received = model.weights[number] @ values + np.outer(model.biases[number], constant)
        if number == len(model.activations):
            yield received[:, :-1]
            return
        for signs in map(np.array, itertools.product([-1, 1], repeat=len(received))):
            narrower = np.vstack([rows, signs[:, None] * received])
            if has_interior(narrower, domain):
                slopes = np.where(signs > 0, 1, model.activations[number].leak)
                yield from regions(number + 1, slopes[:, None] * received, narrower)

    yield from regions(0, np.eye(size, size + 1), constant[None])


def exact_constant(model, norm, domain=None, weights=None):
    """Of the outputs, or of these combinations of them."""
    weights = np.eye(model.sizes[-1]) if weights is None else np.atleast_2d(weights)
    return max(np.linalg.norm(weights @ each, float(norm)) for each in jacobians(model, domain))


def exact_outputs(network, point):
    values = fractions(point)
    for number, (weight, bias) in enumerate(zip(network.weights, network.biases, strict=True)):
        if number:
            values = np.maximum(values, Fraction(network.activations[number - 1].leak) * values)
        values = fractions(weight) @ values + fractions(bias)
    return values


def exact_squared_quotient(network, pair, norm):
    rise = exact_outputs(network, pair[0]) - exact_outputs(network, pair[1])
    run = fractions(pair[0]) - fractions(pair[1])
    size = sum if norm == 2 else max
    return size(rise**2) / size(run**2)
