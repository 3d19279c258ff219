"""A problem's constraints by kind."""

import numpy as np

import momentsos as ms
from momentsos.algebra.evaluation import evaluate
from momentsos.model.constraints import Kind

X = ms.variables("x", 2)


def test_groups_say_where_each_constraint_stands():
    problem = ms.minimize(X.sum(), [X[0] == 1, X <= [20, 30], X[1] ** 3 == 4])
    values = evaluate(problem.constraints, np.array([2.0, 3.0]))
    by_kind = {group.kind: values[group.rows].tolist() for group in problem.groups()}
    assert by_kind == {Kind.INEQUALITY: [18, 27], Kind.EQUALITY: [1, 23]}
    assert problem.ceilings.tolist() == [np.inf, np.inf, 0, 0]
    assert (problem.constraint_count, problem.degree, problem.term_count) == (4, 3, 10)


def test_more_constraints_change_no_position_within_a_group():
    problem = ms.minimize(X.sum(), [X[0] == 1, X[1] >= 2]).subject_to([X[1] == 5, X[0] >= 7])
    at_origin = {kind: problem.of_kind(kind)({"x[0]": 0, "x[1]": 0}).tolist() for kind in Kind}
    assert at_origin == {Kind.INEQUALITY: [-2, -7], Kind.EQUALITY: [-1, -5]}
