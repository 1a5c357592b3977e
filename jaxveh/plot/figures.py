"""The figures and axes that every plot starts from."""

import io
import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

SomeAxes: TypeAlias = Axes | Sequence[Axes] | np.ndarray  # As `subplots` returns them.


class NotebookFigure(Figure):
    """A figure that shows itself in a notebook, without pyplot or a window."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=90)
        return buffer.getvalue()


def panels(
    count: int,
    axes: SomeAxes | None = None,
    *,
    columns: int = 3,
    size: tuple[float, float] = (4.0, 3.0),
) -> tuple[Figure, list[Axes]]:
    """A figure and `count` axes: the caller's own, or a new grid with panels of `size` inches."""
    if axes is not None:
        given = list(np.ravel(np.array(axes, object)))
        if len(given) < count:
            raise ValueError(f"this plot needs {count} axes, and was given {len(given)}")
        return given[0].get_figure(root=True), given[:count]
    rows = math.ceil(count / columns)
    columns = math.ceil(count / rows)
    figure = NotebookFigure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for each in axes:
        each.grid(alpha=0.25)
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def shades(count: int) -> np.ndarray:
    """Colors for an ordered family of curves, such as one for each load."""
    return colormaps["viridis"](np.linspace(0.0, 0.85, count))
