"""What a command prints: its answer, its remarks and its progress line.

The streams may be closed, full, or unable to encode a name.
"""

import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import click

from momentsos.errors import InputError, printable
from momentsos.model.summary import format_bound
from momentsos.results.result import Progress
from momentsos.runtime.interrupts import on_forced_exit

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LOG_LINES = 5.0


def _printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def remark(text: str) -> None:
    """Print to standard error. Failing to do so must not end the run."""
    with suppress(OSError):
        print(_printable_lines(text), file=sys.stderr, flush=True)


@contextmanager
def tolerant_streams() -> Iterator[None]:
    """Escape what the console cannot encode, and drop at the end what cannot be written."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:
                # Python flushes once more as it exits, and would complain.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def report(summary: object, fields: dict[str, Any], as_json: bool) -> None:
    """Print a command's answer: the summary, or the fields and the stages' times as JSON."""
    fields = fields | {"stages": click.get_current_context().obj.seconds}
    print_answer(summary, fields, as_json)


def print_answer(summary: object, fields: dict[str, Any], as_json: bool) -> None:
    """Print the summary, or the fields as JSON; on standard error if that output is full."""
    text = json.dumps(fields, allow_nan=False) if as_json else _printable_lines(str(summary))
    try:
        click.echo(text)
    except BrokenPipeError:
        raise
    except OSError as error:
        remark(text)
        raise InputError(f"standard output: {error.strerror or error}") from None


def run_and_report(
    sweep: Callable[..., Any], instances: Any, as_json: bool, options: dict[str, Any]
) -> None:
    """Run a sweep with the options that were given, and print its rows and its summary."""
    given = {name: value for name, value in options.items() if value is not None}
    with progress_line() as progress:
        results = sweep(instances, progress=progress, **given)
    notes = [results.message, "" if results.is_complete else "Interrupted; some cells are missing."]
    parts = [str(results), str(results.summary()), *notes]
    report("\n\n".join(filter(None, parts)), results.to_dict(), as_json)


def _described(progress: Progress) -> str:
    parts = [printable(progress.stage)]
    if progress.nodes:
        parts.append(f"nodes {progress.nodes:,}  open {progress.open_nodes:,}")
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
        latest: Progress | None = None

        def show_last() -> None:
            if status is not None:
                status.stop()
            if latest is not None:
                remark(_described(latest))

        def show(progress: Progress) -> None:
            nonlocal status, logged, latest
            latest = progress
            if not sys.stderr.isatty():
                if progress.seconds >= logged + _SECONDS_BETWEEN_LOG_LINES:
                    logged = progress.seconds
                    remark(_described(progress))
            elif status is not None:
                status.update(_described(progress))
            elif progress.seconds >= _QUIET_SECONDS:
                from rich.console import Console  # short runs never pay for the import

                status = stack.enter_context(Console(stderr=True).status(_described(progress)))

        with on_forced_exit(show_last):
            yield show
