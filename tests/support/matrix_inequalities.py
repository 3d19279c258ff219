"""Programs min c'x subject to F_0 + sum(x_i F_i) PSD whose answers are known by construction.

All data are integers, so that changes of basis and of units keep the answers exactly.
"""

from dataclasses import dataclass, replace

import numpy as np
import sympy
from scipy.linalg import block_diag

PRIMAL_INFEASIBLE, DUAL_INFEASIBLE = "primal_infeasible", "dual_infeasible"


@dataclass(frozen=True)
class Inequality:
    cost: np.ndarray
    blocks: list[np.ndarray]
    """Each a stack of F_0, F_1, ..."""
    answers: tuple[float | str, ...]
    """The optimum if there is one, and the statuses of infeasibility that are true."""


def typed(cost, blocks, *answers):
    """From text in x1, x2, ... A block is a matrix, or one expression."""
    matrices = [sympy.Matrix(sympy.sympify(b if b.startswith("[") else f"[{b}]")) for b in blocks]
    objective = sympy.sympify(cost)
    names = sorted(set().union(*(m.free_symbols for m in matrices)), key=lambda x: int(x.name[1:]))
    origin = dict.fromkeys(names, 0)
    stacks = [[m.subs(origin), *(m.diff(x) for x in names)] for m in matrices]
    return Inequality(
        np.array([objective.diff(x) for x in names], dtype=np.int64),
        [np.array([m.tolist() for m in stack], dtype=np.int64) for stack in stacks],
        answers,
    )


def squares(count):
    """x(i+1) >= x(i)^2, up to x(count)."""
    return [f"[[x{i + 1}, x{i}], [x{i}, 1]]" for i in range(1, count)]


def in_unit_box(count):
    return [f"1 - x{i}" for i in range(1, count + 1)]


ILL_POSED = {
    "weakly infeasible": typed("0", ["[[x1, 1], [1, 0]]"], PRIMAL_INFEASIBLE),
    "weakly infeasible with a cost": typed(
        "x2", ["[[x1, 1], [1, 0]]", "x2 - 3"], PRIMAL_INFEASIBLE
    ),
    "weakly infeasible across blocks": typed(
        "0", ["[[x1, 1], [1, x2 - 1]]", "1 - x2"], PRIMAL_INFEASIBLE
    ),
    "weakly infeasible twice": typed(
        "0", ["[[x1, 1, x2], [1, x2, 0], [x2, 0, 0]]"], PRIMAL_INFEASIBLE
    ),
    "unbounded without a ray": typed("x1", ["[[x2, x1], [x1, 1]]"], DUAL_INFEASIBLE),
    "slowly unbounded": typed("-x1", squares(5), DUAL_INFEASIBLE),
    "gap": typed("x1", ["[[0, x1, 0], [x1, x2, 0], [0, 0, x1 + 1]]"], 0),
    "gap beside a cost": typed(
        "x1 + x3", ["[[0, x1, 0], [x1, x2, 0], [0, 0, x1 + 1]]", "x3 - 100"], 100
    ),
    "infinite gap": typed("x1", ["[[0, x1], [x1, x2]]"], 0, DUAL_INFEASIBLE),
    "not attained": typed("x1", ["[[x1, 1], [1, x2]]"], 0),
    "huge": typed("x6", ["x1 - 2", *squares(6)], 2.0**32),
    "huger": typed("x8", ["x1 - 2", *squares(8)], 2.0**128),
    "huge without a cost": typed("0", ["x1 - 2", *squares(7)], 0),
    "tiny": typed("x7", ["2 * x1 - 1", *squares(7), *in_unit_box(7)], 2.0**-64),
}
# In another basis, these have a different status within the rounding errors of their data.
EXTREME = {
    "huge and bounded": typed("-x2", ["1 - x1", "10**12 * x1 - x2", "x2 - x1"], -1e12),
    "nearly parallel": typed("x2", ["x1 - x2 - 1", "(10**11 + 1) * x2 - 10**11 * x1"], 1e11),
    "infeasible by a hair": typed(
        "x1", ["2 * x1 - 1", *squares(7), "-x7", *in_unit_box(7)], PRIMAL_INFEASIBLE
    ),
    "pinned by a hair": typed("-x1", [*squares(7), "-x7", "1 - 2 * x1", *in_unit_box(7)], 0),
    "slight slope": typed(
        "10**12 * x1 - x2", ["x1 - 1", "x2 - x1", "x2 + x1", "x2 - 3"], DUAL_INFEASIBLE
    ),
}
WELL_POSED = {
    "disc": typed("3 * x1 + 4 * x2", ["[[1 + x1, x2], [x2, 1 - x1]]"], -5),
    "hyperbola": typed("x1 + 4 * x2", ["[[x1, 1], [1, x2]]", "10 - x1"], 4),
    "optimum zero": typed("x2", ["[[x2, x1], [x1, 1]]"], 0),
    "optimum zero by cancelling": typed("x1 - x2", ["[[x1, 2], [2, 1]]", "4 - x2"], 0),
    "exact fit": typed("x1", ["[[x1, x2 - 1, x2 + x3], [x2 - 1, 1, 0], [x2 + x3, 0, 1]]"], 0),
    "feasibility": typed("0", ["[[x1, 1], [1, x2]]", "5 - x1 - x2"], 0),
    "no constant": typed("x1 + x2", ["[[x1, x3], [x3, x2]]"], 0),
    "wide bounds": typed("x1", ["1000 * x1 - 1", "10**9 - x1"], 1e-3),
    "infeasible": typed("x1", ["[[1, x1], [x1, 1]]", "x1 - 2"], PRIMAL_INFEASIBLE),
    "unbounded": typed("-x1", ["[[x1, x2], [x2, x1 + 1]]"], DUAL_INFEASIBLE),
}
WITHOUT_INTERIOR = {
    "equality": typed("x1", ["[[x1, 1], [1, x2]]", "x1 + 4 * x2 - 5", "5 - x1 - 4 * x2"], 1),
    "equality and optimum zero": typed(
        "x2", ["[[x2, x1], [x1, 1]]", "x1 + x3 - 1", "1 - x1 - x3", "x3"], 0
    ),
    "single point": typed("x1 + 2 * x2", ["x1 - 1", "x2 - 1", "2 - x1 - x2"], 3),
    "infeasible beside a free part": typed(
        "x3", ["x1 + x2 - 1", "-x1 - x2", "[[x3, x1], [x1, 1]]"], PRIMAL_INFEASIBLE
    ),
    "singular ray": typed("-x1", ["[[x1 + 1, x1], [x1, x1 + 1]]"], DUAL_INFEASIBLE),
    "infeasible moments": typed(
        "x1", ["[[1, x1, x2], [x1, x2, x3], [x2, x3, x4]]", "-x2 - 1"], PRIMAL_INFEASIBLE
    ),
    "unbounded beside a disc": typed(
        "x1 - x3", ["[[1 + x1, x2], [x2, 1 - x1]]", "[[x3, x1], [x1, 1]]"], DUAL_INFEASIBLE
    ),
    "unbounded along an equality": typed(
        "-x1", ["x1 - 3 * x2 - 1", "1 + 3 * x2 - x1", "[[x2, 1], [1, x1]]"], DUAL_INFEASIBLE
    ),
}


