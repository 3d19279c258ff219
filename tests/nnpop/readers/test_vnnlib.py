import math
import random
import re

import numpy as np
import pytest

import momentsos as ms
from nnpop.readers import read_property

DECLARATIONS = "".join(f"(declare-const {name} Real)" for name in ("X_0", "X_1", "Y_0", "Y_1"))
HEAD = DECLARATIONS + "\n(assert (<= -2 X_0 2)) (assert (>= X_1 -2)) (assert (<= X_1 2))\n"
MEANINGS = {
    "and": all,
    "or": any,
    "<=": lambda values: values == sorted(values),
    ">=": lambda values: values == sorted(values, reverse=True),
    "=": lambda values: len(set(values)) == 1,
    "+": sum,
    "-": lambda values: values[0] - sum(values[1:]) if values[1:] else -values[0],
    "*": math.prod,
}


def random_term(rng, depth):
    number = rng.randint(-4, 4) / 2
    if not depth or rng.random() < 0.5:
        return rng.choice(["Y_0", "Y_1", number])
    if rng.random() < 0.3:
        return ("*", *rng.sample([number, random_term(rng, depth - 1)], 2))
    return (rng.choice("+-"), *(random_term(rng, depth - 1) for _ in range(rng.randint(1, 3))))


def random_formula(rng, depth):
    if depth and rng.random() < 0.8:
        parts = (random_formula(rng, depth - 1) for _ in range(rng.choice([0, 1, 2, 2, 2, 3, 3])))
        return (rng.choice(["and", "or", "or"]), *parts)
    relation, name = rng.choice(["<=", ">=", "<=", ">=", "="]), rng.choice(["X_0", "X_1"])
    if rng.random() < 0.5:
        side = rng.choice([name, name, ("-", name, 1), ("*", ("-", 2), name)])
        return (relation, *rng.sample([side, rng.randint(-2, 2)], 2))
    return (relation, *(random_term(rng, 2) for _ in range(rng.choice([2, 2, 2, 3]))))


def text_of(tree):
    return f"({' '.join(map(text_of, tree))})" if isinstance(tree, tuple) else str(tree)


def value_of(tree, point):
    if isinstance(tree, tuple):
        return MEANINGS[tree[0]]([value_of(part, point) for part in tree[1:]])
    return point.get(tree, tree)


def is_unsafe(unsafe, x, y):
    return any(
        (clause.weights @ y + clause.offsets <= 0).all()
        for region in unsafe.regions
        if region.domain.contains(x)
        for clause in region.clauses
    )


def contents(unsafe):
    return [
        (
            region.domain.lower.tolist(),
            region.domain.upper.tolist(),
            [(clause.weights.tolist(), clause.offsets.tolist()) for clause in region.clauses],
        )
        for region in unsafe.regions
    ]


def test_random_formulas_mean_what_they_say(write):
    rng, outcomes = random.Random(0), []
    for _ in range(200):
        trees = [random_formula(rng, rng.randint(1, 3)) for _ in range(rng.randint(1, 2))]
        text = HEAD + "\n".join(text_of(("assert", tree)) for tree in trees)
        unsafe = read_property(write("p.vnnlib", text))
        boxes = [str(region[:2]) for region in contents(unsafe)]
        assert len(set(boxes)) == len(boxes)
        for _ in range(30):
            # On this grid, many points lie on a boundary.
            point = {name: rng.randint(-5, 5) / 2 for name in ("X_0", "X_1", "Y_0", "Y_1")}
            x, y = np.reshape(list(point.values()), (2, 2))
            outcomes.append(abs(x).max() <= 2 and value_of(("and", *trees), point))
            assert is_unsafe(unsafe, x, y) == outcomes[-1], (text, point)
    assert 0.1 < np.mean(outcomes) < 0.9


