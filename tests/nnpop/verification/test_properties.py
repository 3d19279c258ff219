"""Properties with ties, strict inequalities, `not`, coupled inputs and several networks."""

import itertools
import json
import random
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner
from networks import exact_outputs, fractions, random_mondeq, random_network

import momentsos as ms
import nnpop
from nnpop.cli.main import main

NAMES = "X_0", "X_1", "Y_0", "Y_1"
OPPOSITES = {"<=": ">", "<": ">=", ">=": "<", ">": "<=", "=": "!=", "!=": "="}
SIGNS = {"<=": [[(1, 0)]], "<": [[(1, 1)]], ">=": [[(-1, 0)]], ">": [[(-1, 1)]]}
SIGNS |= {"=": [[(1, 0), (-1, 0)]], "!=": [[(1, 1)], [(-1, 1)]]}
"""For each way in which a relation can hold, its rows' signs and whether they are strict."""


def on_cube(inputs, outputs, assertions):
    lines = [f"(declare-const Y_{k} Real)" for k in range(outputs)]
    lines += [f"(declare-const X_{k} Real) (assert (<= -1 X_{k} 1))" for k in range(inputs)]
    return "\n".join(lines + [f"(assert {each})" for each in assertions])


def verified(network, text, write, **keywords):
    """The result, whose certificate is checked if it is `unsat`."""
    path = write("p.vnnlib", text)
    proof = path.with_suffix(".cert")
    result = nnpop.verify(network, path, certificate=proof, time_limit=60, **keywords)
    if result.verdict == "unsat" and "contradict" not in result.note:
        assert nnpop.check(proof, network=network, property=path, **keywords), text
    return result


def is_feasible(rows):
    """By Fourier and Motzkin, for pairs of a row on (x, 1) and whether it means < 0."""
    for column in range(2):
        signed = [[each for each in rows if sign * each[0][column] > 0] for sign in (1, -1)]
        rows = [each for each in rows if not each[0][column]]
        for (up, first), (down, second) in itertools.product(*signed):
            rows.append((up * -down[column] + down * up[column], first or second))
    return all(row[-1] < 0 if is_strict else row[-1] <= 0 for row, is_strict in rows)


def is_satisfiable(network, comparisons):
    """On the square, by trying every pattern of the ReLUs."""
    pairs = zip(network.weights, network.biases, strict=True)
    inner, outer = (np.column_stack(pair).astype(int) for pair in pairs)
    units = np.eye(3, dtype=int)
    square = [(sign * unit - units[2], False) for sign in (1, -1) for unit in units[:2]]
    for is_on in map(np.array, itertools.product([0, 1], repeat=len(inner))):
        piece = [(row, False) for row in (1 - 2 * is_on)[:, None] * inner]
        outputs = outer @ np.vstack([is_on[:, None] * inner, units[2]])
        values = np.vstack([units[:2], outputs, units[2]])
        for ways in itertools.product(*(SIGNS[relation] for relation, _ in comparisons)):
            rows = [
                (sign * (row @ values), is_strict)
                for way, (_, row) in zip(ways, comparisons, strict=True)
                for sign, is_strict in way
            ]
            if is_feasible(square + piece + rows):
                return True
    return False


def random_question(seed):
    """Whole numbers make many ties. Gives a network, comparisons with 0, and their text."""
    rng = random.Random(seed)

    def numbers(*shape):
        return np.reshape(rng.choices([-2, -1, -1, 0, 0, 1, 1, 2], k=np.prod(shape)), shape)

    network = nnpop.Network([numbers(3, 2), numbers(2, 3)], [numbers(3), numbers(2)])
    comparisons, texts = [], []
    for _ in range(rng.randint(1, 3)):
        row = numbers(5) * rng.choice([[1, 1, 0, 0, 1], [0, 0, 1, 1, 1], [0, 0, 1, 1, 1], 1])
        relation = rng.choice(list(SIGNS))
        terms = " ".join(f"(* {weight} {name})" for weight, name in zip(row, NAMES, strict=False))
        operands = f"(+ {terms}) {-row[-1]}"
        negated = f"(not ({OPPOSITES[relation]} {operands}))"
        texts.append(rng.choice([f"({relation} {operands})", negated]))
        comparisons.append((relation, row))
    return network, comparisons, on_cube(2, 2, texts)


@pytest.mark.parametrize(
    "seeds", [[*range(25), 226], pytest.param(range(25, 250), marks=pytest.mark.slow)]
)
def test_verdicts_with_ties_are_those_of_exact_elimination(write, seeds):
    verdicts = set()
    for seed in seeds:
        network, comparisons, text = random_question(seed)
        result = verified(network, text, write)
        verdicts.add(result.verdict)
        assert result.verdict == ("sat" if is_satisfiable(network, comparisons) else "unsat"), seed
        if result.verdict == "sat":
            x = [Fraction(repr(each)) for each in result.counterexample.tolist()]
            misses = [miss(network, comparisons, each) for each in (x, result.counterexample)]
            assert min(misses) <= (1e-7 if "differ" in result.note else 0), seed
    assert verdicts == {"sat", "unsat"}


def miss(network, comparisons, x):
    """By how much a point misses the square and the comparisons. At most 0 if it meets them."""
    values = np.concatenate([fractions(x), exact_outputs(network, x), [1]])
    tiny = Fraction(1, 10**400)
    misses = [
        min(
            max(sign * (row @ values) + tiny * strict for sign, strict in way) for way in SIGNS[key]
        )
        for key, row in comparisons
    ]
    return max(*misses, *(abs(values[:2]) - 1))


