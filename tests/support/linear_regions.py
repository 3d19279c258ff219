"""The exact maximum of a small network, over all its linear regions."""

import itertools

import numpy as np
from networks import random_mondeq, random_network
from scipy.optimize import linprog

import nnpop


def small_model(seed, kind):
    if kind == "mondeq":
        return random_mondeq(seed, (2, 4, 2))
    return random_network(seed, (2, *[3] * (1 + seed % 2), 2), kind)


def affine_pieces(model):
    """For each activation pattern: rows that are nonnegative on its region, and the outputs."""
    size = model.sizes[0]
    one = np.eye(size + 1)[size]
    for signs in map(np.array, itertools.product([-1, 1], repeat=sum(model.sizes[1:-1]))):
        if isinstance(model, nnpop.MonDEQ):
            drive = np.column_stack([model.injection.matrix, model.injection.bias.mid])
            system = np.eye(len(signs)) - np.where(signs > 0, model.feedback.matrix, 0)
            received = np.linalg.solve(system, drive)
            outputs = np.where(signs > 0, model.head.matrix, 0) @ received
            yield signs[:, None] * received, outputs + np.outer(model.head.bias.mid, one)
            continue
        values = np.eye(size, size + 1)
        rows = []
        for number, of_layer in enumerate(np.split(signs, np.cumsum(model.sizes[1:-1]))):
            values = model.weights[number] @ values + np.outer(model.biases[number], one)
            if len(of_layer):
                rows.append(of_layer[:, None] * values)
                values = np.where(of_layer > 0, 1, model.activations[number].leak)[:, None] * values
        yield np.vstack(rows), values


def exact_maximum(model, box, weights):
    bounds = np.column_stack([box.center - box.radii, box.center + box.radii])
    best = -np.inf
    for rows, outputs in affine_pieces(model):
        if (rows[:, :-1] @ box.center + np.abs(rows[:, :-1]) @ box.radii + rows[:, -1]).min() >= 0:
            cost = weights @ outputs
            found = linprog(-cost[:-1], -rows[:, :-1], rows[:, -1], bounds=bounds)
            best = max(best, cost[-1] - found.fun) if found.success else best
    return best
