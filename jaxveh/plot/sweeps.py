"""Figures of many vehicles' results."""

from collections.abc import Mapping
from typing import Any

from jaxtyping import ArrayLike
from matplotlib.figure import Figure

from jaxveh.plot.figures import panels


def plot_distributions(values: Mapping[str, ArrayLike], axes: Any = None) -> Figure:
    """A histogram for each axis label."""
    figure, axes = panels(len(values), axes)
    for panel, (label, each) in zip(axes, values.items(), strict=True):
        panel.hist(each, bins=40)
        panel.set(xlabel=label, ylabel="vehicles")
    return figure
