import json

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from model_files import PIP
from scipy import sparse
from truth import dense_blocks

import momentsos as ms
from momentsos.cli.main import main
from momentsos.files.output import writing
from momentsos.formats import read_sdpa
from momentsos.sdp import COST, BlockGroup, Program

NUMBERS = st.floats(-1e12, 1e12)
POLYNOMIALS = st.dictionaries(st.tuples(*[st.integers(0, 3)] * 3), NUMBERS, max_size=4)


def listed(polynomials):
    terms = polynomials.flat.expanded
    assert not terms.coefficients.radius.any()
    return terms.owners.tolist(), terms.monomials.tolist(), terms.coefficients.mid.tolist()


def exact_terms(x, drawn):
    flat = x.flat
    rows = [[-1] * (9 - sum(p)) + [0] * p[0] + [1] * p[1] + [2] * p[2] for p in drawn]
    terms = type(flat.terms).collect(
        1,
        np.zeros(len(rows), dtype=np.int64),
        np.array(rows, dtype=np.int64).reshape(-1, 9),
        type(flat.terms.coefficients).exact(list(drawn.values())),
    )
    return ms.Polynomial.of_terms(flat.variables, terms)


@given(st.sampled_from([ms.minimize, ms.maximize]), st.lists(POLYNOMIALS, min_size=1, max_size=5))
def test_a_written_problem_is_read_back_bit_for_bit(tmp_path_factory, state, drawn):
    x = ms.variables('"\u03b1"', 3)
    objective, *rows = (exact_terms(x, terms) for terms in drawn)
    problem = state(objective, [[row >= 0 for row in rows[::2]], [row == 0 for row in rows[1::2]]])
    path = tmp_path_factory.getbasetemp() / "written.json"
    ms.write(problem, path)
    again = ms.read(path)
    assert (again.sense, again.variables.names) == (problem.sense, problem.variables.names)
    for part in ("objective", "inequalities", "equalities"):
        assert getattr(again, part).size == getattr(problem, part).size
        assert listed(getattr(again, part)) == listed(getattr(problem, part))


def test_bounds_and_domains_become_constraints(tmp_path):
    x = ms.variables("x", lower=-1, upper=0.1)
    b, s = ms.variables("b", domain="binary"), ms.variables("s", domain="spin")
    ms.write(ms.minimize((x + b) * (s - 2)), tmp_path / "p.json")
    again, point = ms.read(tmp_path / "p.json"), {"x": 2, "b": 3, "s": 5}
    assert again.objective(point) == 15
    assert again.inequalities(point).tolist() == [3, 0.1 - 2]
    assert again.equalities(point).tolist() == [6, 24]


def test_what_a_file_cannot_hold_is_refused(tmp_path):
    x, path = ms.variables("x"), tmp_path / "p.json"
    for problem, target, message in [
        (ms.minimize(x / 3), path, "1 of the .* have no known exact decimal"),
        (ms.minimize(ms.variables("n", domain="integer")), path, "no integer variables"),
        (ms.minimize(ms.variables("y", 100).sum() ** 20), path, "limit"),
        (ms.minimize(x), tmp_path / "p.gms", "must end in .json"),
        (ms.minimize(x), tmp_path / "absent" / "p.json", "No such file"),
        (x, path, "expected a problem"),
    ]:
        with pytest.raises(ms.InputError, match=message):
            ms.write(problem, target)
    assert not list(tmp_path.iterdir())
    ms.write(ms.minimize(x / 3), path, allow_rounding=True)
    assert ms.read(path).objective({"x": 1}) == 1 / 3


def test_an_interrupted_write_leaves_the_old_file(write, tmp_path):
    def interrupted(path):
        with writing(path) as stream:
            stream.write("new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted(write("p.json", "old"))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@given(st.integers(0, 2**32), st.integers(2, 4), st.integers(0, 2))
def test_a_written_program_has_the_same_matrices(tmp_path_factory, seed, size, factor_count):
    rng = np.random.default_rng(seed)
    factors = sparse.csr_array(rng.normal(size=(factor_count, size))) if factor_count else None
    rows, columns = np.sort(rng.integers(size + factor_count, size=(2, 6)), axis=0)
    matrices, members = rng.integers(COST, 4, 6), np.zeros(6, dtype=np.int64)
    group = BlockGroup(size, 1, matrices, members, rows, columns, rng.normal(size=6), factors)
    program, path = Program((group,), rng.normal(size=4)), tmp_path_factory.getbasetemp() / "w"
    ms.write_sdpa(program, path, "two\nlines")
    again = read_sdpa(path)
    assert again.rhs.tolist() == program.rhs.tolist()
    np.testing.assert_allclose(dense_blocks(again), dense_blocks(program), atol=1e-13)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("sense", ["Minimize", "Maximize"])
def test_an_exported_relaxation_has_the_value_of_the_relaxation(write, tmp_path, sense, order):
    source = write(
        "p.pip",
        f"{sense}\n 30 x y - 7 y + 2 z^2 + 40\nst\n x^2 + y^2 + z^2 <= 4\n x z + y = 1\n"
        "Bounds\n -2 <= x <= 3\n -2 <= y <= 2\n z <= 2\nEnd",
    )
    target = tmp_path / "p.dat-s"
    report = json.loads(run("export", source, "-o", target, "--order", order, "--json").stdout)
    value = report["sign"] * ms.solve_sdpa(target).estimate + report["shift"]
    assert value == pytest.approx(ms.solve(ms.read(source), order=order).bound, rel=1e-5)


def test_the_command_exports_problems_and_graphs(write, tmp_path):
    target = tmp_path / "p.json"
    finished = run("export", write("g", "2 1\n1 2 3\n"), "--maxcut", "-o", target)
    assert (finished.exit_code, finished.output) == (0, f"wrote {target}\n")
    assert ms.read(target).objective({"1": 1, "2": -1}) == 3
    for output, message in [(target, "integer"), (tmp_path / "p.txt", ".dat-s")]:
        refused = run("export", write("m.pip", PIP), "-o", output)
        assert (refused.exit_code, message in refused.output) == (2, True)
