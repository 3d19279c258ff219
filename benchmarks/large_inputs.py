"""Writes the random inputs of `limits.py` to a new folder."""

import itertools
import sys
from pathlib import Path

import numpy as np
from models import quartic_terms, rosenbrock

import momentsos as ms
import nnpop

rng = np.random.default_rng(2027)
_MOST_QUARTIC_TERMS = 200_000


def write_graph(path: Path, nodes: int, edges: np.ndarray) -> None:
    edges = np.unique(np.sort(edges[edges[:, 0] != edges[:, 1]]), axis=0)
    rows = np.column_stack([edges + 1, rng.choice([-1, 1], len(edges))])
    np.savetxt(path, rows, fmt="%d", header=f"{nodes} {len(edges)}", comments="")


def torus_edges(nodes: int, width: int) -> np.ndarray:
    grid = np.arange(nodes).reshape(-1, width)
    pairs = (np.column_stack([grid.ravel(), np.roll(grid, 1, axis).ravel()]) for axis in (0, 1))
    return np.vstack(list(pairs))


def quartic(count: int) -> ms.Problem:
    rows, coefficients = quartic_terms(count)
    kept = rng.permutation(len(rows))[:_MOST_QUARTIC_TERMS]
    x = ms.variables("x", count)
    a, b, c, d = (ms.concatenate([[1], x])[column] for column in rows[kept].T)
    return ms.minimize(coefficients[kept].round(3) @ (a * b * c * d), x @ x <= 1)


def knapsacks(count: int) -> ms.Problem:
    x = ms.variables("x", count, domain="binary")
    left, right = rng.integers(count, size=(2, 10 * count))
    profit = rng.integers(1, 100, len(left)) @ (x[left] * x[right])
    return ms.maximize(profit, rng.integers(1, 50, (20, count)) @ x <= 8 * count)


def write_theta(path: Path, nodes: int, edges: int) -> None:
    """Lovász's theta number of a random graph, with a sparse cost."""
    pairs = np.unique(np.sort(rng.integers(1, nodes + 1, (2 * edges, 2))), axis=0)
    pairs = rng.permutation(pairs[pairs[:, 0] < pairs[:, 1]])
    lines = [str(edges + 1), "1", str(nodes), " ".join(["1"] + ["0"] * edges)]
    lines += [f"0 1 {i} {j} 1" for i, j in pairs[edges:]]
    lines += [f"1 1 {i} {i} 1" for i in range(1, nodes + 1)]
    lines += [f"{number} 1 {i} {j} 1" for number, (i, j) in enumerate(pairs[:edges], 2)]
    path.write_text("\n".join(lines) + "\n")


def weights(rows: int, columns: int) -> np.ndarray:
    return rng.standard_normal((rows, columns)) * (2 / columns) ** 0.5


def write_network(path: Path, sizes: list[int]) -> None:
    layers = enumerate(itertools.pairwise(sizes), 1)
    np.savez(path, **{f"W{number}": weights(after, before) for number, (before, after) in layers})


def write_mondeq(path: Path, inputs: int, neurons: int) -> None:
    root = weights(neurons, neurons) / 2
    skew = weights(neurons, neurons) / 4
    feedback = -root.T @ root + skew - skew.T
    np.savez(path, W=feedback, U=weights(neurons, inputs), C=weights(10, neurons))


def write_sample(folder: Path, name: str) -> None:
    """A point with the network's own label, and the property that the label stays near it."""
    network = nnpop.load(folder / f"{name}.npz")
    point = rng.random(network.sizes[0])
    label = int(network(point).argmax())
    np.savez(folder / f"{name}_sample.npz", x=point[None], y=[label])
    outputs = range(network.sizes[-1])
    lines = [f"(declare-const X_{i} Real)" for i in range(len(point))]
    lines += [f"(declare-const Y_{i} Real)" for i in outputs]
    for i, value in enumerate(point):
        lines.append(f"(assert (>= X_{i} {value - 0.002:.6f}))")
        lines.append(f"(assert (<= X_{i} {value + 0.002:.6f}))")
    rivals = " ".join(f"(>= Y_{i} Y_{label})" for i in outputs if i != label)
    (folder / f"{name}.vnnlib").write_text("\n".join([*lines, f"(assert (or {rivals}))\n"]))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True)
    for name, nodes, degree in (
        ("random", 10_000, 20),
        ("random", 200_000, 6),
        ("dense", 1500, 400),
    ):
        edges = rng.integers(nodes, size=(nodes * degree // 2, 2))
        write_graph(folder / f"{name}_{nodes}.txt", nodes, edges)
    for nodes, width in ((100, 10), (10_000, 100), (200_000, 400)):
        write_graph(folder / f"torus_{nodes}.txt", nodes, torus_edges(nodes, width))
    for count in (16, 24, 45, 80):
        ms.write(quartic(count), folder / f"quartic_{count}.json")
    for count in (3000, 100_000):
        ms.write(rosenbrock(count), folder / f"chain_{count}.json")
    ms.write(knapsacks(3000), folder / "knapsacks_3000.json")
    write_theta(folder / "theta_2000.dat-s", 2000, 20_000)
    write_network(folder / "tiny.npz", [20, 100, 2])
    write_network(folder / "medium.npz", [784, 700, 1])
    write_network(folder / "wide.npz", [784, 2500, 2500, 10])
    write_network(folder / "shallow.npz", [1000, 6000, 10])
    write_network(folder / "deep.npz", [100, *[400] * 20, 10])
    write_mondeq(folder / "mondeq.npz", 784, 1500)
    write_sample(folder, "wide")
    write_sample(folder, "mondeq")