@pytest.mark.parametrize(
    "resave",
    [
        str,
        str.upper,
        str.lower,
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace("\n", " ; (assert é\r"),
        lambda text: text.replace(" ", "\n\t").replace("(", "( "),
        lambda text: f"(set-logic QF_LRA)\n{text}\n(check-sat)",
    ],
)
def test_files_are_read_as_they_are_saved(write, resave):
    text = HEAD + "(assert (or (and (>= X_0 3)) (and (<= X_1 1e-1) (>= Y_0 Y_1 (- .3)))))"
    assert contents(read_property(write("p.vnnlib", resave(text)))) == [
        ([-2, -2], [2, 0.1], [([[0, -1], [-1, 1]], [-0.3, 0])])
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("(assert (< Y_0 1))", "strict '<'"),
        ("(assert (not (<= Y_0 1)))", "'not' is not supported"),
        ("(assert (<= X_0 Y_1))", "mixes the input X_0 with the output Y_1"),
        ("(assert (<= (+ X_0 X_1) 1))", "couples the inputs X_0 and X_1"),
        ("(assert (<= (* Y_0 Y_1) 1))", "Y_0 and Y_1 is not linear"),
        ("(assert (<= (* 1e300 1e300 Y_0) 1))", "too large"),
        (f"(assert (<= (* {'1e-900 ' * 8} Y_0) 1))", "too many digits"),
        ("(assert (<= X_0 1e-99999999999999999999))", "too small"),
        pytest.param(f"(assert (<= X_0 0.{'1' * 1000}))", "limit of 1,000 digits", id="long"),
        ("(assert (<= (/ 1 Y_0) 1))", "divisor must be a number"),
        ("(assert (<= X_0 (/ 1 0)))", "divisor must be a number"),
        ("(assert (<= Y_2 1))", "'Y_2' is neither"),
        ("(assert (<= X_0 0,5))", "'0,5' is neither"),
        ("(assert (<= X_0 nan))", "'nan' is neither"),
        ("(assert (<= X_0 1e999))", "too large"),
        ("(assert (<= Y[0, 1] 1))", "VNN-LIB 2.0"),
        ("(vnnlib-version <2.0>)", "VNN-LIB 2.0"),
        ("(declare-const X_2 Real)", "X_2 has no lower bound"),
        ("(declare-const X_2 Real) (assert (or (= X_2 1) (>= X_2 2)))", "X_2 has no upper bound"),
        ("(declare-const Y_3 Real)", "Y_3 is declared, but Y_2 is not"),
        ("(declare-const X_0 Real)", "declared on line 1 too"),
        ("(declare-const X_2 Int)", "must be Real"),
        ("(declare-const speed Real)", "not 'speed'"),
        ("(assert (<= Y_0 1)\n(assert (<= Y_1 1))", "never closed"),
        ("(assert (<= Y_0 1)))", "outside any command"),
        ("(assert (<= Y_0 1) (<= Y_1 1))", "one formula"),
        ("(assert (<= Y_0))", "two operands"),
        ("(assert ())", "expected an operator"),
        ("(push 1)", "'push'"),
    ],
)
def test_refusals_name_the_line_and_the_cause(write, line, message):
    with pytest.raises(ms.InputError, match=f"p.vnnlib: line 3: .*{re.escape(message)}"):
        read_property(write("p.vnnlib", HEAD + line))


@pytest.mark.parametrize(
    "body",
    [
        "(assert (or (<= Y_0 0) (<= Y_1 0)))\n" * 60,
        "(assert (and " + "(or (and) (and))" * 60 + "))",
        "(assert (or (<= Y_0 0) (<= Y_1 0)))" * 14 + "(assert (<= Y_0 1))" * 200,
        "(assert " + "(and " * 5000,
        "".join(f"(declare-const Y_{k} Real) (assert (<= Y_{k} 0))" for k in range(2, 5000)),
    ],
    ids=["cases", "empty cases", "comparisons", "nesting", "numbers"],
)
def test_large_expansions_are_refused(write, body):
    with pytest.raises(ms.TooLargeError, match="limit"):
        read_property(write("p.vnnlib", HEAD + body))


@pytest.mark.slow
def test_public_files_are_read(data):
    found = {path.name: read_property(path) for path in data.rglob("*.vnnlib")}
    assert all(unsafe.regions for unsafe in found.values())
    assert [len(region.clauses) for region in found["prop_6.vnnlib"].regions] == [4, 4]
    assert contents(found["test_tiny.vnnlib"]) == [([-1], [1], [([[-1]], [100])])]
