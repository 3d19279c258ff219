"""The progress line on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from momentsos.cli.terminal import remark
from momentsos.errors import printable
from momentsos.model.summary import format_bound
from momentsos.results.result import Progress

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LOG_LINES = 5.0


def describe(progress: Progress) -> str:
    parts = [printable(progress.stage)]
    if progress.bound is not None:
        parts.append(f"bound {format_bound(progress.bound, progress.sense)}")
    if progress.value is not None:
        parts.append(f"value {progress.value:.10g}")
    if progress.gap is not None:
        parts.append(f"gap {progress.gap:.2g}")
    return "  ".join([*parts, f"{progress.seconds:.0f} s"])


@contextmanager
def progress_line() -> Iterator[Callable[[Progress], None]]:
    """A callback that keeps one live line on a terminal, and elsewhere logs a line now and then."""
    with ExitStack() as stack:
        status: Any = None
        logged = 0.0

        def show(progress: Progress) -> None:
            nonlocal status, logged
            if not sys.stderr.isatty():
                if progress.seconds >= logged + _SECONDS_BETWEEN_LOG_LINES:
                    logged = progress.seconds
                    remark(describe(progress))
            elif status is not None:
                status.update(describe(progress))
            elif progress.seconds >= _QUIET_SECONDS:
                from rich.console import Console  # short runs never pay for the import

                status = stack.enter_context(Console(stderr=True).status(describe(progress)))

        yield show