@pytest.mark.parametrize("activation", ["relu", "tanh", None])
def test_rows_that_contradict_each_other_and_outputs_that_cross(write, activation):
    model = random_network(3, (5, 12, 12, 2), activation) if activation else None
    model = model or random_mondeq(3, (5, 6, 2))
    apart = ["(>= (- Y_0 Y_1) 0.001)", "(>= (- Y_1 Y_0) 0.001)"]
    assert verified(model, on_cube(5, 2, apart), write).verdict == "unsat"
    level = float(np.subtract(*model(np.full(5, 0.3))).round(3))
    result = verified(model, on_cube(5, 2, [f"(= Y_0 (+ Y_1 {level}))"]), write)
    assert result.verdict == "sat"
    assert np.subtract(*model(result.counterexample)) == pytest.approx(level, abs=1e-6)
    assert "differ from these by at most" in result.note


def test_outputs_that_come_near_and_do_not_cross_are_not_equal(write):
    network = nnpop.Network([[[1], [-1]], [[1, 1]]], [None, [1e-13]])
    assert verified(network, on_cube(1, 1, ["(= Y_0 0)"]), write).verdict == "unsat"


RISING = nnpop.Network(
    [[[1, 2, 3], [4, 5, 6]], [[2, 4], [6, 1], [3, 5]], [[3, 2, 1]]], [[2, 3], [1, 2, 1], [1]]
)
TWICE = """(vnnlib-version <2.0>)
(declare-network f (declare-input A Real [3]) (declare-output Y Real [1]))
(declare-network g {} (declare-input B Real [3]) (declare-output Z Real [1]))
(assert (and (<= -1 A[0] 1) (<= -1 A[1] 1) (<= -1 A[2] 1) (<= -1 B[0] 1)))
(assert (and (== A[1] B[1]) (== A[2] B[2])))
"""


@pytest.mark.parametrize(("order", "verdict"), [("A[0] B[0]", "unsat"), ("B[0] A[0]", "sat")])
def test_monotonicity_as_a_property_of_two_copies(write, order, verdict):
    text = f"(assert (>= (- {order}) 0.00001)) (assert (<= (- Y[0] Z[0]) -0.01))"
    result = verified(RISING, TWICE.format("(equal-to f)") + text, write)
    assert result.verdict == verdict
    if verdict == "sat":
        a, b = result.counterexample.reshape(2, 3)
        assert (a[1:] == b[1:]).all()
        assert Fraction(b[0]) - Fraction(a[0]) >= Fraction("0.00001")
        assert exact_outputs(RISING, a) - exact_outputs(RISING, b) <= Fraction("-0.01")


def test_the_command_compares_two_networks(write, tmp_path):
    for name, shift in (("f", 0), ("g", 0.5)):
        arrays = {f"W{k}": weight for k, weight in enumerate(RISING.weights, 1)}
        arrays |= {f"b{k}": bias + shift * (k == 3) for k, bias in enumerate(RISING.biases, 1)}
        np.savez(tmp_path / name, **arrays)
    first, other = str(tmp_path / "f.npz"), ["--other", f"g={tmp_path / 'g.npz'}"]
    answer, proof = tmp_path / "answer", str(tmp_path / "proof")

    def run(gap, *more):
        text = f"(assert (== A[0] B[0])) (assert (> (- Z[0] Y[0]) {gap}))"
        path = str(write("p.vnnlib", TWICE.format("") + text))
        return path, CliRunner().invoke(main, ["verify", first, path, "--json", *more])

    assert "--other" in run(0.4)[1].output
    assert "NAME=NET" in run(0.4, "--other", "g")[1].output
    assert "no other network 'h'" in run(0.4, *other, "--other", f"h={first}")[1].output
    run(0.4, *other, "--result", str(answer))
    lines = answer.read_text().splitlines()
    headings = [lines[k] for k in (0, 1, 5, 7, 11)]
    assert headings == ["sat", "A Real [3]", "Y Real [1]", "B Real [3]", "Z Real [1]"]
    assert lines[2:5] == lines[8:11]
    assert float(lines[12]) - float(lines[6]) == pytest.approx(0.5)
    path, output = run(0.6, *other, "--certificate", proof)
    assert json.loads(output.stdout)["verdict"] == "unsat"
    check = ["check", proof, "--network", first, "--property", path]
    assert CliRunner().invoke(main, check + other).exit_code == 0
    assert CliRunner().invoke(main, [*check, "--other", f"g={first}"]).exit_code == 1


def test_a_declaration_must_fit_its_network(write):
    with pytest.raises(ms.InputError, match="declares f with 3 inputs"):
        verified(random_network(0, (2, 2, 1)), TWICE.format("(equal-to f)"), write)


def test_a_proof_about_a_strict_property_does_not_cover_the_closed_one(write, tmp_path):
    network = nnpop.Network([[[1, 1], [1, -1]], [[1, 1]]])
    assert verified(network, on_cube(2, 1, ["(> Y_0 2)"]), write).verdict == "unsat"
    closed = write("closed.vnnlib", on_cube(2, 1, ["(>= Y_0 2)"]))
    assert not nnpop.check(tmp_path / "p.cert", property=closed)
    assert nnpop.verify(network, closed).verdict == "sat"
