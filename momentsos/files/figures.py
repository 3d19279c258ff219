"""A figure that a notebook shows without pyplot. Importing this loads Matplotlib."""

import io

from matplotlib.figure import Figure

_DOTS_PER_INCH = 100


class ShownFigure(Figure):
    """Jupyter knows how to show a plain `Figure` only once pyplot has made one."""

    def _repr_png_(self) -> bytes:
        stream = io.BytesIO()
        self.savefig(stream, format="png", dpi=_DOTS_PER_INCH)
        return stream.getvalue()
