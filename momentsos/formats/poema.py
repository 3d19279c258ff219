"""Problems in the JSON format of the POEMA database."""

import json
import math
from typing import Any

import numpy as np

from momentsos.algebra import Polynomial, Terms, Variables
from momentsos.algebra import monomials as mono
from momentsos.algebra.table import require_variable_count
from momentsos.algebra.terms import require_term_count
from momentsos.errors import InputError, TooLargeError
from momentsos.files.text import FilePath, read_text, reading
from momentsos.formats.rows import ranged_problem
from momentsos.model.problem import Problem, Sense
from momentsos.rigorous.literals import of_decimals

_SENSES = {
    "inf": Sense.MINIMIZE,
    "min": Sense.MINIMIZE,
    "sup": Sense.MAXIMIZE,
    "max": Sense.MAXIMIZE,
}
_INTERVALS = {"=0": ("0", "0"), "==0": ("0", "0"), ">=0": ("0", "inf"), "<=0": ("-inf", "0")}
_WHOLE_NUMBERS = "exponents and variables must be lists of nonnegative whole numbers"
Term = tuple[str, list[int]]
"""A coefficient as it is written, and the variables that it multiplies."""


class _Real(str):
    """A JSON number with a point or an exponent, as it was written."""

    __slots__ = ()
    __repr__ = str.__str__


def read_poema(path: FilePath) -> Problem:
    with reading(path) as file:
        text = read_text(file)
        try:
            document = json.loads(text, object_pairs_hook=_with_lowercase_keys, parse_float=_Real)
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno}: not valid JSON: {error.msg}") from None
        except RecursionError:
            raise TooLargeError("nesting is past the limit of the JSON parser") from None
        except ValueError as error:
            raise InputError(f"not a POEMA file: {error}") from None
        return _problem(document)


def _with_lowercase_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for key, value in pairs:
        if key.lower() in fields:
            raise InputError(f"the key {key!r} is given twice")
        fields[key.lower()] = value
    return fields


def _field(owner: Any, key: str, kinds: type | tuple[type, ...], where: str) -> Any:
    if not isinstance(owner, dict) or not isinstance(owner.get(key), kinds):
        raise InputError(f"{where} has no valid {key!r}")
    return owner[key]


def _problem(document: Any) -> Problem:
    objective = _field(document, "objective", dict, "the file")
    if str(document.get("type", "polynomial")).lower() != "polynomial":
        raise InputError(f"only type 'polynomial' is supported, not {document['type']!r}")
    sense = _field(objective, "set", str, "the objective").strip().lower()
    if sense not in _SENSES:
        raise InputError(f"the objective's set must be 'inf' or 'sup', not {sense!r}")
    variables = _variables(document)
    # Required even when empty, so that a misspelt key cannot drop the constraints.
    constraints = _field(document, "constraints", list, "the file")
    places = ["the objective", *(f"constraint {k}" for k in range(1, len(constraints) + 1))]
    polynomials = _polynomials([objective, *constraints], places, variables)
    intervals = [_interval(*pair) for pair in zip(constraints, places[1:], strict=True)]
    lower, upper = (
        of_decimals([ends[side] for ends in intervals], "the sets", allow_infinite=True)
        for side in (0, 1)
    )
    return ranged_problem(_SENSES[sense], polynomials, lower, upper)


def _variables(document: dict[str, Any]) -> Variables:
    if "variables" not in document:
        count = _field(document, "nvar", int, "the file")
        require_variable_count(count)
        return Variables.named([f"x{i}" for i in range(1, count + 1)])
    names = _field(document, "variables", list, "the file")
    if "nvar" in document and _as_integer(document["nvar"]) != len(names):
        raise InputError(f"nvar is {document['nvar']!r}, but {len(names)} variables are named")
    return Variables.named([str(name) for name in names])


def _interval(constraint: dict[str, Any], where: str) -> tuple[str, str]:
    given = _field(constraint, "set", (str, list), where)
    text = "".join(str(given).split())
    if text in _INTERVALS:
        return _INTERVALS[text]
    ends = str(given).strip()[1:-1].split(",")
    try:
        lower, upper = map(float, ends)
    except ValueError:
        lower = upper = np.nan
    if text[:1] + text[-1:] != "[]" or not (lower < np.inf and upper > -np.inf):
        raise InputError(f"{where}: the set must be =0, >=0, <=0 or [a,b], not {given!r}")
    return ends[0].strip(), ends[1].strip()


def _polynomials(entries: list[Any], places: list[str], variables: Variables) -> Polynomial:
    owners, terms = [], []
    count = len(variables)
    for owner, (entry, where) in enumerate(zip(entries, places, strict=True)):
        listed = _field(_field(entry, "polynomial", dict, where), "terms", list, where)
        for number, term in enumerate(listed, 1):
            try:
                terms.append(_term(term, count))
            except InputError as error:
                raise type(error)(f"{where}, term {number}: {error}") from None
        owners += [owner] * len(listed)
    width = max((len(factors) for _, factors in terms), default=0)
    require_term_count(len(terms), width)
    padded = [[mono.PAD] * (width - len(factors)) + sorted(factors) for _, factors in terms]
    rows = np.array(padded, dtype=np.int64).reshape(len(terms), width)
    coefficients = of_decimals([coefficient for coefficient, _ in terms], "coefficients")
    collected = Terms.collect(len(entries), np.array(owners, dtype=np.int64), rows, coefficients)
    return Polynomial.of_terms(variables, collected)


def _term(term: Any, count: int) -> Term:
    """[c], [c, exponents] with one for each variable, or [c, exponents, variables]."""
    if not isinstance(term, list) or not 1 <= len(term) <= 3:
        raise InputError("expected [coefficient, exponents, variables]")
    coefficient, *lists = term
    if type(coefficient) not in (int, _Real) or math.isinf(float(text := str(coefficient))):
        raise InputError(f"the coefficient must be a finite number, not {coefficient!r}")
    if not lists:
        return text, []
    exponents = _whole_numbers(lists[0])
    indices = _whole_numbers(lists[1]) if len(lists) == 2 else range(1, count + 1)
    if len(exponents) != len(indices):
        raise InputError(f"{len(exponents)} exponents are given for {len(indices)} variables")
    mono.require_degree(sum(exponents))
    factors: list[int] = []
    for power, index in zip(exponents, indices, strict=True):
        if not 1 <= index <= count:
            raise InputError(f"variables are numbered from 1 to {count}")
        factors += [index - 1] * power
    return text, factors


def _whole_numbers(numbers: Any) -> list[int]:
    if not isinstance(numbers, list):
        raise InputError(_WHOLE_NUMBERS)
    integers = []
    for number in numbers:
        integer = number if type(number) is int else _as_integer(number)
        if integer is None or integer < 0:
            raise InputError(_WHOLE_NUMBERS)
        integers.append(integer)
    return integers


def _as_integer(number: Any) -> int | None:
    """Also of 2.0, though not of a longer decimal that rounds to it."""
    if type(number) is int:
        return number
    if type(number) is not _Real or not float(number).is_integer():
        return None
    return None if of_decimals([number], "exponents").radius.any() else int(float(number))
