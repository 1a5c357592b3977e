"""Families of tire curves, and friction envelopes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from jaxveh.plot.figures import panels, shades

LINE_STYLES: tuple[Any, ...] = ("-", "--", ":", "-.", (0, (8, 2, 1, 2, 1, 2)), (0, (10, 4)))
DIRECTIONS = 360


class Family(NamedTuple):
    """One panel's curves: for each tire by name, `x` and `y` with a row for each load."""

    xlabel: str
    ylabel: str
    curves: Mapping[str, tuple[np.ndarray, np.ndarray]]
    equal_scales: bool = False


def plot_families(families: Sequence[Family], loads: Sequence[float], axes: Any = None) -> Figure:
    """A panel for each family, with a color for each load and a line style for each tire."""
    own = axes is None
    columns = 2 if len(families) == 4 else 3
    figure, axes = panels(len(families), axes, columns=columns, size=(4.8, 3.7))
    colors = shades(len(loads))
    styles = dict(zip(families[0].curves, LINE_STYLES, strict=False))
    for panel, family in zip(axes, families, strict=True):
        for name, (xs, ys) in family.curves.items():
            for x, y, color in zip(xs, ys, colors, strict=True):
                panel.plot(x, y, color=color, linestyle=styles[name], linewidth=1.4)
        panel.set(xlabel=family.xlabel, ylabel=family.ylabel)
        if family.equal_scales:
            panel.set_aspect("equal", adjustable="datalim")
            panel.locator_params("x", nbins=6)

    keys = [Line2D([], [], color=color) for color in colors]
    labels = [f"{load:,.0f} N" for load in loads]
    if len(styles) > 1:
        keys += [Line2D([], [], color="0.3", linestyle=style) for style in styles.values()]
        labels += [name.replace("$", r"\$") for name in styles]  # Not mathematics.
    if own:
        figure.legend(
            keys, labels, loc="outside lower center", ncols=2 * min(len(axes), 2), frameon=False
        )
    else:
        axes[0].legend(keys, labels, fontsize="small")
    return figure


def outline(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The convex outline of points: the farthest one in each direction, as a closed loop."""
    angles = np.linspace(0, 2 * np.pi, DIRECTIONS + 1)
    farthest = [np.argmax(x * np.cos(angle) + y * np.sin(angle)) for angle in angles]
    return x[farthest], y[farthest]
