"""The commands of a VNN-LIB file."""

from momentsos.files.text import FilePath, reading
from nnpop.model.properties import Property
from nnpop.readers.vnnlib.assertions import read_formula
from nnpop.readers.vnnlib.formulas import Formula
from nnpop.readers.vnnlib.regions import expand
from nnpop.readers.vnnlib.syntax import Form, commands
from nnpop.readers.vnnlib.variables import Declarations

_WITHOUT_EFFECT = "set-logic", "check-sat", "get-model"
_VERSION_2 = "vnnlib-version", "declare-network", "declare-input", "declare-output"


def read_property(path: FilePath) -> Property:
    """Read a VNN-LIB 1.0 file, whose assertions together describe the unsafe set."""
    declared = Declarations()
    assertions: list[tuple[Formula, int]] = []
    with reading(path) as file:
        for command in commands(file):
            if (name := command.operator) == "assert":
                assertions.append((_assertion(command, declared), command.line))
            elif name == "declare-const":
                declared.add(command)
            elif name in _VERSION_2:
                raise command.error(f"{name!r} is VNN-LIB 2.0 syntax; only 1.0 is read")
            elif name not in _WITHOUT_EFFECT or any(isinstance(x, Form) for x in command.items):
                raise command.error(f"expected declare-const or assert, not this {name[:30]!r}")
        return expand(assertions, declared)


def _assertion(command: Form, declared: Declarations) -> Formula:
    if len(command.operands) != 1:
        raise command.error("assert takes one formula; check the parentheses")
    return read_formula(command.operands[0], command, declared)
