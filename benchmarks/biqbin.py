"""Solves a graph's MaxCut, or a QUBO, with serial BiqBin (Gusmeroli and others, 2022)."""

import math
import re
import tempfile
from pathlib import Path

import numpy as np
from measure import measure

_GRACE_SECONDS = 60
"""It looks at its limit only between nodes."""


def graph_of_qubo(text: str) -> str:
    """A graph whose greatest cut is minus the least x'Qx, with x[i] = 1 across from the last node.

    Twice x[i] x[j] is x[i] + x[j], less 1 if the edge between them is cut.
    """
    head, *lines = text.strip().splitlines()
    count = int(head.split()[0])
    weights = np.zeros((count + 1, count + 1), int)
    for row, column, value in (map(int, line.split()) for line in lines):
        weights[row - 1, column - 1] = weights[column - 1, row - 1] = value
    weights[:, count] = -weights.sum(axis=1)
    edges = [f"{i + 1} {j + 1} {weights[i, j]}\n" for i, j in np.argwhere(np.triu(weights, 1))]
    return f"{count + 1} {len(edges)}\n{''.join(edges)}"


def outcome(program: Path, path: Path, seconds: float) -> dict:
    """With the parameters of its own tests. At its limit, it gives only the root's bound."""
    is_qubo = path.suffix == ".sparse"
    parameters = (program.parent / "test" / "params").read_text()
    parameters = re.sub(r"(time_limit\s*=).*", rf"\1 {math.ceil(seconds)}", parameters)
    with tempfile.TemporaryDirectory() as name:  # it writes a file beside its input
        folder = Path(name)
        text = path.read_text()
        (folder / "graph").write_text(graph_of_qubo(text) if is_qubo else text)
        (folder / "params").write_text(parameters)
        run = measure([program, "graph", "params"], seconds + _GRACE_SECONDS, folder)

    def number(label: str, sign: int = -1 if is_qubo else 1) -> float | None:
        match = re.search(rf"{label} = (\S+)", run.output)
        return sign * float(match[1]) if match else None

    optimum = number("Maximum value")
    found = {"nodes": int(number("Nodes", 1) or 0), "seconds": run.seconds}
    if optimum is not None:
        return found | {"status": "optimal", "bound": optimum, "value": optimum}
    bound = number("Root node bound")
    status = "failed" if bound is None else "bounded"
    return found | {"status": status, "bound": bound, "value": number("Best value")}
