"""The plots of a sweep: a panel for each instance, their mean and spread, or a profile."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np

from momentsos.errors import InputError, printable
from momentsos.experiments.columns import SHARES, heading, is_cost
from momentsos.files.layouts import Record
from momentsos.files.output import new_figure

_MOST_PANELS = 12
_MOST_IN_LEGEND = 16
_MOST_TICKS = 10
_PANELS_ACROSS = 3
_PANEL_INCHES = (4.2, 3.4)
_LEGEND_INCHES_PER_LETTER = 0.085
_LEVELS = ("level", "order", "radius")
"""The options whose values a line joins."""
_MARKERS = "osD^vP"
_DASHES = ("-", "--", "-.", ":")
_PROFILE_ROOM = 1.3
"""A profile goes on to this multiple of its largest ratio."""

Series = dict[str, list[Record]]


def by_instance(rows: list[Record], x: str, y: str, varied: list[str]) -> Any:
    """One column against another, with a line for each setting of the other options."""
    # Along a measured column, a line joins the levels of one setting.
    joined = x if x in varied else _joining(rows, varied)
    apart = [name for name in varied if name != joined]
    return _panels(rows, apart, lambda ax, series: _lines(ax, series, x, y, joined))


def blocks(rows: list[Record], varied: list[str]) -> Any:
    """A histogram of the blocks' sizes, for each instance."""
    return _panels(rows, varied, _histogram)


def across_instances(rows: list[Record], x: str, y: str, varied: list[str]) -> Any:
    """The mean of y at each x, with bars of one standard deviation; geometric ones for a cost.

    If x is no option, it is averaged too, over the cells of each setting. A line is about the same
    instances throughout, so it leaves out those that lack a result anywhere along it.
    """
    joined = x if x in varied else _joining(rows, varied)
    series = _series(rows, [name for name in varied if name != joined])
    whole = _figure(1.3, 1.2, series)
    ax = whole.add_subplot()
    usable = _having([row for row in rows if not row["reason"]], x, y)
    across, up = _Axis(usable, x), _Axis(usable, y, must_be_numeric=True)
    counts = set()
    for number, (label, members) in enumerate(series.items()):
        groups = _comparable(_having([row for row in members if not row["reason"]], x, y), joined)
        counts |= {len({row["instance"] for row in group}) for group in groups}
        middles = [across.spread(group)[1] for group in groups]
        low, middle, high = np.reshape([up.spread(group) for group in groups], (-1, 3)).T
        places = across.dodged(middles, number, len(series))
        bars = np.abs([middle - low, high - middle])
        ax.errorbar(places, middle, bars, capsize=3, label=label, **_style(number, across))
    across.dress(ax, "x")
    up.dress(ax, "y")
    kind = "Geometric mean" if up.is_logarithmic else "Mean"
    ax.set_title(f"{kind} and standard deviation over {_instances(counts)}", fontsize="medium")
    _legend(whole)
    return whole


def profile(
    rows: list[Record], cost: str, varied: list[str], is_solved: Callable[[Record], bool]
) -> Any:
    """Dolan and Moré's: the share of instances that a setting solves within a multiple of the least
    cost that any setting needs."""
    costs = _Axis(rows, cost, must_be_numeric=True)
    least: dict[tuple[str, str], float] = {_problem(row): math.inf for row in rows}
    for row in filter(is_solved, rows):
        if (spent := costs.place(row)) is not None and spent > 0:
            least[_problem(row)] = min(least[_problem(row)], spent)
    # An option that changes the question makes other instances, and no other competitor.
    series = _series(rows, [name for name in varied if _varies_within(rows, name)])
    ratios = {
        label: sorted(
            spent / least[_problem(row)]
            for row in filter(is_solved, members)
            if (spent := costs.place(row)) is not None and spent > 0
        )
        for label, members in series.items()
    }
    largest = max((found[-1] for found in ratios.values() if found), default=1.0)
    end = max(2.0, _PROFILE_ROOM * largest)
    whole = _figure(1.3, 1.2, series)
    ax = whole.add_subplot()
    for number, (label, found) in enumerate(ratios.items()):
        shares = 100 * np.append(np.arange(len(found) + 1), len(found)) / max(len(least), 1)
        style = {"color": f"C{number % 10}", "linestyle": _DASHES[number % len(_DASHES)]}
        ax.step([1, *found, end], shares, where="post", label=label, **style)
    ax.set(
        xscale="log", xlim=(1, end), ylim=(-2, 102), ylabel="Optimal or tightest (% of instances)"
    )
    ax.set_xlabel(f"{heading(cost).partition(' (')[0]}, as a multiple of the least")
    _plain_ticks(ax.xaxis, end)
    ax.set_title(f"Performance profile over {len(least)} instances", fontsize="medium")
    _legend(whole)
    return whole


