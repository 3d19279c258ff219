"""The `momentsos` command, and the pieces of it that other commands can reuse."""

from momentsos.cli.check import arithmetic_option, certificate_option
from momentsos.cli.common import (
    choice,
    combined,
    hierarchy_options,
    json_option,
    report,
    solver_options,
    worker_options,
)
from momentsos.cli.group import CommandGroup
from momentsos.cli.progress import progress_line
from momentsos.cli.sweep import listed, run_and_report, sweep_options

__all__ = [
    "CommandGroup",
    "arithmetic_option",
    "certificate_option",
    "choice",
    "combined",
    "hierarchy_options",
    "json_option",
    "listed",
    "progress_line",
    "report",
    "run_and_report",
    "solver_options",
    "sweep_options",
    "worker_options",
]
