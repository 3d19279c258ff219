"""Steps that may be left out."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Concatenate, ParamSpec

from momentsos.errors import InputError
from momentsos.proof.derivation import Derivation
from momentsos.proof.schema import InvalidCertificateError

Arguments = ParamSpec("Arguments")
Step = Callable[Concatenate[Derivation, Arguments], Derivation]


def optional(step: Step[Arguments]) -> Step[Arguments]:
    """The step, but giving back its derivation if a lemma is refused, overflows or is too large.

    A proposal is made in plain floating point, and so can be wrong on extreme data.
    """

    @wraps(step)
    def attempt(
        derivation: Derivation, /, *values: Arguments.args, **keywords: Arguments.kwargs
    ) -> Derivation:
        with suppress(InvalidCertificateError, InputError):
            return step(derivation, *values, **keywords)
        return derivation

    return attempt
