"""`check` prints what it proved, in words and numbers that cannot be misread."""

from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
import sympy
from certificate_files import STORED
from click.testing import CliRunner
from truth import as_meant

import momentsos as ms
from momentsos.algebra import format_number
from momentsos.cli.main import main

MIXTURE = "Minimize\nx + y\nSubject To\nx + y <= 0.3\nBounds\nx >= 0.1\ny >= 0.2\nEnd\n"


@pytest.mark.parametrize("arithmetic", ["exact", "floating"])
@pytest.mark.parametrize("name", ["doubles_infeasible", "doubles_bound", "petersen"])
def test_certificates_of_release_0_2_0_check(name, arithmetic):
    assert ms.recheck(STORED / f"{name}.v1.cert", arithmetic=arithmetic)


def test_a_stored_certificate_without_decimals_is_about_its_problem():
    assert ms.recheck(STORED / "petersen.v1.cert", problem=ms.maxcut(nx.petersen_graph()))


def test_a_certificate_about_doubles_is_not_taken_for_one_about_decimals(write):
    stored = STORED / "doubles_infeasible.v1.cert"
    assert "0.299999999999999988897769753748" in repr(ms.recheck(stored))
    arguments = ["check", str(stored), "--problem", str(write("mixture.lp", MIXTURE))]
    ran = CliRunner().invoke(main, arguments)
    assert ran.exit_code == 1
    assert "not the decimals of the problem given" in ran.stdout
    other = ms.recheck(stored, problem=write("other.lp", MIXTURE.replace("0.3", "0.4")))
    assert "another problem" in other.message


def test_close_numbers_are_told_apart():
    t = ms.variables("t")
    shown = repr(ms.recheck(ms.solve(ms.minimize(t, [t >= 0.1 + 0.2, t <= 0.3])).certificate))
    assert "t - 0.30000000000000004 >= 0" in shown
    assert "-t + 0.3 >= 0" in shown


def test_numbers_read_back_exactly():
    rng = np.random.default_rng(0)
    for number in [0.1, 1e23, 5e-324, 2.0**60, *rng.normal(size=300).tolist()]:
        text = format_number(number)
        assert float(text) == number
        assert Fraction(number) in (Fraction(text), as_meant(float(text)))


def test_a_name_that_looks_like_a_product_is_quoted(tmp_path):
    odd = ms.variables("2*a[1]", lower=-1, upper=1)
    ms.solve(ms.minimize(odd), certificate=tmp_path / "odd.cert")
    shown = CliRunner().invoke(main, ["check", str(tmp_path / "odd.cert"), "--identity"]).stdout
    assert "'2*a[1]' real in [-1, 1]" in shown
    assert shown.count("2*a[1]") == shown.count("'2*a[1]'")
    identity = sympy.sympify(shown.splitlines()[-1], evaluate=False)
    assert identity.free_symbols == {sympy.Symbol("2*a[1]")}


def test_a_certificate_does_not_replace_a_model_in_python(write):
    path = write("mixture.lp", MIXTURE)
    with pytest.raises(ms.InputError, match="would replace"):
        ms.solve(ms.read(path), certificate=path)
    assert path.read_text() == MIXTURE


def test_control_characters_in_a_name_are_not_printed():
    assert "\x1b" not in repr(ms.minimize(ms.variables("a\x1b[2J")))
