"""Short summaries, for terminals and notebooks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from html import escape
from itertools import islice

from momentsos.model.problem import Sense

_MOST_SHOWN = 6


class Summarized(ABC):
    """Shows itself as a table of labelled rows."""

    @abstractmethod
    def summary_rows(self) -> list[tuple[str, str]]:
        """A label and a text for each row."""

    def __repr__(self) -> str:
        rows = self.summary_rows()
        width = max(len(label) for label, _ in rows)
        return "\n".join(f"{label:<{width}}  {text}" for label, text in rows)

    def _repr_html_(self) -> str:
        rows = "".join(
            f'<tr><th>{escape(label)}</th><td style="text-align: left">{escape(text)}</td></tr>'
            for label, text in self.summary_rows()
        )
        return f"<table>{rows}</table>"


def format_bound(bound: float, sense: Sense) -> str:
    """Ten digits, rounded outward so that the printed number is a bound too."""
    rounding = ROUND_FLOOR if sense is Sense.MINIMIZE else ROUND_CEILING
    return f"{Context(prec=10, rounding=rounding).create_decimal_from_float(bound):g}"


def format_point(point: Mapping[str, float]) -> str:
    """The first few values of a point, by name."""
    shown = [
        f"{name if name.isprintable() else ascii(name)} = {value:.10g}"
        for name, value in islice(point.items(), _MOST_SHOWN)
    ]
    if len(point) > _MOST_SHOWN:
        shown.append(f"... ({len(point):,} in all)")
    return ", ".join(shown)


def format_blocks(blocks: Mapping[int, int]) -> str:
    """The first few sizes of blocks, each with its count."""
    shown = [
        f"{size:,}" if count == 1 else f"{size:,} (x{count:,})"
        for size, count in islice(blocks.items(), _MOST_SHOWN)
    ]
    if len(blocks) > _MOST_SHOWN:
        shown.append(f"... ({sum(blocks.values()):,} in all)")
    return f"{'blocks' if sum(blocks.values()) > 1 else 'block'} of size {', '.join(shown)}"


def blocks_as_json(blocks: Mapping[int, int]) -> list[dict[str, int]]:
    """Counts by size as a list, since the keys in JSON are texts."""
    return [{"size": size, "count": count} for size, count in blocks.items()]
