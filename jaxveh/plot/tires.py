"""Families of tire curves, friction envelopes, and trends."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import LineStyleType

from jaxveh.plot.figures import SomeAxes, panels, shades

LINE_STYLES: tuple[LineStyleType, ...]
LINE_STYLES = "-", "--", ":", "-.", (0, (8, 2, 1, 2, 1, 2)), (0, (10, 4))
DIRECTIONS = 360
PALE = 0.3
LEAST_SPAN = 0.1  # Of a trend's size, so that rounding does not fill its panel.


class Family(NamedTuple):
    """One panel's curves: for each tire by name, `x` and `y` with a row for each level.

    The `levels` are in words, and are those of the one quantity that is `held` along each curve.
    """

    xlabel: str
    ylabel: str
    curves: Mapping[str, tuple[np.ndarray, np.ndarray]]
    levels: Sequence[str]
    held: str
    equal_scales: bool = False


class Trends(NamedTuple):
    """One column of panels, over one `x`.

    Attributes:
        title: What all of its lines have in common.
        conditions: What sets a tire's lines apart.
        rows: By axis label and tire, the values, with a row for each condition.
        measured: By tire, which of those lie within its measured ranges.
    """

    xlabel: str
    x: np.ndarray
    title: str
    conditions: Sequence[str]
    rows: Mapping[str, Mapping[str, np.ndarray]]
    measured: Mapping[str, np.ndarray]


def plot_families(
    families: Sequence[Family], axes: SomeAxes | None = None, title: str = ""
) -> Figure:
    """A panel for each family, with a color for each level and a line style for each tire."""
    own = axes is None
    columns = 2 if len(families) == 4 else 3
    figure, axes = panels(len(families), axes, columns=columns, size=(4.8, 3.7))
    styles = dict(zip(families[0].curves, LINE_STYLES, strict=False))
    keys: list[Line2D] = []
    for panel, family in zip(axes, families, strict=True):
        colors = shades(len(family.levels))
        for name, (xs, ys) in family.curves.items():
            for x, y, color in zip(xs, ys, colors, strict=True):
                panel.plot(x, y, color=color, linestyle=styles[name], linewidth=1.4)
        panel.set(xlabel=family.xlabel, ylabel=family.ylabel)
        if family.equal_scales:
            panel.set_aspect("equal", adjustable="datalim")
            panel.locator_params("x", nbins=6)
        keys = [_key(x, color=color) for x, color in zip(family.levels, colors, strict=True)]
        if any(each.levels != family.levels for each in families):
            beside: dict = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
            panel.legend(handles=keys, title=family.held, fontsize="small", **beside)
            keys = []

    if len(styles) > 1:
        keys += [_key(name, color="0.3", linestyle=style) for name, style in styles.items()]
    if keys and own:
        _legend(figure, keys, loc="outside lower center", ncols=2 * min(len(axes), 2))
    elif keys:
        if earlier := axes[0].get_legend():
            axes[0].add_artist(earlier).set_clip_on(False)
        _legend(axes[0], keys, fontsize="small", frameon=True)
    if title and own:
        figure.suptitle(title)
    return figure


def plot_trends(columns: Sequence[Trends], axes: SomeAxes | None = None) -> Figure:
    """A color for each tire and a line style for each condition. Each row has one scale."""
    labels, tires = list(columns[0].rows), list(columns[0].measured)
    size = 4.2, 2.1 + 1.3 / len(labels)
    figure, axes = panels(len(labels) * len(columns), axes, columns=len(columns), size=size)
    for index, label in enumerate(labels):
        row = axes[index * len(columns) : (index + 1) * len(columns)]
        for panel, column in zip(row, columns, strict=True):
            _draw_trends(panel, column, column.rows[label])
        row[0].set_ylabel(label)
        _share_scale(row, [x for column in columns for x in column.rows[label].values()])
    for top, bottom, column in zip(axes, axes[-len(columns) :], columns, strict=False):
        bottom.set_xlabel(column.xlabel)
        keys = [_key(name, color=f"C{i}") for i, name in enumerate(tires) if len(tires) > 1]
        pairs = zip(column.conditions, LINE_STYLES, strict=False)
        keys += [_key(name, color="0.3", linestyle=style) for name, style in pairs if name]
        if not all(each.all() for each in column.measured.values()):
            keys.append(_key("extrapolated", color="0.3", alpha=PALE))
        if keys:
            above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 2}
            _legend(top, keys, title=column.title or None, fontsize="small", **above)
        else:
            top.set_title(column.title, fontsize="medium")
    return figure


def _draw_trends(panel: Axes, column: Trends, curves: Mapping[str, np.ndarray]) -> None:
    for index, (name, lines) in enumerate(curves.items()):
        for y, measured, style in zip(lines, column.measured[name], LINE_STYLES, strict=False):
            look: dict = {"color": f"C{index}", "linestyle": style, "linewidth": 1.5}
            panel.plot(column.x, np.where(measured, y, np.nan), **look)
            if not measured.all():
                beyond = np.convolve(~measured, np.ones(3), "same") > 0
                panel.plot(column.x, np.where(beyond, y, np.nan), alpha=PALE, **look)
    panel.set_xlim(column.x[0], column.x[-1])
    if lacking := [_text(name) for name, lines in curves.items() if np.isnan(lines).all()]:
        words = "none" + f" for {', '.join(lacking)}" * (len(curves) > 1)
        panel.text(0.02, 0.03, words, transform=panel.transAxes, fontsize="small")


def _share_scale(row: Sequence[Axes], curves: Iterable[np.ndarray]) -> None:
    values = np.concatenate([each[np.isfinite(each)] for each in curves])
    if values.any():
        middle = (values.min() + values.max()) / 2
        reach = 0.55 * max(np.ptp(values), LEAST_SPAN * abs(middle))
        for panel in row:
            panel.set_ylim(middle - reach, middle + reach)


def _text(name: str) -> str:
    return name.replace("$", r"\$")  # Not mathematics.


def _key(name: str, **look: object) -> Line2D:
    key = Line2D([], [], label=_text(name))
    key.update(look)
    return key


def _legend(owner: Figure | Axes, keys: Sequence[Line2D], **options: object) -> None:
    look: dict = {"frameon": False, **options}
    owner.legend(keys, [str(key.get_label()) for key in keys], **look)


def outline(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The convex outline of points: the farthest one in each direction, as a closed loop."""
    angles = np.linspace(0, 2 * np.pi, DIRECTIONS + 1)
    farthest = [np.argmax(x * np.cos(angle) + y * np.sin(angle)) for angle in angles]
    return x[farthest], y[farthest]
