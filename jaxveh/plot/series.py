"""Time series."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import ArrayLike
from matplotlib.figure import Figure

from jaxveh.plot.figures import SomeAxes, panels


def plot_series(
    x: ArrayLike,
    groups: Mapping[str, Mapping[str, ArrayLike]],
    axes: SomeAxes | None = None,
    x_label: str = "t [s]",
    equal_scales: bool = False,
) -> Figure:
    """One panel for each axis label in `groups`, with a line for each of its named series."""
    figure, axes = panels(len(groups), axes, size=(4.0, 2.6))
    for panel, (label, lines) in zip(axes, groups.items(), strict=True):
        for name, values in lines.items():
            panel.plot(np.transpose(x), np.transpose(values), label=name)
        panel.set(xlabel=x_label, ylabel=label)
        if equal_scales:
            panel.set_aspect("equal", adjustable="datalim")
        if len(lines) > 1:
            panel.legend(fontsize="small")
    return figure
