"""The example scripts run, and their certificates check."""

import runpy
from pathlib import Path

import pytest

import momentsos as ms
import nnpop

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = {"attraction": ["4", "2"], "minimum_time": ["6"], "peak": ["8"], "volume": ["4"]}
"""The arguments that make an example quick."""
SCRIPTS = [
    pytest.param(path, id=path.name, marks=[pytest.mark.slow] if path.stem == "sweep" else [])
    for path in sorted(EXAMPLES.glob("*.py"))
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_example_scripts_print_a_proved_bound(script, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [script.name, *SMALL.get(script.stem, [])])
    runpy.run_path(str(script))
    assert "(proved)" in capsys.readouterr().out
    if "certificate=" in (text := script.read_text(encoding="utf-8")):
        check = nnpop.check if "nnpop" in text else ms.recheck
        result = check(f"{script.stem}.cert", arithmetic="exact")
        assert (result.valid, result.arithmetic) == (True, "exact")


def test_the_example_file_has_four_minimizers():
    result = ms.solve(ms.read(EXAMPLES / "motzkin.json"))
    assert (result.status, len(result.minimizers)) == ("optimal", 4)
