"""Metrics by name."""

from typing import Any

from jaxtyping import Array

from jaxveh.metrics import reductions
from jaxveh.solve.run import Run


def metric(run: Run, vehicle: Any, driver: Any, name: str) -> tuple[Array, str]:
    """One metric's value and unit."""
    return reductions.metric(run, name)
