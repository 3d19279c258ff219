"""The text of a VNN-LIB file as S-expressions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from momentsos import InputError, TooLargeError
from momentsos.files.text import complaint, content_lines

MAX_DEPTH = 100
_INDICES = re.compile(r"(?<!\s)\s*\[([0-9,\s]*)\]")


class Form(NamedTuple):
    """What a pair of parentheses holds."""

    line: int
    items: list[Form | str]

    @property
    def operator(self) -> str:
        """The first item, in lower case."""
        if not self.items or not isinstance(first := self.items[0], str):
            raise self.error("expected an operator after '('")
        return first.lower()

    @property
    def operands(self) -> list[Form | str]:
        """The items after the operator."""
        return self.items[1:]

    def error(self, message: str) -> InputError:
        """An error to raise, which names the form's line."""
        return InputError(f"line {self.line}: {message}")


def commands(file: Path) -> Iterator[Form]:
    """The outermost forms."""
    unclosed: list[Form] = []
    for line in content_lines(file, (";",), ""):
        number, text = line
        if "[" in text:
            text = _INDICES.sub(_tightened, text)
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


def _tightened(indices: re.Match[str]) -> str:
    """Indices with no spaces, so that they form one token with the name before them."""
    return f"[{','.join(indices[1].replace(',', ' ').split())}]"
