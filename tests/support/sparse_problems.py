"""Small random problems and graphs with sparse structure."""

import itertools

import networkx as nx
import numpy as np

import momentsos as ms

KINDS = ["box", "balls", "spin", "binary", "sphere", "mixed"]


def chain(seed, kind, count=6):
    """A random problem on the overlapping triples of a ring, with a cubic term for order 2."""
    rng = np.random.default_rng(seed)
    if kind == "mixed":
        halves = ms.variables("s", 3, domain="spin"), ms.variables("x", 3, lower=-1, upper=2)
        x = ms.stack(halves, axis=1).ravel()
    elif kind in ("spin", "binary"):
        x = ms.variables("x", count, domain=kind)
    else:
        x = ms.variables("x", count, **({"lower": -1, "upper": 2} if kind == "box" else {}))
    objective = sum(rng.normal(size=count) @ (x * np.roll(x, k)) for k in (0, 1, 2))
    objective += rng.normal(size=count) @ x * rng.integers(2)
    norms = x[:-2] ** 2 + x[1:-1] ** 2 + x[2:] ** 2
    constraints = {"balls": [norms <= 1], "sphere": [norms[::3] == 1]}.get(kind, [])
    return ms.minimize(objective, [*constraints, x[0] * x[1] >= -0.1])


def value(problem, **options):
    result = ms.solve(problem, **options)
    assert ms.check(result.certificate)
    assert result.value is None or result.bound <= result.value + 1e-6
    return result.bound


def at_most(first, second):
    return first <= second + 1e-5 * (1 + abs(second))


def random_cliques(seed, count=25):
    rng = np.random.default_rng(seed)
    return [rng.integers(count, size=rng.integers(1, 4)) for _ in range(rng.integers(40))]


def graph_of(cliques, count=25):
    graph = nx.empty_graph(count)
    for clique in cliques:
        graph.add_edges_from(itertools.combinations(set(clique.tolist()), 2))
    return graph