class _Axis:
    """Where one column's values go. Those that are no numbers stand side by side."""

    def __init__(self, rows: list[Record], column: str, *, must_be_numeric: bool = False) -> None:
        self.column = column
        values = [row[column] for row in rows if row.get(column) is not None]
        self.is_numeric = all(_number(value) is not None for value in values)
        if must_be_numeric and not self.is_numeric:
            raise InputError(f"the column {column} holds more than numbers, so it has no mean")
        self._names = list(dict.fromkeys(map(str, values)))
        self._places = sorted({place for row in rows if (place := self.place(row)) is not None})
        is_positive = self.is_numeric and min(self._places, default=0) > 0
        self.is_logarithmic = is_cost(column) and is_positive

    def place(self, row: Record) -> float | None:
        if (value := row.get(self.column)) is None:
            return None
        if not self.is_numeric:
            return float(self._names.index(str(value)))
        number = _number(value)
        return 100 * number if number and self.column in SHARES else number

    def spread(self, rows: list[Record]) -> list[float]:
        """The mean, between the mean less and plus one standard deviation."""
        places = np.array([self.place(row) for row in rows], dtype=np.float64)
        places = np.log(places) if self.is_logarithmic else places
        deviation = places.std(ddof=1) if len(places) > 1 else 0.0
        ends = places.mean() + deviation * np.array([-1, 0, 1])
        return list(np.exp(ends) if self.is_logarithmic else ends)

    def dodged(self, places: list[float], number: int, count: int) -> list[float]:
        """Moved aside a little, so that the bars of several lines do not cover each other."""
        is_discrete = all(place.is_integer() for place in self._places)
        if self.is_logarithmic or not is_discrete or not 1 < len(self._places) <= _MOST_TICKS:
            return places
        step = min(0.05, 0.3 / count) * np.diff(self._places).min()
        return [place + step * (number - (count - 1) / 2) for place in places]

    def dress(self, ax: Any, side: str) -> None:
        axis = getattr(ax, f"{side}axis")
        axis.set_label_text(printable(heading(self.column)), parse_math=False)
        if not self.is_numeric:
            names = list(map(printable, self._names))
            is_crowded = side == "x" and sum(map(len, names)) > 3 * _MOST_TICKS
            slant = {"rotation": 30, "ha": "right"} if is_crowded else {}
            axis.set_ticks(range(len(names)), names, parse_math=False, **slant)
            ax.set(**{f"{side}lim": (-0.5, len(names) - 0.5)})
        elif self.is_logarithmic:
            ax.set(**{f"{side}scale": "log"})
            _plain_ticks(axis, self._places[-1] / self._places[0])
        else:
            ax.ticklabel_format(axis=side, useOffset=False)
            if all(place.is_integer() for place in self._places):
                ax.locator_params(axis=side, integer=True)
                if side == "x" and len(self._places) <= _MOST_TICKS:
                    axis.set_ticks(self._places)


