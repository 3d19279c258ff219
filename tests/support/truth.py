"""Independent truth for the tests: exact arithmetic, enumeration and another solver."""

import itertools
import math
from fractions import Fraction

import clarabel
import numpy as np
from scipy import sparse

import momentsos as ms
from momentsos.formats.expressions import parse_problem


def typed(objective, *constraints):
    return parse_problem(ms.Sense.MINIMIZE, objective, constraints)


def as_meant(number):
    """A float that prints in at most 15 digits is that decimal."""
    short = f"{number:.15g}"
    return Fraction(short) if float(short) == number else Fraction(float(number))


def contains(enclosure, exact):
    return all(
        abs(Fraction(float(mid)) - value) <= Fraction(float(radius))
        for mid, radius, value in zip(
            np.ravel(enclosure.mid), np.ravel(enclosure.radius), exact, strict=True
        )
    )


class RandomPolynomial:
    """A sum of products of affine forms, which can be evaluated on any kind of number."""

    def __init__(self, rng, count, degree, summands=4):
        self.products = [
            [
                rng.standard_normal(count + 1) * (rng.random(count + 1) < 0.6)
                for _ in range(degree if number == 0 else rng.integers(1, degree + 1))
            ]
            for number in range(summands)
        ]

    def __call__(self, x, number=float):
        return sum(
            math.prod(
                number(form[0]) + sum(number(a) * v for a, v in zip(form[1:], x, strict=True))
                for form in product
            )
            for product in self.products
        )

    def exactly(self, point):
        return self([Fraction(float(value)) for value in point], as_meant)


def sign_vectors(count):
    return np.array(list(itertools.product([-1.0, 1.0], repeat=count)))


def maximum_cut(weights):
    signs = sign_vectors(len(weights))
    return (weights.sum() - np.einsum("ki,ij,kj->k", signs, weights, signs)).max() / 4


def dense_blocks(program):
    """For each block, the stack A_1, ..., A_m, C, entry by entry from the definition."""
    blocks = []
    for group in program.groups:
        vectors = group.vectors().toarray()
        stack = np.zeros((group.count, len(program.rhs) + 1, group.size, group.size))
        for matrix, member, row, column, value in zip(
            group.matrices, group.members, group.rows, group.columns, group.values, strict=True
        ):
            outer = np.outer(vectors[row], vectors[column])
            stack[member, matrix] += value * (outer + outer.T) / 2
        blocks.extend(stack)
    return blocks


def clarabel_value(program):
    """The optimal value of (D), by Clarabel."""
    rows, sides, cones = [], [], []
    if program.free is not None:
        rows.append(program.free.matrix.T.toarray())
        sides.append(program.free.cost)
        cones.append(clarabel.ZeroConeT(len(program.free.cost)))
    for stack in dense_blocks(program):
        i, j = np.tril_indices(stack.shape[1])
        packed = stack[:, i, j] * np.where(i == j, 1, np.sqrt(2))
        rows.append(packed[:-1].T)
        sides.append(packed[-1])
        cones.append(clarabel.PSDTriangleConeT(stack.shape[1]))
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    count = len(program.rhs)
    solution = clarabel.DefaultSolver(
        sparse.csc_matrix((count, count)),
        -program.rhs,
        sparse.csc_matrix(np.vstack(rows)),
        np.concatenate(sides),
        cones,
        settings,
    ).solve()
    assert str(solution.status) in ("Solved", "AlmostSolved")
    return program.offset - solution.obj_val


def is_exactly_semidefinite(matrix):
    while len(matrix):
        pivot, column, matrix = matrix[0, 0], matrix[1:, 0], matrix[1:, 1:]
        if pivot < 0 or (pivot == 0 and column.any()):
            return False
        if pivot:
            matrix = matrix - np.outer(column, column) / pivot
    return True
