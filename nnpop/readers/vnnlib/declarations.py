"""A file's variables: constants X_0 and Y_0 in VNN-LIB 1.0, and the tensors of networks in 2.0."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from momentsos import InputError, TooLargeError
from nnpop.model.properties import Interface, Tensor
from nnpop.readers.vnnlib.forms import Form
from nnpop.readers.vnnlib.normal_form import MAX_NUMBERS, Variable

_CONSTANT = re.compile("([XY])_(0|[1-9][0-9]{0,8})")
_INDEXED = re.compile(r"([^\[\]]+)(?:\[((?:[0-9]{1,18},?)*+)\])?")
_REAL_TYPES = "real", "float16", "bfloat16", "float32", "float64"
_LETTERS = {"declare-input": "X", "declare-output": "Y"}


@dataclass(frozen=True)
class _Placed:
    """A tensor, whose entries are the variables from `first` on."""

    tensor: Tensor
    first: Variable
    line: int


class Declarations:
    """The variables that are declared so far. Those of several tensors lie one after another."""

    def __init__(self) -> None:
        self.interfaces: list[Interface] = []
        self._constants: dict[str, Variable] = {}
        self._lines: dict[Variable, int] = {}
        self._tensors: dict[str, _Placed] = {}
        self._counts = {"X": 0, "Y": 0}

    def add_constant(self, command: Form) -> None:
        """Take in a `declare-const` command."""
        self._require_one_version(command, bool(self._tensors))
        match command.operands:
            case [str(name), str(sort)]:
                if not (parts := _CONSTANT.fullmatch(name.upper())):
                    raise command.error(f"a name must be as X_0 or Y_0, not {name[:30]!r}")
                if sort.lower() != "real":
                    raise command.error(f"{name} must be Real, not {sort[:30]!r}")
                if (variable := Variable(parts[1], int(parts[2]))) in self._lines:
                    raise command.error(f"{name} is declared on line {self._lines[variable]} too")
                self._constants[parts[0]] = variable
                self._lines[variable] = command.line
            case _:
                raise command.error("expected (declare-const NAME Real)")

    def add_network(self, command: Form) -> None:
        """Take in a `declare-network` command."""
        self._require_one_version(command, bool(self._constants))
        name, *parts = command.operands or [command]
        if not isinstance(name, str) or any(each.name == name for each in self.interfaces):
            raise command.error("a network needs a name of its own")
        tensors: dict[str, list[Tensor]] = {"X": [], "Y": []}
        equal_to = None
        for part in parts:
            if isinstance(part, str):
                raise command.error(f"expected declare-input or declare-output, not {part[:30]!r}")
            if letter := _LETTERS.get(part.operator):
                tensors[letter].append(self._add_tensor(part, letter))
            elif part.operator == "equal-to":
                equal_to = self._earlier_network(part)
            elif part.operator == "isomorphic-to":
                self._earlier_network(part)
            else:
                raise part.error(
                    f"{part.operator[:30]!r} is not supported; a network may have declare-input, "
                    "declare-output, equal-to and isomorphic-to"
                )
        if not all(tensors.values()):
            raise command.error(f"the network {name[:30]} needs an input and an output")
        self.interfaces.append(Interface(name, tuple(tensors["X"]), tuple(tensors["Y"]), equal_to))

    def _require_one_version(self, command: Form, has_other: bool) -> None:
        if has_other:
            raise command.error("declare-const is VNN-LIB 1.0 and declare-network 2.0; use one")

    def _earlier_network(self, form: Form) -> int:
        for number, interface in enumerate(self.interfaces):
            if form.operands == [interface.name]:
                return number
        raise form.error(f"{form.operator} needs the name of an earlier network")

    def _add_tensor(self, form: Form, letter: str) -> Tensor:
        match form.operands:
            case [str(name), str(sort)] | [str(name), str(sort), "initialized"] if sort[-1] == "]":
                kind, shape = _split(sort)
            case _:
                shape = None
        if shape is None or "[" in name:
            raise form.error(f"expected ({form.operator} NAME TYPE [SIZE, ...])")
        if kind.lower() not in _REAL_TYPES:
            raise form.error(f"{name} must be of a type among {', '.join(_REAL_TYPES)}, not {kind}")
        if name in self._tensors:
            raise form.error(f"{name} is declared on line {self._tensors[name].line} too")
        if not all(shape):
            raise form.error(f"{name} has no entries")
        tensor = Tensor(name, kind, shape)
        self._tensors[name] = _Placed(tensor, Variable(letter, self._counts[letter]), form.line)
        self._counts[letter] += tensor.size
        if 2 * self._counts[letter] > MAX_NUMBERS:
            raise TooLargeError(f"line {form.line}: past the limit of {MAX_NUMBERS:,} numbers")
        return tensor

    def find(self, token: Form | str, parent: Form) -> Variable | None:
        """The variable that a token names, if any."""
        if not isinstance(token, str):
            return None
        if not self._tensors:
            return self._constants.get(token.upper())
        name, indices = _split(token)
        if indices is None or (placed := self._tensors.get(name)) is None:
            return None
        shape = placed.tensor.shape
        if len(indices) != len(shape) or any(map(int.__ge__, indices, shape)):
            raise parent.error(f"{token[:30]} is no entry of {name}, of shape {list(shape)}")
        position = 0
        for index, length in zip(indices, shape, strict=True):
            position = position * length + index
        return Variable(placed.first.letter, placed.first.number + position)

    def described(self, variable: Variable) -> tuple[str, int]:
        """A variable's name in the file, and the line that declares it."""
        for placed in self._tensors.values():
            position = variable.number - placed.first.number
            if placed.first.letter == variable.letter and 0 <= position < placed.tensor.size:
                shape = placed.tensor.shape
                indices = [
                    position // math.prod(shape[axis + 1 :]) % length
                    for axis, length in enumerate(shape)
                ]
                return f"{placed.tensor.name}{indices or ''}", placed.line
        return str(variable), self._lines[variable]

    def count(self, letter: str) -> int:
        """How many inputs "X" or outputs "Y" there are. Their numbers must have no gap."""
        if self._tensors:
            return self._counts[letter]
        numbers = sorted(each.number for each in self._lines if each.letter == letter)
        if not numbers:
            raise InputError(f"{letter}_0 is not declared; a property needs inputs and outputs")
        for expected, number in enumerate(numbers):
            if number != expected:
                later = Variable(letter, number)
                line = self._lines[later]
                missing = Variable(letter, expected)
                raise InputError(f"line {line}: {later} is declared, but {missing} is not")
        return len(numbers)


def _split(token: str) -> tuple[str, tuple[int, ...] | None]:
    """A name, and the whole numbers in any brackets after it. None if they are something else."""
    if not (parts := _INDEXED.fullmatch(token)):
        return token, None
    return parts[1], tuple(map(int, parts[2].split(","))) if parts[2] else ()
