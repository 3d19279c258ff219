import json
import os
import subprocess
import sys

import pytest
from budgets import expired
from click.testing import CliRunner
from model_files import GAMS, PIP, QPLIB

import momentsos as ms
from momentsos.cli.main import main
from momentsos.files.text import MAX_FILE_BYTES

READ_UNDER_A_CAP = """
import json, resource, sys, time
import momentsos as ms
from momentsos.formats import read_sdpa

resource.setrlimit(resource.RLIMIT_AS, (3 * 2**29, 3 * 2**29))
for path in sys.argv[1:]:
    read = {"txt": ms.read_graph, "dat-s": read_sdpa}.get(path.rpartition(".")[2], ms.read)
    start = time.process_time()
    try:
        read(path)
        print(json.dumps(["accepted", 0]))
    except ms.TooLargeError as error:
        print(json.dumps([str(error), time.process_time() - start]))
"""
NAMES = [f"v{i}" for i in range(100)]
SQUARES = " + ".join(f"sqr({name})" for name in NAMES)


def gams_with(expression):
    return GAMS.replace("x*n", expression).replace("x, y,", f"x, y, {', '.join(NAMES)},")


def poema_with(term, count=1):
    objective = {"set": "inf", "polynomial": {"terms": [term]}}
    return json.dumps({"nvar": count, "objective": objective, "constraints": []})


PAST_A_LIMIT = {
    "brackets.gms": (gams_with("(" * 10**7 + "x"), "line 10: nesting"),
    "signs.gms": (gams_with("-" * 10**7 + "x"), "line 10: nesting"),
    "chain.gms": (gams_with("x" + "/2" * 5000), "line 10: nesting"),
    "degree.gms": (gams_with("sqr(" * 40 + "x + y" + ")" * 40), "line 10: degree"),
    "exponent.gms": (gams_with("x**1e300"), "line 10: the exponent"),
    "power.gms": (gams_with(f"power({SQUARES}, 40)"), "line 10: multiplying out"),
    "product.gms": (gams_with("*".join([f"({SQUARES})"] * 9)), "line 10: multiplying out"),
    "brackets.pip": (PIP.replace("x^2", "[ " * 10**6), "line 8: nesting"),
    "degree.pip": (PIP.replace("x^2", "x^999999"), "line 8: degree"),
    "variables.qplib": (QPLIB.replace("4 # variables", "4e12"), "line 4: the number of"),
    "rows.qplib": (QPLIB.replace("3 # constraints", "3e12"), "line 5: the number of"),
    "degree.json": (poema_with([1, [10**12]]), "degree"),
    "variables.json": (poema_with([1], 10**12), "variables"),
    "brackets.json": ("[" * 10**7, "nesting"),
    "variables.sparse": ("1000000000000 0", "variables"),
    "nodes.txt": ("1000000000000 0", "variables"),
    "block.dat-s": ("1\n1\n1000000000000\n1\n1 1 1 1 1", "block sizes"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_refusals_are_quick_under_a_cap_on_memory(write):
    expected = {write(name, text): message for name, (text, message) in PAST_A_LIMIT.items()}
    for ending in ("gms", "pip", "lp", "qplib", "json", "sparse", "txt", "dat-s"):
        path = write(f"large.{ending}", "")
        os.truncate(path, MAX_FILE_BYTES + 1)
        expected[path] = "the file is larger"
    finished = subprocess.run(
        [sys.executable, "-c", READ_UNDER_A_CAP, *expected],
        capture_output=True,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        timeout=120,
    )
    assert finished.returncode == 0, finished.stderr
    answers = map(json.loads, finished.stdout.splitlines())
    for (path, cause), (message, seconds) in zip(expected.items(), answers, strict=True):
        assert cause in message, path
        assert "limit" in message, path
        assert seconds < 10, path


def test_deep_and_long_expressions_within_the_limits_are_read(write):
    horner = "(1 + x*" * 99 + "x" + ")" * 99
    long = " + ".join(f"{k}*v{k % 100}*v{k % 97}" for k in range(10_000))
    problem = ms.read(write("m.gms", gams_with(f"{horner} + {long}")))
    point = dict.fromkeys(problem.variables.names, 1)
    assert problem.inequalities(point)[0] == 100 + sum(range(10_000))


@pytest.mark.parametrize(
    ("command", "name", "content"),
    [
        ("maxcut", "graph.txt", "2 400000\n" + "1 2 1\n" * 400_000),
        ("solve", "model.json", "[" + "[]," * 400_000),
        ("solve", "model.lp", "Minimize\n" + "+ x\n" * 800_000),
    ],
    ids=["lines", "lists", "trees"],
)
def test_the_memory_limit_covers_reading(command, name, content, write):
    arguments = [command, str(write(name, content)), "--memory-limit", "0.1"]
    outcome = CliRunner().invoke(main, arguments)
    assert outcome.exit_code == 2
    assert "reading the file would need about" in outcome.stderr


def test_a_deadline_does_not_stop_reading(write):
    edges = "".join(f"{node} {node + 1} 1\n" for node in range(1, 50_000))
    with expired().applied():
        assert len(ms.read_graph(write("path.txt", f"50000 49999\n{edges}")).ends) == 49_999
