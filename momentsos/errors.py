"""The errors that a user is meant to see."""


class InputError(ValueError):
    """The problem, file or option is not acceptable. The message names the cause."""


class TooLargeError(InputError):
    """The job is past a size limit, and was refused before it was built."""


class OutputWarning(UserWarning):
    """A file could not be written. The result is returned all the same."""


def missing_extra(what: str, package: str, extra: str) -> InputError:
    return InputError(f"{what} needs {package}; install it with: pip install 'momentsos[{extra}]'")
