"""Models in the spellings of HiGHS, SCIP, PuLP and Gurobi, and those that solvers disagree on."""

import numpy as np
import pytest
from model_files import GAMS, SAVED

import momentsos as ms
from momentsos.algebra import Domain

# Each is min 2 x + n^2 / 2 - b with x + n >= 1, -1 <= x <= 4, n an integer up to 7 and b binary.
WRITTEN = {
    "highs": """\\ File written by HiGHS .lp file handler
min
 obj: +2 x -1 b + [ +1 n * n  ]/2
st
 r0: +1 x +1 n >= +1
 r1up: <= +1
bounds
 -1 <= x <= 4
 b <= 1
 n <= 7
bin
 b
gen
 n
 unused
semi
end
""",
    "scip": """\\ SCIP STATISTICS
Minimize
 Obj: +2 x(1) -1 b + [ +1 n^2 ] / 2
Subject to
 c1: +1 x(1) +1 n >= +1
 c2: <= +1
Bounds
 0 <= b <= 1
 0 <= n <= 7
 -1 <= x(1) <= 4
Binaries
 b
Generals
 n unused
End
""",
    "pulp": """\\* a model *\\
Minimize
OBJ: 2 x_('A',_(1,_2.5)) - b + [ n ^ 2 ] / 2
Subject To
1st: n + x_('A',_(1,_2.5)) >= 1
_C2: 0 b <= 1
Bounds
 0 <= n <= 7
 -1 <= x_('A',_(1,_2.5)) <= 4
Generals
n
Binaries
b
End
""",
    "gurobi": """\\ LP format - for model browsing. Use MPS format to capture full model detail.
Minimize
  2 x[-1,c-d,1e+07] - b + [ n ^2 ] / 2
Subject To
Lazy Constraints 2
 row[c-d]: x[-1,c-d,1e+07] + n >= 1
 empty: <= 1
Bounds
\\ Note: variable lower bounds are 0 unless specified otherwise
 -1 <= x[-1,c-d,1e+07] <= 4
 n <= 7
Binaries
 b
Generals
 n
End
""",
    "by hand": """\\* a comment
 of two lines *\\
Minimize
 2 gen - b + 0.5 n * n
Subject To
 n + 1 gen >= 1
\\* not closed, so one line long
 0 <= 1
Bounds
 gen free
 gen <= 4
 gen >= -1
 n <= 7
Integers
 n
Binary
 b
SOS
End
The optimum has n = 2.
""",
}


@pytest.mark.parametrize("writer", WRITTEN)
def test_lp_files_of_other_programs(write, writer):
    for saved in SAVED:
        problem = ms.read(write("m.lp", saved(WRITTEN[writer])))
        table = problem.variables
        assert table.domains[:3].tolist() == [Domain.REAL, Domain.BINARY, Domain.INTEGER]
        assert [table.lower[:3].tolist(), table.upper[:3].tolist()] == [[-1, 0, 0], [4, 1, 7]]
        point = dict(zip(table.names, [3, 1, 5], strict=False))
        assert (problem.sense, problem.objective(point)) == ("minimize", 17.5)
        assert problem.inequalities(point).tolist() == [7, 1]


def lp(objective="x + y", rows="x + y <= 4", rest=""):
    return f"Maximize\n {objective}\nSubject To\n {rows}\n{rest}End\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lp("x y"), "line 2: there is no sign between two variables"),
        (lp(rows="x - 2 x\n y * x <= 4"), "line 5: there is no sign between two variables"),
        (lp("- 2 x + [ x ^ 2 ]"), r"line 2: some solvers halve .* write \[ ... \] / 2"),
        (lp("- [ x ^ 2 + y ^ 2 ]"), "line 2: some solvers halve"),
        (lp("x + gen + y", rest="Binary\n x gen y\n"), "line 6: gen is both a variable and"),
        (lp("x + bin + y", rest="General\nx\nbin\ny\n"), "line 7: bin is both a variable and"),
        (lp("x + semi", rest="Binary\n x semi\n"), "line 6: semi is both a variable and"),
        (lp("x + end", rest="Binary\n end\n x\n"), "line 8: this stands after the End"),
        (lp() + "Bounds\n x <= 3\n", "line 6: this stands after the End"),
        (lp(rest="Bounds\n x <= 5\nBinary\n x\n"), "line 8: the binary x has a bound outside"),
        (lp(rest="Integer\n x\n"), "line 6: .*CPLEX takes x for a binary"),
        (lp(rest="General\n z\n"), "line 6: z is not a variable"),
        (lp(rest="semi\n x\n"), "line 5: the section semi is not supported"),
        (lp(rest="User Cuts\n x <= 1\n"), "line 5: the section User Cuts is not supported"),
        (lp("x(1-y)"), "line 2: .*no parentheses"),
        (lp("x/2"), "line 2: unexpected '/2'"),
        (lp(rest="\\   [nonlinear] <c6>: (<x>)^3 <= 5;\n"), "line 5: SCIP could write .*'c6'"),
    ],
)
def test_what_solvers_read_differently_is_refused(write, text, message):
    with pytest.raises(ms.InputError, match=message):
        ms.read(write("m.lp", text))


def test_names_side_by_side_are_a_product_in_pip_files_and_in_brackets(write):
    for name, objective in [("m.pip", "3 x y"), ("m.lp", "[ 6 x y ] / 2")]:
        assert ms.read(write(name, lp(objective))).objective({"x": 2, "y": 5}) == 30


def test_an_empty_row_can_be_infeasible(write):
    assert ms.solve(ms.read(write("m.lp", lp(rows="x + y <= 4\n e: >= 1")))).status == "infeasible"


def test_the_directives_of_scips_gams_files(write):
    directives = "$MAXCOL 255\n$OFFDIGIT\n$if gamsversion 242 option intvarup = 0;"
    text = GAMS.replace("$offlisting", directives).replace("n.up = 7;", "")
    assert ms.read(write("m.gms", text)).variables.upper[3] == np.inf
    with pytest.raises(ms.InputError, match=r"line 5: GAMS ignores the text past \$maxCol 25"):
        ms.read(write("m.gms", text.replace("255", "25")))
    with pytest.raises(ms.InputError, match=r"line 4: .*intvarup = 1"):
        ms.read(write("m.gms", text.replace("intvarup = 0", "intvarup = 1")))
