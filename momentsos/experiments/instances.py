"""What a user lists as instances, as named objects."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from momentsos import formats
from momentsos.algebra import variables
from momentsos.errors import InputError
from momentsos.experiments.grid import distinct, require_cells
from momentsos.files.text import format_ending
from momentsos.model.graphs import Graph, maxcut, qubo
from momentsos.model.problem import Problem, minimize

_LARGEST_GENERATED = 5000


def _entries(size: int, density: float, seed: int) -> Any:
    """Whole numbers from -50 to 50 in the upper triangle."""
    rng = np.random.default_rng(seed)
    numbers = rng.integers(-50, 51, (size, size))
    return np.triu(np.where(rng.random((size, size)) < density, numbers, 0))


def _random_maxcut(size: int, density: float, seed: int) -> Problem:
    upper = np.triu(np.random.default_rng(seed).random((size, size)) < density, k=1)
    return maxcut(upper + upper.T)


def _random_box(size: int, density: float, seed: int) -> Problem:
    x = variables("x", size, lower=0, upper=1)
    entries = _entries(size + 1, density, seed)
    return minimize(x @ entries[1:, 1:] @ x + entries[0, 1:] @ x)


GENERATORS: dict[str, Callable[[int, float, int], Problem]] = {
    "maxcut": _random_maxcut,
    "qubo": lambda size, density, seed: qubo(_entries(size, density, seed)),
    "box": _random_box,
}


def generator_named(text: str) -> Callable[[int], Problem] | None:
    """The function of a seed that text such as maxcut:60 or qubo:100:0.1 names, if any."""
    name, _, rest = text.lower().partition(":")
    if name not in GENERATORS or not rest:
        return None
    size, _, density = rest.partition(":")
    with suppress(ValueError):
        if 1 <= int(size) <= _LARGEST_GENERATED and 0 < float(density or 0.5) <= 1:
            return partial(GENERATORS[name], int(size), float(density or 0.5))
    raise InputError(
        f"{text}: expected {name}:SIZE[:DENSITY], with a size from 1 to "
        f"{_LARGEST_GENERATED:,} and a density above 0 and at most 1"
    )


def as_problem(given: Any) -> Problem:
    """The problem that an instance stands for. A graph, or a file of one, means its MaxCut."""
    if isinstance(given, str | os.PathLike):
        is_problem = format_ending(given) in formats.ENDINGS
        return formats.read(given) if is_problem else maxcut(formats.read_graph(given))
    if isinstance(given, Graph) or hasattr(given, "is_directed"):
        return maxcut(given)
    if not isinstance(given, Problem):
        kinds = "a problem, a graph, a file or a function of a seed"
        raise InputError(f"an instance must be {kinds}, not {type(given).__name__}")
    return given


def named(instances: Any, seeds: Any, is_instance: Callable[[Any], bool]) -> dict[str, Any]:
    """The instances by distinct names, with each generator's for each seed."""
    if isinstance(instances, Mapping):
        pairs = [(str(name), instance) for name, instance in instances.items()]
    else:
        is_one = (
            isinstance(instances, str)
            or is_instance(instances)
            or not isinstance(instances, Iterable)
        )
        listed = [instances] if is_one else list(instances)
        pairs = [(_name(instance, number), instance) for number, instance in enumerate(listed)]
    seeds = seeds if isinstance(seeds, list | tuple | range | np.ndarray) else [seeds]
    require_cells(len(seeds))
    if not all(isinstance(seed, int | np.integer) and seed >= 0 for seed in seeds):
        raise InputError(f"instance_seeds must be whole numbers of at least 0, not {seeds!r}")
    found: list[tuple[str, Any]] = []
    for name, instance in pairs:
        generator = generator_named(instance) if isinstance(instance, str) else instance
        if callable(generator) and not is_instance(generator):
            found += [(f"{name} seed {seed}", generator(int(seed))) for seed in seeds]
        else:
            found.append((name, instance))
    if not found:
        raise InputError("there are no instances to sweep")
    return dict(
        zip(distinct(name for name, _ in found), (instance for _, instance in found), strict=True)
    )


def _name(given: Any, number: int) -> str:
    if isinstance(given, str | os.PathLike):
        return Path(given).name
    return str(
        getattr(given, "__name__", None) or getattr(given, "name", None) or f"instance {number}"
    )
