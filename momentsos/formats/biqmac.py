"""The `.sparse` files of the Biq Mac library: a line `n count`, then that many lines `i j number`.

They list one triangle of a symmetric matrix Q, for the minimum of x' Q x over binaries, so that an
entry off the diagonal counts twice.
"""

import numpy as np

from momentsos.arrays import first_mentions
from momentsos.files.text import (
    FilePath,
    decimal_table,
    numbered_lines,
    read_text,
    reading,
    require,
    without_title,
)
from momentsos.formats.graphs.counted import announced_size, positions_of, spaced, spaced_entries
from momentsos.model.graphs import qubo_of_entries
from momentsos.model.problem import Problem
from momentsos.rigorous.enclosure import Enclosure


def read_qubo(path: FilePath) -> Problem:
    """Read a `.sparse` file as a problem in the binaries x[0], x[1] and so on."""
    with reading(path) as file:
        text = read_text(file).replace('"', " ")
        header, *lines = without_title(numbered_lines(text, ["#", "%", "//"], filler=",;"))
        lines = spaced_entries(lines)
        numbers, values = decimal_table(lines, "variable variable weight")
        size = announced_size(spaced(header), len(lines), "variable", "pair")
        pairs = np.sort(positions_of(numbers, lines, size, "variable"), axis=1)
        require(first_mentions(pairs), lines, "this pair was given before; list each pair once")
        multiplicities = np.where(pairs[:, 0] == pairs[:, 1], 1.0, 2.0)
        return qubo_of_entries(size, pairs, values * Enclosure.exact(multiplicities))
