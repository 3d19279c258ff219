"""Time and memory at a usual size and at ten times that, as whole commands."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import measure

READ = "import sys, momentsos; print(len(momentsos.read(sys.argv[1]).variables))"


def torus(nodes: int, folder: Path) -> list[str]:
    grid, rng = np.arange(1, nodes + 1).reshape(-1, 20), np.random.default_rng(0)
    ends = [np.column_stack([grid.ravel(), np.roll(grid, 1, axis).ravel()]) for axis in (0, 1)]
    edges = np.column_stack([np.vstack(ends), rng.choice([-1, 1], 2 * nodes)])
    np.savetxt(folder / "graph", edges, "%d", header=f"{nodes} {len(edges)}", comments="")
    return ["-m", "momentsos", "maxcut", "graph", "--order=1"]


def samples(count: int, folder: Path) -> list[str]:
    rng = np.random.default_rng(0)
    first, second, x = (rng.normal(size=shape) for shape in ((40, 20), (5, 40), (count, 20)))
    np.savez(folder / "net.npz", W1=first, b1=np.zeros(40), W2=second, b2=np.zeros(5))
    np.savez(folder / "data.npz", x=x, y=((x @ first.T).clip(min=0) @ second.T).argmax(axis=1))
    return ["-m", "nnpop", "certify", "net.npz", "data.npz", "--norm=inf", "--radius=0.01"]


def pip_file(rows: int, folder: Path) -> list[str]:
    lines = (f"c{k}: 2 x{k} x{k + 1} + 0.5 x{k}^2 - x{k + 2} <= 3" for k in range(rows))
    (folder / "big.pip").write_text("\n".join(["Minimize", "obj: x0", "Subject to", *lines, "End"]))
    return ["-c", READ, "big.pip"]


if __name__ == "__main__":
    print(f"| Input | Size | Seconds | MB | Seconds at 10 times | MB |\n|{' --- |' * 6}")
    for make, size in ((torus, 4000), (samples, 300), (pip_file, 5000)):
        cells = []
        for factor in (1, 10):
            with tempfile.TemporaryDirectory() as name:
                run = measure([sys.executable, *make(factor * size, Path(name))], 600, Path(name))
            assert run.output
            cells += [f"{run.seconds:.1f}", f"{run.megabytes:.0f}"]
        print(f"| {make.__name__} | {size:,} | {' | '.join(cells)} |")
