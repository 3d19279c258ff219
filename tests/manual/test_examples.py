"""The examples, and the Python in the README and the docs, all run."""

import re
import runpy
from pathlib import Path

import pytest

import momentsos as ms
import nnpop

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example_scripts_print_a_proved_bound(script, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))
    assert "(proved)" in capsys.readouterr().out
    if "certificate=" in (text := script.read_text(encoding="utf-8")):
        result = (nnpop.check if "nnpop" in text else ms.recheck)(f"{script.stem}.cert")
        assert (result.valid, result.arithmetic) == (True, "exact")


def test_the_example_of_the_first_screen():
    result = ms.solve(ms.read(ROOT / "examples" / "motzkin.json"))
    assert (result.status, len(result.minimizers)) == ("optimal", 4)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_pages_run_and_their_links_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, names)
    links = re.findall(r"\]\(([\w./-]+)[)#]", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_api_page_lists_every_public_name():
    sections = (ROOT / "docs" / "api.md").read_text(encoding="utf-8").split("\n## ")[1:]
    for package, section in zip((ms, nnpop), sections, strict=True):
        assert set(re.findall(r"`(\w+)`", section)) == {*package.__all__, package.__name__}
