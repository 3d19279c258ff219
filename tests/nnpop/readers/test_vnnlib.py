import math
import random
import re

import numpy as np
import pytest

import momentsos as ms
from nnpop.model.literals import fractions
from nnpop.readers import read_property

DECLARATIONS = "".join(f"(declare-const {name} Real)" for name in ("X_0", "X_1", "Y_0", "Y_1"))
HEAD = DECLARATIONS + "\n(assert (<= -2 X_0 2)) (assert (>= X_1 -2)) (assert (<= X_1 2))\n"
MEANINGS = {
    "and": all,
    "or": any,
    "<=": lambda values: values == sorted(values),
    ">=": lambda values: values == sorted(values, reverse=True),
    "=": lambda values: len(set(values)) == 1,
    "<": lambda values: values == sorted(set(values)),
    ">": lambda values: values == sorted(set(values), reverse=True),
    "distinct": lambda values: len(set(values)) == len(values),
    "not": lambda values: not values[0],
    "=>": lambda values: values[-1] or not all(values[:-1]),
    "+": sum,
    "-": lambda values: values[0] - sum(values[1:]) if values[1:] else -values[0],
    "*": math.prod,
}


def random_term(rng, names, depth):
    number = rng.randint(-4, 4) / 2
    if not depth or rng.random() < 0.5:
        return rng.choice([*names, number])
    if rng.random() < 0.3:
        return ("*", *rng.sample([number, random_term(rng, names, depth - 1)], 2))
    return (
        rng.choice("+-"),
        *(random_term(rng, names, depth - 1) for _ in range(rng.randint(1, 3))),
    )


def random_formula(rng, depth):
    if depth and rng.random() < 0.25:
        parts = [random_formula(rng, depth - 1) for _ in range(rng.choice([1, 1, 2, 3]))]
        return ("=>" if parts[1:] else "not", *parts)
    if depth and rng.random() < 0.7:
        parts = (random_formula(rng, depth - 1) for _ in range(rng.choice([0, 1, 2, 2, 2, 3, 3])))
        return (rng.choice(["and", "or", "or"]), *parts)
    relation = rng.choice(["<=", ">=", "<=", ">=", "=", "<", ">", "distinct"])
    name = rng.choice(["X_0", "X_1"])
    names = rng.choice([["Y_0", "Y_1"]] * 3 + [["X_0", "X_1"], ["X_0", "X_1", "Y_0", "Y_1"]])
    if rng.random() < 0.5:
        side = rng.choice([name, name, ("-", name, 1), ("*", ("-", 2), name)])
        return (relation, *rng.sample([side, rng.randint(-2, 2)], 2))
    return (relation, *(random_term(rng, names, 2) for _ in range(rng.choice([2, 2, 2, 3]))))


def text_of(tree):
    return f"({' '.join(map(text_of, tree))})" if isinstance(tree, tuple) else str(tree)


def value_of(tree, point):
    if isinstance(tree, tuple):
        return MEANINGS[tree[0]]([value_of(part, point) for part in tree[1:]])
    return point.get(tree, tree)


def is_unsafe(unsafe, x, y):
    return any(
        clause.is_met_exactly(fractions(x), fractions(y))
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
    for _ in range(100):
        trees = [random_formula(rng, rng.randint(1, 2)) for _ in range(rng.randint(1, 2))]
        text = HEAD + "\n".join(text_of(("assert", tree)) for tree in trees)
        unsafe = read_property(write("p.vnnlib", text))
        domains = [region.domain for region in unsafe.regions]
        boxes = [str([box.lower, box.upper, box.open_ends]) for box in domains if box.is_box]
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
        ("(assert (xor (<= Y_0 1) (<= Y_1 1)))", "'xor' is not supported"),
        ("(assert (not (<= Y_0 1) (<= Y_1 1)))", "'not' takes one formula"),
        ("(declare-const X_2 Real) (assert (<= X_2 X_0))", "X_2 has no lower bound"),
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
        ("(assert (<= Y[0, 1] 1))", "'Y[0,1]' is neither"),
        ("(vnnlib-version <3.0>)", "only the versions"),
        ("(declare-network f)", "use one"),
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


def test_coupled_inputs_need_no_bounds_of_their_own(write):
    text = "(declare-const X_2 Real) (assert (= X_2 (+ X_0 X_1 0.1)))"
    (region,) = read_property(write("p.vnnlib", HEAD + text)).regions
    assert np.ravel(region.domain.outer) == pytest.approx([-2, -2, -3.9, 2, 2, 4.1])
    assert not read_property(write("p.vnnlib", HEAD + "(assert (>= (+ X_0 X_1) 4.1))")).regions


VERSION_2 = """(vnnlib-version <2.0>)
(declare-network f (declare-input A float32 [2, 3]) (declare-input t Real [] initialized)
  (declare-output B float32 [1,2]) (declare-output c Real []))
"""


def test_tensors_lie_one_after_another_in_row_major_order(write):
    bounds = [f"(assert (<= 0 A [{i}, {j}] {i}.{j}))" for i in range(2) for j in range(3)]
    text = VERSION_2 + "".join(bounds) + "(assert (== t 7)) (assert (> B[0,1] (+ c A[1,0])))"
    unsafe = read_property(write("p.vnnlib", text))
    assert contents(unsafe) == [
        ([0] * 6 + [7], [0, 0.1, 0.2, 1, 1.1, 1.2, 7], [([[0, -1, 1]], [0])])
    ]
    (clause,) = unsafe.regions[0].clauses
    assert clause.input_weights.tolist() == [[0, 0, 0, 1, 0, 0, 0]]
    assert clause.strict.all()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("(assert (<= A[0,3] 1))", "line 4: A[0,3] is no entry of A, of shape [2, 3]"),
        ("(assert (<= A[1] 1))", "is no entry of A"),
        ("(assert (<= A[-1,0] 1))", "is neither"),
        ("(assert (<= a[0,0] 1))", "is neither"),
        ("(assert (<= 0 A[0,0] 1))", "line 2: A[0, 1] has no lower bound"),
        ("(assert (<= (* t B[0,1]) 1))", "t and B[0, 1] is not linear"),
        (
            '(declare-network g (declare-hidden Z Real [2] "z"))',
            "'declare-hidden' is not supported",
        ),
        ("(declare-network g (declare-input Z int8 [2]))", "not int8"),
        ("(declare-network g (declare-input Z Real 2))", "NAME TYPE [SIZE, ...]"),
        ("(declare-network g (declare-input Z Real [0]))", "no entries"),
        ("(declare-network g (declare-input Z Real [100000,100000]))", "limit"),
        ("(declare-network g (declare-input A Real [2]))", "declared on line 2 too"),
        ("(declare-network g (declare-input Z Real [2]))", "needs an input and an output"),
        ("(declare-network g (equal-to h))", "an earlier network"),
        ("(declare-network f)", "a name of its own"),
    ],
)
def test_refusals_in_version_2(write, line, message):
    with pytest.raises((ms.InputError, ms.TooLargeError), match=re.escape(message)):
        read_property(write("p.vnnlib", VERSION_2 + line))
