"""A compiled search for the triangle and odd-clique inequalities that a dense matrix violates.

A clique is an odd number of signed rows of X, and says that b' X b >= 1 for their sum b. It is
written as a row of literals, with i + 1 for row i, -(i + 1) for its negative, and then zeros. The
last row of X is the constant's, and only it may occur more than once. The diagonal is taken as 1,
so the inequalities hold on the cube [-1, 1]^n as well as at its corners.

Most violated cliques lie near tight ones. So a try changes a known clique a little, and then
exchanges one literal at a time for the best other, until none helps.
"""

import numpy as np
from numpy.typing import NDArray

from momentsos.arrays import Floats, Ints
from momentsos.runtime.jit import kernel

Literals = NDArray[np.int16]
_Whole = NDArray[np.int32]

MOST_ROWS = 1024
"""A row's number is kept in the low bits of an entry, so that one maximum finds both."""
_ONE = MOST_ROWS << 14
"""An entry of 1, in fixed point. Sums of 31 entries stay below `_TAKEN`."""
_TAKEN = 1 << 30
_VECTOR = 32
"""Rows are padded to a multiple of this, so that loops over them have no remainder."""


def violated_cliques(
    gram: Floats, known: Literals, tries: Ints, least_violation: float, rng: np.random.Generator
) -> tuple[Literals, Floats]:
    """New cliques, as wide as the known ones, each with its violation 1 - b' X b.

    `tries` has four counts: from a random triangle, and from a known clique with one literal
    replaced, with two more, and with two fewer. A try takes about a microsecond for 100 rows.
    """
    size = len(gram)
    entries = np.zeros((size, -(-size // _VECTOR) * _VECTOR), dtype=np.int32)
    # The search ends because each exchange lowers b' X b, which needs exact symmetry.
    symmetric = np.nan_to_num((gram + gram.T) / 2).clip(-1, 1)
    entries[:, :size] = np.rint(symmetric * (_ONE // MOST_ROWS)) * MOST_ROWS
    entries[np.arange(size), np.arange(size)] = _ONE
    total = int(tries.sum()) if size >= 3 else 0
    found = np.zeros((total, known.shape[1]), dtype=np.int16)
    values = np.empty(total)
    seen = np.zeros(1 << (2 * (total + len(known))).bit_length(), dtype=np.int64)
    codes = rng.integers(1 << 56, size=size)
    kinds = np.repeat(np.arange(4), tries)[:total]
    dice = rng.integers(1 << 62, size=total)
    count = _search(entries, known, kinds, dice, codes, seen, 1 - least_violation, found, values)
    return found[:count], 1 - values[:count]


@kernel()
def _is_new(seen: Ints, codes: Ints, literals: Literals) -> bool:
    """Enter a clique in a hash table. Its key depends neither on its order nor on its sign."""
    key = 0
    for literal in literals:
        if literal:
            key += codes[literal - 1] if literal > 0 else -codes[-literal - 1]
    key = abs(key)
    place = key & (len(seen) - 1)
    while seen[place] and seen[place] != key:
        place = (place + 1) & (len(seen) - 1)
    is_new = seen[place] != key
    seen[place] = key
    return bool(is_new)


@kernel()
def _search(
    entries: _Whole,
    known: Literals,
    kinds: Ints,
    dice: Ints,
    codes: Ints,
    seen: Ints,
    threshold: float,
    found: Literals,
    values: Floats,
) -> int:
    """Make each try, list the new cliques with b' X b below the threshold, and give their number.

    `field` is X b. The best row to add is the one whose field is largest in size, and its tag makes
    a row that is in the clique lose. `repeats` counts the constant's row there.
    """
    size, padded = entries.shape
    width = known.shape[1]
    for row in range(len(known)):
        _is_new(seen, codes, known[row])
    field = np.empty(padded, np.int32)
    tags = np.empty(padded, np.int32)
    rows = np.empty(width, np.uint32)
    signs = np.empty(width, np.int32)
    count = 0
    for attempt in range(len(kinds)):
        kind = kinds[attempt] if len(known) else 0
        die = dice[attempt]
        length = 0
        if kind:
            parent = attempt % len(known)
            while length < width and known[parent, length]:
                length += 1
            turn = (die >> 40) % length
            for place in range(length):
                literal = known[parent, turn]
                rows[place] = abs(literal) - 1
                signs[place] = 1 if literal > 0 else -1
                turn = turn + 1 if turn + 1 < length else 0
        # The first `kept` literals stay, then come random ones, and then the best ones.
        kept = length - 1
        if kind == 0 or length > size:
            kept = 0
            length = 3
        elif kind == 2 and length + 2 <= min(width, size):
            kept = length
            length += 2
        elif kind == 3 and length > 3:
            length -= 2
            kept = length
        for j in range(padded):
            field[j] = 0
            tags[j] = j if j < size else j - _TAKEN
        repeats = 0
        constant_sign = 0
        for place in range(length):
            if place >= kept and place < max(kept + 1, 2):
                row = (die & 0xFFFFF) % size
                die >>= 20
                while tags[row] < 0:
                    row = (row + 1) % size
                rows[place] = row
                signs[place] = -1 if field[row] > 0 else 1
            elif place >= kept:
                top = np.int32(-_TAKEN)
                for j in range(padded):
                    top = max(top, np.int32(np.int32(abs(field[j])) + tags[j]))
                rows[place] = top & (MOST_ROWS - 1)
                signs[place] = -1 if field[rows[place]] > 0 else 1
            new = rows[place]
            sign = signs[place]
            tags[new] = new - _TAKEN
            if new == size - 1:
                repeats += 1
                constant_sign = sign
            for j in range(padded):
                field[j] += np.int32(sign * entries[new, j])
        # Exchange literals in turn, until a whole pass changes none.
        place = 0
        unchanged = 0
        while unchanged < length:
            old = rows[place]
            old_sign = signs[place]
            top = np.int32(-_TAKEN)
            for j in range(padded):
                rest = np.int32(field[j] - np.int32(old_sign * entries[old, j]))
                top = max(top, np.int32(np.int32(abs(rest)) + tags[j]))
            new = np.uint32(top & (MOST_ROWS - 1))
            gain = top - new
            sign = -1 if field[new] > old_sign * entries[old, new] else 1
            again = -constant_sign * (field[size - 1] - old_sign * entries[old, size - 1])
            if repeats and again > gain:
                new = np.uint32(size - 1)
                gain = again
                sign = constant_sign
            unchanged += 1
            if gain > _ONE - old_sign * field[old]:
                unchanged = 1
                if old == size - 1:
                    repeats -= 1
                if old != size - 1 or repeats == 0:
                    tags[old] = old
                if new == size - 1:
                    repeats += 1
                    constant_sign = sign
                tags[new] = new - _TAKEN
                rows[place] = new
                signs[place] = sign
                for j in range(padded):
                    field[j] += np.int32(sign * entries[new, j] - old_sign * entries[old, j])
            place = place + 1 if place + 1 < length else 0
        value = 0
        for place in range(length):
            value += signs[place] * field[rows[place]]
        if value < threshold * _ONE:
            for place in range(width):
                found[count, place] = signs[place] * (rows[place] + 1) if place < length else 0
            values[count] = value / _ONE
            count += _is_new(seen, codes, found[count])
    return count
