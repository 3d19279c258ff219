"""The tables and the performance profile of the rows of `branching.py`."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from branching_sets import HALVES

from momentsos.files.output import new_figure

Row = dict[str, Any]

SHIFT = 1.0
"""Seconds that are added to each time, so that the quickest runs do not decide a ratio."""
_BOUND_TOLERANCE = 2e-6
"""Known values have about seven digits, and come from points that are feasible to 1e-6."""
_VALUE_TOLERANCE = 1e-4
_COLUMNS = ("Half", "Variables", "Solver", "Files", "Closed", "Points", "Bounds", "Mean seconds")
_PANELS_ACROSS = 3


def contradiction(row: Row) -> str:
    """How a row disagrees with the known values, if it does."""
    known = row["references"]
    sign = 1 if row["sense"] == "minimize" else -1
    best = known.get("optimum", known.get("best_known"))
    limit = known.get("optimum", known.get("lower_bound" if sign == 1 else "upper_bound"))

    def exceeds(first: float | None, second: float | None, tolerance: float) -> bool:
        if first is None or second is None:
            return False
        return sign * (first - second) > tolerance * max(1, abs(second))

    if best is not None and row["status"] == "infeasible":
        return f"infeasible, but a point has the value {best}"
    if exceeds(row["bound"], best, _BOUND_TOLERANCE):
        return f"the bound {row['bound']} is past the known value {best}"
    if "infeasible" in known and row["value"] is not None:
        return "a point, but the problem is infeasible"
    if exceeds(limit, row["value"], _VALUE_TOLERANCE):
        return f"the value {row['value']} is past the known bound {limit}"
    return ""


def is_closed(row: Row) -> bool:
    is_in_time = row["seconds"] <= row["limit"] + SHIFT
    return row["status"] in ("optimal", "infeasible") and is_in_time and not contradiction(row)


def mean_seconds(rows: list[Row]) -> float:
    """The shifted geometric mean, with the limit for a file that stays open."""
    times = (row["seconds"] if is_closed(row) else row["limit"] for row in rows)
    return statistics.geometric_mean(time + SHIFT for time in times) - SHIFT


def compared(rows: list[Row]) -> dict[str, dict[str, list[Row]]]:
    """For each set and limit, each solver's rows for the files that all of them have run."""
    groups = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        groups[f"{row['set']}, {row['limit']:g} s"][row["solver"]][row["file"]] = row
    result = {}
    for title, solvers in groups.items():
        if files := sorted(set.intersection(*map(set, solvers.values()))):
            result[title] = {name: [solvers[name][f] for f in files] for name in sorted(solvers)}
    return result


def tables(rows: list[Row]) -> Iterator[str]:
    """Lines of Markdown. A proof of infeasibility counts as a bound."""
    for title, solvers in compared(rows).items():
        yield f"\n{title}\n\n| {' | '.join(_COLUMNS)} |\n|{' --- |' * len(_COLUMNS)}"
        for half, kind in _parts(next(iter(solvers.values()))):
            for solver, all_rows in solvers.items():
                part = [row for row in all_rows if _is_in(row, half, kind)]
                counts = (
                    len(part),
                    sum(map(is_closed, part)),
                    sum(row["value"] is not None for row in part),
                    sum(row["bound"] is not None or row["status"] == "infeasible" for row in part),
                )
                cells = (half, kind, solver, *map(str, counts), f"{mean_seconds(part):.2f}")
                yield f"| {' | '.join(cells)} |"
    yield ""
    for row in rows:
        if fault := contradiction(row) or row.get("error"):
            yield f"- {row['solver']} on {row['file']}, {row['limit']:g} s: {fault}"


def _is_in(row: Row, half: str, kind: str) -> bool:
    own_kind = "integers" if row["has_integers"] else "continuous"
    return half in ("both", row["half"]) and kind in ("all", own_kind)


def _parts(rows: list[Row]) -> list[tuple[str, str]]:
    """The halves and kinds that have files. A total of one part is left out."""
    halves = [half for half in HALVES if any(_is_in(row, half, "all") for row in rows)]
    kinds = [k for k in ("continuous", "integers") if any(_is_in(row, "both", k) for row in rows)]
    halves += ["both"] if len(halves) > 1 else []
    kinds += ["all"] if len(kinds) > 1 else []
    parts = [(half, kind) for half in halves for kind in kinds]
    return [part for part in parts if any(_is_in(row, *part) for row in rows)]


def profile(rows: list[Row]) -> Any:
    """Dolan and More's: the share of files closed within a factor of the quickest solver's time."""
    groups = compared(rows)
    across = min(len(groups), _PANELS_ACROSS)
    down = math.ceil(len(groups) / across)
    figure = new_figure((4.2 * across + 1.8, 3.4 * down))
    names = sorted(
        {row["solver"] for row in rows}, key=lambda name: ("momentsos" not in name, name)
    )
    lines = {}
    for number, (title, solvers) in enumerate(groups.items(), 1):
        ax = figure.add_subplot(down, across, number)
        times = {
            name: [row["seconds"] + SHIFT if is_closed(row) else math.inf for row in own]
            for name, own in solvers.items()
        }
        quickest = [min(of_file) for of_file in zip(*times.values(), strict=True)]
        end = next(iter(solvers.values()))[0]["limit"] / SHIFT + 2
        for name, own in times.items():
            pairs = zip(own, quickest, strict=True)
            ratios = sorted(time / least for time, least in pairs if time < math.inf)
            shares = [count / len(own) for count in (*range(len(ratios) + 1), len(ratios))]
            color = f"C{names.index(name)}"
            (lines[name],) = ax.step([1, *ratios, end], shares, where="post", color=color)
        ax.set(title=title, xscale="log", xlim=(1, end), ylim=(-0.02, 1.02))
        ax.set(xlabel="time, over that of the quickest", ylabel="share of files closed")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:.0e}"[0] in "25" else "")
    figure.legend(map(lines.get, names), names, loc="outside right center", frameon=False)
    return figure
