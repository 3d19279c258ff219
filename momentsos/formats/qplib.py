"""QPLIB files: sections in a fixed order, of which the three-letter type says which are present.

A stored quadratic entry `i j v` contributes v x_i x_j / 2, off the diagonal too. That is what the
library's files mean: their published points give the published values only so.
"""

import numpy as np

from momentsos.algebra import Polynomial, Terms, Variables
from momentsos.algebra import monomials as mono
from momentsos.algebra.table import MAX_VARIABLES
from momentsos.arrays import Bools, Ints
from momentsos.errors import InputError
from momentsos.files.text import FilePath, content_lines, reading
from momentsos.formats.qplib_sections import Sections, Vector
from momentsos.formats.rows import declared, ranged_problem
from momentsos.model.problem import Problem
from momentsos.rigorous.enclosure import Enclosure

_ENDS = ["lower", "upper"]
_Entries = tuple[Ints, Ints, Enclosure]
"""For each term: its row (0 is the objective), its variables and its coefficient."""


def read_qplib(path: FilePath) -> Problem:
    with reading(path) as file:
        lines = content_lines(file, [], "")
        sections = Sections([line for line in lines if line[1].lstrip()[0] not in "!%#"])
        return _problem(sections)


def _problem(file: Sections) -> Problem:
    (objective_kind, variable_kind, constraint_kind), sense = file.header()
    has_rows = constraint_kind not in "NB"
    size = file.count("the number of variables", MAX_VARIABLES)
    row_count = file.count("the number of constraints", MAX_VARIABLES) if has_rows else 0
    entries = []
    if objective_kind != "L":
        found = file.entries("quadratic objective terms", size, size, is_triangle=True)
        entries.append(_terms(*found, has_row=False))
    slopes = file.vector("linear objective", size)
    texts = [*slopes.texts, file.number("the constant")]
    linear = Vector(texts, np.append(slopes.choices, len(texts) - 1)).values()
    if not np.isfinite(linear.mid).all():
        raise InputError("the linear part and the constant of the objective must be finite")
    factors = np.append(np.arange(size), mono.PAD)[:, None]
    entries.append((np.zeros(size + 1, dtype=np.int64), factors, linear))
    if constraint_kind in "DCQ":
        found = file.entries("quadratic constraint terms", row_count, size, size, is_triangle=True)
        entries.append(_terms(*found, has_row=True))
    if has_rows:
        found = file.entries("linear constraint terms", row_count, size)
        entries.append(_terms(*found, has_row=True))

    infinity = file.infinity()
    sides = [file.vector(f"{side} sides", row_count).values(infinity) for side in _ENDS * has_rows]
    lower, upper, is_integer = _ranges(file, variable_kind, size, infinity)
    file.vector("starting point", size)
    if has_rows:
        file.vector("starting constraint multipliers", row_count)
    file.vector("starting bound multipliers", size)
    given = file.names("variable names", size)
    if has_rows or not file.is_finished:
        file.names("constraint names", row_count)
    file.finish()

    names = [given.get(number, f"x{number}") for number in range(1, size + 1)]
    rows = _rows(entries, row_count + 1, declared(names, lower, upper, is_integer))
    return ranged_problem(sense, rows, *(sides or [Enclosure.exact([])] * 2))


def _terms(indices: Ints, values: Enclosure, has_row: bool) -> _Entries:
    rows = indices[:, 0] + 1 if has_row else np.zeros(len(indices), dtype=np.int64)
    factors = indices[:, int(has_row) :]
    return rows, factors, values * Enclosure.exact(1 / factors.shape[1])


def _ranges(
    file: Sections, kind: str, size: int, infinity: float
) -> tuple[Enclosure, Enclosure, Bools]:
    if kind == "B":
        return Enclosure.exact(np.zeros(size)), Enclosure.exact(np.ones(size)), np.full(size, True)
    lower, upper = (file.vector(f"{end} bounds", size) for end in _ENDS)
    if kind in "CI":
        return lower.values(infinity), upper.values(infinity), np.full(size, kind == "I")
    types = file.vector("variable types", size).values().mid
    if not np.isin(types, [0, 1, 2]).all():
        raise InputError("a variable's type must be 0 (continuous), 1 (integer) or 2 (binary)")
    lower = lower.replaced(types == 2, "0")
    upper = upper.replaced(types == 2, "1")
    return lower.values(infinity), upper.values(infinity), types > 0


def _rows(entries: list[_Entries], count: int, variables: Variables) -> Polynomial:
    owners, factors, coefficients = zip(*entries, strict=True)
    monomials = mono.normalized(mono.concatenate(factors), variables.domains)
    terms = Terms.collect(
        count, np.concatenate(owners), monomials, Enclosure.concatenate(coefficients)
    )
    return Polynomial.of_terms(variables, terms)
