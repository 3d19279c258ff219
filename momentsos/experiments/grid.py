"""All combinations of settings, each with its labels and its part of a cell's key."""

import itertools
import math
import pickle
import reprlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from momentsos.errors import InputError, TooLargeError
from momentsos.experiments.function_keys import behaviour, frozen
from momentsos.files.journal import fingerprint

MOST_CELLS = 1_000_000


@dataclass(frozen=True)
class Setting:
    """One value for each option of a sweep."""

    keywords: dict[str, Any]
    labels: dict[str, Any]
    """Numbers and text, for a row."""
    keys: dict[str, str]
    """Of the values that are not the default."""

    @cached_property
    def sendable(self) -> Any:
        """The keywords, once it has reached another process."""
        try:
            return frozen(self.keywords)
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(f"a setting cannot be sent to another process: {error}") from None

    def key_of(self, names: Collection[str]) -> dict[str, str]:
        """The part of its key that is about these options."""
        return {name: key for name, key in self.keys.items() if name in names}


def settings_of(
    given: Mapping[str, Any],
    defaults: Mapping[str, Any],
    whole: Collection[str],
    validate: Callable[[dict[str, Any]], object],
    listed: Any = None,
) -> list[Setting]:
    """Every combination of the options' values. A list gives several, unless it is in `whole`.

    With `listed`, that is done for each of its dicts, joined with the given options. A value that
    is valid in no combination is refused. Other invalid ones become rows.
    """
    grids = [
        {name: _values(name, values, name in whole) for name, values in grid.items()}
        for grid in _joined(given, listed)
    ]
    require_cells(sum(math.prod(map(len, grid.values())) for grid in grids))
    labels = {}
    for name in dict.fromkeys(name for grid in grids for name in grid):
        by_key = {key: value for grid in grids for key, value in grid.get(name, {}).items()}
        labels[name] = dict(zip(by_key, distinct(map(_label, by_key.values())), strict=True))
    plain = {name: _key(defaults[name]) for name in labels.keys() & defaults.keys()}
    settings = {}
    usable = set[tuple[str, str]]()
    errors = dict[tuple[str, str], InputError]()
    for grid in grids:
        for combination in itertools.product(*grid.values()):
            keys = dict(zip(grid, combination, strict=True))
            keywords = {name: grid[name][key] for name, key in keys.items()}
            try:
                validate(keywords)
                usable |= keys.items()
            except InputError as error:
                errors |= dict.fromkeys(keys.items(), error)
            chosen = {name: key for name, key in keys.items() if key != plain.get(name)}
            named = {name: labels[name][key] for name, key in keys.items()}
            settings[frozenset(keys.items())] = Setting(keywords, named, chosen)
    for value in errors.keys() - usable:
        raise errors[value]
    return list(settings.values())


def _joined(given: Mapping[str, Any], listed: Any) -> list[dict[str, Any]]:
    if listed is None:
        return [dict(given)]
    is_list = isinstance(listed, list | tuple) and len(listed) > 0
    if not is_list or not all(isinstance(each, Mapping) for each in listed):
        raise InputError(f"settings must be a list of dicts of options, not {reprlib.repr(listed)}")
    for name in (name for each in listed for name in each):
        if name in given:
            raise InputError(f"{name} is given both in settings and beside them")
    return [{**each, **given} for each in listed]


def require_cells(count: int) -> None:
    """Raise TooLargeError for more than MOST_CELLS."""
    if count > MOST_CELLS:
        raise TooLargeError(f"the sweep has {count:,} cells, more than the limit of {MOST_CELLS:,}")


def _values(name: str, given: Any, is_whole: bool) -> dict[str, Any]:
    """Each distinct value, by its key."""
    is_list = isinstance(given, list | tuple | range | np.ndarray) and not is_whole
    require_cells(len(given) if is_list else 1)
    values = [
        value.item() if isinstance(value, np.generic) else value
        for value in (given if is_list else [given])
    ]
    if not values:
        raise InputError(f"{name} has no values to sweep")
    return {_key(value): value for value in values}


def _key(value: Any) -> str:
    is_whole_number = isinstance(value, float) and value.is_integer()
    return fingerprint(behaviour(int(value) if is_whole_number else value))


def _label(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value
    if isinstance(value, Fraction | Decimal):
        return str(value)
    if isinstance(value, Mapping):
        return ", ".join(f"{key}={reprlib.repr(np.asarray(value[key]).tolist())}" for key in value)
    return getattr(getattr(value, "func", value), "__name__", None) or "given"


def distinct(labels: Iterable[Any]) -> list[Any]:
    """The labels, with each repeat given a number."""
    counts = Counter[Any]()
    result = []
    for label in labels:
        numbered = label
        while counts[numbered]:
            counts[label] += 1
            numbered = f"{label} #{counts[label]}"
        counts[numbered] += 1
        result.append(numbered)
    return result
