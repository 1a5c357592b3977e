"""Time series."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import ArrayLike
from matplotlib.figure import Figure

from jaxveh.plot.figures import panels


def plot_series(
    t: ArrayLike, groups: Mapping[str, Mapping[str, ArrayLike]], axes: Any = None
) -> Figure:
    """One panel for each axis label in `groups`, with a line for each of its named series."""
    figure, axes = panels(len(groups), axes, size=(4.0, 2.6))
    for panel, (label, lines) in zip(axes, groups.items(), strict=True):
        for name, values in lines.items():
            panel.plot(np.transpose(t), np.transpose(values), label=name)
        panel.set(xlabel="t [s]", ylabel=label)
        if len(lines) > 1:
            panel.legend(fontsize="small")
    return figure
