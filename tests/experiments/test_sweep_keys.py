"""A rule's key follows what it does, and not where it stands or which Python runs it."""

import ast
import linecache
import re
import runpy

import pytest

from momentsos.experiments.function_keys import behaviour
from momentsos.files.journal import fingerprint

RULES = '''
import collections, dataclasses, enum, functools, pathlib, re, typing
import numpy as np
import momentsos as ms

class Side(enum.Enum):
    LOW = 1
    HIGH = 2

class Window(typing.NamedTuple):
    start: int
    stop: int = 3

Pair = collections.namedtuple("Pair", "first second")
FOLDER, PATTERN = pathlib.PurePosixPath("runs"), re.compile("x4")
first, second = (lambda site: 5), (lambda site: lambda: 6)

@functools.cache
def helper(size: int = 7) -> int:
    """Says nothing."""
    def inner(site: ms.Site) -> str:
        return f"{site!r:>{size}} {size + 8}"
    while size > 9 and inner(size):
        size -= 1
    return sum(k for k in range(size) if k not in {10, 20})

class Base:
    limit: int = 11

    def sizes(self):
        return [k for k in range(self.limit)]

@dataclasses.dataclass(frozen=True, slots=True)
class Slotted:
    size: int = 12

@dataclasses.dataclass
class Rule(Base):
    side: Side = Side.LOW
    extras: list = dataclasses.field(default_factory=lambda: [13])

    @property
    def window(self):
        return Window(14)

    def __call__(self, site: ms.Site):
        try:
            return [np.argsort(super().sizes())[: helper()], first, second, Slotted(), Pair]
        except ValueError:
            return FOLDER, PATTERN, ms.Site

rule = Rule(Side.HIGH)
'''


def key_of_file(path):
    return fingerprint(behaviour(runpy.run_path(str(path), run_name="__main__")["rule"]))


def test_the_key_is_that_of_other_versions_of_python(write):
    """The value is what Python 3.11 and 3.14 both gave."""
    assert (
        key_of_file(write("rules.py", RULES))
        == "4c30c38588286286fac51bd2154a861a052dde80ad6a22decdc831d98fdf769f"
    )


def test_moving_a_class_and_editing_comments_keep_the_key(write):
    start, end = RULES.index("class Base"), RULES.index("@dataclasses.dataclass(frozen")
    rest = RULES[:start] + RULES[end:]
    moved = rest.replace("class Side", f"# moved\n\n{RULES[start:end]}class Side")
    moved = moved.replace("Says nothing.", "Says more.")
    assert key_of_file(write("moved.py", moved)) == key_of_file(write("rules.py", RULES))


def test_every_number_counts(write):
    numbers = list(re.finditer(r"\d+", RULES))
    keys = {key_of_file(write("rules.py", RULES))}
    for count, number in enumerate(numbers):
        edited = f"{RULES[: number.end()]}00{RULES[number.end() :]}"
        keys.add(key_of_file(write(f"rules{count}.py", edited)))
    assert len(keys) == 1 + len(numbers) > 15


def test_lambdas_on_one_line_are_told_apart(write):
    source = "rules = [lambda site: 1, lambda site: 2, lambda site: lambda site: 3]"
    rules = runpy.run_path(str(write("lambdas.py", source)))["rules"]
    assert len({fingerprint(behaviour(rule)) for rule in [*rules, rules[2](None)]}) == 4


def test_a_file_edited_since_its_import_does_not_lend_its_key(write):
    path = write("edited.py", "def rule(site): return 1")
    in_memory = runpy.run_path(str(path))["rule"]
    path.write_text("def rule(site): return 22")
    assert fingerprint(behaviour(in_memory)) != key_of_file(path)


@pytest.mark.parametrize("name", ["<ipython-input-3>", "/tmp/ipykernel_1/2.py"])
def test_a_notebook_gives_the_key_of_a_file(name, write, monkeypatch):
    """IPython keeps each cell in linecache, and compiles its statements one by one."""
    monkeypatch.setitem(linecache.cache, name, (len(RULES), None, RULES.splitlines(True), name))
    names = {"__name__": "__main__"}
    for statement in ast.parse(RULES).body:
        exec(compile(ast.Module([statement], []), name, "exec"), names)
    assert fingerprint(behaviour(names["rule"])) == key_of_file(write("rules.py", RULES))


def test_a_rule_that_calls_a_function_of_ours_keeps_its_stored_key(write):
    """The value is what release 0.3.0 gave."""
    source = (
        "from momentsos import maxcut, relax, solve\nrule = lambda site: (maxcut, relax, solve)"
    )
    assert key_of_file(write("calling.py", source)) == (
        "b612264ebbc708586d937a01f49776f9e8ec19c6d668a96d2c2ec540cd305078"
    )