def lyapunov(matrix):
    """Is there a P with P >= I and A'P + PA <= -I? Only if A is stable."""
    identity = np.eye(len(matrix), dtype=int)
    halves = [np.outer(identity[i], identity[j]) for i, j in np.argwhere(np.tri(len(matrix)))]
    basis = np.array([np.maximum(half, half.T) for half in halves])
    blocks = [np.array([-identity, *part]) for part in (basis, -matrix.T @ basis - basis @ matrix)]
    is_stable = np.linalg.eigvals(matrix).real.max() < 0
    return Inequality(np.zeros(len(basis), int), blocks, (0 if is_stable else PRIMAL_INFEASIBLE,))


def mixed(program, rng):
    """As one block, with rows and variables added to each other, which hides every zero."""
    whole = np.array([block_diag(*parts) for parts in zip(*program.blocks, strict=True)])
    rows, variables = _unimodular(rng, whole.shape[1]), _unimodular(rng, len(program.cost))
    whole = rows @ whole @ rows.T
    whole[1:] = np.tensordot(variables, whole[1:], 1)
    return replace(program, cost=variables @ program.cost, blocks=[whole])


def _unimodular(rng, size):
    lower, upper = rng.integers(-1, 2, (2, size, size))
    identity = np.eye(size, dtype=np.int64)
    return (np.tril(lower, -1) + identity) @ (np.triu(upper, 1) + identity)


def written(program, path, rng=None):
    """With `rng`, in units of 1e-9 to 1e9. Returns the factor by which that changes the value."""

    def exponents(count):
        return np.zeros(count, dtype=int) if rng is None else rng.integers(-9, 10, count)

    of_matrices, (of_cost,) = np.append(0, exponents(len(program.cost))), exponents(1)
    lines = [
        len(program.cost),
        len(program.blocks),
        " ".join(str(len(b[0])) for b in program.blocks),
    ]
    lines.append(
        " ".join(f"{c}e{e + of_cost}" for c, e in zip(program.cost, of_matrices[1:], strict=True))
    )
    for number, stack in enumerate(program.blocks, 1):
        of_rows, (of_block,) = exponents(stack.shape[1]) // 2, exponents(1)
        for matrix, row, column in np.argwhere(np.triu(stack)):
            value = stack[matrix, row, column] * (1 if matrix else -1)
            exponent = of_matrices[matrix] + of_block + of_rows[row] + of_rows[column]
            lines.append(f"{matrix} {number} {row + 1} {column + 1} {value}e{exponent}")
    path.write_text("\n".join(map(str, lines)) + "\n")
    return 10.0**of_cost
