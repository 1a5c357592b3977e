"""The figures and axes that every plot starts from."""

import io
import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """A figure that shows itself in a notebook, without pyplot or a window."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=90)
        return buffer.getvalue()


def panels(
    count: int, axes: Any = None, *, columns: int = 3, size: tuple[float, float] = (4.0, 3.0)
) -> tuple[Figure, list[Any]]:
    """A figure and `count` axes: the caller's own, or a new grid with panels of `size` inches."""
    if axes is not None:
        axes = list(np.ravel(axes))
        if len(axes) < count:
            raise ValueError(f"this plot needs {count} axes, and was given {len(axes)}")
        return axes[0].get_figure(root=True), axes[:count]
    rows = math.ceil(count / columns)
    columns = math.ceil(count / rows)
    figure = NotebookFigure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for each in axes:
        each.grid(alpha=0.25)
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def shades(count: int) -> Any:
    """Colors for an ordered family of curves, such as one for each load."""
    return colormaps["viridis"](np.linspace(0.0, 0.85, count))