def _number(value: Any) -> float | None:
    """An exact radius such as 8/255 is stored as text."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    with suppress(ValueError, OverflowError, ZeroDivisionError):
        number = float(Fraction(value) if "/" in str(value) else value)
        return number if math.isfinite(number) else None
    return None


def _plain_ticks(axis: Any, ratio: float) -> None:
    """On a logarithmic axis that spans this ratio: 0.2 and 50, in place of powers of ten."""
    digits = "23456789" if ratio < 4 else "25" if ratio < 300 else ""

    def minor(place: float, _: int) -> str:
        return f"{place:g}" if ratio < 2 or f"{place:.0e}"[0] in digits else ""

    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(minor)


def _joining(rows: list[Record], varied: list[str]) -> str | None:
    return next((name for name in _LEVELS if name in varied and is_common(rows, name)), None)


def is_common(rows: list[Record], option: str) -> bool:
    """Whether every row has a value for it, as it need not in a list of settings."""
    return all(row[option] is not None for row in rows)


def with_setting(rows: list[Record], varied: list[str]) -> list[Record]:
    """The rows with one more column, `setting`, which names all these options at once."""
    return [row | {"setting": _label(row, varied) or "default"} for row in rows]


def _problem(row: Record) -> tuple[str, str]:
    return row["instance"], row["question"]


def _varies_within(rows: list[Record], name: str) -> bool:
    return len({(_problem(row), row[name]) for row in rows}) > len(set(map(_problem, rows)))


def _instances(counts: set[int]) -> str:
    least, most = min(counts, default=0), max(counts, default=0)
    return f"{least} to " * (least < most) + f"{most} instance{'s' * (most != 1)}"


def _label(row: Record, names: list[str]) -> str:
    return printable(", ".join(f"{name} {row[name]}" for name in names if row[name] is not None))


def _series(rows: list[Record], apart: list[str]) -> Series:
    series = defaultdict(list)
    for row in rows:
        series[_label(row, apart) or ("default" if apart else "")].append(row)
    return series


def _having(rows: list[Record], *columns: str) -> list[Record]:
    return [row for row in rows if all(row.get(column) is not None for column in columns)]


def _comparable(rows: list[Record], joined: str | None) -> list[list[Record]]:
    """The rows at each value of `joined`, of just those instances that have a row at all."""
    groups = defaultdict(list)
    for row in _in_order(rows, joined):
        groups[str(row[joined]) if joined else ""].append(row)
    present = [{row["instance"] for row in group} for group in groups.values()]
    common = set.intersection(*present) if present else set()
    kept = ([row for row in group if row["instance"] in common] for group in groups.values())
    return list(filter(None, kept))


def _in_order(rows: list[Record], column: str | None) -> list[Record]:
    if column is None:
        return rows
    axis = _Axis(rows, column)
    return sorted(rows, key=lambda row: axis.place(row) or 0.0)


def _style(number: int, across: _Axis) -> dict[str, Any]:
    return {
        "marker": _MARKERS[number % len(_MARKERS)],
        "color": f"C{number % 10}",
        "linestyle": "-" if across.is_numeric else "",
        "alpha": 0.8,
    }


def _figure(across: float, down: float, labels: Iterable[str]) -> Any:
    """With room for so many panels, and for the legend."""
    letters = max(map(len, labels), default=0)
    legend = 0.7 + _LEGEND_INCHES_PER_LETTER * min(max(letters, 10), 60)
    return new_figure((_PANEL_INCHES[0] * across + legend, _PANEL_INCHES[1] * down))


def _panels(rows: list[Record], apart: list[str], draw: Callable[[Any, Series], None]) -> Any:
    names = list(dict.fromkeys(row["instance"] for row in rows))
    count = max(1, min(len(names), _MOST_PANELS))
    across = 2 if count == 4 else min(count, _PANELS_ACROSS)
    down = math.ceil(count / across)
    series = _series(rows, apart)
    whole = _figure(across, down, series)
    for number, name in enumerate(names[:count], 1):
        ax = whole.add_subplot(down, across, number)
        ax.set_title(printable(name), parse_math=False)
        draw(ax, {label: [r for r in series[label] if r["instance"] == name] for label in series})
    _legend(whole)
    if len(names) > count:
        whole.suptitle(f"The first {count} of {len(names)} instances")
    return whole


def _lines(ax: Any, series: Series, x: str, y: str, joined: str | None) -> None:
    rows = [row for members in series.values() for row in members]
    drawn = _having(rows, x, y)
    across, up = _Axis(drawn, x), _Axis(drawn, y)
    for number, (label, members) in enumerate(series.items()):
        points = _in_order(_having(members, x, y), joined)
        xs, ys = ([axis.place(row) for row in points] for axis in (across, up))
        ax.plot(xs, ys, label=label, **_style(number, across))
    if y == "bound":
        for best in {row["best"] for row in rows} - {None}:
            ax.axhline(best, color="0.4", linestyle="--", linewidth=1, label="best value")
    across.dress(ax, "x")
    up.dress(ax, "y")


def _histogram(ax: Any, series: Series) -> None:
    counts = {label: Counter[int]() for label in series}
    for label, members in series.items():
        for block in (block for row in members for block in row["blocks"] or ()):
            counts[label][block["size"]] += block["count"]
    sizes = sorted(set().union(*counts.values()))
    width = 0.85 / max(1, len(series))
    for number, (label, count) in enumerate(counts.items()):
        shift = width * (number - (len(series) - 1) / 2)
        places = [sizes.index(size) + shift for size in count]
        ax.bar(places, list(count.values()), width, color=f"C{number % 10}", label=label)
    step = 1 + len(sizes) // 12
    ax.set_xticks(range(0, len(sizes), step), list(map(str, sizes[::step])))
    ax.set(xlabel="Block size", ylabel="Blocks", yscale="log" if sizes else "linear")
    ax.set_ylim(bottom=0.5 if sizes else 0.0)
    if sizes:
        _plain_ticks(ax.yaxis, 2 * max(max(count.values(), default=1) for count in counts.values()))


def _legend(whole: Any) -> None:
    entries = {
        label: handle
        for ax in whole.axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    if 0 < len(entries) <= _MOST_IN_LEGEND:
        legend = whole.legend(entries.values(), entries, loc="outside right center", frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)
