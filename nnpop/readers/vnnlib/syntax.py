"""S-expressions that know their lines."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from momentsos import InputError, TooLargeError
from momentsos.files.text import complaint, content_lines

MAX_DEPTH = 100


class Form(NamedTuple):
    """What a pair of parentheses holds."""

    line: int
    items: list[Form | str]

    @property
    def operator(self) -> str:
        if not self.items or not isinstance(first := self.items[0], str):
            raise self.error("expected an operator after '('")
        return first.lower()

    @property
    def operands(self) -> list[Form | str]:
        return self.items[1:]

    def error(self, message: str) -> InputError:
        return InputError(f"line {self.line}: {message}")


def commands(file: Path) -> Iterator[Form]:
    """The outermost forms."""
    unclosed: list[Form] = []
    for line in content_lines(file, (";",), ""):
        number, text = line
        for token in text.replace("(", " ( ").replace(")", " ) ").split():
            if token == "(":
                unclosed.append(Form(number, []))
                if len(unclosed) > MAX_DEPTH:
                    raise TooLargeError(f"line {number}: nesting is past the limit of {MAX_DEPTH}")
            elif not unclosed:
                raise complaint(line, f"{token[:30]!r} is outside any command or ';' comment")
            elif token != ")":
                unclosed[-1].items.append(token)
            elif len(unclosed) == 1:
                yield unclosed.pop()
            else:
                closed = unclosed.pop()
                unclosed[-1].items.append(closed)
    if unclosed:
        raise unclosed[0].error("a '(' of the command that begins here is never closed")
