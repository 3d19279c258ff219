"""What the commands share: options for reading a network, numbers and vectors."""

import math
from decimal import Decimal
from fractions import Fraction
from typing import Any

import click
import numpy as np
from click.core import ParameterSource

from momentsos import InputError
from momentsos.arrays import real_array
from momentsos.cli import choice, combined
from momentsos.files.text import reading
from nnpop.model.activations import ACTIVATIONS
from nnpop.model.costs import require_weight_count
from nnpop.readers.archives import read_array
from nnpop.readers.domain_files import read_domain

_SHORT_DIGITS = 15
"""A decimal of up to this many digits can be told from its nearest double."""
_LEAST_EXPONENT = -1000
"""Far below any double. The fraction of a yet smaller number would be slow to form."""


def typed_options(options: dict[str, Any]) -> dict[str, Any]:
    """Those of the running command's options that the user typed, without click's defaults."""
    source_of = click.get_current_context().get_parameter_source
    return {
        name: given
        for name, given in options.items()
        if source_of(name) is not ParameterSource.DEFAULT
    }


def read_number(text: str) -> float | Fraction:
    """A decimal, or a quotient of two such as 8/255. A float only where one stands for it."""
    if "/" in text:
        numerator, denominator = map(_as_fraction, text.split("/", 1))
        if not denominator:
            raise InputError(f"{text!r} divides by zero")
        return numerator / denominator
    double = float(text)
    is_short = float(f"{double:.{_SHORT_DIGITS}g}") == double
    if not math.isfinite(double) or (is_short and Decimal(text) == Decimal(repr(double))):
        return double
    return _as_fraction(text)


def _as_fraction(text: str) -> Fraction:
    if not math.isfinite(float(text)) or Decimal(text).adjusted() < _LEAST_EXPONENT:
        raise InputError(f"{text[:30]!r} is outside the range of double precision")
    return Fraction(Decimal(text))


class _Number(click.ParamType):  # type: ignore[type-arg]
    name = "number"

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        try:
            return read_number(value) if isinstance(value, str) else value
        except InputError as error:
            self.fail(str(error), param, ctx)
        except (ValueError, ArithmeticError):
            self.fail(f"{value!r} is not a number such as 0.03 or 8/255", param, ctx)


NUMBER = _Number()
"""The type of an option whose number means what was typed."""

network_options = combined(
    click.option(
        "--activation", type=choice(list(ACTIVATIONS)), help="For a file that names none."
    ),
    click.option("--m", type=NUMBER, metavar="M", help="For a monDEQ's state dict."),
)
domain_option = click.option(
    "--domain",
    metavar="FILE.json",
    callback=lambda _context, _option, path: None if path is None else read_domain(path),
    help="An ellipsoid of inputs with Q and q, or a polytope with A and b.",
)
other_option = click.option(
    "--other",
    "others",
    multiple=True,
    metavar="NAME=NET",
    callback=lambda _context, _option, given: dict(map(_named_network, given)) or None,
    help="A later network that the property declares. It may be repeated.",
)
labels_option = click.option(
    "--labels",
    metavar="first|last|NAME|FILE",
    help="Where the labels are, if the file of samples does not tell.",
)


def _named_network(given: str) -> tuple[str, str]:
    name, _, path = given.partition("=")
    if not (name and path):
        raise click.BadParameter(f"expected NAME=NET, not {given!r}")
    return name, path


def read_vector(given: str) -> Any:
    """One number, several with commas or spaces between them, or the name of an `.npy` file."""
    words = given.replace(",", " ").split()
    if all(map(_is_number, words)):
        numbers = list(map(read_number, words))
        return numbers[0] if len(numbers) == 1 else np.array(numbers)
    with reading(given) as file:
        return real_array(read_array(file, require_weight_count), "the vector")


def _is_number(word: str) -> bool:
    try:
        for part in word.split("/", 1):
            Decimal(part)
            float(part)
    except (ValueError, ArithmeticError):
        return False
    return True
