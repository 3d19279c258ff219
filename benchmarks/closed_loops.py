"""Boxes around the states of closed loops, beside sampled ones. Prints a Markdown table.

python benchmarks/closed_loops.py DATA

The excess is how far a side of the last box lies beyond the sampled box, as a share of its width.
"""

import csv
import json
import sys
import time
from pathlib import Path

import numpy as np
from robustness import echo_row

from nnpop import Box, closed_loop, reach


def main(folder: Path) -> None:
    problems = json.loads((folder / "problems.json").read_text(encoding="utf-8"))
    with (folder / "sampled_boxes.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    echo_row("Loop", "Steps", "Least excess", "Largest excess", "Seconds")
    echo_row(*["---"] * 5)
    for name, problem in problems.items():
        steps = problem["steps"]
        last = [row for row in rows if (row["problem"], int(row["step"])) == (name, steps)]
        least, most = np.array([(row["min"], row["max"]) for row in last], dtype=float).T
        start = time.perf_counter()
        plant = {key: problem[key] for key in ("A", "B", "c", "clip")}
        loop = closed_loop(folder / f"{name}.npz", **plant)
        box = reach(loop, Box(problem["lower"], problem["upper"]), "box", steps=steps).sets[-1]
        seconds = time.perf_counter() - start
        excess = np.array([least - box.lower, box.upper - most]) / (most - least)
        echo_row(name, steps, f"{excess.min():.1e}", f"{excess.max():.2%}", f"{seconds:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "closedloop")
