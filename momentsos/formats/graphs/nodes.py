"""The nodes of a list of edges, from the labels of the ends."""

import re
from decimal import Decimal

import numpy as np

from momentsos.arrays import Ints
from momentsos.files.text import complaint
from momentsos.formats.graphs.cells import Row, is_number

_SHORT_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]{0,99})(\.[0-9]{0,99})?([eE][+-]?[0-9]{1,2})?")


def nodes_and_ends(labels: list[str], rows: list[Row], has_header: bool) -> tuple[list[str], Ints]:
    """Numbered nodes in ascending order, or named ones as they first appear, and the ends."""
    numbers = {label: whole_number(label) for label in dict.fromkeys(labels)}
    words = [label for label, number in numbers.items() if number is None]
    # A few words among numbers are a total, a repeated header or a gap in the data.
    are_stray = len(words) < len(numbers) and (not has_header or 2 * len(words) < len(numbers))
    for word in words:
        if not _is_name(word):
            message = f"{word[:30]!r} is no name or whole number of a node"
        elif are_stray and not (word.isascii() and word.isdigit()):
            message = f"other nodes are numbered, but {word[:30]!r} is no number"
        else:
            continue
        raise complaint(rows[labels.index(word) // 2].line, message)
    names = {label: label if number is None else str(number) for label, number in numbers.items()}
    nodes = list(dict.fromkeys(names.values()))
    if not words:
        nodes.sort(key=int)
    positions = {node: position for position, node in enumerate(nodes)}
    return nodes, np.array([positions[names[label]] for label in labels]).reshape(-1, 2)


def _is_name(word: str) -> bool:
    """Not a gap, a fraction, or what a wrong separator has left of something longer."""
    is_balanced = all(word.count(left) == word.count(right) for left, right in ("()", "[]", "{}"))
    is_fraction = is_number(word) and not word.isdigit()
    return is_balanced and not is_fraction and any(map(str.isalnum, word)) and word[0] not in "#%"


def whole_number(label: str) -> int | None:
    """Also of 3.0 and 3.000e+00, as pandas and NumPy write nodes. 007 is a name."""
    if label.isascii() and label.isdigit() and label[0] != "0" and len(label) < 100:
        return int(label)
    if not _SHORT_NUMBER.fullmatch(label):
        return None
    number = Decimal(label)
    return int(number) if number == int(number) else None
